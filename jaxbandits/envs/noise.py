"""Noise on the losses of a convex bandit."""

from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core import Settings, field
from jaxbandits.core.settings import number
from jaxbandits.numerics import sampling

__all__ = ["Vanishing"]


class Vanishing(Settings):
    """Gaussian noise with standard deviation `slope` |x - x*|. The RONM paper has slope 1."""

    slope: float = field(default=1.0, check=number(at_least=0))

    def draw(self, key: PRNGKeyArray, distance: Float[Array, ""]) -> Float[Array, ""]:
        """Draw the noise at this distance from the minimizer."""
        return self.slope * distance * sampling.normal(key)
