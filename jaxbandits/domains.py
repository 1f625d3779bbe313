"""Convex sets of actions."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core import Domain, field, static_field
from jaxbandits.core.settings import finite_array, integer, number, optional
from jaxbandits.numerics import linalg, sampling
from jaxbandits.numerics.types import Real

__all__ = ["Ball", "Domain"]

_MAX_NEWTON_STEPS = 30


class Ball(Domain):
    """The points within `radius` of `center`, which defaults to the origin.

    >>> import jaxbandits as jb
    >>> ball = jb.domains.Ball(dim=2, radius=3.0, center=[10.0, 0.0])
    """

    dim: int = static_field(check=integer())
    radius: float = field(default=1.0, check=number(above=0))
    center: Any = field(default=None, check=optional(finite_array(("dim",))))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.center is not None and (size := jnp.size(self.center)) != self.dim:
            raise ValueError(
                f"Ball: center has {size} entries, but dim={self.dim}; make them equal"
            )

    @property
    def midpoint(self) -> Float[Array, " d"]:
        return jnp.zeros(self.dim) if self.center is None else jnp.asarray(self.center)

    @property
    def outer_radius(self) -> Real:
        return self.radius

    def gauge(self, offset: Float[Array, " d"]) -> Float[Array, ""]:
        return linalg.norm(offset) / self.radius

    def draw(self, key: PRNGKeyArray) -> Float[Array, " d"]:
        # Dropping two coordinates of a uniform point on a sphere leaves one uniform in the ball.
        point = sampling.normal(key, (self.dim + 2,))
        return self.radius * point[: self.dim] / linalg.norm(point)

    def project(self, offset: Float[Array, " d"], metric: Float[Array, "d d"]) -> Array:
        """Find the multiplier s >= 0 that puts (M + s I)^-1 M y on the sphere.

        1 / |x(s)| is concave and nearly linear in s, so Newton's method climbs to the root from
        s = 0 in a few steps and never overshoots (More and Sorensen, 1983).
        """
        target = offset / self.radius
        metric = metric / jnp.trace(metric)
        tolerance = 16 * jnp.finfo(target.dtype).eps

        def newton(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            steps, shift, _ = carry
            factor = linalg.cholesky(linalg.add_ridge(metric, shift))
            point = target - shift * linalg.cholesky_solve(factor, target)
            length, whitened = linalg.norm(point), linalg.solve_lower(factor, point)
            shift += (length - 1) * length**2 / linalg.dot(whitened, whitened)
            return steps + 1, shift, point

        def outside(carry: tuple[Array, Array, Array]) -> Array:
            steps, _, point = carry
            return (steps < _MAX_NEWTON_STEPS) & (linalg.norm(point) > 1 + tolerance)

        _, _, point = lax.while_loop(outside, newton, (jnp.int32(0), jnp.zeros(()), target))
        return self.radius * point / jnp.maximum(1, linalg.norm(point))
