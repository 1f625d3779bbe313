"""Scalarizations and preferences."""

import hypothesis.extra.numpy as hnp
import jax
import jax.numpy as jnp
import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxbandits as jb
from jaxbandits import preferences as P
from jaxbandits import scalarizations as S
from tests.probes import run

SCALARIZATIONS = [
    S.Linear(scale=[1, 2, 4]),
    S.Chebyshev(reference=[-1, 0, 1]),
    S.AugmentedChebyshev(),
    S.Hypervolume(reference=-1.0),
    S.Function(lambda y, w: -jnp.log(w @ jnp.exp(-y))),
]
REWARDS = hnp.arrays(float, (6, 3), elements=st.integers(-4, 4))
WEIGHTS = hnp.arrays(float, 3, elements=st.integers(0, 3)).filter(np.any)


def draws(preference, size, scalarization=S.Linear(), count=20_000):  # noqa: B008
    keys = jax.random.split(jax.random.key(0), count)
    return np.asarray(jax.jit(jax.vmap(lambda k: preference.draw(k, size, scalarization)))(keys))


@pytest.mark.parametrize("scalarization", SCALARIZATIONS)
@given(REWARDS, REWARDS, WEIGHTS)
def test_assumption_1_and_theorem_1(scalarization, rewards, rise, weights):
    values, ranks = scalarization(rewards, weights), scalarization.rank(rewards, weights)
    assert (scalarization(rewards + abs(rise), weights) >= values - 1e-5).all()
    assert values[ranks.argmax()] == values.max()
    assert not (rewards > rewards[ranks.argmax()]).all(1).any()


@given(REWARDS, WEIGHTS)
def test_augmented_chebyshev_prefers_no_dominated_arm(rewards, weights):
    best = rewards[S.AugmentedChebyshev()(rewards, weights).argmax()]
    assert not ((rewards >= best).all(1) & (rewards > best).any(1)).any()


def test_values_by_hand():
    y, w = jnp.array([[3.0, 8.0, -9.0]]), jnp.array([0.6, 0.8, 0.0])
    assert S.Linear(scale=[1, 4, 1])(y, w) == pytest.approx(1.8 + 1.6)
    assert S.Chebyshev([1, 0, 0], scale=[1, 8, 1])(y, w) == pytest.approx(0.8)
    assert S.AugmentedChebyshev(augmentation=0.5)(y, w) == pytest.approx(1.8 + 1)
    assert S.Hypervolume()(y, 10 * w) == pytest.approx(5**3)


def test_the_hypervolume_scalarization_averages_to_the_hypervolume():
    points = np.random.default_rng(0).random((8, 3))
    best = jax.vmap(lambda w: S.Hypervolume()(points, w).max())(draws(P.UniformSphere(), 3))
    volume = moocore.hypervolume(points, ref=np.zeros(3), maximise=True)
    assert np.pi / 6 * best.mean() == pytest.approx(volume, rel=0.02)


def test_dirichlet_has_beta_marginals():
    weights = draws(P.Dirichlet([0.3, 2, 5]), 3)
    assert stats.kstest(weights[:, 1], stats.beta(2, 5.3).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("low", "high"),
    [([0.1, 0, 0.2], [0.5, 0.3, 1]), ([0, 0, 0], [0.4, 0.35, 0.4]), ([0.5, 0.3, 0], [1, 1, 1])],
)
def test_bounded_weights_match_plain_rejection(low, high):
    plain = np.random.default_rng(0).dirichlet(np.ones(3), 400_000)
    plain = plain[((plain >= low) & (plain <= high)).all(1)]
    assert stats.ks_2samp(draws(P.WeightBounds(low, high), 3), plain).pvalue.min() > 1e-3


@pytest.mark.parametrize(
    ("low", "high"),
    [([0.099] * 10, [0.101] * 10), ([0] * 10, [0.1001] * 10), ([0.1] * 10, [0.1] * 10)],
)
def test_a_tiny_region_of_ten_weights_is_still_sampled(low, high):
    weights = draws(P.WeightBounds(low, high), 10, count=2000)
    assert ((weights >= low[0] - 1e-6) & (weights <= high[0] + 1e-6)).all()
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    "scalarization", [S.Chebyshev([0, -1], scale=[1, 5]), S.Hypervolume([0, -1])]
)
def test_a_box_of_rewards_aims_at_itself(scalarization):
    angles = np.linspace(0, np.pi / 2, 500)
    front = np.stack([np.cos(angles), np.sin(angles) - 1], axis=1)
    weights = draws(P.RewardBox([0.55, -0.25], [0.65, -0.15]), 2, scalarization, 200)
    best = front[jax.vmap(lambda w: scalarization.rank(front, w).argmax())(weights)]
    np.testing.assert_allclose(best.mean(0), [0.6, -0.2], atol=0.01)


def test_a_mixture_has_its_probabilities():
    mixture = P.Mixture([[1, 0], P.WeightBounds([0, 0], [0.5, 1])], probabilities=[1, 3])
    first = draws(mixture, 2)[:, 0]
    assert (first == 1).mean() == pytest.approx(0.25, abs=0.015)
    assert stats.kstest(first[first < 1], stats.uniform(0, 0.5).cdf).pvalue > 1e-3


def test_a_sampler_with_a_rare_negative_weight_fails_its_trial():
    rare = P.Sampler(lambda key: jax.random.uniform(key, (2,)) - 0.005)
    env = jb.envs.Gaussian(num_objectives=2, preference=rare)
    assert jb.simulate(jb.agents.Uniform(), env, jax.random.key(0), 2000).failed


def test_chebyshev_reaches_the_middle_of_a_concave_front_and_linear_does_not():
    arms = np.stack([np.linspace(0, 1, 21), np.zeros(21)], axis=1)
    grid = {"env.scalarization": [S.Linear(), S.Chebyshev()]}
    env, late = jb.envs.ZDT2(dim=2, arms=arms), range(1000, 1500)
    results = run(jb.agents.MONeuralUCB(), env, 1500, 4, grid=grid, rounds=late, record="action")
    linear, chebyshev = (abs(results.data["action"].values[0] - 10) <= 5).mean((1, 2))
    assert linear < 0.05
    assert chebyshev > 0.25
