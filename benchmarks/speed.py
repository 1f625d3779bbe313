"""Time `jb.run` against the yardsticks, side by side on one core. Takes about ten minutes.

Each time is the median of three runs, after compiling, and includes the environment, random
numbers and recording. Ours are wall times. Run it as `python -m benchmarks.speed [ROWS ...]`.
"""

import os

# These must come before NumPy and JAX size their kernels and thread pools.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["JAX_PLATFORMS"] = "cpu"

import functools
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import tyro

import jaxbandits as jb
from benchmarks.common import bowl, print_table
from benchmarks.yardsticks import convex_numpy, plain_jax
from jaxbandits.experiments.report import HELD_OUT

REPEATS = 3


class Timing(NamedTuple):
    """The cost of one trial, the mean regret over all repeats, and the time to compile."""

    seconds: float
    regret: float
    compile_seconds: float | None


def measure(work: Callable[[int], Any], compile_seconds: float | None = None) -> Timing:
    """Time `work(repeat)`, which returns each trial's regret."""
    seconds, regrets = [], []
    for repeat in range(REPEATS):
        began = time.perf_counter()
        regrets.append(np.ravel(work(repeat)))
        seconds.append((time.perf_counter() - began) / len(regrets[-1]))
    return Timing(statistics.median(seconds), float(np.mean(regrets)), compile_seconds)


def ours(agent: jb.Agent, env: jb.Environment, horizon: int, seeds: int) -> Timing:
    """Time `jb.run`."""
    run = functools.partial(jb.run, agent, env, seeds=seeds, progress=False)
    began = time.perf_counter()
    run(horizon=1)  # the horizon is traced, so this compiles everything
    compile_seconds = time.perf_counter() - began

    def work(repeat: int) -> np.ndarray:
        return run(horizon=horizon, root_seed=HELD_OUT + repeat).data["regret"].values[..., -1]

    return measure(work, compile_seconds)


def plain(trial: Callable[[jax.Array], jax.Array], seeds: int) -> Timing:
    """Time a yardstick under plain `jit(vmap(...))`."""
    keys = [jax.random.split(jax.random.key(repeat), seeds) for repeat in range(REPEATS)]
    began = time.perf_counter()
    compiled = jax.jit(jax.vmap(trial)).lower(keys[0]).compile()
    return measure(lambda repeat: compiled(keys[repeat]), time.perf_counter() - began)


def row(work: str, own: Timing, name: str, rival: Timing, rounds: int) -> dict[str, object]:
    """Return one line of the table."""

    def cost(timing: Timing) -> str:
        micros = timing.seconds / rounds * 1e6
        return f"{micros:,.0f}" if micros >= 100 else f"{micros:.3g}"

    compiles = (t.compile_seconds for t in (own, rival))
    return {
        "Work": work,
        "Yardstick": name,
        "Ours (us)": cost(own),
        "Yardstick (us)": cost(rival),
        "Ratio": f"{rival.seconds / own.seconds:.1f}x",
        "Compile (s)": " / ".join("-" if s is None else f"{s:.1f}" for s in compiles),
        "Regret": f"{own.regret:,.0f} / {rival.regret:,.0f}",
    }


def neural_rows(horizon: int = 3000) -> Iterator[dict[str, object]]:
    """Compare on the MONeural paper's two synthetic tasks."""
    import torch

    from benchmarks.yardsticks import neural_torch

    torch.set_num_threads(1)
    for task, env in {
        "quadratic": jb.envs.QuadraticRewards(),
        "cosine": jb.envs.CosineRewards(),
    }.items():
        neural_torch.moneural_ucb(task, 0, horizon=5)
        eager = measure(functools.partial(neural_torch.moneural_ucb, task))
        # One seed at a time is this yardstick's fastest batch.
        jitted = plain(functools.partial(plain_jax.moneural_ucb, task=task), seeds=1)
        paper = ours(jb.agents.MONeuralUCB.paper(), env, horizon, seeds=4)
        yield row(f"`MONeuralUCB.paper()`, {task}", paper, "PyTorch", eager, horizon)
        yield row(f"`MONeuralUCB.paper()`, {task}", paper, "plain JAX", jitted, horizon)
        default = ours(jb.agents.MONeuralUCB(), env, horizon, seeds=64)
        yield row(f"`MONeuralUCB()` (less work), {task}", default, "PyTorch", eager, horizon)


def convex_rows(horizon: int = 1000, seeds: int = 1024) -> Iterator[dict[str, object]]:
    """Compare RONM on a quadratic loss. The yardsticks have the paper's baseline."""
    for dim in (2, 5, 10, 20):
        own, work = ours(jb.agents.RONM(), bowl(dim), horizon, seeds), f"`RONM()`, d = {dim}"
        numpy = measure(functools.partial(convex_numpy.ronm, dim, seeds, horizon))
        yield row(work, own, "NumPy", numpy, horizon)
        jitted = plain(functools.partial(plain_jax.ronm, dim=dim, horizon=horizon), seeds)
        yield row(work, own, "plain JAX", jitted, horizon)


ROWS = {"neural": neural_rows, "convex": convex_rows}


def main(rows: tuple[Literal["neural", "convex"], ...] = ("neural", "convex"), /) -> None:
    """Print the table. Costs are for one round of one seed; pairs are ours / the yardstick's."""
    print_table(list(itertools.chain.from_iterable(ROWS[name]() for name in rows)))


if __name__ == "__main__":
    tyro.cli(main)
