"""How a context becomes a network's inputs."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxbandits.core import ArmsSpec, Context
from jaxbandits.numerics.moments import Moments
from jaxbandits.numerics.types import Index

_MAX_SCORE = 5.0  # a pixel that is seldom lit would otherwise swamp the rest


class Encoded(NamedTuple):
    """Arms as a network sees them: f(arm) = <network(inputs), readout>.

    Attributes:
        inputs: A row for each arm, or one row for all, so that one pass scores them all.
        readouts: A row for each arm; `None` where the network has one output.
    """

    inputs: Float[Array, "n d"]
    readouts: Float[Array, "k outputs"] | None

    def only(self, arm: Int[Array, ""]) -> Self:
        """Return one arm."""
        inputs = self.inputs if len(self.inputs) == 1 else self.inputs[arm][None]
        return type(self)(inputs, None if self.readouts is None else self.readouts[arm][None])


def encode(context: Context, num_arms: int, pairing: str) -> Encoded:
    """Split a context into the network's inputs and the arms' readouts."""
    shared, arms, _ = context
    if arms is None:  # an output for each arm
        inputs = jnp.ones(1) if shared is None else shared.astype(float)
        return Encoded(inputs[None], jnp.eye(num_arms))
    if shared is None or pairing == "concatenate":
        return Encoded(context.concatenated(), None)
    return Encoded(shared[None].astype(float), jnp.hstack([arms, jnp.ones((num_arms, 1))]))


class Scaler(NamedTuple):
    """Running moments that put features and rewards in standard units.

    Features are measured over all arms shown, rewards over those played. Readouts have moments
    only where they are the arms' features, followed by a constant.
    """

    inputs: Moments
    readouts: Moments | None
    rewards: Moments

    @classmethod
    def empty(cls, arms: Encoded, spec: ArmsSpec) -> Self:
        """Return the scaler before any data."""
        paired = arms.readouts is not None and spec.arm_dim > 0
        return cls(
            Moments.empty(arms.inputs.shape[1]),
            Moments.empty(spec.arm_dim + 1) if paired else None,
            Moments.empty(spec.num_objectives),
        )

    def add(self, arms: Encoded, rewards: Float[Array, " m"], serial: Index) -> Self:
        """Return the scaler with the data of feedback number `serial`."""
        readouts = None
        if self.readouts is not None and arms.readouts is not None:
            readouts = self.readouts.add(arms.readouts, serial)
        inputs = self.inputs.add(arms.inputs, serial)
        return type(self)(inputs, readouts, self.rewards.add(rewards[None], serial))

    def standardize(self, arms: Encoded) -> Encoded:
        """Return the arms' z-scores, with readouts of about unit length."""
        inputs = self.inputs.standardize(arms.inputs).clip(-_MAX_SCORE, _MAX_SCORE)
        if self.readouts is None or arms.readouts is None:
            return Encoded(inputs, arms.readouts)
        readouts = self.readouts.standardize(arms.readouts).clip(-_MAX_SCORE, _MAX_SCORE)
        return Encoded(inputs, readouts.at[:, -1].set(1) / readouts.shape[1] ** 0.5)
