"""Stochastic convex bandits."""

from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core import ConvexSpec, Environment, Scene, field
from jaxbandits.core.settings import instance_of
from jaxbandits.domains import Ball
from jaxbandits.envs.losses import Loss
from jaxbandits.envs.noise import Vanishing
from jaxbandits.numerics import linalg
from jaxbandits.numerics.types import Index


class ConvexBandit(Environment):
    """Choose a point x of the domain and observe f(x) plus noise. Regret is f(x) - f(x*).

    >>> import jaxbandits as jb
    >>> bowl = jb.envs.ConvexBandit(
    ...     loss=jb.losses.Quadratic(minimizer=[0.3, 0.4]),
    ...     domain=jb.domains.Ball(dim=2),
    ...     noise=jb.noise.Vanishing(slope=1.0),
    ... )
    """

    loss: Loss = field(check=instance_of(Loss, "jb.losses.Quadratic(minimizer=[0.3, 0.4])"))
    domain: Ball = field(check=instance_of(Ball, "jb.domains.Ball(dim=2)"))
    noise: Vanishing = field(
        default=Vanishing(), check=instance_of(Vanishing, "jb.noise.Vanishing(slope=1.0)")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.loss.check(self.domain)

    def spec(self, horizon: Index) -> ConvexSpec:
        return ConvexSpec(
            horizon=horizon,
            domain=self.domain,
            lipschitz=self.loss.lipschitz(self.domain),
            growth=self.loss.growth(self.domain),
            noise_slope=self.noise.slope,
        )

    def draw_instance(self, key: PRNGKeyArray) -> Float[Array, " d"]:
        return self.loss.argmin(self.domain)

    def respond(
        self, instance: Float[Array, " d"], key: PRNGKeyArray, scene: Scene, action: Array
    ) -> tuple[Array, Float[Array, ""]]:
        error = action - instance
        gap = self.loss.gap(error)
        return self.loss.minimum + (gap + self.noise.draw(key, linalg.norm(error))), gap
