import numpy as np
import pytest
from scipy import stats

from jaxbandits.results.statistics import estimate, growth_exponent

SKEWED = stats.gamma(4)
QUARTILES = SKEWED.ppf([0.25, 0.75])
TRUTH = {
    "mean": SKEWED.mean(),
    "median": SKEWED.median(),
    "iqm": SKEWED.expect(lb=QUARTILES[0], ub=QUARTILES[1], conditional=True),
}


@pytest.mark.parametrize("method", ["formula", "bootstrap"])
@pytest.mark.parametrize("statistic", TRUTH)
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_intervals_cover_the_truth_as_often_as_they_claim(statistic, method, confidence):
    samples = SKEWED.rvs((4000 if method == "formula" else 600, 64), random_state=0)
    _, low, high = estimate(samples, statistic, confidence, method)
    coverage = np.mean((low <= TRUTH[statistic]) & (TRUTH[statistic] <= high))
    slack = 3 * np.sqrt(confidence * (1 - confidence) / len(samples)) + 0.01
    # Order statistics come in steps, so the median's interval may be a step too wide.
    assert confidence - slack < coverage < confidence + slack + 0.04 * (statistic == "median")


def test_formulas_equal_those_of_scipy():
    values = SKEWED.rvs(41, random_state=1)
    t_test = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(values) == pytest.approx((values.mean(), *t_test))
    signs = stats.quantile_test(values).confidence_interval()
    assert estimate(values, "median") == pytest.approx((np.median(values), *signs))
    assert estimate(values, "iqm").value == pytest.approx(stats.trim_mean(values, 0.25))


@pytest.mark.parametrize("method", ["formula", "bootstrap"])
@pytest.mark.parametrize("statistic", TRUTH)
def test_nan_is_never_skipped_and_one_seed_has_no_interval(statistic, method):
    assert np.isnan(estimate(np.array([*range(99), np.nan]), statistic, method=method)).all()
    np.testing.assert_array_equal(
        estimate(np.array([3.0]), statistic, method=method), [3, np.nan, np.nan]
    )


def test_the_growth_exponents_interval_covers_despite_correlated_rounds():
    rng, rounds = np.random.default_rng(0), np.geomspace(100, 1000, 12)
    increments = np.diff(np.sqrt(rounds), prepend=0)[:, None]
    fits = np.array(
        [
            growth_exponent(
                rounds, rng.gamma(increments, size=(12, 48)).cumsum(0) * rng.gamma(9, size=48)
            )
            for _ in range(2000)
        ]
    )
    assert fits[:, 0].mean() == pytest.approx(0.5, abs=0.002)
    assert np.mean((fits[:, 1] <= 0.5) & (fits[:, 2] >= 0.5)) == pytest.approx(0.95, abs=0.02)
