import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxbandits as jb
from tests.reference.ronm import project


@pytest.mark.parametrize(("precise", "spread", "tolerance"), [(True, 8, 1e-7), (False, 3, 2e-3)])
@pytest.mark.parametrize("dim", [1, 2, 6])
def test_the_balls_projection_equals_bisection(dim, precise, spread, tolerance):
    projector = jax.jit(jb.domains.Ball(dim, radius=2.0).project)

    @given(st.integers(0, 2**31), st.floats(-1, 3), st.floats(-6, 9))
    def holds(seed, log_distance, log_scale):
        rng = np.random.default_rng(seed)
        basis = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
        metric = basis * 10 ** (log_scale + rng.uniform(0, spread, dim)) @ basis.T
        point = 10**log_distance * rng.normal(size=dim)
        with jax.enable_x64(precise):
            found = projector(point, metric)
        np.testing.assert_allclose(found, 2 * project(point / 2, metric), atol=tolerance)

    holds()


def test_draws_fill_the_ball_uniformly():
    points = jax.vmap(jb.domains.Ball(3, radius=2.0).draw)(
        jax.random.split(jax.random.key(0), 4000)
    )
    volume_within = (np.linalg.norm(points, axis=1) / 2) ** 3
    assert stats.kstest(volume_within, "uniform").pvalue > 0.01
