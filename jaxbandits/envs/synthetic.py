"""The synthetic tasks of the MONeural paper's Section 6.1."""

import abc

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.core import Context, field, static_field
from jaxbandits.core.arguments import integer, number
from jaxbandits.envs.arms import ArmsEnvironment
from jaxbandits.numerics import sampling
from jaxbandits.numerics.batching import compute_once
from jaxbandits.numerics.linalg import matmul
from jaxbandits.numerics.types import Index


class SyntheticRewards(ArmsEnvironment):
    """Fresh arms each round, uniform in [0, 1]^d; rewards are h(x) plus Gaussian noise.

    Attributes:
        dim: d.
        num_arms: K.
        num_objectives: m.
        noise_std: The noise's standard deviation. The paper's variance is 0.25.
    """

    dim: int = static_field(default=10, check=integer())
    num_arms: int = static_field(default=10, check=integer())
    num_objectives: int = static_field(default=2, check=integer())
    noise_std: float = field(default=0.5, check=number(at_least=0))

    @abc.abstractmethod
    def means(self, instance: Array, arms: Float[Array, "k d"]) -> Float[Array, "k m"]:
        """Return h(x) for each arm."""

    def draw_arms(
        self, instance: Array, key: PRNGKeyArray, round: Index
    ) -> tuple[Context, Float[Array, "k m"]]:
        flat = compute_once(jax.random.uniform(key, (self.num_arms * self.dim,)))
        arms = flat.reshape(self.num_arms, self.dim)
        return Context(arms=arms), self.means(instance, arms)

    def draw_reward(self, key: PRNGKeyArray, mean: Float[Array, " m"]) -> Float[Array, " m"]:
        return mean + self.noise_std * sampling.normal(key, mean.shape)


class QuadraticRewards(SyntheticRewards):
    """h_i(x) = |A_i x|^2, where each trial draws the entries of A_i from N(0, 1).

    The default sizes are the paper's: `dim=10, num_arms=10, num_objectives=2`.
    """

    def draw_instance(self, key: PRNGKeyArray) -> Float[Array, "m d d"]:
        return jax.random.normal(key, (self.num_objectives, self.dim, self.dim))

    def means(self, instance: Array, arms: Float[Array, "k d"]) -> Float[Array, "k m"]:
        return (matmul(instance, arms.T) ** 2).sum(1).T


class CosineRewards(SyntheticRewards):
    """h_i(x) = cos(3 <x, theta_i>), where each trial draws theta_i in [0, 1]^d and normalises it.

    The default sizes are the paper's: `dim=20, num_arms=20, num_objectives=3`.
    """

    dim: int = static_field(default=20, check=integer())
    num_arms: int = static_field(default=20, check=integer())
    num_objectives: int = static_field(default=3, check=integer())

    def draw_instance(self, key: PRNGKeyArray) -> Float[Array, "d m"]:
        directions = 1 - jax.random.uniform(key, (self.dim, self.num_objectives))  # never all 0
        return directions / jnp.linalg.norm(directions, axis=0)

    def means(self, instance: Array, arms: Float[Array, "k d"]) -> Float[Array, "k m"]:
        return jnp.cos(3 * matmul(arms, instance))
