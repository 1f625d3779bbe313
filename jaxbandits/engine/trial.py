"""One trial: its start, one round, and a stretch of rounds."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.random import fold_in
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxbandits.core import (
    Agent,
    Cause,
    Environment,
    Feedback,
    Health,
    Observation,
    Scene,
    Spec,
)
from jaxbandits.core.health import is_valid_action
from jaxbandits.engine.checks import check_action, check_state
from jaxbandits.engine.recording import SUMS, Recording, Snapshot
from jaxbandits.engine.streams import Streams
from jaxbandits.numerics.batching import scan_spans
from jaxbandits.numerics.summation import CompensatedSum
from jaxbandits.numerics.types import Index


class Setup(NamedTuple):
    """All that decides a trial."""

    agent: Agent
    env: Environment
    horizon: Index
    key: PRNGKeyArray


class Progress(NamedTuple):
    """All that a trial carries from one round to the next.

    Attributes:
        stranded: Whether the agent looked stranded when it last paused.
        latest: The last action and its outcome, if a recorder may want them.
        sums: The running sums that were asked for, beside regret.
    """

    state: Any
    regret: CompensatedSum
    health: Health
    stranded: Bool[Array, ""]
    latest: tuple[Array, Array] | None
    sums: dict[str, CompensatedSum]


class World(NamedTuple):
    """A setup, with what follows from it and never changes."""

    setup: Setup
    streams: Streams
    instance: Any

    @classmethod
    def of(cls, setup: Setup) -> "World":
        """Derive the streams and draw the problem instance."""
        streams = Streams.of(setup.key)
        return cls(setup, streams, setup.env.draw_instance(streams.instance))

    def scene(self, t: Index) -> Scene:
        """Return the scene of round t, counted from 0."""
        return self.setup.env.observe(self.instance, fold_in(self.streams.scene, t), jnp.int32(t))


def blank_play(setup: Setup) -> tuple[Array, Array]:
    """Return zeros in the shape of an action and its outcome."""
    spec = setup.env.spec(setup.horizon)
    return spec.blank_action(), spec.blank_outcome()


def first_state(agent: Agent, streams: Streams, spec: Spec) -> Any:
    """Return the agent's state before its first round."""
    state = agent.init(streams.init, spec)
    # Weakly typed leaves would change type in the first round, and be traced twice.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jax.typeof(leaf).dtype), state)


def start(setup: Setup, recording: Recording) -> Progress:
    """Return a trial before its first round."""
    state = first_state(setup.agent, Streams.of(setup.key), setup.env.spec(setup.horizon))
    latest = blank_play(setup) if recording.recorders else None
    sums = {
        name: CompensatedSum.zero(
            jax.eval_shape(lambda name=name: SUMS[name](World.of(setup).scene(0), 0)).shape
        )
        for name in recording.sums
    }
    return Progress(state, CompensatedSum.zero(), Health.start(), jnp.bool(False), latest, sums)


def _play_round(world: World, t: Array, progress: Progress) -> Progress:
    """Choose, then learn. Round after round, these are the calls and keys of a scan over `step`.

    Cut here, the loop needs no placeholder for the first feedback and no second copy of
    `update`, and a failure or a record belongs to the round that caused it.
    """
    (agent, env, horizon, _), streams, instance = world
    spec, scene = env.spec(horizon), world.scene(t)
    obs = Observation(t, scene.context, scene.weights)
    state, action = agent.select(progress.state, streams.select_key(t), obs)
    check_action(agent, action, spec)
    outcome, gap = env.respond(instance, fold_in(streams.noise, t), scene, action.value)
    feedback = Feedback(t, scene.context, action, outcome)
    state = agent.update(state, streams.update_key(t), feedback)
    check_state(agent, progress.state, state)

    regret = progress.regret.add(gap)
    passed = {
        Cause.INVALID_ACTION: is_valid_action(
            action.value, spec, scene.context, agent.checks_domain
        ),
        Cause.NON_FINITE_OUTCOME: jnp.isfinite(outcome).all(),
        Cause.NON_FINITE_REGRET: jnp.isfinite(regret.total),
        Cause.NON_FINITE_STATE: agent.is_healthy(state),
        Cause.RESOLUTION: agent.is_resolved(state),
        Cause.OUTCOME_OUT_OF_RANGE: agent.accepts(outcome),
    }
    latest = progress.latest and jax.tree.map(
        lambda old, new: jnp.asarray(new, old.dtype), progress.latest, (action.value, outcome)
    )
    sums = {
        name: so_far.add(SUMS[name](scene, action.value)) for name, so_far in progress.sums.items()
    }
    health = progress.health.note(t + 1, passed)
    return Progress(state, regret, health, progress.stranded, latest, sums)


def _mask(failed: Array, value: Array) -> Array:
    filler = (
        jnp.nan if jnp.issubdtype(value.dtype, jnp.inexact) else 0 if value.dtype == bool else -1
    )
    return jnp.where(failed, jnp.asarray(filler).astype(value.dtype), value)


def take_records(
    recording: Recording, world: World, round: Array, progress: Progress
) -> dict[str, Array]:
    """Return regret and the other records after this round, masked if the trial has failed."""
    agent, env, *_ = world.setup
    records = {"regret" if env.has_regret else "loss": progress.regret.total}
    records |= {name: so_far.total for name, so_far in progress.sums.items()}
    if progress.latest is not None:
        context, weights, _, means = world.scene(round - 1)
        trial = (round, agent, env, progress.state, world.instance, context, weights)
        records |= recording.take(Snapshot(*trial, *progress.latest, progress.regret.total, means))
    return {name: _mask(progress.health.failed, value) for name, value in records.items()}


def advance(
    setup: Setup, progress: Progress, marks: Array, wanted: Array, recording: Recording
) -> tuple[Progress, dict[str, Array]]:
    """Play from round `marks[0]` to `marks[-1]`, recording at the first `wanted` later marks."""
    world, emit = World.of(setup), functools.partial(take_records, recording)
    progress, records = scan_spans(_play_round, emit, marks, wanted, world, progress)
    if (optimum := setup.env.optimum(world.instance)) is not None:
        stranded = setup.agent.is_stranded(progress.state, optimum) & ~progress.health.failed
        progress = progress._replace(stranded=jnp.asarray(stranded))
    return progress, records
