"""The setting of the MONeural paper's Theorems 2 and 3."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.agents.neural.encoding import Encoded
from jaxbandits.core import ArmsSpec, Settings, field, static_field
from jaxbandits.core.arguments import number, one_of, optional
from jaxbandits.numerics.types import Real


class Theorem(Settings, kw_only=True):
    """What the theorems assume of a problem, and the contexts and schedules that follow.

    Our copy of the paper lacks its schedules. These are NeuralUCB's and NeuralTS's, on which it
    builds, without the terms that vanish with the width, and with delta split over the objectives.

    Attributes:
        noise_std: v, the noise's sub-Gaussian constant.
        norm: S, a bound on each reward function's norm in the NTK's Hilbert space.
        failure_probability: delta.
        effective_dimension: d~, for Thompson sampling. By default log det(U / kappa) stands in for
            d~ log(1 + T K / kappa), which bounds it.
        radius: A bound on |x|. By default sqrt(d), which suits features within +-1. Longer
            contexts keep only their direction.
        equal_norms: All contexts have one length, so nothing is lost by normalising them.
            Otherwise sqrt(1 - |x / radius|^2) is appended first.
    """

    noise_std: float = field(default=0.5, check=number(at_least=0))
    norm: float = field(default=1.0, check=number(at_least=0))
    failure_probability: float = field(default=0.1, check=number(above=0, below=1))
    effective_dimension: float | None = field(default=None, check=optional(number(above=0)))
    radius: float | None = field(default=None, check=optional(number(above=0)))
    equal_norms: bool = static_field(default=False, check=one_of(True, False))

    def transform(self, arms: Encoded) -> Encoded:
        """Return [x, x] / (sqrt 2 |x|), on which the symmetric start gives f = 0."""
        x = arms.inputs
        if not self.equal_norms:
            x = x / (x.shape[1] ** 0.5 if self.radius is None else self.radius)
            x = jnp.hstack([x, jnp.sqrt(jnp.maximum(1 - (x**2).sum(1, keepdims=True), 0))])
        length = jnp.linalg.norm(x, axis=1, keepdims=True)
        return arms._replace(inputs=jnp.hstack([x, x]) / (2**0.5 * jnp.where(length, length, 1)))

    def gamma(self, information: Float[Array, ""], ridge: Real, spec: ArmsSpec) -> Array:
        """Return v sqrt(log det(U / kappa) + 2 log(m / delta)) + sqrt(kappa) S."""
        spread = self.noise_std * jnp.sqrt(information + self._surprise(spec))
        return spread + jnp.sqrt(ridge) * self.norm

    def rho(self, information: Float[Array, ""], ridge: Real, spec: ArmsSpec) -> Array:
        """Return S + v sqrt(d~ log(1 + T K / kappa) + 2 + 2 log(m / delta))."""
        if self.effective_dimension is not None:
            contexts = jnp.asarray(spec.horizon, float) * spec.num_arms
            information = self.effective_dimension * jnp.log1p(contexts / ridge)
        return self.norm + self.noise_std * jnp.sqrt(information + 2 + self._surprise(spec))

    def _surprise(self, spec: ArmsSpec) -> Array:
        return 2 * jnp.log(spec.num_objectives / self.failure_probability)
