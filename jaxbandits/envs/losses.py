"""Convex losses. Each gives its gap f(x) - f(x*) directly, so a large f(x*) costs no digits."""

import abc
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxbandits.core import Settings, field
from jaxbandits.core.settings import finite_array, is_concrete, number
from jaxbandits.domains import Ball
from jaxbandits.numerics import linalg
from jaxbandits.numerics.types import Real

__all__ = ["Linear", "Loss", "Quadratic"]


class Loss(Settings, abc.ABC, kw_only=True):
    """A convex function on a domain.

    Attributes:
        minimum: f(x*), the least value on the domain.
    """

    minimum: float = field(default=0.0, check=number())

    @abc.abstractmethod
    def check(self, domain: Ball) -> None:
        """Raise if the loss does not fit the domain."""

    @abc.abstractmethod
    def argmin(self, domain: Ball) -> Float[Array, " d"]:
        """Return x*."""

    @abc.abstractmethod
    def gap(self, error: Float[Array, " d"]) -> Float[Array, ""]:
        """Return f(x* + error) - f(x*)."""

    @abc.abstractmethod
    def lipschitz(self, domain: Ball) -> Real:
        """Return G, the largest slope on the domain."""

    @abc.abstractmethod
    def growth(self, domain: Ball) -> Real:
        """Return rho, such that the gap is at least rho |x - x*|^2 / 2 on the domain."""


def _check_length(name: str, vector: Any, domain: Ball) -> None:
    if (size := np.size(vector)) != domain.dim:
        raise ValueError(
            f"{name} has {size} entries, but the domain has dim={domain.dim}; make them equal"
        )


class Quadratic(Loss):
    """f(x) = minimum + curvature |x - minimizer|^2 / 2, with the minimizer in the domain."""

    minimizer: Any = field(check=finite_array(("dim",)))
    curvature: float = field(default=1.0, check=number(above=0))

    def check(self, domain: Ball) -> None:
        _check_length("Quadratic: minimizer", self.minimizer, domain)
        if not is_concrete(self.minimizer, domain):
            return
        center = 0 if domain.center is None else domain.center
        distance = np.linalg.norm(np.subtract(self.minimizer, center))
        if distance > domain.radius * (1 + 1e-6):
            raise ValueError(
                f"Quadratic: minimizer={self.minimizer} lies {distance:g} from the centre of a "
                f"ball of radius {domain.radius:g}; move it inside, or enlarge the ball"
            )

    def argmin(self, domain: Ball) -> Float[Array, " d"]:
        return jnp.asarray(self.minimizer)

    def gap(self, error: Float[Array, " d"]) -> Float[Array, ""]:
        return self.curvature * linalg.dot(error, error) / 2

    def lipschitz(self, domain: Ball) -> Real:
        return self.curvature * (domain.radius + linalg.norm(self.minimizer - domain.midpoint))

    def growth(self, domain: Ball) -> Real:
        return self.curvature


class Linear(Loss):
    """f(x) = minimum + <gradient, x - x*>, least where the boundary opposes the gradient.

    On the unit ball, a unit gradient theta gives the RONM paper's 1 + <theta, x>.
    """

    gradient: Any = field(check=finite_array(("dim",)))

    def check(self, domain: Ball) -> None:
        _check_length("Linear: gradient", self.gradient, domain)
        if is_concrete(self.gradient) and not np.any(self.gradient):
            raise ValueError(
                f"Linear: gradient={self.gradient} makes every point a minimizer; pass a "
                "gradient that is not zero"
            )

    def argmin(self, domain: Ball) -> Float[Array, " d"]:
        return domain.midpoint - domain.radius / self.lipschitz(domain) * self.gradient

    def gap(self, error: Float[Array, " d"]) -> Float[Array, ""]:
        return linalg.dot(jnp.asarray(self.gradient), error)

    def lipschitz(self, domain: Ball) -> Float[Array, ""]:
        return linalg.norm(jnp.asarray(self.gradient))

    def growth(self, domain: Ball) -> Real:
        return self.lipschitz(domain) / domain.radius
