"""A pytree in a few arrays. Each array costs a compiled call some 5 microseconds."""

import dataclasses
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

_LARGEST = 4096  # a larger leaf stays apart, so that it can be updated in place


def _joins(shape: tuple[int, ...], dtype: Any) -> bool:
    return math.prod(shape) <= _LARGEST and not jnp.issubdtype(dtype, jax.dtypes.prng_key)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A tree, with its small leaves joined into one vector for each dtype."""

    vectors: dict[str, Array]
    apart: list[Array]
    layout: tuple[Any, ...] = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Any) -> Self:
        """Pack a tree."""
        leaves, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, tree))
        small: dict[str, list[Array]] = {}
        apart = []
        for leaf in leaves:
            if _joins(leaf.shape, leaf.dtype):
                small.setdefault(str(leaf.dtype), []).append(leaf.ravel())
            else:
                apart.append(leaf)
        vectors = {dtype: jnp.concatenate(parts).astype(dtype) for dtype, parts in small.items()}
        return cls(vectors, apart, (structure, tuple((x.shape, x.dtype) for x in leaves)))

    def unpack(self) -> Any:
        """Return the tree."""
        (structure, types), apart, leaves = self.layout, iter(self.apart), []
        used = dict.fromkeys(self.vectors, 0)
        for shape, dtype in types:
            if _joins(shape, dtype):
                first = used[name := str(dtype)]
                used[name] += math.prod(shape)
                leaves.append(self.vectors[name][first : used[name]].reshape(shape))
            else:
                leaves.append(next(apart))
        return jax.tree.unflatten(structure, leaves)
