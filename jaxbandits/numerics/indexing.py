"""Reading, writing and searching a short axis.

Under `vmap`, indexing becomes a gather or a scatter, which XLA runs one trial at a time. For
large batches, each function here compares the index with every row instead.
"""

import itertools

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbandits.numerics.batching import batch_last, compute_once, with_wide_kernel
from jaxbandits.numerics.summation import CompensatedSum

NOWHERE = -1


def _wide_take(table: Array, index: Array) -> Array:
    found = table[0]
    for row in range(1, len(table)):
        found = jnp.where(index == row, table[row], found)
    return found


@with_wide_kernel(_wide_take)
def take(table: Array, index: Int[Array, ""]) -> Array:
    """Return one row."""
    return table[index]


def _placed(like: Array, index: Array, row: Array) -> Array:
    rows = jnp.arange(len(like)).reshape(-1, *(1,) * (like.ndim - 1))
    return jnp.where(rows == index, row, 0)


@batch_last
def add_at(sums: CompensatedSum, index: Int[Array, ""], row: Array) -> CompensatedSum:
    """Return a table of sums with something added to one row."""
    return sums.add(_placed(sums.total, index, compute_once(row)))


@batch_last
def count_at(counts: Array, index: Int[Array, ""]) -> Array:
    """Return a table of counts with 1 added to one row."""
    return counts + _placed(counts, index, jnp.ones((), counts.dtype))


def _wide_draw_index(weights: Array, draw: Array) -> Array:
    sums = list(itertools.accumulate(weights))
    total = compute_once(sums[-1])
    index = sum((partial <= draw * total for partial in sums[:-1]), jnp.zeros_like(draw))
    return compute_once(jnp.where(total > 0, index, NOWHERE)).astype(jnp.int32)


@with_wide_kernel(_wide_draw_index)
def draw_index(weights: Float[Array, " k"], draw: Float[Array, ""]) -> Int[Array, ""]:
    """Turn a uniform draw from [0, 1) into a place, with chances in proportion to the weights.

    It is `NOWHERE` if they are all zero, or one is NaN.
    """
    sums = jnp.cumsum(weights)
    # Rounding can leave a gap under a weight of 0, so look only at the others.
    reached = (weights > 0) & (sums > draw * sums.max(where=weights > 0, initial=0))
    return jnp.where(sums[-1] > 0, reached.argmax(), NOWHERE).astype(jnp.int32)


def _wide_is_best(scores: Array, allowed: Array) -> Array:
    scores = compute_once(jnp.where(allowed, scores, -jnp.inf))
    best, first = scores[0], jnp.zeros_like(scores[0])
    for row in range(1, len(scores)):
        best, first = jnp.maximum(best, scores[row]), jnp.where(scores[row] > best, row, first)
    best, first = compute_once(best), compute_once(jnp.where(jnp.isnan(best), NOWHERE, first))
    rows = jnp.arange(len(scores), dtype=scores.dtype)[:, None]
    return (allowed & ((scores >= best) | (rows == first))).astype(scores.dtype)


@with_wide_kernel(_wide_is_best)
def is_best(scores: Float[Array, " k"], allowed: Bool[Array, " k"]) -> Float[Array, " k"]:
    """Return 1 where an allowed score is highest, and 0 elsewhere; all 0 if one is NaN."""
    scores = compute_once(jnp.where(allowed, scores, -jnp.inf))
    # XLA may compute the scores twice and round them differently, so that none equals the maximum.
    tied = (scores >= scores.max()) | (jnp.arange(len(scores)) == scores.argmax())
    return (allowed & tied & ~jnp.isnan(scores).any()).astype(scores.dtype)
