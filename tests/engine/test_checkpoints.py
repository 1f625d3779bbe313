import errno
import json
import shutil
from pathlib import Path

import filelock
import numpy as np
import pytest
import xarray as xr

import jaxbandits as jb
from jaxbandits.engine import runner
from jaxbandits.engine.checkpoint import Checkpoint
from tests.probes import Ladder, Stay, bowl, run

FIXTURES = Path(__file__).parents[1] / "fixtures"


def sweep(folder, seeds=9, agent=None, **options):
    options = {"grid": {"agent.step_size": [0.1, 0.2]}, "batch_size": 4} | options
    record = ["action", "final_state"]
    agent = agent or jb.agents.RONM()
    return run(
        agent, bowl(), 300, seeds, record=record, checkpoint=folder, checkpoint_every=0, **options
    )


@pytest.fixture
def played(monkeypatch):
    """Count the rounds that runs play, over all trials."""
    counts, decide = [], runner.Runner._decide
    monkeypatch.setattr(
        runner.Runner, "_decide", lambda s, n, t: counts.append(n) or decide(s, n, t)
    )
    return counts


def crash_at_save(monkeypatch, number, call):
    saves, save = [], Checkpoint.save

    def failing(self, paused):
        if len(saves) >= number:
            raise SystemExit
        saves.append(save(self, paused))

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Checkpoint, "save", failing)
        call()


@pytest.mark.parametrize("saves", [0, 2, 4, 7])
def test_resumes_exactly_and_repeats_at_most_one_segment(tmp_path, monkeypatch, played, saves):
    crash_at_save(monkeypatch, saves, lambda: sweep(tmp_path))
    del played[-1]
    resumed = sweep(tmp_path)
    assert sum(played) == 5 * 300  # five batches
    xr.testing.assert_equal(resumed.data, sweep(None).data)


def test_more_seeds_run_only_the_new_ones_and_fewer_lose_nothing(tmp_path, played):
    sweep(tmp_path, 4)
    played.clear()
    sweep(tmp_path, [1, 2])
    assert not played
    more = sweep(tmp_path, 6)
    assert sum(played) == 300  # one batch: two cells of two seeds
    xr.testing.assert_equal(more.data, sweep(None, 6).data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": jb.agents.RONM(smoothing=0.1)}, r"agents.RONM.smoothing is None in .* but 0.1"),
        ({"grid": {"agent.step_size": [0.1, 0.3]}}, r"grid\[1\].agent.step_size is 0.2 .* but 0.3"),
        ({"root_seed": 1}, r"root_seed is 0 in checkpoint=.* but 1 in this run"),
        ({"rounds": [5]}, r"rounds is None"),
    ],
)
def test_refuses_another_configuration(tmp_path, options, message):
    sweep(tmp_path)
    with pytest.raises(ValueError, match=message):
        sweep(tmp_path, **options)


def test_refuses_other_data(tmp_path):
    def play(images):
        run(jb.agents.Uniform(), jb.envs.TwoItemImages(images, [0, 1]), 3, 2, checkpoint=tmp_path)

    images = np.arange(128.0).reshape(2, 8, 8)
    play(images)
    play(images.copy())
    images[1, 3, 3] += 1
    with pytest.raises(ValueError, match=r"env.images is 'float64\[2, 8, 8\] sha256"):
        play(images)


@pytest.mark.parametrize("edited", ["env", "agents['Mine']", "record['mine']"])
def test_refuses_edited_code_but_not_the_same_code_defined_again(tmp_path, edited):
    def play(changed):
        def factor(part):  # a helper, through a closure: the classes' own source never changes
            return 2.0 if part == changed else 3.0

        class Mine(Stay):
            def update(self, state, key, feedback):
                return state + factor("agents['Mine']") * feedback.outcome[0]

        class Steep(Ladder):
            def draw_reward(self, key, mean):
                return factor("env") * mean

        record = {"mine": lambda snapshot: factor("record['mine']") * snapshot.state}
        run(Mine(), Steep(), 5, 2, record=record, checkpoint=tmp_path)

    play(None)
    play(None)
    with pytest.raises(ValueError, match="the code of") as error:
        play(edited)
    assert f"code of {edited} differs" in str(error.value)


def test_refuses_a_folder_in_use(tmp_path):
    with (
        filelock.FileLock(tmp_path / "lock"),
        pytest.raises(RuntimeError, match="in use by another"),
    ):
        sweep(tmp_path)


def test_a_full_disk_leaves_the_last_save_whole_and_the_run_alive(tmp_path, monkeypatch, played):
    writes, savez = [], np.savez

    def filling(file, **arrays):
        writes.append(None)
        if len(writes) > 9:
            file.write(b"PK half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)

    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="No space left"):  # noqa: PT031
        patch.setattr(np, "savez", filling)
        first = sweep(tmp_path)
    assert not list(tmp_path.glob("*.partial"))
    played.clear()
    xr.testing.assert_equal(sweep(tmp_path).data, first.data)
    assert 0 < sum(played) < 5 * 300


def test_names_a_damaged_or_newer_checkpoint(tmp_path):
    sweep(tmp_path)
    state = dict(np.load(tmp_path / "state.npz"))
    (tmp_path / "part-0.npz").write_bytes((tmp_path / "part-0.npz").read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"part-0\.npz is missing or damaged"):
        sweep(tmp_path)
    header = json.loads(state["header"].item()) | {"format_version": 99}
    np.savez(tmp_path / "state.npz", header=json.dumps(header))
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        sweep(tmp_path)


def test_a_checkpoint_of_format_1_resumes(tmp_path, played):
    shutil.copytree(FIXTURES / "checkpoint-format-1", tmp_path / "copy")
    resumed = sweep(tmp_path / "copy", seeds=4)
    assert 0 < sum(played) < 300
    xr.testing.assert_allclose(resumed.data["regret"], sweep(None, 4).data["regret"], rtol=0.02)


def test_more_seeds_after_a_crash_get_a_batch_of_their_own_size(tmp_path, monkeypatch, played):
    def play(seeds):
        run(Stay(), Ladder(), 300, seeds, checkpoint=tmp_path, checkpoint_every=0)

    crash_at_save(monkeypatch, 1, lambda: play(1))
    del played[-1]
    play(200)
    assert sum(played) == 2 * 300
