import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbandits as jb
from jaxbandits.engine.recording import recorded_rounds
from tests.probes import Ladder, Stay, bowl, run

COSINE = jb.envs.CosineRewards(dim=3, num_arms=4, num_objectives=2)


@given(st.integers(1, 2**31 - 1) | st.integers(1, 300))
def test_default_rounds_are_bounded_and_serve_both_kinds_of_axis(horizon):
    rounds = recorded_rounds(None, horizon).astype(int)
    assert min(horizon, 100) <= len(rounds) <= 250
    assert (rounds[0], rounds[-1]) == (1, horizon)
    steps = np.diff(rounds)
    assert ((steps >= 1) & (steps <= horizon / 100 + 1) & (steps <= 0.16 * rounds[:-1] + 2)).all()


@pytest.mark.parametrize(
    ("rounds", "kept"), [([7, 3, 7], [3, 7, 9]), ("all", range(1, 10)), ([], [9])]
)
def test_users_name_the_rounds(rounds, kept):
    regret = run(Stay(), Ladder(), 9, 2, rounds=rounds).data["regret"]
    assert regret["round"].values.tolist() == list(kept)
    assert (regret == 2 * regret["round"]).all()


def test_float32_regret_stays_right_over_ten_million_rounds():
    gap = np.float32(0.05)
    trial = jb.simulate(Stay(), Ladder(gap=float(gap)), jax.random.key(0), 10**7)
    assert trial.regret.dtype == np.float32
    np.testing.assert_allclose(trial.regret, 2 * float(gap) * trial.rounds, rtol=1e-6)


class Fading(Ladder):
    def draw_arms(self, instance, key, round):
        return jb.Context(), jnp.array([[0.0], [10 / (round + 1.0)]])


def test_float32_regret_keeps_terms_far_below_its_resolution():
    regret = run(Stay(), Fading(), 10**7, 2, rounds=[]).data["regret"]
    np.testing.assert_allclose(regret, 10 * (np.log(1e7) + np.euler_gamma), rtol=1e-5)


def test_run_plays_the_trials_of_simulate(x64):
    results = run(jb.agents.RONM(), bowl(), 50, [2, 40], root_seed=5)
    key = jax.random.split(jax.random.key(5), 41)[40]
    for given_key in (key, jax.random.key_data(key)):
        trial = jb.simulate(jb.agents.RONM(), bowl(), given_key, 50)
        np.testing.assert_allclose(results.data["regret"].sel(seed=40)[0], trial.regret, rtol=1e-9)


def test_streams_do_not_depend_on_horizon_batch_or_recording(x64):
    def regret(horizon=40, seeds=3, **options):
        data = run(jb.agents.LinUCB(), COSINE, horizon, seeds, rounds=[17], **options).data
        return data["regret"].sel(round=17, seed=[0, 1, 2])

    for other in (
        regret(horizon=999),
        regret(seeds=70),
        regret(batch_size=1),
        regret(record="action"),
    ):
        np.testing.assert_allclose(other, regret(), rtol=1e-9)
    assert not np.allclose(regret(root_seed=1), regret())


def test_agents_meet_the_same_instances_contexts_weights_and_noise():
    def world(snapshot):
        noise = (
            snapshot.outcome
            - COSINE.means(snapshot.instance, snapshot.context.arms)[snapshot.action]
        )
        return jnp.concatenate(
            [snapshot.instance[0], snapshot.context.arms[0], snapshot.weights, noise]
        )

    agents = {"linear": jb.agents.LinUCB(), "uniform": jb.agents.Uniform()}
    data = run(agents, COSINE, 20, 4, record=["action", {"world": world}]).data
    np.testing.assert_allclose(data["world"][0], data["world"][1], atol=1e-5)
    assert (data["action"][0] != data["action"][1]).any()
    assert (data["world"][0, 0] != data["world"][0, 1]).all()
    assert (data["action"][1, 0] != data["action"][1, 1]).any()  # seeds vary the agent too


class Breaks(jb.envs.ArmsEnvironment):
    """In about half of the trials, round 6 has a NaN reward for arm 0 or for another arm."""

    arm: float = 0.0

    def draw_instance(self, key):
        return jax.random.bernoulli(key)

    def draw_arms(self, instance, key, round):
        spoilt = instance & (round == 5) & (jnp.arange(2) == self.arm)
        return jb.Context(), jnp.where(spoilt, jnp.nan, jnp.array([0.0, 1.0]))[:, None]


