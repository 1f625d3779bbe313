"""One objective's reward model: its predictions, and the diagonal design matrix U.

A dense layer's gradient is the outer product of its input a and its backpropagated error delta.
So sum(g^2 / U) is delta^2 . (1 / U) a^2, and no arm's gradient need exist in memory.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxbandits.agents.neural.encoding import Encoded

if TYPE_CHECKING:
    from jaxbandits.agents.neural.network import MLP

Params = dict[str, dict[str, Array]]
"""Each layer's kernel and bias, under its depth. U has the same structure."""


def _column_dots(left: Float[Array, "h k"], right: Float[Array, "h #k"]) -> Float[Array, " k"]:
    """Return (left * right).sum(0) by a matrix product, which XLA runs faster on a CPU."""
    if right.shape[1] == 1:
        return right[:, 0] @ left
    return left[0] * right[0] if len(left) == 1 else jnp.ones(len(left)) @ (left * right)


class Gradients(NamedTuple):
    """Predictions, and for each layer the squared factors (a^2, delta^2) of their gradients."""

    predictions: Float[Array, " k"]
    factors: dict[str, tuple[Array, Array]]

    def variance(self, design: Params) -> Float[Array, " k"]:
        """Return g^T U^-1 g for each arm."""
        total = jnp.zeros_like(self.predictions)
        for name, (inputs, errors) in self.factors.items():
            kernel, bias = 1 / design[name]["kernel"], 1 / design[name]["bias"]
            total += _column_dots(errors, kernel @ inputs) + _column_dots(errors, bias)
        return total

    def added_to(self, design: Params) -> Params:
        """Return U + g^2, for the gradients of one arm."""
        return {
            name: {
                "kernel": design[name]["kernel"] + errors * inputs.T,
                "bias": design[name]["bias"] + errors,
            }
            for name, (inputs, errors) in self.factors.items()
        }


class Model(NamedTuple):
    """f(arm) = <network(inputs), readout>."""

    network: "MLP"

    @classmethod
    def build(cls, arms: Encoded, hidden: tuple[int, ...], symmetric: bool) -> Self:
        """Return the model for arms encoded like these."""
        from jaxbandits.agents.neural.network import MLP

        return cls(MLP(hidden, 1 if arms.readouts is None else arms.readouts.shape[1], symmetric))

    def init(self, key: PRNGKeyArray, arms: Encoded) -> Params:
        """Draw the starting parameters."""
        return dict(self.network.init(key, arms.inputs.T)["params"])

    def predict(self, params: Params, arms: Encoded) -> Float[Array, " k"]:
        """Return f for each arm."""
        return self.gradients(params, arms).predictions

    def gradients(self, params: Params, arms: Encoded) -> Gradients:
        """Return f and its gradient for each arm."""
        values: Any = self.network.apply({"params": params}, arms.inputs.T)
        *inputs, outputs = values
        errors = jnp.ones_like(outputs) if arms.readouts is None else arms.readouts.T
        predictions, factors = (outputs * errors).sum(0), {}
        for depth in reversed(range(len(inputs))):
            factors[str(depth)] = (inputs[depth] ** 2, errors**2)
            if depth:
                kernel = params[str(depth)]["kernel"]
                back = kernel.T * errors if len(kernel) == 1 else kernel.T @ errors
                errors = jnp.where(inputs[depth] > 0, back, 0)
        return Gradients(predictions, factors)
