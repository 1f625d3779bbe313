"""What passes between an agent and an environment in a round."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxbandits.numerics.types import Index


class Context(NamedTuple):
    """What is known of this round's arms. Each part may be absent."""

    shared: Float[Array, " d_s"] | None = None
    arms: Float[Array, "k d"] | None = None
    available: Bool[Array, " k"] | None = None

    def concatenated(self) -> Float[Array, "k d+d_s"]:
        """Return each arm's own features, followed by the shared ones if there are any."""
        assert self.arms is not None
        shared = [] if self.shared is None else [jnp.tile(self.shared, (len(self.arms), 1))]
        return jnp.hstack([self.arms, *shared], dtype=float)


class Action(NamedTuple):
    """An agent's choice.

    Attributes:
        value: An arm's index, or a point of the domain.
        memo: Whatever the agent wants handed back with the feedback.
    """

    value: Array
    memo: Any = None


class Feedback(NamedTuple):
    """The answer to one action.

    Attributes:
        serial: How many answers the agent has had before this one. It is the same for every
            trial of a batch, so schedules and buffers that use it stay cheap under `vmap`.
        context: The context in which the action was chosen.
        action: The action.
        outcome: A reward for each objective, or one loss.
    """

    serial: Index
    context: Context
    action: Action
    outcome: Array


class Observation(NamedTuple):
    """All that an agent sees in a round.

    Attributes:
        round: The round's number, from 0. It is the same for every trial of a batch.
        context: This round's features.
        weights: This round's preference over the objectives; `None` in convex problems.
        feedback: The answer to an earlier action, for `Agent.step` to learn from.
        has_feedback: False where `feedback` only holds a place, as in a scan's first round.
    """

    round: Index
    context: Context = Context()
    weights: Float[Array, " m"] | None = None
    feedback: Feedback | None = None
    has_feedback: Bool[ArrayLike, ""] = True
