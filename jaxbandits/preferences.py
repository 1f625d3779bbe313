"""Distributions of the weights that each round puts on the objectives."""

import abc

from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core import Settings
from jaxbandits.numerics import sampling

__all__ = ["Preference", "UniformSimplex"]


class Preference(Settings, abc.ABC):
    """The MONeural paper's p(lambda)."""

    @abc.abstractmethod
    def draw(self, key: PRNGKeyArray, num_objectives: int) -> Float[Array, " m"]:
        """Draw one round's weights."""


class UniformSimplex(Preference):
    """Every set of non-negative weights that sums to 1 is equally likely."""

    def draw(self, key: PRNGKeyArray, num_objectives: int) -> Float[Array, " m"]:
        return sampling.simplex(key, num_objectives)