class Forgets(Stay):
    def update(self, state, key, feedback):
        return jnp.where(feedback.serial == 2, jnp.nan, state)


@pytest.mark.parametrize(
    ("agent", "env", "round", "cause"),
    [
        (Stay(), Breaks(arm=0), 6, "non-finite reward or loss"),
        (Stay(), Breaks(arm=1), 6, "non-finite regret"),
        (Stay(arm=2), Breaks(arm=9), 1, "invalid action"),
        (Forgets(), Breaks(arm=9), 3, "non-finite agent state"),
        (jb.agents.MONeuralUCB(step_size=1e38, hidden=4), Ladder(noise=1), None, None),
    ],
)
def test_failures_are_marked_with_their_round_and_cause(agent, env, round, cause):
    with pytest.warns(jb.FailedTrialsWarning, match=cause) as caught:
        results = run(agent, env, 9, 40, record="action")
    assert len(caught) == 1
    failures, data = results.failures(), results.data
    assert len(failures) == data["failed"].sum() == results.summary().failed.item() > 0
    assert round is None or set(zip(failures["round"], failures["cause"], strict=True)) == {
        (round, cause)
    }
    after = data["failed"] & (data["round"] >= data["failed_round"])
    assert (data["regret"].isnull() == after).all()
    assert ((data["action"] == -1) == after).all()
    assert np.isnan(results.summary().regret.item())


def test_a_failed_trial_leaves_its_batch_untouched():
    def regret(step_sizes):
        grid = {"agent.initial_std": step_sizes}
        return run(jb.agents.RONM(), bowl(), 200, 32, grid=grid, batch_size=128).data["regret"][0]

    with pytest.warns(jb.FailedTrialsWarning, match="64 of 128"):
        mixed = regret([0.5, 1e-30, 0.6, 1e-31])
    np.testing.assert_array_equal(mixed[::2], regret([0.5, 0.1, 0.6, 0.2])[::2])


def test_records_and_final_states():
    record = ["action", "outcome", "diagnostics", "final_state", {"twice": lambda s: 2 * s.round}]
    agents = {"stay": Stay(arm=2), "linear": jb.agents.LinUCB()}
    results = run(agents, Ladder(gap=3), 12, 3, rounds=[4], record=record)
    stay = results.data.sel(agent="stay")
    assert (stay["action"] == 2).all()
    assert (stay["outcome"] == 6).all()
    assert (stay["twice"] == [8, 24]).all()
    assert results.final_state(agent="stay").tolist() == [72, 72, 72]
    assert results.final_state(agent="linear").model.root.shape == (3, 3, 1, 1)
    assert results.select(agent="linear").final_state().model.root.shape == (3, 3, 1, 1)


def test_an_agent_without_a_diagnostic_has_nan_for_it():
    agents = {"ronm": jb.agents.RONM(), "uniform": jb.agents.Uniform()}
    guarded = run(agents, bowl(), 5, 2, record="diagnostics").data["diagnostics.guarded"]
    assert guarded.isnull().all(["seed", "round"]).values.tolist() == [False, True]


def test_diagnostics_give_distances_to_the_minimizer():
    data = run(jb.agents.RONM(), bowl(), 50, 2, record=["action", "diagnostics"]).data
    for name, points in {"action": data["action"], "mean": data["diagnostics.mean"]}.items():
        distances = np.linalg.norm(points - bowl().loss.minimizer, axis=-1)
        np.testing.assert_allclose(data[f"diagnostics.{name}_distance"], distances, atol=1e-6)


class Outside(Stay):
    kinds = ("convex",)

    def select(self, state, key, obs):
        return state, jb.Action(jnp.array([-0.5, 0]) * obs.round)

    def update(self, state, key, feedback):
        return state


def test_a_point_outside_the_domain_fails_the_trial_and_its_flags_are_false():
    with pytest.warns(jb.FailedTrialsWarning, match="invalid action in round 4"):
        data = run(Outside(), bowl(), 5, 1, record={"flag": lambda s: s.round > 0}).data
    assert data["flag"].values.ravel().tolist() == [True, True, True, False, False]


def test_a_wrong_minimizer_is_warned_of():
    loss = jb.losses.Function(lambda x: x @ x, minimizer=[0.6, 0.6])
    with pytest.warns(RuntimeWarning, match="regret falls in 2 trials.*minimizer="):
        run(jb.agents.Uniform(), jb.envs.ConvexBandit(loss, jb.domains.Ball(2)), 100, 2)
