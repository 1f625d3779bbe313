import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandits as jb
from tests.probes import Stay, bowl

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("scores", "available", "allowed"),
    [
        ([1, 3, 3], None, {1, 2}),
        ([INF, 3, INF], None, {0, 2}),
        ([9, -INF, -INF], [False, True, True], {1, 2}),
        ([NAN, 1, 0], [False, True, True], {1}),
        ([NAN, 1, 0], None, {-1}),
        ([1, 2, 3], [False, False, False], {-1}),
    ],
)
def test_best_arm(scores, available, allowed):
    mask = None if available is None else jnp.array(available)
    keys = jax.random.split(jax.random.key(0), 100)
    arms = jax.vmap(lambda key: jb.best_arm(key, jnp.array(scores, float), mask))(keys)
    assert set(arms.tolist()) == allowed


def test_settings_are_frozen_and_own_their_data():
    minimizer = np.array([0.1, 0.2])
    loss = jb.losses.Quadratic(minimizer)
    minimizer[0] = 9
    assert loss.minimizer[0] == 0.1
    with pytest.raises(dataclasses.FrozenInstanceError):
        loss.curvature = 2


def test_ints_in_float_fields_become_floats():
    assert type(jb.agents.LinUCB(exploration=2).exploration) is type(Stay(arm=2).arm) is float


def test_settings_can_be_built_from_tracers():
    def regret(step_size, minimizer):
        env = bowl().replace(loss=jb.losses.Quadratic(minimizer))
        return jb.simulate(jb.agents.RONM(step_size=step_size), env, jax.random.key(0), 20).regret

    steps, minimizers = np.array([0.01, 0.3]), np.array([[0, 0.1], [0.5, 0.5]])
    alone = [regret(*pair) for pair in zip(steps, minimizers, strict=True)]
    np.testing.assert_allclose(jax.vmap(regret)(steps, minimizers), alone, rtol=1e-4)
