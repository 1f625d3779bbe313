"""Exploring at random."""

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxbandits.agents.classic.tally import Counting, Tally
from jaxbandits.core import Observation, field
from jaxbandits.core.arguments import number, optional
from jaxbandits.core.choice import sometimes_level


class EpsilonGreedy(Counting):
    """Plays the arm whose means scalarize best, or with probability epsilon any arm.

    An arm that has never been pulled counts as best.

    Attributes:
        epsilon: The chance of a uniform choice.
        decay_after: From this round on, epsilon falls as 1/t. `None` keeps it constant.
    """

    epsilon: float = field(default=0.1, check=number(at_least=0, at_most=1))
    decay_after: float | None = field(default=None, check=optional(number(above=0)))

    def values(self, state: Tally, key: PRNGKeyArray, obs: Observation) -> Array:
        share = (
            1 if self.decay_after is None else jnp.minimum(self.decay_after / (obs.round + 1), 1)
        )
        values = state.untried_first(state.spec.rank(state.means, obs))
        return sometimes_level(key, values, self.epsilon * share)
