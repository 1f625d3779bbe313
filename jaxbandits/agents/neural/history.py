"""The samples that a network trains on."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.agents.neural.encoding import Encoded
from jaxbandits.numerics.types import Index

Tree = TypeVar("Tree")

_CHUNK = 128  # rows whose activations stay in a core's own cache


class Samples(NamedTuple):
    """Played arms and their rewards, a row for each. As a buffer, it keeps the latest rows."""

    arms: Encoded
    rewards: Float[Array, "n m"]

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.rewards)

    def buffer(self, capacity: int) -> Self:
        """Return an empty buffer for samples shaped like these."""
        return jax.tree.map(lambda rows: jnp.zeros((capacity, *rows.shape[1:]), rows.dtype), self)

    def store(self, serial: Index, sample: Self) -> Self:
        """Return the buffer with sample number `serial` in it."""

        def put(rows: Array, new: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(rows, new.astype(rows.dtype), row, axis=0)

        # The condition always holds. It stops XLA from repeating the write inside `draw`, for
        # which it would copy the whole buffer.
        row = serial % self.size
        return lax.cond(row >= 0, lambda: jax.tree.map(put, self, sample), lambda: self)

    def at(self, serial: Index) -> Self:
        """Return sample number `serial`, which must still be in the buffer."""
        return jax.tree.map(lambda stored: stored[serial % self.size][None], self)

    def draw(self, key: PRNGKeyArray, count: Index, batch_size: int) -> Self:
        """Return the newest of `count` stored samples, and others drawn with replacement."""
        rows = jax.random.randint(key, (batch_size,), 0, jnp.minimum(count, self.size), jnp.int32)
        rows = jnp.where(jnp.arange(batch_size) == 0, (count - 1) % self.size, rows)
        return jax.tree.map(lambda stored: stored[rows], self)

    def average(
        self, weighted_sum: Callable[[Self, Array], Tree], count: Index, like: Tree
    ) -> Tree:
        """Average over the first `count` rows, by calling `weighted_sum(rows, weights)`.

        Only the chunks that hold data are visited, which halves the work of a full trial.
        """
        size = min(_CHUNK, self.size)

        def add_chunk(chunk: Array, total: Tree) -> Tree:
            start = jnp.minimum(chunk * size, self.size - size)
            rows = start + jnp.arange(size)
            weights = ((rows >= chunk * size) & (rows < count)) / jnp.asarray(count, float)
            samples = jax.tree.map(lambda kept: lax.dynamic_slice_in_dim(kept, start, size), self)
            return jax.tree.map(jnp.add, total, weighted_sum(samples, weights))

        chunks = (count + size - 1) // size
        return lax.fori_loop(0, chunks, add_chunk, jax.tree.map(jnp.zeros_like, like))
