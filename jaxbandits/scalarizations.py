"""Ways to rank reward vectors by a preference."""

from jaxtyping import Array, Float

from jaxbandits.core import Scalarization

__all__ = ["Linear", "Scalarization"]


class Linear(Scalarization):
    """The weighted sum of the rewards."""

    def __call__(
        self, rewards: Float[Array, "k m"], weights: Float[Array, " m"]
    ) -> Float[Array, " k"]:
        return (rewards * weights).sum(-1)
