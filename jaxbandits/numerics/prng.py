"""JAX's default generator, Threefry-2x32, with its rounds unrolled.

On a CPU, JAX compiles Threefry as a loop that XLA can neither fuse nor keep in registers.
Keys converted by `unrolled` give the same bits, and work with all of `jax.random`.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import define_prng_impl, threefry_prng_impl

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


@jax.jit
def _encrypt(key: Array, counter: Array) -> tuple[Array, Array]:
    """Return the two words of Threefry-2x32-20 for each block (0, counter)."""
    schedule = (key[0], key[1], key[0] ^ key[1] ^ _PARITY)
    left, right = jnp.broadcast_to(schedule[0], counter.shape), counter + schedule[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            left = left + right
            right = left ^ ((right << rotation) | (right >> (32 - rotation)))
        left = left + schedule[group % 3]
        right = right + (schedule[(group + 1) % 3] + np.uint32(group))
    return left, right


def _counters(shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    if size > 2**32:
        raise ValueError(f"cannot draw {size:,} numbers from one key; split the key first")
    return lax.iota(np.uint32, size).reshape(shape)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return jnp.stack(_encrypt(key, _counters(shape)), axis=-1)


def _fold_in(key: Array, data: Array | int) -> Array:
    return jnp.stack(_encrypt(key, jnp.asarray(data, np.uint32)))


def _random_bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    left, right = _encrypt(key, _counters(shape))
    if width == 64:
        return (left.astype(np.uint64) << 32) | right.astype(np.uint64)
    return (left ^ right).astype(f"uint{width}")


_UNROLLED = define_prng_impl(
    key_shape=(2,),
    seed=threefry_prng_impl.seed,
    split=_split,
    random_bits=_random_bits,
    fold_in=_fold_in,
    name="unrolled_threefry2x32",
    tag="ufry",
)


def unrolled(key: Array) -> Array:
    """Return a faster key with the same stream. Keys of other generators pass through."""
    if jax.random.key_impl(key) != "threefry2x32":
        return key
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_UNROLLED)


def halves(key: Array) -> tuple[Array, Array]:
    """Return the keys of `split(key)` apart, so that XLA can drop one that is never used."""
    return jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)
