import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandits as jb
from tests.probes import bowl, run
from tests.reference.ronm import Ronm


@pytest.mark.parametrize("paper", [True, False])
@pytest.mark.parametrize("boost", [1, 12])
def test_matches_algorithm_1_state_by_state(x64, paper, boost):
    d, theta = 3, np.array([0.6, 0.0, -0.8])
    eta = boost * (1 if paper else 2) / (4 * d + 1)
    changes = {"step_size": eta} if boost > 1 else {}
    agent = jb.agents.RONM.paper(**changes) if paper else jb.agents.RONM(**changes)
    literal = Ronm(d, eta, 1 / (4 * d**0.5), d**-0.5, 1, lipschitz=1, running_baseline=not paper)
    env = jb.envs.ConvexBandit(jb.losses.Linear(theta), jb.domains.Ball(d))
    state, rng = agent.init(jax.random.key(0), env.spec(200)), np.random.default_rng(0)
    select, update = jax.jit(agent.select), jax.jit(agent.update)

    for t, key in enumerate(jax.random.split(jax.random.key(1), 120)):
        state, action = select(state, key, jb.Observation(t))
        point = literal.sample(np.asarray(jax.random.normal(key, (d,))))
        np.testing.assert_allclose(action.value, point, atol=1e-8)
        loss = 1 + theta @ point + np.linalg.norm(point + theta) * rng.normal()
        state = update(state, key, jb.Feedback(t, jb.Context(), action, jnp.asarray(loss)))
        literal.observe(loss)
        np.testing.assert_allclose(state.mean, literal.mu, atol=1e-8)
        np.testing.assert_allclose(state.factor.T @ state.factor, literal.precision, 1e-7, 1e-7)
    assert state.guarded == literal.guarded
    if boost > 1:
        assert literal.guarded > 0
        assert literal.projected > 0


def test_regret_grows_far_slower_than_a_square_root_and_needs_the_regulariser():
    grid = {"agent.regularization": [1.0, 0.0]}
    results = run(jb.agents.RONM(), bowl(), 100_000, 64, grid=grid, rounds=[1000, 10_000])
    with_it, without = np.median(results.data["regret"][0], axis=1)
    assert with_it[2] < 90
    assert with_it[2] - with_it[1] < 1.6 * (with_it[1] - with_it[0])
    assert without[2] > 2 * with_it[2]


def test_moving_and_scaling_the_problem_only_changes_the_units(x64):
    def regret(offset, scale, radius, center):
        loss = jb.losses.Quadratic(
            center + radius * np.array([0.3, 0.4]), scale / radius**2, minimum=offset
        )
        env = jb.envs.ConvexBandit(
            loss, jb.domains.Ball(2, radius, center), jb.noise.Vanishing(scale / radius)
        )
        return jb.simulate(jb.agents.RONM(), env, jax.random.key(0), 300).regret / scale

    plain = regret(0, 1, 1, np.zeros(2))
    np.testing.assert_allclose(regret(-1000, 1e3, 0.01, np.array([5, -7])), plain, rtol=1e-5)


def test_every_action_and_mean_lies_in_the_ball():
    env = jb.envs.ConvexBandit(jb.losses.Linear([3.0, 4.0]), jb.domains.Ball(2, 2.0, [1.0, 1.0]))
    data = run(jb.agents.RONM(), env, 300, 64, rounds="all", record=["action", "diagnostics"]).data
    for name in ("action", "diagnostics.mean"):
        distance = np.linalg.norm(data[name] - 1, axis=-1)
        assert 1.9999 < distance.max() < 2.00001


def test_the_ridge_still_grows_after_float32_would_round_it_away():
    agent, key = jb.agents.RONM(step_size=0.1), jax.random.key(0)
    state, action = agent.select(agent.init(key, bowl().spec(10)), key, jb.Observation(0))
    state = agent.update(state, key, jb.Feedback(10**9, jb.Context(), action, jnp.zeros(())))
    np.testing.assert_allclose(agent.diagnostics(state)["least_precision"], 1e8, rtol=0.05)


def test_refuses_feedback_for_an_action_that_it_did_not_choose():
    agent, key = jb.agents.RONM(), jax.random.key(0)
    foreign = jb.Feedback(0, jb.Context(), jb.Action(jnp.zeros(2)), jnp.zeros(()))
    with pytest.raises(ValueError, match="only from its own"):
        agent.update(agent.init(key, bowl().spec(10)), key, foreign)
