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


def kernels(scores, allowed, draw):
    best = indexing.is_best(scores, allowed)
    arm = indexing.draw_index(best, draw)
    place = jnp.maximum(arm, 0)
    return best, arm, indexing.take(scores, place), indexing.count_at(best, place)


WIDE, PLAIN = jax.jit(jax.vmap(kernels)), jax.jit(lambda *a: jax.lax.map(lambda x: kernels(*x), a))


@given(
    hnp.arrays("f4", (16, 5), elements=st.sampled_from([0, 1, 2, np.inf, -np.inf, np.nan])),
    hnp.arrays(bool, (16, 5)),
    hnp.arrays("f4", 16, elements=st.sampled_from([0, 0.25, 0.5, 1 - 2**-23])),
)
def test_wide_kernels_equal_plain_ones(scores, allowed, draws):
    jax.tree.map(
        np.testing.assert_array_equal, WIDE(scores, allowed, draws), PLAIN(scores, allowed, draws)
    )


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
