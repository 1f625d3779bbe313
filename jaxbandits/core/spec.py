"""What a learner may know about its problem: never the minimizer or the reward function."""

import abc
from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core.messages import Context
from jaxbandits.core.settings import Settings, static_field
from jaxbandits.numerics.types import Index, Real


class Domain(Settings, abc.ABC):
    """A convex set with an interior. Its methods take offsets from its centre."""

    dim: int = static_field()

    @property
    @abc.abstractmethod
    def midpoint(self) -> Float[Array, " d"]:
        """The centre, in the user's coordinates."""

    @property
    @abc.abstractmethod
    def outer_radius(self) -> Real:
        """R, the largest distance from the centre."""

    @abc.abstractmethod
    def gauge(self, offset: Float[Array, " d"]) -> Float[Array, ""]:
        """The Minkowski functional, pi: at most 1 inside the set, and more outside."""

    @abc.abstractmethod
    def draw(self, key: PRNGKeyArray) -> Float[Array, " d"]:
        """An offset drawn uniformly from the set."""

    @abc.abstractmethod
    def project(self, offset: Float[Array, " d"], metric: Float[Array, "d d"]) -> Array:
        """The nearest offset in the set, in the norm of a positive definite matrix."""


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


class ConvexSpec(Settings):
    """Choose a point of a domain and get a loss; lower is better.

    Attributes:
        horizon: The number of rounds. It may be traced, so it must not set a shape.
        domain: Where actions lie.
        lipschitz: G, a bound on the loss's slope over the domain.
        growth: rho, such that f(x) - f(x*) >= rho |x - x*|^2 / 2.
        noise_slope: nu, such that the noise's standard deviation is at most nu |x - x*|.
    """

    kind: ClassVar[str] = "convex"

    horizon: Index
    domain: Domain
    lipschitz: Real
    growth: Real
    noise_slope: Real


Spec = ArmsSpec | ConvexSpec
