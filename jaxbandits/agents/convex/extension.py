"""Extending a loss beyond its domain, from one query inside it."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.core import ConvexSpec
from jaxbandits.numerics import linalg
from jaxbandits.numerics.types import Index

_BASELINE_RATE = 0.05
_MARGIN = 1.0  # Appendix L.2's epsilon


class Query(NamedTuple):
    """How a loss y, seen at the point played, gives the extended loss stretch * y + penalty."""

    stretch: Float[Array, ""]
    penalty: Float[Array, ""]

    @classmethod
    def at(cls, offset: Array, spec: ConvexSpec, extension: str = "convex") -> tuple[Array, Self]:
        """Return the point to play for a draw X, which may lie outside the domain."""
        domain, lipschitz = spec.domain, spec.loss.lipschitz
        if extension == "none":
            return domain.point(offset), cls(jnp.ones(()), jnp.zeros(()))
        stretch = jnp.maximum(1, domain.gauge(offset))  # pi+(X)
        penalty = lipschitz * (stretch - 1)  # Eq. 1, with R = 1
        if extension == "strongly_convex":
            penalty = _strongly_convex_penalty(offset, stretch, spec)
        return domain.point_inside(offset / stretch), cls(stretch, penalty)

    def extend(self, loss: Array) -> Float[Array, ""]:
        """Return the extended loss."""
        return self.stretch * loss + self.penalty


def _strongly_convex_penalty(offset: Array, stretch: Array, spec: ConvexSpec) -> Array:
    """Appendix L.2, with R = 1, and with 2 G for the paper's bound of 1 on the loss."""
    lipschitz, alpha, reach = spec.loss.lipschitz, spec.loss.strong_convexity, 1 + _MARGIN
    length = linalg.norm(offset)
    outer = jnp.maximum(1, length / reach)  # pi_epsilon+
    steepest = (
        (4 * lipschitz + 2.5 * alpha) / spec.domain.inner_radius + lipschitz + alpha * (1 + reach)
    )
    return (
        (lipschitz + 1.5 * alpha) * (stretch - outer)
        + alpha / 2 * length**2 * (1 / outer - 1 / stretch)
        + reach * steepest * (outer - 1)
    )


def against_running_mean(
    query: Query, loss: Array, mean: Array, serial: Index
) -> tuple[Array, Array]:
    """Return the extension of the loss less its running mean, and the next mean.

    The mean is known before the draw, so estimates stay unbiased; and the loss's offset cancels.
    The first loss only sets the mean.
    """
    rate = jnp.maximum(_BASELINE_RATE, 1 / (serial + 1))
    return jnp.where(serial > 0, query.extend(loss - mean), 0), mean + rate * (loss - mean)
