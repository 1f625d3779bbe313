"""Types of numbers that may be traced."""

from jaxtyping import Array, Float, Int

Index = Int[Array, ""] | int
Real = Float[Array, ""] | float
