"""The contract that every agent keeps."""

import abc
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxbandits.core.messages import Action, Feedback, Observation
from jaxbandits.core.settings import Settings

NO_ARM = -1
"""What `best_arm` returns when no choice is defensible. It fails the trial."""


class Agent(Settings, abc.ABC):
    """A learning rule. It holds settings only: state and keys are passed in and out.

    Attributes:
        kinds: The kinds of problem that it solves, of "arms" and "convex".
        checks_domain: Whether a point outside the domain fails the trial.
    """

    kinds: ClassVar[tuple[str, ...]]
    checks_domain: ClassVar[bool] = True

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
        update_key, select_key = split_step_key(key)
        if (feedback := obs.feedback) is not None:
            learn = functools.partial(self.update, key=update_key, feedback=feedback)
            state = jax.lax.cond(obs.has_feedback, learn, lambda same: same, state)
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

    def is_healthy(self, state: Any) -> Bool[Array, ""]:
        """Say whether the state is free of NaN. Runs every round, so large states override it."""
        spoilt = [jnp.isnan(x).any() for x in jax.tree.leaves(state) if _is_float(x)]
        return ~functools.reduce(jnp.logical_or, spoilt, jnp.bool(False))

    def is_resolved(self, state: Any) -> Bool[Array, ""] | bool:
        """Say whether the agent's exploration is still wider than rounding. Runs every round."""
        return True

    def is_stranded(self, state: Any, optimum: Array) -> Bool[Array, ""] | bool:
        """Say whether the agent's search has closed in far from the point that it should find."""
        return False


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jax.typeof(leaf).dtype, jnp.floating)


def split_step_key(key: PRNGKeyArray) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """Return the keys that one `step` gives to `update` and to `select`."""
    return jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)


def best_arm(
    key: PRNGKeyArray, scores: Float[Array, " k"], available: Bool[Array, " k"] | None = None
) -> Int[Array, ""]:
    """Return the available arm with the highest score, uniformly at random among ties.

    Returns `NO_ARM` if none is available or one has a NaN score, where `argmax` would pick an
    arm in silence.
    """
    allowed = jnp.ones(scores.shape, bool) if available is None else available
    tied = allowed & (scores == jnp.where(allowed, scores, -jnp.inf).max())
    tickets = jnp.where(tied, jax.random.uniform(key, scores.shape), -1)
    defensible = tied.any() & ~(allowed & jnp.isnan(scores)).any()
    return jnp.where(defensible, tickets.argmax(), NO_ARM).astype(jnp.int32)
