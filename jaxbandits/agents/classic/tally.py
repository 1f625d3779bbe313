"""Counting each arm's pulls and rewards."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxbandits.core import (
    ArmsSpec,
    Context,
    Feedback,
    Prediction,
    Predictor,
    Settings,
    field,
)
from jaxbandits.core.arguments import interval
from jaxbandits.numerics.indexing import add_at, count_at
from jaxbandits.numerics.summation import CompensatedSum


class Tally(NamedTuple):
    """Each arm's pulls, and the sums of its rewards."""

    pulls: Int[Array, "k 1"]
    totals: CompensatedSum
    spec: ArmsSpec

    @property
    def counts(self) -> Float[Array, "k 1"]:
        """The pulls, with 1 in place of 0, to divide by."""
        return jnp.maximum(self.pulls, 1).astype(float)

    @property
    def means(self) -> Float[Array, "k m"]:
        """The mean rewards; 0 before the first pull."""
        return self.totals.total / self.counts

    def untried_first(self, values: Float[Array, " k"]) -> Float[Array, " k"]:
        """Return the values, with infinity for arms never pulled."""
        return jnp.where(self.pulls[:, 0] == 0, jnp.inf, values)


class Counting(Predictor):
    """Base of agents whose state is a `Tally`. A prediction's width is 1 / sqrt(pulls)."""

    def init(self, key: PRNGKeyArray, spec: ArmsSpec) -> Tally:
        totals = CompensatedSum.zero((spec.num_arms, spec.num_objectives))
        return Tally(jnp.zeros((spec.num_arms, 1), jnp.int32), totals, spec.as_state())

    def estimate(self, state: Tally, context: Context) -> Prediction:
        means = state.means
        return Prediction(means, jnp.broadcast_to(state.pulls.astype(float) ** -0.5, means.shape))

    def update(self, state: Tally, key: PRNGKeyArray, feedback: Feedback) -> Tally:
        arm = feedback.action.value
        totals = add_at(state.totals, arm, feedback.outcome)
        return Tally(count_at(state.pulls, arm), totals, state.spec)

    def is_healthy(self, state: Tally) -> bool:
        return True  # it holds only sums of rewards, which the engine checks


class Bounded(Settings, kw_only=True):
    """The setting of agents that assume bounded rewards.

    Attributes:
        reward_range: The least and the greatest reward. One outside it fails the trial.
    """

    reward_range: Any = field(default=(0.0, 1.0), check=interval)

    def accepts(self, outcome: Any) -> Any:
        low, high = self.reward_range
        return ((outcome >= low) & (outcome <= high)).all()

    def _to_unit(self, rewards: Array) -> Array:
        low, high = self.reward_range
        return (rewards - low) / (high - low)

    def _from_unit(self, shares: Array) -> Array:
        low, high = self.reward_range
        return low + (high - low) * shares
