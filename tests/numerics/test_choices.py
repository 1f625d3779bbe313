"""Indexing, the Beta sampler, random orders and the KL bound."""

import hypothesis.extra.numpy as hnp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from jaxbandits.numerics import indexing, permutation
from jaxbandits.numerics.beta import beta
from jaxbandits.numerics.divergence import bernoulli_upper_bound

KEYS = jax.random.split(jax.random.key(0), 20_000)


def kernels(scores, allowed, key):
    arm = indexing.draw_index(key, indexing.is_best(scores, allowed))
    place = jnp.maximum(arm, 0)
    return arm, indexing.take(scores, place), indexing.count_at(allowed.astype(int), place)


WIDE, PLAIN = jax.jit(jax.vmap(kernels)), jax.jit(lambda *a: jax.lax.map(lambda x: kernels(*x), a))


@given(
    hnp.arrays("f4", (16, 5), elements=st.sampled_from([0, 1, 2, np.inf, -np.inf, np.nan])),
    hnp.arrays(bool, (16, 5)),
)
def test_wide_kernels_equal_plain_ones(scores, allowed):
    found, expected = (way(scores, allowed, KEYS[:16]) for way in (WIDE, PLAIN))
    jax.tree.map(np.testing.assert_array_equal, found, expected)


@pytest.mark.parametrize("size", [33, 1500])
def test_a_long_axis_is_drawn_from_in_proportion(size):
    places, weights = [0, 1, 7, size - 1], np.zeros(size, "f4")
    weights[places] = [1, 2, 3, 4]
    draw = jax.jit(jax.vmap(indexing.draw_index, (0, None)))
    counts = np.bincount(draw(KEYS, weights), minlength=size)
    assert stats.chisquare(counts[places], 2000 * weights[places]).pvalue > 1e-3
    assert (draw(KEYS, np.where(weights == 4, np.nan, weights)) == -1).all()


def test_beta_draws_are_exact_and_independent():
    a = np.tile([1, 0.2, 1, 3, 40, 1e6, 0.5], 3)  # three copies, so that there are several groups
    b = np.tile([1, 0.5, 900, 2, 60, 3e6, 7], 3)
    draws = np.asarray(jax.jit(jax.vmap(lambda key: beta(key, jnp.array(a), jnp.array(b))))(KEYS))
    uniforms = stats.beta(a, b).cdf(draws)
    assert stats.kstest(uniforms, "uniform").pvalue.min() > 1e-4
    assert stats.kstest(uniforms[:, ::7].ravel(), "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(uniforms.T) - np.eye(21)).max() < 0.03


def orders(size, count):
    def whole(key):
        words = permutation.draw_order(key)
        return jax.vmap(lambda place: permutation.item_at(words, place, size))(jnp.arange(size))

    return np.asarray(jax.jit(jax.vmap(whole))(KEYS[:count]))


@pytest.mark.parametrize("size", [1, 2, 17, 10_001])
def test_an_order_has_each_item_once(size):
    assert (np.sort(orders(size, 5)) == np.arange(size)).all()


def test_all_orders_are_equally_likely_and_neighbours_are_unrelated():
    _, counts = np.unique(orders(5, 20_000), axis=0, return_counts=True)
    assert len(counts) == 120
    assert stats.chisquare(counts).pvalue > 1e-4
    (long,) = orders(10_001, 1)
    assert abs(np.corrcoef([long[1:], long[:-1], np.arange(10_000)]) - np.eye(3)).max() < 0.04


def test_the_kl_bound_matches_a_root_finder():
    def exact(p, budget):
        def excess(q):
            return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) - budget

        return 1 if excess(1 - 1e-12) < 0 else optimize.brentq(excess, p, 1 - 1e-12, xtol=1e-14)

    p, budget = np.meshgrid(
        [0, 1e-4, 0.1, 0.5, 0.7, 0.9, 0.99, 0.9999, 1], np.logspace(-7, 1.3, 30)
    )
    expected = np.vectorize(exact, otypes=[float])(p, budget)
    found = np.asarray(jax.jit(bernoulli_upper_bound)(p, budget))
    assert (abs(found - expected) <= 1e-3 * (expected - p) + 2e-7).all()
