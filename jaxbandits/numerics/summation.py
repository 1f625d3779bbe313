"""A running sum that does not swallow small terms."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float


class CompensatedSum(NamedTuple):
    """Kahan's summation: `lost` is what rounding has dropped from `total` so far."""

    total: Float[Array, "..."]
    lost: Float[Array, "..."]

    @classmethod
    def zero(cls, shape: tuple[int, ...] = ()) -> Self:
        """Return the empty sum."""
        return cls(jnp.zeros(shape), jnp.zeros(shape))

    def add(self, term: Float[Array, "..."]) -> Self:
        """Return the sum with one more term."""
        owed = term + self.lost
        total = self.total + owed
        return type(self)(total, owed - (total - self.total))
