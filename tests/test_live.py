from pathlib import Path

import jax
import numpy as np
import pytest

import jaxbandits as jb
from jaxbandits import agents as A
from tests.probes import Stay

RNG = np.random.default_rng(0)
SHARED = RNG.normal(size=(40, 2))


def same(first, second):
    jax.tree.map(np.testing.assert_array_equal, jax.tree.leaves(first), jax.tree.leaves(second))


def test_asks_and_tells_replay_a_simulated_trial():
    agent, env = A.BetaThompson(), jb.envs.Bernoulli([0.3, 0.5, 0.6])
    key = jax.random.fold_in(jax.random.key(7), 0)
    records = jb.simulate(agent, env, key, 60, rounds="all", record=["action", "outcome"]).records
    live = jb.Live(agent, env.spec(60), seed=7)
    for action, outcome in zip(
        *jax.device_get((records["action"], records["outcome"])), strict=True
    ):
        ask = live.ask()
        assert ask.action == action
        live.tell(ask, outcome)
    with pytest.raises(ValueError, match="would pass horizon=60"):
        live.ask()


def test_tells_in_any_order_equal_a_warm_start_from_the_same_rounds():
    live, warm = (jb.Live.arms(A.LinUCB(), 3, shared_dim=2) for _ in range(2))
    buffer, asks = np.zeros(2), []
    for row in SHARED:
        buffer[:] = row  # a caller may reuse its array
        asks.append(live.ask(buffer))
    for number in RNG.permutation(40):
        live.tell(number, SHARED[number, 0] * asks[number].action)
    actions = np.array([ask.action for ask in asks])
    warm.warm_start(actions, SHARED[:, 0] * actions, SHARED)
    np.testing.assert_allclose(live.predict([1, 2]), warm.predict([1, 2]), atol=1e-5)
    assert (warm.recommend([1, 0]), warm.recommend([-1, 0]), warm.ask([0, 0]).number) == (2, 0, 40)


def arms(agent):
    scalarization = jb.scalarizations.Chebyshev([-1, -2])
    preference = jb.preferences.Mixture([[1, 0], jb.preferences.Dirichlet(2)])
    options = {"scalarization": scalarization, "preference": preference, "seed": 3}
    return jb.Live.arms(agent, 3, num_objectives=2, shared_dim=2, **options)


def play(live, rounds):
    """Answer the oldest ask in each round, and return what was asked."""
    asks = []
    for t in rounds:
        if live.spec.kind == "arms":
            asks.append(live.ask(SHARED[t], available=[True, t % 2 == 0, True]))
            live.tell(oldest := live.pending[0], [oldest.action / 2, t % 2])
        else:
            live.tell(oldest := live.pending[0], ((oldest.action - 0.3) ** 2).sum())
            asks.append(live.ask())
    return asks


def box(agent):
    domain = jb.domains.Box([0, -1], [1, 3])
    return jb.Live.convex(agent, domain, jb.noise.Constant(0.05), lipschitz=6, growth=2)


@pytest.mark.parametrize(
    ("start", "agent"), [(arms, A.EXP3()), (arms, A.MONeuralTS(hidden=4)), (box, A.RONM())]
)
def test_a_loaded_run_continues_exactly(tmp_path, start, agent):
    live = start(agent)
    live.ask(*[SHARED[0]] * (start is arms))
    play(live, range(10))
    live.save(tmp_path / "run.npz")
    loaded = jb.Live.load(tmp_path / "run.npz", agent)
    same(loaded.pending, live.pending)
    same(play(loaded, range(10, 30)), play(live, range(10, 30)))
    same(loaded.state, live.state)


def test_a_file_of_format_1_loads():
    live = jb.Live.load(Path(__file__).parent / "fixtures" / "live-format-1.npz", A.LinUCB())
    assert [ask.number for ask in live.pending] == [10]
    fresh = arms(A.LinUCB())
    fresh.ask(SHARED[0])
    play(fresh, range(10))
    np.testing.assert_allclose(live.predict([1, 2]), fresh.predict([1, 2]), atol=1e-5)


