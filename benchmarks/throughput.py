"""Measure rounds a second against the number of seeds. It is sized for an accelerator."""

import jaxbandits as jb
from benchmarks.common import bowl, print_table
from jaxbandits.experiments.report import HELD_OUT

RONM, NEURAL, COSINE = jb.agents.RONM(), jb.agents.MONeuralUCB(), jb.envs.CosineRewards()
CASES = [
    ("`MONeuralUCB()`, cosine", NEURAL, COSINE, 3000, (64, 10_000)),
    ("`RONM()`, d = 2", RONM, bowl(2), 5000, (1024, 2**20)),
    ("`RONM()`, d = 10", RONM, bowl(10), 3000, (2**16, 2**20)),
]


def measure(
    name: str, agent: jb.Agent, env: jb.Environment, horizon: int, seeds: int
) -> dict[str, object]:
    """Time one run, after a first that compiles it."""
    warm_up, results = (
        jb.run(agent, env, rounds, seeds, root_seed=HELD_OUT, rounds=[], progress=False)
        for rounds in (1, horizon)
    )
    seconds, summary = results.data.attrs["run_seconds"], results.summary()
    return {
        "Work": name,
        "Seeds x rounds": f"{seeds:,} x {horizon:,}",
        "Compile (s)": f"{warm_up.data.attrs['compile_seconds']:.1f}",
        "Run (s)": f"{seconds:.1f}",
        "Rounds a second": f"{seeds * horizon / seconds:.1e}",
        "Regret": f"{summary.regret.item():.0f}",
        "Failed": summary.failed.item(),
    }


if __name__ == "__main__":
    print_table([measure(*case, seeds) for *case, counts in CASES for seeds in counts])
