import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

import jaxbandits as jb
from tests.probes import bowl, run

DIGITS = load_digits()
SEEN = {"seen": lambda s: {"arms": s.context.arms, "weights": s.weights, "instance": s.instance}}


@pytest.mark.parametrize(
    ("env", "formula"),
    [
        (jb.envs.QuadraticRewards(), lambda A, x: [x @ a.T @ a @ x for a in A]),
        (jb.envs.CosineRewards(), lambda theta, x: np.cos(3 * x @ theta)),
    ],
)
def test_synthetic_tasks_follow_section_6_1(env, formula):
    record = ["action", "outcome", SEEN]
    trial = jb.simulate(
        jb.agents.Uniform(), env, jax.random.key(0), 500, rounds="all", record=record
    )
    seen = {name.removeprefix("seen."): np.asarray(v, float) for name, v in trial.records.items()}
    means = np.array([[formula(seen["instance"][0], x) for x in arms] for arms in seen["arms"]])
    values, played = (
        np.einsum("tkm,tm->tk", means, seen["weights"]),
        (range(500), seen["action"].astype(int)),
    )
    np.testing.assert_allclose(trial.regret, np.cumsum(values.max(1) - values[played]), 1e-4, 1e-4)
    assert np.var(seen["outcome"] - means[played]) == pytest.approx(0.25, rel=0.15)
    assert (seen["arms"].mean(), seen["arms"].var()) == pytest.approx((1 / 2, 1 / 12), rel=0.03)


def test_cosine_directions_are_positive_unit_vectors():
    directions = jb.envs.CosineRewards().draw_instance(jax.random.key(0))
    assert directions.min() > 0
    np.testing.assert_allclose(np.linalg.norm(directions, axis=0), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "formula", "best"),
    [
        (
            jb.losses.Quadratic([0.3, 0.4], 3, minimum=7),
            lambda x: 7 + 1.5 * ((x - [0.3, 0.4]) ** 2).sum(1),
            [0.3, 0.4],
        ),
        (jb.losses.Linear([0.6, 0.8]), lambda x: 1 + x @ [0.6, 0.8], [-0.6, -0.8]),
    ],
)
def test_convex_losses_keep_their_declared_constants(loss, formula, best):
    env = jb.envs.ConvexBandit(loss, jb.domains.Ball(2), jb.noise.Vanishing(2.0))
    record = ["action", "outcome"]
    trial = jb.simulate(
        jb.agents.Uniform(), env, jax.random.key(0), 4000, rounds="all", record=record
    )
    x, spec = np.asarray(trial.records["action"], float), env.spec(1)
    gaps, distances = formula(x) - formula(np.array([best])), np.linalg.norm(x - best, axis=1)
    np.testing.assert_allclose(trial.regret, gaps.cumsum(), rtol=1e-4)
    assert np.std((trial.records["outcome"] - formula(x)) / distances) == pytest.approx(2, rel=0.05)
    assert (gaps / (spec.loss.growth * distances**2 / 2)).min() == pytest.approx(1, abs=0.01)
    slopes = abs(np.diff(formula(x))) / np.linalg.norm(np.diff(x, axis=0), axis=1)
    assert 0.85 * spec.loss.lipschitz < slopes.max() <= 1.0001 * spec.loss.lipschitz


def test_a_large_minimum_does_not_touch_regret():
    trials = [
        jb.simulate(jb.agents.Uniform(), bowl(minimum=m), jax.random.key(0), 99) for m in (0, 1e8)
    ]
    np.testing.assert_array_equal(trials[0].regret, trials[1].regret)


def test_two_items_are_placed_and_labelled_as_stated():
    images = np.stack(
        [np.full((7, 7), 100, np.uint8), np.full((7, 7), 200, np.uint8), np.zeros((7, 7), np.uint8)]
    )
    env = jb.envs.TwoItemImages(images, ["cat", "dog", "ant"], num_arms=6)
    contexts, means = jax.vmap(lambda key: env.draw_arms(None, key, 0))(
        jax.random.split(jax.random.key(0), 300)
    )
    for shared, arms, rewards in zip(
        *map(np.asarray, (contexts.shared, contexts.arms, means)), strict=True
    ):
        picture = shared.reshape(9, 9)
        corners = picture[0, 0], picture[8, 8]
        assert (picture[4, 4], picture[0, 8], picture[8, 0]) == (max(corners), 0, 0)
        truth = np.round(2 * np.array(corners))  # ant, cat and dog have brightness 0, 1/2 and 1
        np.testing.assert_array_equal(rewards, arms.reshape(6, 2, 3).argmax(-1) == truth)
        assert rewards.all(1).any()
    assert np.ptp(np.asarray(means).all(2).mean(0)) < 0.15  # the right pair has no usual place


def test_uniform_play_on_two_items_has_the_closed_form_regret():
    env = jb.envs.TwoItemImages(DIGITS.images, DIGITS.target)
    regret = run(jb.agents.Uniform(), env, 1000, 16).summary().regret.item()
    assert regret == pytest.approx(1000 * 0.9 * 0.9, rel=0.01)


def test_the_scale_of_pixels_and_the_type_of_labels_do_not_matter():
    def scene(images, labels):
        return jb.envs.TwoItemImages(images, labels).draw_arms(None, jax.random.key(0), 0)

    clean = scene(DIGITS.images, DIGITS.target)
    for images, labels in [
        (DIGITS.images.astype(np.uint8), DIGITS.target.astype(str)),
        (DIGITS.images[..., None] / 8 - 1, 10.0 * DIGITS.target + 3),
    ]:
        jax.tree.map(np.testing.assert_allclose, scene(images, labels), clean)
