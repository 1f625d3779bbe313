"""What agents that probe around a moving mean have in common."""

import abc
from typing import Any, ClassVar, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxbandits.core import Agent, Feedback
from jaxbandits.numerics import linalg

Memo = TypeVar("Memo")

_STRANDED_RADII, _STRANDED_DISTANCE = 10, 0.02


class LocalSearch(Agent):
    """Base of agents whose state has a `mean`, a `baseline`, a `remoteness` and the `spec`."""

    kinds: ClassVar = ("convex",)
    checks_domain: ClassVar = False  # probes are scaled into it, or are meant to leave it
    learns_late: ClassVar = False

    @abc.abstractmethod
    def _finest(self, state: Any) -> Float[Array, ""]:
        """Return about the least standard deviation of the probes, in any direction."""

    def _whiten(self, state: Any, step: Array) -> Array:
        """Return a step in units of the probes' standard deviation."""
        return step / self._finest(state)

    def _memo(self, feedback: Feedback, kind: type[Memo]) -> Memo:
        if not isinstance(memo := feedback.action.memo, kind):
            name = type(self).__name__
            raise ValueError(f"{name} learns only from its own last action; pass that action back")
        return memo

    def diagnostics(self, state: Any) -> dict[str, Array]:
        return {"mean": state.spec.domain.point(state.mean)}

    def is_healthy(self, state: Any) -> Bool[Array, ""]:
        return jnp.isfinite(linalg.dot(state.mean, state.mean))

    def is_resolved(self, state: Any) -> Bool[Array, ""]:
        # Rounding blurs the offset, the point in the user's coordinates, and the loss.
        blur = linalg.norm(state.mean) + state.remoteness
        blur += jnp.abs(state.baseline) / (state.spec.loss.lipschitz + state.spec.noise.slope)
        return ~(self._finest(state) < 2 * jnp.finfo(blur.dtype).eps * blur)

    def is_stranded(self, state: Any, optimum: Array) -> Bool[Array, ""]:
        error = state.mean - state.spec.domain.offset(optimum)
        radii = linalg.norm(self._whiten(state, error)) / len(error) ** 0.5
        return (radii > _STRANDED_RADII) & (linalg.norm(error) > _STRANDED_DISTANCE)
