"""The built-in networks, in Flax. Imported on first use, because Flax is slow to import."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Layer(nn.Module):
    """A dense layer on samples held in columns, which XLA runs 1.5x faster than rows on a CPU.

    Weights and biases start uniform in +-1/sqrt(fan-in). The paper's symmetric start makes each
    hidden layer two equal halves, and the output their difference, so that f = 0.

    Attributes:
        width: The number of outputs.
        twin_inputs: The inputs start as two equal halves.
        twin_outputs: So must the outputs.
    """

    width: int
    twin_inputs: bool
    twin_outputs: bool

    @nn.compact
    def __call__(self, inputs: Float[Array, "d n"]) -> Float[Array, "width n"]:
        kernel = self.param("kernel", lambda key: self._start(key, len(inputs), is_bias=False))
        bias = self.param("bias", lambda key: self._start(key, len(inputs), is_bias=True))
        return kernel @ inputs + bias

    def _start(self, key: PRNGKeyArray, fan_in: int, is_bias: bool) -> Array:
        rows = self.width // 2 if self.twin_outputs else self.width
        columns = 1 if is_bias else fan_in // 2 if self.twin_inputs else fan_in
        block = jax.random.uniform(key, (rows, columns), minval=-1, maxval=1) / fan_in**0.5
        if not self.twin_outputs and self.twin_inputs:
            return jnp.zeros_like(block) if is_bias else jnp.hstack([block, -block])
        if self.twin_inputs and not is_bias:
            return jnp.kron(jnp.eye(2), block)
        return jnp.vstack([block, block]) if self.twin_outputs else block


class MLP(nn.Module):
    """ReLU layers. Returns the input of every layer, followed by the output of the last."""

    hidden: tuple[int, ...]
    outputs: int
    symmetric: bool

    @nn.compact
    def __call__(self, inputs: Float[Array, "d n"]) -> list[Array]:
        values = [inputs]
        for depth, width in enumerate((*self.hidden, self.outputs)):
            is_hidden = depth < len(self.hidden)
            twins = (self.symmetric and depth > 0, self.symmetric and is_hidden)
            value = Layer(width, *twins, name=str(depth))(values[-1])
            values.append(nn.relu(value) if is_hidden else value)
        return values


class ListedNetwork(nn.Module):
    """The listings' f(x) = sqrt(M) W_L relu(... relu(W_1 x)), on rows whose halves are equal.

    Hidden layers start as (W, 0; 0, W) with entries from N(0, 4/M), and the output as (w, -w)
    with entries from N(0, 2/M).
    """

    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "n d"]) -> Float[Array, "n outputs"]:
        width = self.hidden[0]

        def twins(key: PRNGKeyArray, fan_in: int) -> Array:
            block = jax.random.normal(key, (width // 2, fan_in // 2)) * (4 / width) ** 0.5
            return jnp.kron(jnp.eye(2), block)

        def difference(key: PRNGKeyArray) -> Array:
            half = jax.random.normal(key, (self.outputs, width // 2)) * (2 / width) ** 0.5
            return jnp.hstack([half, -half])

        for depth in range(1, len(self.hidden) + 1):
            x = nn.relu(x @ self.param(f"W{depth}", twins, x.shape[1]).T)
        return width**0.5 * x @ self.param(f"W{len(self.hidden) + 1}", difference).T
