"""Fingerprints of users' code, so that a checkpoint or a merge can tell that it was edited.

A fingerprint hashes the program that JAX traces, not the source. So it follows helpers, globals
and closures, and ignores comments and formatting.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxbandits.core import Settings
from jaxbandits.engine import trial
from jaxbandits.engine.grid import Cell
from jaxbandits.engine.program import Group
from jaxbandits.engine.recording import Recording


def fingerprint(groups: list[Group], cells: list[Cell]) -> tuple[list[Group], dict[str, str]]:
    """Hash each environment, agent and recorder that holds a user's code, in that order.

    A later part's hash covers the earlier ones, so the first that differs is the one edited. The
    groups come back with the hashes in their programs, so that an edit also compiles again.
    """
    hashes: dict[str, str] = {}
    marked = []
    for group in groups:
        cell, program = cells[group.cells[0]], group.program
        parts: list[Any] = [("env", cell.env, _env), (f"agents[{cell.name!r}]", cell.agent, _agent)]
        for name, recorder in program.recording.recorders:
            alone = functools.partial(_records, Recording(((name, recorder),)))
            parts.append((f"record[{name!r}]", recorder, alone))
        own = {name: _hash(group, traced) for name, part, traced in parts if has_user_code(part)}
        hashes |= {name: _digest(hashes.get(name, "") + code) for name, code in own.items()}
        program = dataclasses.replace(program, code=tuple(own.values()))
        marked.append(dataclasses.replace(group, program=program))
    return marked, hashes


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _hash(group: Group, traced: Callable[[trial.Setup], Any]) -> str:
    return hash_program(lambda *args: traced(group.program.setup(*args)), *group.example)


def hash_program(function: Callable[..., Any], *args: Any) -> str:
    """Hash what JAX traces from a function of these arguments."""
    # A new function each time, or JAX would answer with its trace of the code before the edit.
    return _digest(jax.jit(lambda *args: function(*args)).lower(*args).as_text())


def has_user_code(part: Any) -> bool:
    """Say whether anything in a setting, or a tuple of them, is code from outside the package."""
    is_ours = str(getattr(part, "__module__", "")).startswith("jaxbandits.")
    if isinstance(part, Settings):
        return not is_ours or any(map(has_user_code, vars(part).values()))
    if isinstance(part, tuple | list):
        return any(map(has_user_code, part))
    return callable(part) and not is_ours


def _env(setup: trial.Setup) -> Any:
    world = trial.World.of(setup)
    scene, (action, _) = world.scene(setup.horizon), trial.blank_play(setup)
    answer = setup.env.respond(world.instance, world.streams.noise, scene, action)
    return setup.env.spec(setup.horizon), scene, answer


def _agent(setup: trial.Setup) -> Any:
    marks, progress = jnp.array([0, setup.horizon], jnp.int32), trial.start(setup, Recording())
    progress, _ = trial.advance(setup, progress, marks, marks[1], Recording())
    return progress, setup.agent.diagnostics(progress.state)


def _records(recording: Recording, setup: trial.Setup) -> Any:
    world, progress = trial.World.of(setup), trial.start(setup, recording)
    return trial.take_records(recording, world, jnp.int32(setup.horizon), progress)
