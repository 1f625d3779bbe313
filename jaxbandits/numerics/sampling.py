"""Samplers."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.numerics import linalg
from jaxbandits.numerics.batching import batch_last, compute_once


@batch_last
def _normal_quantile(centred: Array) -> Array:
    return compute_once(math.sqrt(2) * lax.erf_inv(compute_once(centred)))


def normal(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "..."]:
    """Draw the numbers of `jax.random.normal`, several times faster for short vectors in `vmap`."""
    lowest = -1 + float(jnp.finfo(jnp.result_type(float)).epsneg)
    return _normal_quantile(jax.random.uniform(key, shape, minval=lowest, maxval=1))


def direction(key: PRNGKeyArray, size: int) -> Float[Array, " size"]:
    """Draw a unit vector, uniformly."""
    point = normal(key, (size,))
    return linalg.add_scaled(0 * point, 1 / linalg.norm(point), point)


def simplex(key: PRNGKeyArray, size: int) -> Float[Array, " size"]:
    """Draw non-negative weights that sum to 1, uniformly."""
    # Both ends of the interval are excluded, so that no logarithm is infinite or zero.
    logs = compute_once(jnp.log(jax.random.uniform(key, (size,), minval=1e-30)))
    return logs / logs.sum()
