"""The contract that every agent keeps."""

import abc
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxbandits.core.arguments import instance_of
from jaxbandits.core.messages import Action, Feedback, Observation
from jaxbandits.core.settings import Settings, field
from jaxbandits.numerics.prng import halves


class Agent(Settings, abc.ABC):
    """A learning rule. It holds settings only: state and keys are passed in and out.

    Attributes:
        kinds: The kinds of problem that it solves, of "arms" and "convex".
        checks_domain: Whether a point outside the domain fails the trial.
        learns_late: Whether it can act again before an earlier action's feedback arrives.
    """

    kinds: ClassVar[tuple[str, ...]]
    checks_domain: ClassVar[bool] = True
    learns_late: ClassVar[bool] = True

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray, spec: Any) -> Any:
        """Return the state before any feedback. It keeps its shapes and dtypes from here on."""

    @abc.abstractmethod
    def select(self, state: Any, key: PRNGKeyArray, obs: Observation) -> tuple[Any, Action]:
        """Choose this round's action."""

    @abc.abstractmethod
    def update(self, state: Any, key: PRNGKeyArray, feedback: Feedback) -> Any:
        """Learn from the answer to one action."""

    def step(self, state: Any, key: PRNGKeyArray, obs: Observation) -> tuple[Any, Action]:
        """The transition: learn from `obs.feedback`, if there is any, and then choose."""
        update_key, select_key = halves(key)
        if (feedback := obs.feedback) is not None:
            state = jax.lax.cond(
                obs.has_feedback,
                lambda old: self.update(old, update_key, feedback),
                lambda old: old,
                state,
            )
        return self.select(state, select_key, obs)

    def check(self, spec: Any) -> None:
        """Raise if these settings cannot serve this problem. Runs before compiling.

        The spec's arrays have shapes but no values, unless `checks_values` and they are not traced.
        """

    @property
    def checks_values(self) -> bool:
        """Whether `check` reads the spec's numbers, which costs a small compilation."""
        return False

    def diagnostics(self, state: Any) -> dict[str, Array]:
        """Return named views of the state, for `record="diagnostics"`."""
        return {}

    def accepts(self, outcome: Any) -> Bool[Array, ""] | bool:
        """Say whether an outcome is in the range that the agent assumes, also for NumPy arrays."""
        return True

    def is_healthy(self, state: Any) -> Bool[Array, ""] | bool:
        """Say whether the state is free of NaN. Runs every round, so large states override it."""
        spoilt = [jnp.isnan(x).any() for x in jax.tree.leaves(state) if _is_float(x)]
        return ~functools.reduce(jnp.logical_or, spoilt, jnp.bool(False))

    def is_resolved(self, state: Any) -> Bool[Array, ""] | bool:
        """Say whether the agent's exploration is still wider than rounding. Runs every round."""
        return True

    def is_stranded(self, state: Any, optimum: Array) -> Bool[Array, ""] | bool:
        """Say whether the agent's search has closed in far from the point that it should find."""
        return False


class Wrapper(Agent):
    """An agent that runs another, whose state it keeps as `state.inner`."""

    kinds: ClassVar[tuple[str, ...]] = ("arms", "convex")

    inner: Agent = field(check=instance_of(Agent, "jb.agents.UCB1()"))

    @property
    def checks_domain(self) -> bool:  # type: ignore[override]
        return self.inner.checks_domain

    @property
    def learns_late(self) -> bool:  # type: ignore[override]
        return self.inner.learns_late

    @property
    def checks_values(self) -> bool:
        return self.inner.checks_values

    def check(self, spec: Any) -> None:
        check_kind(self.inner, spec.kind)
        self.inner.check(spec)

    def diagnostics(self, state: Any) -> dict[str, Array]:
        return self.inner.diagnostics(state.inner)

    def accepts(self, outcome: Any) -> Bool[Array, ""] | bool:
        return self.inner.accepts(outcome)

    def is_healthy(self, state: Any) -> Bool[Array, ""] | bool:
        return self.inner.is_healthy(state.inner)

    def is_resolved(self, state: Any) -> Bool[Array, ""] | bool:
        return self.inner.is_resolved(state.inner)

    def is_stranded(self, state: Any, optimum: Array) -> Bool[Array, ""] | bool:
        return self.inner.is_stranded(state.inner, optimum)


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jax.typeof(leaf).dtype, jnp.floating)


def check_kind(agent: Agent, kind: str) -> None:
    """Raise, naming agents that fit, unless the agent solves this kind of problem."""
    if kind not in agent.kinds:
        fitting = sorted({cls.__name__ for cls in _built_in(Agent) if kind in cls.kinds})
        raise TypeError(
            f"agent={type(agent).__name__} solves {' and '.join(agent.kinds)} problems, but this "
            f"one is of the kind {kind!r}; use {', '.join(fitting)}"
        )


def check_learns_late(agent: Agent, consequence: str) -> None:
    """Raise unless the agent can act while feedback is outstanding."""
    if not agent.learns_late:
        raise ValueError(
            f"{type(agent).__name__} needs each action's feedback before it acts again, so "
            + consequence
        )


def _built_in(base: Any) -> list[Any]:
    found = [sub for cls in base.__subclasses__() for sub in (cls, *_built_in(cls))]
    ours = [cls for cls in found if cls.__module__.startswith("jaxbandits.")]
    return [cls for cls in ours if not cls.__abstractmethods__ and not issubclass(cls, Wrapper)]