def test_loading_names_what_is_wrong(tmp_path):
    own = jb.scalarizations.Function(lambda y, w: w @ y)
    jb.Live.arms(A.UCB1(), 3, scalarization=own).save(path := tmp_path / "run.npz")
    with pytest.raises(ValueError, match=r"agent.exploration is 1.0 in .* but 2.0"):
        jb.Live.load(path, A.UCB1(2), scalarization=own)
    with pytest.raises(ValueError, match="pass it again, as scalarization="):
        jb.Live.load(path, A.UCB1())
    assert jb.Live.load(path, A.UCB1(), scalarization=own).spec.scalarization is own
    edited = jb.scalarizations.Function(lambda y, w: w @ y**3)
    jb.Live.arms(A.UCB1(), 3, num_objectives=2, scalarization=own).save(path)
    with pytest.raises(ValueError, match="the code of the agent or the problem differs"):
        jb.Live.load(path, A.UCB1(), scalarization=edited)
    with pytest.raises(TypeError, match="horizon= cannot change"):
        jb.Live.load(path, A.UCB1(), scalarization=own, horizon=5)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="is damaged"):
        jb.Live.load(path, A.UCB1())


MISTAKES = {
    r"outcome\[1\] is nan": lambda live: live.tell(0, [0, np.nan]),
    r"outcome has shape \(\); pass shape \(2,\)": lambda live: live.tell(0, 1.0),
    r"outcome has dtype": lambda live: live.tell(0, [None, 1]),
    r"too large for float32": lambda live: live.tell(0, [1e30, 0]),
    r"outside the agent's reward_range": lambda live: live.tell(0, [2, 0]),
    r"ask=5 is not pending": lambda live: live.tell(5, [0, 1]),
    r"another action than 7": lambda live: live.tell(jb.Ask(0, 7, None), [0, 1]),
    r"shared= is missing": lambda live: live.ask(),
    r"shared has shape \(3,\)": lambda live: live.ask([1, 2, 3]),
    r"masks every arm": lambda live: live.ask([1, 2], available=[False] * 3),
    r"is not a mask": lambda live: live.ask([1, 2], available=[0, 1, 2]),
    r"has a negative entry": lambda live: live.ask([1, 2], weights=[-1, 2]),
    r"actions\[1\]=3 is not an arm": lambda live: live.warm_start([0, 3], np.eye(2), np.eye(2)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_changes_nothing(message):
    live = arms(A.KLUCB())
    live.ask([0, 0])
    before = live.state, live.pending
    with pytest.raises((ValueError, TypeError), match=message):
        MISTAKES[message](live)
    same((live.state, live.pending), before)
    live.tell(0, [1, 0])
    with pytest.raises(ValueError, match="already told"):
        live.tell(0, [1, 0])
    assert live.ask([0, 0]).number == 1


class Fragile(Stay):
    def update(self, state, key, feedback):
        return state / feedback.outcome[0]


def test_a_diverged_run_does_not_replace_the_last_save(tmp_path):
    live = jb.Live.arms(Fragile(), 2)
    live.save(tmp_path / "run.npz")
    live.tell(live.ask(), 0.0)
    with pytest.raises(FloatingPointError, match="left as it was"):
        live.save(tmp_path / "run.npz")
    assert jb.Live.load(tmp_path / "run.npz", Fragile()).ask().number == 0


def test_a_wrapped_agent_recommends_for_a_fixed_preference():
    options = {"num_objectives": 2, "preference": jb.preferences.Fixed([0, 1])}
    live = jb.Live.arms(A.Batched(A.UCB1(), 2), 2, **options)
    live.warm_start([0, 1], np.eye(2))
    assert (live.recommend(), live.recommend(weights=[1, 0])) == (1, 0)


def test_a_cancelled_ask_teaches_nothing():
    live = arms(A.KLUCB())
    before, ask = live.state, live.ask([0, 0])
    live.cancel(ask)
    same((live.state, live.pending), (before, []))


def test_agents_say_what_they_cannot_do():
    live = box(A.RONM())
    live.ask()
    with pytest.raises(ValueError, match="RONM needs each action's feedback before it acts again"):
        live.ask()
    with pytest.raises(ValueError, match="pass normalized=True"):
        jb.Live.convex(A.ONM(), jb.domains.Box([0, 0], [1, 99]), jb.noise.Constant(), lipschitz=1)
    with pytest.raises(ValueError, match="EXP3 learns only from its own actions"):
        arms(A.EXP3()).warm_start([0], [[0, 0]], [[0, 0]])


def test_ronm_minimises_a_noisy_function_in_a_box():
    live = box(A.RONM())
    for noise in RNG.normal(0, 0.05, 2000):
        ask = live.ask()
        live.tell(ask, ((ask.action - 0.3) ** 2).sum() + noise)
    np.testing.assert_allclose(live.recommend(), 0.3, atol=0.05)
