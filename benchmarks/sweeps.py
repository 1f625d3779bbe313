"""Measure how `jb.run` scales. Each case runs in a new process, so that peak memory is its own."""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import numpy as np

import jaxbandits as jb
from benchmarks.common import bowl, peak_gigabytes, print_table

RONM = jb.agents.RONM()
PROBLEMS = {
    "`RONM()`, d = 2": (RONM, bowl(2), 150_000, 1024),
    "`RONM()`, d = 10": (RONM, bowl(10), 15_000, 2048),
    "`MONeuralUCB()`, cosine": (jb.agents.MONeuralUCB(), jb.envs.CosineRewards(), 3000, 48),
}


def isolated(case: Callable[..., Any], *args: Any) -> Any:
    """Run a case in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(case, *args).result()


def seconds(work: Callable[[], Any]) -> float:
    """Return the wall time of one call."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def size(dim: int, horizon: int, seeds: int, grid: Any = None) -> dict[str, object]:
    """Measure one run of RONM on all cores."""
    jb.use_all_cores()
    compiled: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **tags: (
            event.endswith("backend_compile_duration") and compiled.append(event)
        )
    )
    results = jb.run(RONM, bowl(dim), horizon, seeds, grid=grid, progress=False)
    summary_seconds, cells = seconds(results.summary), results.data["failed"].size // seeds
    return {
        "d": dim,
        "Cells x seeds x rounds": f"{cells:,} x {seeds:,} x {horizon:,}",
        "Executables": len(compiled),
        "Compile (s)": f"{results.data.attrs['compile_seconds']:.1f}",
        "Run (s)": f"{results.data.attrs['run_seconds']:.1f}",
        "Summary (s)": f"{summary_seconds:.2f}",
        "Peak (GB)": f"{peak_gigabytes():.2f}",
    }


def pin_to_one_core() -> None:
    """Keep this process, and XLA's threads, on one core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def overhead(name: str, batch_size: int) -> dict[str, object]:
    """Compare `jb.run`, with its progress bar and checkpoints, to the bare compiled program."""
    pin_to_one_core()
    agent, env, horizon, seeds = PROBLEMS[name]
    keys = list(jax.random.split(jax.random.key(0), seeds).reshape(-1, batch_size))
    trials = jax.vmap(
        lambda agent, env, key: jb.simulate(agent, env, key, horizon), (None, None, 0)
    )
    bare = jax.jit(trials).lower(agent, env, keys[0]).compile()

    def run(horizon: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            jb.run(agent, env, horizon, seeds, batch_size=batch_size, checkpoint=folder)

    run(1)
    pairs = [
        (
            seconds(lambda: jax.block_until_ready([bare(agent, env, batch) for batch in keys])),
            seconds(lambda: run(horizon)),
        )
        for _ in range(3)
    ]
    alone, through_run = (statistics.median(times) for times in zip(*pairs, strict=True))
    return {
        "Work": name,
        "Bare (s)": f"{alone:.2f}",
        "`jb.run` (s)": f"{through_run:.2f}",
        "Overhead": f"{through_run / alone - 1:+.1%}",
    }


def run_time(name: str, all_cores: bool) -> float:
    """Return the median time of a compiled run, on one core or on all."""
    jb.use_all_cores() if all_cores else pin_to_one_core()
    agent, env, horizon, seeds = PROBLEMS[name]
    jb.run(agent, env, 1, seeds, progress=False)
    return statistics.median(
        seconds(lambda: jb.run(agent, env, horizon, seeds, progress=False)) for _ in range(3)
    )


def main() -> None:
    """Print the tables."""
    grid = {
        "agent.step_size": np.geomspace(0.02, 0.3, 10),
        "env.noise.slope": np.linspace(0.1, 1, 10),
    }
    cases = [
        (2, 1000, 10_000, grid),
        (5, 10_000, 10_000),
        (5, 100_000, 10_000),
        (5, 10_000, 100_000),
    ]
    print_table([isolated(size, *case) for case in cases])

    rows = []
    for name, batch_size in zip(PROBLEMS, (1024, 512, 8), strict=True):
        one, every = isolated(run_time, name, False), isolated(run_time, name, True)
        speedup = {f"Speed-up on {len(os.sched_getaffinity(0))} cores": f"{one / every:.2f}x"}
        rows.append(isolated(overhead, name, batch_size) | speedup)
    print_table(rows)


if __name__ == "__main__":
    main()
