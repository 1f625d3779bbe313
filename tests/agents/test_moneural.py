import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits

import jaxbandits as jb
from jaxbandits.agents.neural.encoding import encode
from jaxbandits.agents.neural.history import Samples
from jaxbandits.agents.neural.model import Model
from tests.probes import Features, Ladder, run
from tests.reference.moneural import Network

UCB, TS = jb.agents.MONeuralUCB, jb.agents.MONeuralTS


def flat(tree, objective):
    parts = [tree[layer][name][objective] for layer in "01" for name in ("kernel", "bias")]
    return np.concatenate([np.ravel(part) for part in parts])


def z_scores(values, seen):
    spread = np.std(seen, axis=0)
    return np.where(spread > 0, values - np.mean(seen, axis=0), 0) / np.where(spread > 0, spread, 1)


@pytest.mark.parametrize("paper", [True, False])
@pytest.mark.parametrize("cls", [UCB, TS])
def test_matches_the_listing_state_by_state(x64, cls, paper):
    m, d, k, width, ridge, rounds = 2, 3, 4, 6, 0.7, 140 if paper else 30
    changes = {"hidden": (width,), "ridge": ridge, "capacity": 150}
    agent = cls.paper(**changes) if paper else cls(**changes)
    env = jb.envs.CosineRewards(dim=d, num_arms=k, num_objectives=m)
    state, rng = agent.init(jax.random.key(0), env.spec(rounds)), np.random.default_rng(0)
    nets = [Network(flat(state.params, i), width, ridge) for i in range(m)]
    select, update, scores = map(jax.jit, (agent.select, agent.update, agent.scores))
    shown, played, rewards, errors = [], [], [], np.ones(m)

    def features(x):
        return x if paper else np.clip(z_scores(x, np.vstack(shown)), -5, 5) if shown else 0 * x

    for t, key in enumerate(jax.random.split(jax.random.key(1), rounds)):
        arms, weights = rng.random((k, d)), rng.dirichlet(np.ones(m))
        explore_key = jax.random.split(key)[0]
        f, sigma = np.array([[net.predict(x) for net in nets] for x in features(arms)]).transpose(
            2, 0, 1
        )
        if cls is TS:
            sigma = np.sqrt(ridge) * sigma * np.asarray(jax.random.normal(explore_key, (m, k))).T
        bounds = f + agent.exploration * sigma
        if not paper:
            bounds = np.mean(rewards, 0) + np.std(rewards, 0) * bounds if rewards else 0 * bounds
        context = jb.Context(arms=jnp.asarray(arms))
        np.testing.assert_allclose(scores(state, explore_key, context), bounds, atol=1e-6)
        state, action = select(state, key, jb.Observation(t, context, jnp.asarray(weights)))
        assert (bounds @ weights)[action.value] == (bounds @ weights).max()

        shown.append(arms)
        played.append(arms[action.value])
        rewards.append(np.sin(played[-1][:m] * 3) + 0.1 * rng.normal(size=m))
        state = update(state, key, jb.Feedback(t, context, action, jnp.asarray(rewards[-1])))
        xs, ys = (
            features(np.array(played)),
            np.array(rewards) if paper else z_scores(np.array(rewards), rewards),
        )
        rows = [t, *np.asarray(jax.random.randint(key, (32,), 0, t + 1, jnp.int32))[1:]]
        for i, net in enumerate(nets):
            errors[i] += max(0.1, 1 / (t + 2)) * (
                (net.predict(xs[t])[0] - ys[t, i]) ** 2 - errors[i]
            )
            if cls is UCB:
                net.grow_design(xs[t])
            if paper:
                net.adam_step(xs, ys[:, i], 0.005, 1e-3, (0.9, 0.999), 1)
            else:
                step, decay = (
                    0.15 / np.sqrt(d * (1 + t / 100)),
                    0.022 * errors[i] / np.sqrt(0.1 + t / 1000),
                )
                net.adam_step(
                    xs[rows], ys[rows, i], step, decay, (0.75, 0.99), max(0.01, 20 / (21 + t))
                )
            if cls is TS:
                net.grow_design(xs[t])
            np.testing.assert_allclose(flat(state.params, i), net.theta, atol=1e-6)
            np.testing.assert_allclose(flat(state.design, i), net.U, rtol=1e-5)


