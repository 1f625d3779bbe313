"""The compiled halves of a live round. They draw from the streams of a simulated trial."""

import functools
import inspect
from typing import Any

import jax
import jax.numpy as jnp
from jax.random import fold_in
from jaxtyping import Array

from jaxbandits.core import (
    Action,
    Agent,
    ArmsSpec,
    Context,
    Feedback,
    Observation,
    Settings,
    Spec,
    static_field,
)
from jaxbandits.core.health import is_valid_action
from jaxbandits.engine.checks import check_action, check_state
from jaxbandits.engine.streams import Streams
from jaxbandits.engine.trial import first_state
from jaxbandits.preferences import Preference


class Player(Settings):
    """All that stays fixed through a live run.

    Attributes:
        code: A fingerprint of the user's code, so that an edit compiles again.
    """

    agent: Agent
    spec: Spec
    preference: Preference
    seed: Any
    code: str = static_field(default="")

    @property
    def streams(self) -> Streams:
        """Those of seed 0 in a run with this root seed."""
        return Streams.of(fold_in(jax.random.key(self.seed, impl="threefry2x32"), 0))


@jax.jit
def start(player: Player) -> Any:
    """Return the agent's first state."""
    return first_state(player.agent, player.streams, player.spec)


@functools.partial(jax.jit, donate_argnums=1)
def select(
    player: Player, state: Any, round: Array, context: Context, weights: Array | None
) -> tuple[Any, Action, Array | None, Array]:
    """Return the state, the action, the weights that it suits, and whether all is well."""
    agent, spec, streams = player.agent, player.spec, player.streams
    if isinstance(spec, ArmsSpec) and weights is None:
        key = fold_in(streams.scene, round)
        weights = player.preference.draw(key, spec.num_objectives, spec.scalarization)
    obs = Observation(round, context, weights)
    state, action = agent.select(state, streams.select_key(round), obs)
    check_action(agent, action, spec)
    is_valid = is_valid_action(action.value, spec, context, agent.checks_domain)
    return state, action, weights, jnp.asarray(is_valid & agent.is_healthy(state))


@functools.partial(jax.jit, donate_argnums=1)
def update(player: Player, state: Any, feedback: Feedback) -> Any:
    """Return the state after one feedback."""
    updated = player.agent.update(state, player.streams.update_key(feedback.serial), feedback)
    check_state(player.agent, state, updated)
    return updated


@jax.jit
def replay(player: Player, state: Any, logged: Feedback) -> Any:
    """Return the state after a stack of feedback."""
    return jax.lax.scan(lambda state, one: (update(player, state, one), None), state, logged)[0]


def one_round(player: Player) -> Any:
    """Play a blank round, past every cache, so that its trace covers all of the player's code."""
    state = first_state(player.agent, player.streams, spec := player.spec)
    round, context, *_ = spec.blank_observation()
    state, action, *_ = inspect.unwrap(select)(player, state, round, context, None)
    feedback = Feedback(round, context, action, spec.blank_outcome())
    return inspect.unwrap(update)(player, state, feedback), action
