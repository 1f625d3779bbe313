"""What a learner may know about its problem: never the minimizer or the reward function."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.core.domain import Domain
from jaxbandits.core.messages import Context
from jaxbandits.core.settings import Settings, static_field
from jaxbandits.numerics.types import Index, Real


class Scalarization(Settings, abc.ABC):
    """Turns a reward vector into one number, for given preference weights."""

    @abc.abstractmethod
    def __call__(
        self, rewards: Float[Array, "k m"], weights: Float[Array, " m"]
    ) -> Float[Array, " k"]:
        """Return each arm's value, which must not fall when one of its rewards rises."""


class ArmsSpec(Settings):
    """Choose one of K arms and get a reward for each of m objectives; higher is better.

    Attributes:
        horizon: The number of rounds. It may be traced, so it must not set a shape.
        num_arms: K.
        num_objectives: m.
        shared_dim: The number of features that all arms share, or 0.
        arm_dim: The number of features of each arm, or 0.
        scalarization: How a round's weights rank reward vectors.
    """

    kind: ClassVar[str] = "arms"

    horizon: Index
    scalarization: Scalarization
    num_arms: int = static_field()
    num_objectives: int = static_field()
    shared_dim: int = static_field()
    arm_dim: int = static_field()

    def blank_context(self) -> Context:
        """Return zeros in the shape of a round's features."""
        return Context(
            shared=jnp.zeros(self.shared_dim) if self.shared_dim else None,
            arms=jnp.zeros((self.num_arms, self.arm_dim)) if self.arm_dim else None,
        )


class LossConstants(NamedTuple):
    """What is declared of a loss, in normalised coordinates. `None` is not known.

    Attributes:
        lipschitz: G, a bound on its slope over the domain.
        growth: rho, such that f(z) - f(z*) >= rho |z - z*|^2 / 2. It may be 0.
        strong_convexity: alpha, such that f(z) - alpha |z|^2 / 2 is convex.
        sharpness: beta, such that f(z) - f(z*) >= beta |z - z*|^exponent.
        exponent: The paper's l.
        intercept: For a linear loss alone, its value at the domain's midpoint.
    """

    lipschitz: Any = None
    growth: Any = None
    strong_convexity: Any = None
    sharpness: Any = None
    exponent: Any = None
    intercept: Any = None


class NoiseConstants(NamedTuple):
    """What is declared of the noise: its standard deviation is at most floor + slope |z - z*|.

    Attributes:
        slope: nu. The RONM paper has 1.
        floor: 0 where the noise vanishes at the minimizer.
        spread: The constants of E|y - y'|, for two queries at one point, seen as a loss; with the
            slope of that quantity's own noise. `None` unless it is convex and least at z*.
    """

    slope: Real
    floor: Real
    spread: tuple[LossConstants, Real] | None = None


class ConvexSpec(Settings):
    """Choose a point of a domain and get a loss; lower is better.

    Attributes:
        horizon: The number of rounds. It may be traced, so it must not set a shape.
        domain: Where actions lie.
    """

    kind: ClassVar[str] = "convex"

    horizon: Index
    domain: Domain
    loss: LossConstants
    noise: NoiseConstants

    def require(self, agent: object, *names: str, otherwise: str = "") -> None:
        """Raise unless these constants of the loss are declared."""
        for name in names:
            if getattr(self.loss, name) is None:
                raise ValueError(
                    f"{type(agent).__name__} needs the loss's {name}, which is not declared; pass "
                    f"{name}= to jb.losses.Function{otherwise}"
                )


Spec = ArmsSpec | ConvexSpec