@pytest.mark.parametrize("hidden", [(6,), (6, 4, 8)])
@pytest.mark.parametrize(
    ("shared", "own", "pairing"),
    [
        (False, True, "product"),
        (True, False, "product"),
        (True, True, "product"),
        (True, True, "concatenate"),
    ],
)
def test_the_fast_variance_equals_one_from_explicit_gradients(x64, hidden, shared, own, pairing):
    key = jax.random.key(0)
    arms = encode(Features(shared, own).draw_arms(None, key, 0)[0], 4, pairing)
    model = Model.build(arms, hidden, symmetric=False)

    @jax.jit
    def both():
        params = model.init(key, arms)
        design = jax.tree.map(lambda leaf: 0.1 + leaf**2, params)
        rows = jax.jacrev(model.predict)(params, arms)
        terms = jax.tree.map(lambda g, u: (g**2 / u).sum((1, 2)), rows, design)
        plain = sum(jax.tree.leaves(terms)), jax.tree.map(lambda g, u: u + g[2] ** 2, rows, design)
        grown = model.gradients(params, arms.only(2)).added_to(design)
        return (model.gradients(params, arms).variance(design), grown), plain

    jax.tree.map(lambda fast, plain: np.testing.assert_allclose(fast, plain, 1e-10), *both())


@pytest.mark.parametrize("hidden", [(6,), (6, 4, 8)])
def test_the_symmetric_start_predicts_zero_but_has_gradients(hidden):
    arms = encode(jb.Context(arms=jnp.arange(12.0).reshape(4, 3)), 4, "product")
    model = Model.build(arms, hidden, symmetric=True)
    params = model.init(jax.random.key(3), arms)
    np.testing.assert_allclose(model.predict(params, arms), 0, atol=1e-5)
    assert abs(jax.grad(lambda p: model.predict(p, arms).sum())(params)["0"]["kernel"]).max() > 0


def test_a_full_buffer_keeps_and_draws_the_latest_samples():
    def sample(value):
        return Samples(
            encode(jb.Context(arms=jnp.full((1, 2), value)), 1, ""), jnp.full((1, 1), value)
        )

    history = sample(0.0).buffer(5)
    for serial in range(8):
        history = history.store(serial, sample(float(serial)))
    drawn = history.draw(jax.random.key(0), 8, 200).rewards
    assert drawn[0] == 7
    assert set(np.ravel(drawn)) == {3, 4, 5, 6, 7}


class Trap(jb.envs.ArmsEnvironment):
    """Fixed arms, so that nothing is explored for free; and noise, so that first looks mislead."""

    def draw_arms(self, instance, key, round):
        return jb.Context(arms=jnp.eye(6)), jnp.array([0.5, 0.5, 0.5, 0.5, 0.5, 0.9])[:, None]

    def draw_reward(self, key, mean):
        return jax.random.bernoulli(key, mean).astype(float)


@pytest.mark.parametrize("cls", [UCB, TS])
def test_exploration_succeeds_where_greedy_play_fails(cls):
    agent = cls.paper(hidden=(16,), batch_size=16, capacity=2000)
    results = run(agent, Trap(), 2000, 32, grid={"agent.exploration": [0.0, 1.0]}, rounds=[1500])
    regret = results.data["regret"].values[0]
    greedy, exploring = (regret[..., 1] - regret[..., 0]) / (500 * 0.4)  # share of late mistakes
    assert (greedy > 0.5).mean() > 0.25
    assert exploring.max() < 0.5


@pytest.mark.parametrize(("cls", "limit"), [(UCB, 480), (TS, 620)])
def test_the_default_learns_the_quadratic_task(cls, limit):
    results = run(cls(), jb.envs.QuadraticRewards(), 3000, 32, root_seed=7)
    assert results.summary().regret.item() < limit


def test_the_default_reads_two_digits_where_the_linear_baseline_cannot():
    digits = load_digits()
    agents = {"neural": UCB(), "linear": jb.agents.LinUCB()}
    env = jb.envs.TwoItemImages(digits.images, digits.target)
    neural, linear = run(agents, env, 1500, 4).summary().regret
    assert neural < 0.5 * linear


def test_takes_any_optimizer_and_problems_without_features():
    agent = UCB(optimizer=optax.rmsprop, step_size=0.02, hidden=(8, 8))
    regret = jb.simulate(agent, Ladder(noise=0.1), jax.random.key(0), 400).regret
    assert regret[-1] < 40  # uniform play has 400


def test_whole_history_training_refuses_a_horizon_that_it_cannot_hold():
    with pytest.raises(ValueError, match=r"capacity=10000 is below horizon=20000; pass capacity"):
        run(UCB.paper(), Ladder(), 20_000)
