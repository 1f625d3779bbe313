"""Ways to rank reward vectors by a preference.

Each takes `scale`, a positive unit for each objective, by which its rewards are divided. Without
it, an objective in large units outweighs the others.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.core import Scalarization, field, static_field
from jaxbandits.core.arguments import (
    check_length,
    function,
    number,
    number_or_vector,
    optional,
)

__all__ = ["AugmentedChebyshev", "Chebyshev", "Function", "Hypervolume", "Linear", "Scalarization"]

Rewards = Float[Array, "k m"]
Weights = Float[Array, " m"]
Values = Float[Array, " k"]


class _Scaled(Scalarization, kw_only=True):
    scale: Any = field(default=None, check=optional(number_or_vector(above=0)))

    def check(self, num_objectives: int) -> None:
        check_length(f"{type(self).__name__}: scale", self.scale, num_objectives)

    def _measure(self, rewards: Array) -> Array:
        return rewards if self.scale is None else rewards / self.scale


class _Referenced(_Scaled):
    reference: Any = field(default=0.0, check=number_or_vector())

    def check(self, num_objectives: int) -> None:
        super().check(num_objectives)
        check_length(f"{type(self).__name__}: reference", self.reference, num_objectives)

    def _measure(self, rewards: Array) -> Array:
        return super()._measure(rewards - self.reference)


def _least(terms: Rewards, weights: Weights) -> Values:
    """Return each arm's least term, over the objectives that have any weight."""
    return jnp.where(weights == 0, jnp.inf, terms).min(-1)


class Linear(_Scaled):
    """The weighted sum of the rewards. It never prefers a concave part of the Pareto front."""

    def __call__(self, rewards: Rewards, weights: Weights) -> Values:
        return (self._measure(rewards) * weights).sum(-1)

    def weights_towards(self, target: Weights) -> Weights:
        return self._measure(target)


class Chebyshev(_Referenced):
    """The least of w_i (y_i - z_i) over w_i > 0, which can prefer any point of the front.

    A larger weight makes an objective less likely to be the least, and so asks for less of it.

    Attributes:
        reference: z, at or below the rewards of interest, in their units.

    >>> import jax.numpy as jnp, jaxbandits as jb
    >>> rewards = jnp.array([[1.0, 0.0], [0.4, 0.4], [0.0, 1.0]])
    >>> int(jb.scalarizations.Chebyshev()(rewards, jnp.array([0.5, 0.5])).argmax())
    1
    """

    def __call__(self, rewards: Rewards, weights: Weights) -> Values:
        return _least(weights * self._measure(rewards), weights)

    def weights_towards(self, target: Weights) -> Weights:
        return 1 / self._measure(target)


class AugmentedChebyshev(Chebyshev):
    """`Chebyshev` plus a little of the sum of y_i - z_i, so that no dominated arm ties for best.

    Attributes:
        augmentation: The weight of that sum.
    """

    augmentation: float = field(default=0.01, check=number(above=0))

    def __call__(self, rewards: Rewards, weights: Weights) -> Values:
        total = self._measure(rewards).sum(-1)
        return super().__call__(rewards, weights) + self.augmentation * total


class Hypervolume(_Referenced):
    """The least of max(0, (y_i - z_i) / w_i)^m over w_i > 0, with w scaled to unit length.

    Under `UniformSphere` weights, the mean of the best arm's value is proportional to the
    hypervolume of the arms. Agents rank arms before clipping, so those below z do not tie.

    Attributes:
        reference: z, below the rewards of interest, in their units.
    """

    def __call__(self, rewards: Rewards, weights: Weights) -> Values:
        return jnp.maximum(self._rank(rewards, weights), 0) ** rewards.shape[1]

    def _rank(self, rewards: Rewards, weights: Weights) -> Values:
        inverse = jnp.linalg.norm(weights) / jnp.where(weights == 0, 1, weights)
        return _least(self._measure(rewards) * inverse, weights)

    def weights_towards(self, target: Weights) -> Weights:
        return self._measure(target)


class Function(_Scaled):
    """Your own JAX function. It must not fall when a reward rises.

    Attributes:
        function: Takes one arm's rewards and the weights, each of shape [m], to one number.

    >>> import jax.numpy as jnp, jaxbandits as jb
    >>> soft_minimum = jb.scalarizations.Function(lambda y, w: -jnp.log(w @ jnp.exp(-y)))
    """

    function: Callable[[Array, Array], Array] = static_field(check=function("lambda y, w: w @ y"))

    def __call__(self, rewards: Rewards, weights: Weights) -> Values:
        return jax.vmap(self.function, (0, None))(self._measure(rewards), weights)

    def check(self, num_objectives: int) -> None:
        super().check(num_objectives)
        vector = jax.ShapeDtypeStruct((num_objectives,), jnp.result_type(float))
        if shape := jax.eval_shape(lambda y: jnp.asarray(self.function(y, y)), vector).shape:
            raise ValueError(f"Function: function returns shape {shape}; return one number")
