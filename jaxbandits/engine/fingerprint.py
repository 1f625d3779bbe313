"""Fingerprints of users' code, so that a checkpoint or a merge can tell that it was edited.

A fingerprint hashes the program that JAX traces, not the source. So it follows helpers, globals
and closures, and ignores comments and formatting.
"""

import dataclasses
import functools
import hashlib
from typing import Any

import jax
import jax.numpy as jnp

from jaxbandits.core import Settings
from jaxbandits.engine import trial
from jaxbandits.engine.grid import Cell
from jaxbandits.engine.program import Group, Own, Program, Shared
from jaxbandits.engine.recording import Recording


def fingerprints(groups: list[Group], cells: list[Cell]) -> dict[str, str]:
    """Hash each environment, agent and recorder that holds a user's code, in that order.

    A later part's hash covers the earlier ones, so the first that differs is the one edited.
    """
    hashes: dict[str, Any] = {}
    for group in groups:
        cell, program = cells[group.cells[0]], group.program
        bare = dataclasses.replace(program, recording=Recording())
        parts = [("env", cell.env, _trace_env, bare)]
        parts.append((f"agents[{cell.name!r}]", cell.agent, _trace_agent, bare))
        for name, recorder in program.recording.recorders:
            alone = dataclasses.replace(program, recording=Recording(((name, recorder),)))
            parts.append((f"record[{name!r}]", recorder, Program.first_values, alone))
        for name, part, traced, static in parts:
            if _has_user_code(part):
                text = traced.lower(static, *group.example).as_text()
                hashes.setdefault(name, hashlib.sha256()).update(text.encode())
    return {name: digest.hexdigest()[:16] for name, digest in hashes.items()}


def _has_user_code(part: Any) -> bool:
    is_ours = str(getattr(part, "__module__", "")).startswith("jaxbandits.")
    if isinstance(part, Settings):
        return not is_ours or any(map(_has_user_code, vars(part).values()))
    if isinstance(part, tuple | list):
        return any(map(_has_user_code, part))
    return callable(part) and not is_ours


@functools.partial(jax.jit, static_argnums=0)
def _trace_env(program: Program, shared: Shared, own: Own) -> Any:
    setup = program.setup(shared, own)
    world = trial.World.of(setup)
    scene, (action, _) = world.scene(setup.horizon), trial.blank_play(setup)
    answer = setup.env.respond(world.instance, world.streams.noise, scene, action)
    return setup.env.spec(setup.horizon), scene, answer


@functools.partial(jax.jit, static_argnums=0)
def _trace_agent(program: Program, shared: Shared, own: Own) -> Any:
    setup = program.setup(shared, own)
    marks, progress = jnp.stack([0, shared.horizon]), trial.start(setup, program.recording)
    progress, _ = trial.advance(setup, progress, marks, shared.horizon, program.recording)
    return progress, setup.agent.diagnostics(progress.state)
