"""Agents that can say what they have learnt."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jaxbandits.core.agent import Agent
from jaxbandits.core.arguments import check_length, weight_vector
from jaxbandits.core.choice import best_arm
from jaxbandits.core.messages import Action, Context, Observation
from jaxbandits.numerics.prng import halves


class Prediction(NamedTuple):
    """What an agent expects of each arm and objective.

    Attributes:
        mean: The estimate of the mean reward.
        width: Its uncertainty, which the agent's exploration multiplies. It compares arms, and is
            not a calibrated standard deviation.
    """

    mean: Float[Array, "k m"]
    width: Float[Array, "k m"]


class Predictor(Agent):
    """An agent that estimates each arm's rewards. Its state holds the `spec`."""

    kinds: ClassVar = ("arms",)

    @abc.abstractmethod
    def estimate(self, state: Any, context: Context) -> Prediction:
        """Return the prediction for a context that fits the spec."""

    @abc.abstractmethod
    def values(self, state: Any, key: PRNGKeyArray, obs: Observation) -> Float[Array, " k"]:
        """Return each arm's worth this round, exploration included."""

    def select(self, state: Any, key: PRNGKeyArray, obs: Observation) -> tuple[Any, Action]:
        explore_key, tie_key = halves(key)
        values = self.values(state, explore_key, obs)
        return state, Action(best_arm(tie_key, values, obs.context.available))

    def predict(
        self, state: Any, *, shared: ArrayLike | None = None, arms: ArrayLike | None = None
    ) -> Prediction:
        """Predict from one trial's state, for the features that the problem has.

        Arms with features of their own can be any number, seen before or not.
        """
        if jnp.ndim(state.spec.horizon):
            raise ValueError("state holds several trials; use results.final_state(seed=...)")
        context = state.spec.read_context(shared, arms, any_arms=True)
        return self.estimate(*jax.tree.map(jnp.asarray, (state, context)))

    def recommend(
        self,
        state: Any,
        weights: ArrayLike | None = None,
        *,
        shared: ArrayLike | None = None,
        arms: ArrayLike | None = None,
    ) -> Int[Array, ""]:
        """Return the arm whose predicted rewards suit any weights best, with no exploration."""
        if weights is None and state.spec.num_objectives > 1:
            raise ValueError("the best arm depends on the preference; pass weights=")
        weights = weight_vector("weights", [1] if weights is None else weights)
        check_length("weights", weights, state.spec.num_objectives)
        mean, width = self.predict(state, shared=shared, arms=arms)
        values = state.spec.scalarization.rank(mean, jnp.asarray(weights))
        return jnp.where(jnp.isinf(width[:, 0]), -jnp.inf, values).argmax()
