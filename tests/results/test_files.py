import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxbandits as jb
from tests.probes import Ladder, Stay, bowl, run


def slashed(snapshot):
    return {"a/b": snapshot.round}


def job(seeds, **options):
    agents = {"RONM é/1": jb.agents.RONM(), "uniform": jb.agents.Uniform()}
    grid = {"RONM é/1": {"agent.step_size": [None, 0.1]}}
    options = {
        "record": ["diagnostics", "final_state", {"own": slashed}],
        "batch_size": 2,
        "grid": grid,
    } | options
    return run(agents, bowl(), 20, seeds, **options)


@pytest.mark.parametrize(
    "grid", [{}, {"grid": {"horizon": [20, 30], "env.loss.minimum": [0.1, 2]}}]
)
def test_a_file_holds_the_whole_results_and_opens_in_plain_xarray(tmp_path, grid):
    results = job(4, **grid)
    results.save(tmp_path / "a.nc")
    loaded = jb.load(tmp_path / "a.nc")
    xr.testing.assert_identical(loaded.data, results.data)
    pd.testing.assert_frame_equal(loaded.summary(), results.summary())
    assert loaded.description == results.description

    plain = xr.load_dataset(tmp_path / "a.nc")
    assert (plain["failed"].dtype, plain.attrs["jaxbandits_format"]) == (bool, 1)
    described = json.loads(plain.attrs["jaxbandits_run"])
    assert described["configuration"]["env"]["noise"]["slope"] == 1
    assert described["software"]["jax"] == jax.__version__


def test_final_states_survive_a_file(tmp_path):
    results, choice = job(4), {"agent": "RONM é/1", "agent.step_size": 0.1}
    results.save(tmp_path / "a.nc")
    state, loaded = results.final_state(choice), jb.load(tmp_path / "a.nc")
    assert state.constants.eta.tolist() == pytest.approx([0.1] * 4)
    np.testing.assert_array_equal(loaded.final_state(choice)["mean"], state.mean)
    jax.tree.map(np.testing.assert_array_equal, loaded.final_state(choice, like=state), state)


def test_a_file_of_format_1_opens():
    results = jb.load(Path(__file__).parents[1] / "fixtures" / "results-format-1.nc")
    assert results.summary().regret.tolist() == [20, 10, 0]
    assert results.data["agent.arm"].values.tolist() == [0, 1, 2]
    assert results.final_state({"agent.arm": 1})[""].tolist() == [10, 10]
    assert results.description["configuration"]["horizon"] == [10]


def test_damaged_newer_and_foreign_files_are_named(tmp_path):
    results, path = run(jb.agents.Uniform(), Ladder(), 50, 4), tmp_path / "a.nc"
    results.save(path)
    whole, plain = path.read_bytes(), xr.load_dataset(path)
    place = whole.index(results.data["regret"].values[0, 1].tobytes())
    for damaged in (b"", whole[: len(whole) // 2], whole[:place] + b"oops" + whole[place + 4 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"a\.nc is damaged"):
            jb.load(path)
    plain.assign_attrs(jaxbandits_format=2).to_netcdf(path)
    with pytest.raises(ValueError, match=r"format 2.*upgrade jaxbandits"):
        jb.load(path)
    plain.drop_attrs().to_netcdf(path)
    with pytest.raises(ValueError, match="did not write it"):
        jb.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    results = run(Stay(), Ladder(), 5, 2)
    results.save(tmp_path / "a.nc")

    def fail(data, path, **options):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(xr.Dataset, "to_netcdf", fail)
    with pytest.raises(OSError, match="No space"):
        results.save(tmp_path / "a.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["a.nc"]
    xr.testing.assert_identical(jb.load(tmp_path / "a.nc").data, results.data)


def test_merged_jobs_equal_one_run(tmp_path):
    job(range(1, 6, 2)).save(tmp_path / "odd.nc")
    merged = jb.merge([tmp_path / "odd.nc", job(range(0, 6, 2))])
    xr.testing.assert_equal(merged.data, job(6).data)


def test_merging_refuses_overlaps_and_mismatches():
    first = job(4)
    with pytest.raises(ValueError, match="both hold seed 2, and 2 seeds overlap"):
        jb.merge([first, job(range(2, 6))])
    with pytest.raises(ValueError, match=r"root_seed is 0 in parts\[0\] but 1 in parts\[1\]"):
        jb.merge([first, job(range(4, 8), root_seed=1)])
    with pytest.raises(ValueError, match="different selections"):
        jb.merge([first, job(range(4, 8)).select(agent="uniform")])
