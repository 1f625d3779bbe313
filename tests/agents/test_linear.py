import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mabwiser.mab import MAB, LearningPolicy

import jaxbandits as jb
from tests.probes import Features, history, run


def literal_features(context, pairing):
    """Return each arm's vector in one joint model, with the block encoding spelt out."""
    shared = np.ones(1) if context.shared is None else np.asarray(context.shared)
    if context.arms is None:
        return np.kron(np.eye(4), shared)
    if context.shared is None:
        return np.asarray(context.arms)
    if pairing == "product":
        return np.array([np.outer(x, [*shared, 1]).ravel() for x in context.arms])
    return np.array([[*x, *shared] for x in context.arms])


@pytest.mark.parametrize(
    ("shared", "own", "pairing"),
    [
        (False, True, "concatenate"),
        (True, False, "concatenate"),
        (False, False, "concatenate"),
        (True, True, "concatenate"),
        (True, True, "product"),
    ],
)
def test_matches_ridge_regression_state_by_state(x64, shared, own, pairing):
    agent, env = jb.agents.LinUCB(0.7, ridge=2.0, pairing=pairing), Features(shared, own)
    state, rng = agent.init(jax.random.key(0), env.spec(30)), np.random.default_rng(0)
    select, update, scores = map(jax.jit, (agent.select, agent.update, agent.scores))
    A = b = None
    for t, key in enumerate(jax.random.split(jax.random.key(1), 30)):
        context, means = env.draw_arms(None, key, t)
        X, weights = literal_features(context, pairing), rng.dirichlet([1, 1])
        if A is None:
            A, b = 2 * np.eye(X.shape[1]), np.zeros((X.shape[1], 2))
        widths = np.sqrt(np.diag(X @ np.linalg.inv(A) @ X.T))
        bounds = X @ np.linalg.solve(A, b) + 0.7 * widths[:, None]
        np.testing.assert_allclose(scores(state, context), bounds, atol=1e-10)
        state, action = select(state, key, jb.Observation(t, context, jnp.asarray(weights)))
        assert (bounds @ weights)[action.value] == pytest.approx((bounds @ weights).max())
        reward = means[action.value] + rng.normal(size=2)
        state = update(state, key, jb.Feedback(t, context, action, reward))
        A, b = A + np.outer(X[action.value], X[action.value]), b + np.outer(X[action.value], reward)


def test_only_the_product_lets_shared_features_change_the_best_arm():
    grid = {"agent.pairing": ["concatenate", "product"]}
    concatenated, product = run(jb.agents.LinUCB(), Features(), 500, 4, grid=grid).summary().regret
    assert product < 0.1 * concatenated


def test_an_intercept_fits_rewards_that_fall_from_above_the_origin():
    env = jb.envs.RewardFunction(lambda x: 1 - x[0], [0], [1])
    without, with_one = (
        run(jb.agents.LinUCB(), env, 300, 4, grid={"agent.intercept": [False, True]})
        .summary()
        .regret
    )
    assert with_one < 0.2 * without


def test_refuses_a_matrix_that_would_not_fit():
    with pytest.raises(ValueError, match=r"20,000 features .* use fewer"):
        run(jb.agents.LinUCB(), jb.envs.CosineRewards(dim=20_000), 10)


def test_scores_match_mabwiser(x64):
    agent = jb.agents.LinUCB(0.7, ridge=2.0)
    state, logged = history(agent, Features(own=False), 40)
    theirs, shown = (
        MAB([0, 1, 2, 3], LearningPolicy.LinUCB(0.7, 2.0)),
        np.array(logged.context.shared),
    )
    theirs.fit(np.asarray(logged.action.value), np.asarray(logged.outcome)[:, 0], shown)
    expected = list(theirs.predict_expectations(shown[:1]).values())
    np.testing.assert_allclose(agent.scores(state, jb.Context(shown[0]))[:, 0], expected)


def test_the_pareto_agent_has_little_pareto_regret_but_ignores_the_weights():
    agents = {"pareto": jb.agents.ParetoLinUCB(0.3), "uniform": jb.agents.Uniform()}
    env = jb.envs.LinearRewards(dim=3, num_arms=8, num_objectives=2)
    results = run(agents, env, 1000, 4, record="pareto_regret")
    pareto, uniform = results.summary(measure="pareto_regret").pareto_regret
    assert pareto < 0.02 * uniform < results.summary().regret["pareto"]
