import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandits as jb
from tests.probes import bowl, run


def play(agent, env, rounds, loss):
    """Yield each round's state before it, point, loss, and state after it."""
    state = agent.init(jax.random.key(0), env.spec(rounds))
    select, update = jax.jit(agent.select), jax.jit(agent.update)
    for t, key in enumerate(jax.random.split(jax.random.key(1), rounds)):
        before, (state, action) = state, select(state, key, jb.Observation(t))
        value = loss(np.asarray(action.value))
        state = update(state, key, jb.Feedback(t, jb.Context(), action, jnp.asarray(value)))
        yield before, np.asarray(action.value), value, state


def schedule(t, d=3):
    """The documented step and probe width on `bowl(3)`, where rho = nu = 1 and G = 1.5."""
    clock = t + 0.5 * (2 * d + 1.5) / (0.25 / d)
    return 1.1 / clock, 0.7 * np.sqrt((2 * d + 1.5) / clock)


def test_spsa_steps_against_the_central_difference(x64):
    rounds = list(play(jb.agents.SPSA(), bowl(3), 20, lambda x: 5 + np.sin(x).sum() / 9))
    for t in range(0, 20, 2):
        (before, plus, high, _), (_, minus, low, after) = rounds[t : t + 2]
        probe, width = plus - before.mean, schedule(t)[1]
        np.testing.assert_allclose(minus, before.mean - probe)
        assert np.linalg.norm(probe) == pytest.approx(width * 3**0.5)
        gradient = (high - low) / 2 * probe / width**2
        np.testing.assert_allclose(after.mean, before.mean - 2 * schedule(t + 2)[0] * gradient)


def test_fkm_steps_against_the_one_point_estimate(x64):
    seen = []
    for t, (before, point, value, after) in enumerate(
        play(jb.agents.FKM(), bowl(3), 20, lambda x: 5 + np.sin(x).sum() / 9)
    ):
        centred = value - np.mean(seen) if seen else 0
        gradient = centred * (point - before.mean) / schedule(t)[1] ** 2
        np.testing.assert_allclose(
            after.mean, before.mean - schedule(t + 1)[0] * gradient, atol=1e-12
        )
        seen.append(value)


def test_linucb_vn_fits_weighted_least_squares_and_plays_around_the_fit(x64):
    theta, rng, d = np.array([0.6, 0, 0.8]), np.random.default_rng(0), 3
    env = jb.envs.ConvexBandit(jb.losses.Linear(-theta), jb.domains.Ball(d))
    rounds = list(play(jb.agents.LinUCBVN(), env, 40, lambda x: 1 - theta @ x + 0.1 * rng.normal()))
    V, b = 2 * np.diag(np.linspace(1, 1.001, d)), np.zeros(d)
    for start in range(0, 40, 4):
        _, points, losses, states = map(list, zip(*rounds[start : start + 4], strict=True))
        points, (values, vectors) = np.array(points), np.linalg.eigh(V)
        if start > 4:  # until then, eigenvalues repeat and their vectors are arbitrary
            fit = np.linalg.solve(V, b) / np.linalg.norm(np.linalg.solve(V, b))
            expected = fit + np.vstack([vectors.T[:2], -vectors.T[:2]]) / np.sqrt(values[0])
            expected /= np.linalg.norm(expected, axis=1, keepdims=True)
            np.testing.assert_allclose((expected @ points.T).max(1), 1)
        weight = np.sqrt(values[-1]) / 5  # 2 sqrt(lambda_max / n) / (n nu^2 + 1), with n = 4
        V, b = V + weight * points.T @ points, b + weight * points.T @ (1 - np.array(losses))
        np.testing.assert_allclose(states[-1].estimate, np.linalg.solve(V, b))


def test_linucb_vn_beats_ronm_on_a_linear_loss():
    agents = {"sphere": jb.agents.LinUCBVN(), "ronm": jb.agents.RONM()}
    results = run(agents, jb.envs.ConvexBandit(jb.losses.Linear(), jb.domains.Ball(3)), 10_000, 8)
    assert results.compare("sphere", "ronm").high.item() < 0


def test_two_query_repeats_each_point_and_feeds_the_inner_agent_the_spread(x64):
    inner, rng = jb.agents.RONM.paper(), np.random.default_rng(0)
    rounds = list(play(jb.agents.TwoQuery(inner), bowl(), 8, lambda x: rng.normal()))
    mean = 2 / np.sqrt(np.pi)
    spec = rounds[0][0].inner.spec
    assert (spec.loss.lipschitz, spec.noise.slope) == pytest.approx((mean, (2 - mean**2) ** 0.5))
    for t in range(4):
        (before, point, first, _), (_, again, second, after) = rounds[2 * t : 2 * t + 2]
        np.testing.assert_array_equal(point, again)
        feedback = jb.Feedback(t, jb.Context(), after.action, abs(first - second))
        np.testing.assert_allclose(
            after.inner.mean, inner.update(before.inner, None, feedback).mean
        )


def test_two_query_finds_the_quiet_point_of_a_loss_that_points_elsewhere():
    quiet = np.array([0.3, -0.4])
    noise = jb.noise.Scaled(lambda x: ((x - quiet) ** 2).sum(), slope=3, growth=2)
    env = jb.envs.ConvexBandit(
        jb.losses.Function(lambda x: jnp.cos(9 * x).sum()), jb.domains.Ball(2), noise
    )
    last = run(jb.agents.TwoQuery(), env, 4000, 8, record="action").data["action"][0, :, -1]
    assert abs(last - quiet).max() < 0.1
