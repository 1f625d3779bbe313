"""An exact Beta sampler, from two Gamma draws by Marsaglia and Tsang's method.

Under 5% of proposals are rejected, but in a batch there is always one. Retrying all of them
together would cost several full passes, so each pass retries one in every group.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.numerics import sampling
from jaxbandits.numerics.batching import any_in_batch, batch_last, compute_once

_GROUP = 20
_MAX_PASSES = 100  # a group needs more with a chance below 1e-80


def _uniform(key: PRNGKeyArray, stream: Array | int, shape: tuple[int, ...]) -> Array:
    """Draw for one key, or for a batch of keys along the last axis."""
    if key.ndim:
        return jax.vmap(lambda key: _uniform(key, stream, shape[:-1]), out_axes=-1)(key)
    return sampling.open_uniform(jax.random.fold_in(key, stream), shape)


def _propose(key: PRNGKeyArray, attempt: Array | int, shape: Array) -> Array:
    """Return a proposal from Gamma(shape), for shapes of 1 or more; negative if it is rejected."""
    first, second = compute_once(_uniform(key, attempt, (2, *shape.shape)))
    centre = shape - 1 / 3
    y = lax.erf_inv(first) / jnp.sqrt(4.5 * centre)
    # The usual x^2/2 + d (1 - v + log v), with the terms that cancel taken out.
    log_chance = 3 * centre * (jnp.log1p(y) - y * (1 - y * (1 / 2 - y * (1 / 3))))
    accepted = (y > -1) & (jnp.log((second + 1) / 2) < log_chance)
    return compute_once(jnp.where(accepted, centre * (1 + y) ** 3, -1))


def _gamma(shape: Float[Array, "members groups"], key: PRNGKeyArray) -> Array:
    members = jnp.arange(len(shape), dtype=shape.dtype).reshape(-1, *(1,) * (shape.ndim - 1))

    def last_rejected(values: Array) -> Array:
        places = jnp.where(values < 0, members, -1)
        return compute_once(functools.reduce(jnp.maximum, places))

    def retry(carry: tuple[int, Array, Array]) -> tuple[int, Array, Array]:
        attempt, values, place = carry
        own = compute_once(functools.reduce(jnp.maximum, jnp.where(members == place, shape, 1)))
        values = jnp.where(members == place, _propose(key, attempt, own), values)
        return attempt + 1, values, last_rejected(values)

    def is_pending(carry: tuple[int, Array, Array]) -> Array:
        return (carry[2].max() >= 0) & (carry[0] < _MAX_PASSES)

    values = _propose(key, 0, shape)
    return lax.while_loop(is_pending, retry, (1, values, last_rejected(values)))[1]


def _log_odds_shift(shapes: Array, key: PRNGKeyArray) -> Array:
    """Gamma(s) is Gamma(s + 1) U^(1/s). Return what that adds to the log of a pair's ratio."""
    uniform = (_uniform(key, _MAX_PASSES, shapes.shape) + 1) / 2
    logs = jnp.where(shapes < 1, jnp.log(uniform) / shapes, 0)
    return logs[1] - logs[0]


@batch_last
def _beta(shapes: Float[Array, "2 n"], key: PRNGKeyArray) -> Float[Array, " n"]:
    size, batch = 2 * shapes.shape[1], shapes.shape[2:]
    groups = math.ceil(size / _GROUP)
    raised = jnp.where(shapes < 1, shapes + 1, shapes).reshape(size, *batch)
    padded = jnp.concatenate([raised, jnp.ones((-size % groups, *batch))])
    values = _gamma(padded.reshape(-1, groups, *batch), key)
    a, b = values.reshape(-1, *batch)[:size].reshape(shapes.shape)
    return lax.cond(
        any_in_batch(shapes.min() < 1),
        lambda: a / (a + b * jnp.exp(_log_odds_shift(shapes, key))),
        lambda: a / (a + b),
    )


def beta(key: PRNGKeyArray, a: Float[Array, "..."], b: Float[Array, "..."]) -> Float[Array, "..."]:
    """Draw from Beta(a, b), entry by entry."""
    return _beta(jnp.stack([a.ravel(), b.ravel()]).astype(float), key).reshape(a.shape)
