"""The Pareto order, with higher taken as better."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxbandits.numerics.batching import compute_once


def optimality(
    points: Float[Array, "k m"], allowed: Bool[Array, " k"] | None
) -> Float[Array, " k"]:
    """Return 1 for each point that no allowed point dominates, 0 for the others, and keep NaN."""
    allowed = jnp.ones(len(points), bool) if allowed is None else allowed
    rivals = (points := compute_once(points))[:, None]
    dominates = (rivals >= points).all(-1) & (rivals > points).any(-1) & allowed[:, None]
    return jnp.where(jnp.isnan(points).any(1), jnp.nan, ~dominates.any(0))


def gap(
    points: Float[Array, "k m"], allowed: Bool[Array, " k"] | None, point: Float[Array, " m"]
) -> Float[Array, ""]:
    """Return how far every entry of `point` must rise for no allowed point to dominate it."""
    return (points - point).min(1).max(where=allowed, initial=0)
