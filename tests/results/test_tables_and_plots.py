import dataclasses

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import jaxbandits as jb
from tests.probes import Ladder, Stay, run

GRID = {"agent.arm": [0, 1, 2], "env.gap": [1.0, 10.0]}


@pytest.fixture(scope="module")
def swept():
    return run(Stay(), Ladder(), 100, 8, grid=GRID)


@pytest.fixture(scope="module")
def rivals():
    agents = {"stay": Stay(arm=1), "uniform": jb.agents.Uniform()}
    return run(agents, Ladder(), 100, 30, grid={"env.gap": [1.0, 2.0]})


def with_final(results, final):
    data = results.data.copy(deep=True)
    data["regret"].values[..., -1] = final
    data["failed"].values[...] = np.isnan(final)
    return dataclasses.replace(results, data=data)


def test_the_summary_has_a_row_for_each_configuration(swept):
    table = swept.summary()
    assert table.index.names == ["agent", *GRID]
    assert table.regret.tolist() == [200, 2000, 100, 1000, 0, 0]
    assert table.loc["Stay", 1, 10.0].tolist() == [1000, 1000, 1000, 8, 0]


def test_failed_trials_are_dropped_only_on_request(swept):
    results = with_final(swept, np.array([np.nan, 1, 2, 3, 4, 5, 6, 7]))
    assert results.summary("median").regret.isna().all()
    assert results.summary(drop_failed=True).iloc[0][["regret", "seeds", "failed"]].tolist() == [
        4,
        7,
        1,
    ]
    assert "(1 failed)" in results.plot().get_legend().get_texts()[0].get_text()


def test_comparison_is_a_paired_t_test_in_each_shared_configuration(rivals):
    table = rivals.compare("stay", "uniform")
    assert table.index.tolist() == [1.0, 2.0]
    stay, uniform = rivals.data["regret"].values[:, 1, :, -1].astype(float)
    interval = stats.ttest_rel(stay, uniform).confidence_interval()
    won = np.mean(stay < uniform) + np.mean(stay == uniform) / 2
    assert table.loc[2.0].tolist() == pytest.approx(
        [np.mean(stay - uniform), *interval, won, 30, 0]
    )


def test_comparison_of_settings_and_of_unequal_grids(swept):
    assert swept.compare({"agent.arm": 0}, {"agent.arm": 1}).difference.to_dict() == {
        1: 100,
        10: 1000,
    }
    agents = {"a": Stay(), "b": Stay(arm=1)}
    flat = run(agents, Ladder(), 10, 2, grid={"a": {"agent.arm": [0, 2]}})
    assert flat.compare("a", "b").difference.to_dict() == {0: 10, 2: -10}
    assert flat.compare("b", "a").won.tolist() == [1, 0]
    with pytest.raises(ValueError, match="agent='c'; choose from 'a', 'b'"):
        flat.compare("a", "c")


def test_best_chooses_on_one_half_and_scores_on_the_other(swept):
    final = np.full((1, 3, 2, 8), 5.0)
    final[0, 0, 0] = [1, 1, 1, 1, 9, 9, 9, 9]  # lucky on the first half
    final[0, 0, 1, 0], final[0, 2, 1, :4] = np.nan, 4
    table = with_final(swept, final).best()
    assert table.index.tolist() == [("Stay", 1.0), ("Stay", 10.0)]
    assert table[["agent.arm", "regret", "seeds"]].to_numpy().tolist() == [[0, 9, 4], [2, 5, 4]]


def test_growth_along_a_curve_and_across_horizons():
    results = run(Stay(), Ladder(), seeds=4, grid={"horizon": [100, 400, 1600]})
    rooted = dataclasses.replace(results, data=results.data.assign(regret=results.data.regret**0.5))
    assert rooted.growth().exponent.tolist() == pytest.approx([0.5] * 3)
    assert rooted.growth()["from"].tolist() == [10, 40, 160]
    assert rooted.growth("horizon").iloc[0].tolist() == pytest.approx([0.5, 0.5, 0.5, 100, 1600, 0])


def test_curves_show_the_statistic_and_say_what_the_band_is(rivals):
    ax = pyplot.subplots()[1]
    assert rivals.plot(ax, statistic="median", confidence=0.9, xscale="log") is ax
    np.testing.assert_allclose(ax.lines[3].get_ydata(), rivals.data["regret"][1, 1].median("seed"))
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale()) == (
        "round",
        "cumulative regret",
        "log",
    )
    assert ax.get_legend().get_title().get_text() == "median of 30 seeds; band: 90% interval"
    assert ax.get_legend().get_texts()[3].get_text() == "uniform, env.gap=2"
    assert set(rivals.plot(per_round=True).lines[1].get_ydata()) == {2}


def test_sensitivity_heatmap_and_spread(swept):
    assert swept.plot_sensitivity("agent.arm").lines[1].get_xydata().tolist() == [
        [0, 2000],
        [1, 1000],
        [2, 0],
    ]
    image = swept.plot_heatmap("agent.arm", "env.gap").images[0].get_array()
    assert image.tolist() == [[200, 100, 0], [2000, 1000, 0]]
    assert swept.plot_spread().get_yticklabels()[1].get_text() == "Stay, arm=0, env.gap=10"
    with pytest.raises(ValueError, match=r"did you mean 'env\.gap'"):
        swept.plot_sensitivity("env.gaps")


def test_names_stay_text_in_figures_and_notebooks():
    names = ["_hidden", r"$\broken{$", "<b>bold</b>"]
    results = run(dict.fromkeys(names, Stay()), Ladder(), 5, 2)
    for ax in (results.plot_spread(), results.plot()):
        ax.figure.canvas.draw()
    assert [text.get_text().replace(r"\$", "$") for text in ax.get_legend().get_texts()] == names
    assert "&lt;b&gt;bold" in results._repr_html_()
    assert "<b>bold</b>" in repr(results)


def test_selecting_seeds_keeps_their_trials_and_states():
    results = run(Stay(), Ladder(noise=1.0), 5, [2, 4, 6], record="final_state")
    kept = results.select(seed=range(4, 7, 2))
    assert kept.final_state().tolist() == results.final_state()[1:].tolist()
    with pytest.raises(ValueError, match=r"seed=\[3\] was not run"):
        results.select(seed=[2, 3])
