from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandits as jb
from jaxbandits import agents as A
from tests.probes import Ladder, bowl, counting_compilations, run

KEY = jax.random.key(0)


class Diary(jb.Agent):
    """Notes what it is told, and attaches the round to each action."""

    kinds: ClassVar = ("arms",)

    def init(self, key, spec):
        return {"heard": jnp.full(30, -1), "horizon": jnp.int32(spec.horizon)}

    def select(self, state, key, obs):
        return state, jb.Action(obs.round % 3, memo=obs.round)

    def update(self, state, key, feedback):
        fits = feedback.outcome[0] == feedback.action.value
        heard = state["heard"].at[feedback.serial].set(jnp.where(fits, feedback.action.memo, -9))
        return state | {"heard": heard}

    def diagnostics(self, state):
        return state


def diary(agent):
    records = jb.simulate(agent, Ladder(), KEY, 25, rounds="all", record="diagnostics").records
    heard = np.asarray(records["diagnostics.heard"])
    assert all(row[row != -1].tolist() == list(range((row != -1).sum())) for row in heard)
    return (heard >= 0).sum(1).tolist(), records["diagnostics.horizon"].tolist()


@pytest.mark.parametrize("delay", [0, 4])
def test_delayed_feedback_comes_late_whole_and_in_order(delay):
    assert diary(A.Delayed(Diary(), delay))[0] == [max(t - delay, 0) for t in range(1, 26)]


def test_batched_feedback_comes_together():
    assert diary(A.Batched(Diary(), 7))[0] == [t // 7 * 7 for t in range(1, 26)]


def test_doubling_restarts_with_twice_the_horizon():
    heard, horizons = diary(A.Doubling(Diary(), 3))
    assert heard == [*range(1, 4), *range(1, 7), *range(1, 13), *range(1, 5)]
    assert horizons == [3] * 3 + [6] * 6 + [12] * 12 + [24] * 4


def test_doubling_wraps_a_convex_agent():
    regret = jb.simulate(A.Doubling(A.RONM()), bowl(), KEY, 6000).regret
    assert regret[-1] < 400  # uniform play has 2,250


def test_sleeping_arms_keep_the_inner_draws_and_compile_once():
    inner = jb.envs.Gaussian([0.0, 1.0, 2.0])
    env = jb.envs.SleepingArms(inner, availability=[1.0, 1.0, 1.0])
    awake, plain = (run(A.Uniform(), e, 3000, 4, record="outcome") for e in (env, inner))
    np.testing.assert_allclose(awake.data["outcome"], plain.data["outcome"], atol=1e-6)
    with counting_compilations() as built:
        rare = run(A.Uniform(), env.replace(availability=[1, 0, 0.2]), 3000, 4, record="outcome")
    assert not built
    assert rare.summary().regret.item() == pytest.approx(3000 * 0.2, rel=0.1)


def test_a_schedule_is_followed_and_some_arm_is_always_awake():
    env = jb.envs.SleepingArms(Ladder(), 0.01, schedule=[[1, 0, 0], [0, 1, 1]])
    arms = jb.simulate(A.Uniform(), env, KEY, 100, rounds="all", record="action").records["action"]
    assert (set(arms[::2].tolist()), set(arms[1::2].tolist())) == ({0}, {1, 2})
