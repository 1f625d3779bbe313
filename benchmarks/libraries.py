"""Time one round against MABWiser and calvera, side by side on one core, on the same contexts.

Each plays one seed of a linear problem with ten arms and ten features. Our times are for `ask` and
`tell`, and for `jb.run` over 64 seeds of the same table.
"""

from benchmarks.timing import REPEATS, Timing, measure, ours, row  # isort: skip

import logging
import time
import warnings
from collections.abc import Callable

import numpy as np

import jaxbandits as jb
from benchmarks.common import print_table

ROUNDS, ARMS, DIM = 1000, 10, 10
_rng = np.random.default_rng(0)
SHARED = _rng.normal(size=(ROUNDS, DIM)).astype("f4") / DIM**0.5
OWN = _rng.normal(size=(ROUNDS, ARMS, DIM)).astype("f4") / DIM**0.5
REWARDS = {
    "none": np.tile(np.linspace(0.1, 0.9, ARMS), (ROUNDS, 1)),
    "shared": SHARED @ _rng.normal(size=(DIM, ARMS)),
    "own": OWN @ _rng.normal(size=DIM),
}
Player = Callable[[int], int]
"""Plays and learns from round t, and returns the arm."""


def timed(start: Callable[[int], Player], features: str) -> Timing:
    """Time the rounds of whole runs, after a first round that compiles whatever must be."""
    began, rewards = time.perf_counter(), REWARDS[features]
    start(0)(0)
    first_round = time.perf_counter() - began

    players = [start(seed) for seed in range(REPEATS)]

    def work(seed: int) -> float:
        arms = list(map(players[seed], range(ROUNDS)))
        return (rewards.max(1) - rewards[np.arange(ROUNDS), arms]).sum()

    return measure(work, first_round)


def live(agent: jb.Agent, features: str) -> Timing:
    """Time `ask` and `tell`."""
    sizes = {"none": {}, "shared": {"shared_dim": DIM}, "own": {"arm_dim": DIM}}[features]

    def start(seed: int) -> Player:
        run = jb.Live.arms(agent, ARMS, seed=seed, **sizes)

        def play(t: int) -> int:
            ask = run.ask(
                SHARED[t] if features == "shared" else None,
                arms=OWN[t] if features == "own" else None,
            )
            run.tell(ask, REWARDS[features][t, ask.action])
            return ask.action

        return play

    return timed(start, features)


def mabwiser(features: str) -> Timing:
    """Time `predict` and `partial_fit`, for UCB1 or LinUCB."""
    from mabwiser.mab import MAB, LearningPolicy

    def start(seed: int) -> Player:
        policy = LearningPolicy.UCB1() if features == "none" else LearningPolicy.LinUCB()
        bandit = MAB(list(range(ARMS)), policy, seed=seed)

        def play(t: int) -> int:
            context = None if features == "none" else SHARED[t : t + 1]
            arm = t if t < ARMS else bandit.predict(context)  # it cannot predict before a fit
            bandit.partial_fit([arm], [REWARDS[features][t, arm]], context)
            return arm

        return play

    return timed(start, features)


def calvera() -> Timing:
    """Time NeuralUCB with a network of our default's size, trained only every 50th round."""
    import lightning
    import torch
    from calvera.bandits import NeuralUCBBandit
    from torch import nn

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    (width,), quiet = (
        jb.agents.MONeuralUCB().hidden,
        {"logger": False, "enable_checkpointing": False},
    )
    quiet |= {"enable_progress_bar": False, "enable_model_summary": False}

    def start(seed: int) -> Player:
        torch.manual_seed(seed)
        network = nn.Sequential(nn.Linear(DIM, width), nn.ReLU(), nn.Linear(width, 1))
        options = {"exploration_rate": 0.1, "learning_rate": 0.01, "weight_decay": 1e-3}
        bandit = NeuralUCBBandit(
            DIM, network, min_samples_required_for_training=50, initial_train_steps=0, **options
        )

        def play(t: int) -> int:
            arms = torch.from_numpy(OWN[t : t + 1])
            arm = int(bandit.forward(arms)[0].argmax())
            reward = torch.tensor([[REWARDS["own"][t, arm]]], dtype=torch.float32)
            bandit.record_feedback(arms[:, arm : arm + 1], reward)
            if (t + 1) % 50 == 0:
                lightning.Trainer(max_epochs=1, accelerator="cpu", **quiet).fit(bandit)
            return arm

        return play

    return timed(start, "own")


def main() -> None:
    """Print the table. Costs are for one round of one seed; pairs are ours / the library's."""
    cases = [
        (jb.agents.UCB1(), "none", "MABWiser", mabwiser("none")),
        (jb.agents.LinUCB(), "shared", "MABWiser", mabwiser("shared")),
        (jb.agents.MONeuralUCB(), "own", "calvera", calvera()),
    ]
    rows = []
    for agent, features, library, theirs in cases:
        shared = jb.envs.Features(SHARED, ("",) * DIM) if features == "shared" else None
        own, name = OWN if features == "own" else None, type(agent).__name__
        env = jb.envs.RewardTable(REWARDS[features], shared, own, shuffle=False)
        rows.append(
            row(f"`{name}()`, ask and tell", live(agent, features), library, theirs, ROUNDS)
        )
        rows.append(
            row(f"`{name}()`, `jb.run`", ours(agent, env, ROUNDS, 64), library, theirs, ROUNDS)
        )
    lazy = live(agent.replace(train_every=50), features)
    rows.append(row(f"`{name}(train_every=50)`, ask and tell", lazy, library, theirs, ROUNDS))
    print_table(rows)


if __name__ == "__main__":
    main()
