"""An exact Beta sampler, from two Gamma draws by Marsaglia and Tsang's method.

Under 5% of proposals are rejected, but in a batch there is always one. Retrying all of them
together would cost several full passes, so each pass retries one in every group.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.numerics import sampling
from jaxbandits.numerics.batching import any_in_batch, compute_once

_GROUP = 20
_MAX_PASSES = 100  # a group needs more with a chance below 1e-80


def _propose(key: PRNGKeyArray, shape: Array) -> tuple[Array, Array]:
    """Return a proposal from Gamma(shape), for shapes of 1 or more, and its slack.

    It is accepted if the slack is positive. The slack is then an independent Exp(1) draw.
    """
    normal_key, uniform_key = jax.random.split(key)
    centre = shape - 1 / 3
    y = sampling.normal(normal_key, shape.shape) * lax.rsqrt(9 * centre)
    # The usual x^2/2 + d (1 - v + log v), with the terms that cancel taken out.
    log_chance = 3 * centre * (jnp.log1p(y) - y + y**2 / 2 - y**3 / 3)
    slack = log_chance - jnp.log1p(-jax.random.uniform(uniform_key, shape.shape))
    return centre * (1 + y) ** 3, compute_once(jnp.where(y > -1, slack, -1))


def _gamma(key: PRNGKeyArray, shape: Float[Array, "members groups"]) -> tuple[Array, Array]:
    """Return accepted proposals and their slacks."""
    members = jnp.arange(len(shape))[:, None]

    def retry(carry: tuple[int, Array, Array]) -> tuple[int, Array, Array]:
        count, value, slack = carry
        chosen = members == jnp.where(slack < 0, members, -1).max(0)
        new = _propose(jax.random.fold_in(key, count), jnp.where(chosen, shape, 1).max(0))
        return count + 1, jnp.where(chosen, new[0], value), jnp.where(chosen, new[1], slack)

    def is_pending(carry: tuple[int, Array, Array]) -> Array:
        return any_in_batch((carry[2] < 0).any()) & (carry[0] < _MAX_PASSES)

    return lax.while_loop(is_pending, retry, (1, *_propose(jax.random.fold_in(key, 0), shape)))[1:]


def beta(key: PRNGKeyArray, a: Float[Array, "..."], b: Float[Array, "..."]) -> Float[Array, "..."]:
    """Draw from Beta(a, b), entry by entry."""
    shapes = jnp.stack([a, b]).ravel()
    groups = math.ceil(shapes.size / _GROUP)
    padded = jnp.pad(shapes, (0, -shapes.size % groups), constant_values=1).reshape(-1, groups)
    # Gamma(s) is Gamma(s + 1) exp(-E / s), for an exponential E.
    value, slack = _gamma(key, jnp.where(padded < 1, padded + 1, padded))
    value, decay = (
        part.ravel()[: shapes.size].reshape(2, *a.shape)
        for part in (value, jnp.where(padded < 1, slack / padded, 0))
    )
    return 1 / (1 + value[1] / value[0] * jnp.exp(decay[0] - decay[1]))
