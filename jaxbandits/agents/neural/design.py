"""One objective's design matrix U = kappa I + sum g g^T, over the arms played."""

from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbandits.agents.neural.model import FactoredGradients, Params
from jaxbandits.agents.neural.module import ExplicitGradients
from jaxbandits.numerics.ridge import Ridge
from jaxbandits.numerics.types import Index, Real

Gradients = FactoredGradients | ExplicitGradients
Form = Literal["diagonal", "last_layer", "full"]


class Diagonal(NamedTuple):
    """The diagonal of U, in the structure of the parameters."""

    entries: Params

    def variance(self, gradients: Gradients, form: Form) -> Float[Array, " k"]:
        """Return g^T U^-1 g for each arm."""
        return gradients.diagonal_variance(self.entries)

    def add(self, gradients: Gradients, form: Form, head: Index) -> Self:
        """Return U + g g^T, given the gradients of one arm."""
        return type(self)(jax.tree.map(jnp.add, self.entries, gradients.squares()))

    def information(self, ridge: Real) -> Float[Array, ""]:
        """Return log det(U / kappa)."""
        return jnp.asarray(sum(jnp.log(u / ridge).sum() for u in jax.tree.leaves(self.entries)))


class Dense(NamedTuple):
    """All of U, over every parameter or over the last layer's, with the methods of `Diagonal`.

    Attributes:
        root: S, with U^-1 = S S^T. If each arm has its own output, the last layer's U is block
            diagonal, and this is a stack of the blocks.
        log_det: log det(U / kappa).
    """

    root: Float[Array, "*k p p"]
    log_det: Float[Array, ""]

    def variance(self, gradients: Gradients, form: Form) -> Float[Array, " k"]:
        return self._ridge.variances(features(gradients, form))

    def add(self, gradients: Gradients, form: Form, head: Index) -> Self:
        played = features(gradients, form)
        chosen = jnp.asarray(head if played.ndim == 1 else 0)
        growth = jnp.log1p(self._ridge.variances(played)[chosen])
        return type(self)(self._ridge.add(played, chosen, jnp.zeros(0)).root, self.log_det + growth)

    def information(self, ridge: Real) -> Float[Array, ""]:
        return self.log_det

    @property
    def _ridge(self) -> Ridge:
        return Ridge(jnp.zeros((*self.root.shape[:-1], 0)), self.root)


def features(gradients: Gradients, form: Form) -> Array:
    """Return the part of the gradients that a dense U covers."""
    return gradients.rows() if form == "full" else gradients.last_layer()


def start_design(params: Params, gradients: Gradients, form: Form, ridge: Real) -> Any:
    """Return kappa I, for arms with gradients like these."""
    if form == "diagonal":
        return Diagonal(jax.tree.map(lambda leaf: jnp.full_like(leaf, ridge), params))
    shape, arms = features(gradients, form).shape, len(gradients.predictions)
    return Dense(Ridge.empty(shape, arms, 0, ridge).root, jnp.zeros(()))
