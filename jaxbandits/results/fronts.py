"""The arms that were played, in the space of the objectives."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandits.core.arguments import check_length, finite_array, integer, number_or_vector
from jaxbandits.results import plots
from jaxbandits.results.cells import Cells

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

_MAX_POINTS = 2000  # of one configuration in a figure


def _played(data: "xr.Dataset", cells: Cells, start: int) -> list[np.ndarray]:
    """Return each configuration's plays from round `start` on, as [seed, round, objective]."""
    if "played" not in data:
        raise ValueError(
            "the arms played were not recorded; run with record='played', rounds='all'"
        )
    integer(at_most=int(cells.rounds[:, -1].min()))("start", start)
    played = data["played"].values.reshape(*cells.regret.shape, -1)
    return [own[:, rounds >= start] for own, rounds in zip(played, cells.rounds, strict=True)]


def hypervolumes(data: "xr.Dataset", cells: Cells, reference: Any, start: int) -> np.ndarray:
    """Return the volume that each trial's plays dominate, as [cell, seed]; NaN if it failed."""
    import moocore

    played, reference = _played(data, cells, start), number_or_vector()("reference", reference)
    check_length("reference", reference, objectives := played[0].shape[-1])
    if any(len(set(r[r >= start])) <= r[-1] - start for r in cells.rounds):
        raise ValueError(
            f"some rounds from {start} on were not recorded, so their arms would be missed; run "
            "with rounds='all'"
        )
    if not any((own > reference).all(-1).any() or np.isnan(own).any() for own in played):
        lowest = np.min([own.min((0, 1)) for own in played], axis=0)
        raise ValueError(
            f"no arm played lies above reference={reference}, so every volume is 0; pass a lower "
            f"one, such as {np.floor(lowest).tolist()}"
        )
    corner = np.broadcast_to(reference, objectives)

    def volume(points: np.ndarray) -> float:
        is_whole = np.isfinite(points).all()
        return moocore.hypervolume(points, ref=corner, maximise=True) if is_whole else np.nan

    return np.array([[volume(trial) for trial in own] for own in played])


def draw(
    data: "xr.Dataset",
    cells: Cells,
    front: Any,
    ax: "Axes | None",
    start: int,
    objectives: tuple[int, int],
) -> "Axes":
    """See `Results.plot_front`."""
    played = _played(data, cells, start)
    count = played[0].shape[-1]
    if np.shape(objectives) != (2,) or not set(objectives) <= set(range(count)):
        raise ValueError(f"objectives={objectives} is not usable; name two of the {count}, from 0")
    ax, (x, y), series = plots.axes(ax, len(played)), objectives, []
    if front is not None:
        front = finite_array(("points", "objectives"))("front", front)
        check_length("each point of front", front[0], count)
        style: dict[str, Any] = {"color": "0.6", "markersize": 3, "rasterized": True}
        series.append((ax.plot(front[:, x], front[:, y], ".", **style)[0], "Pareto front"))
    for row, labels in enumerate(cells.labels.to_dict("records")):
        points = played[row].reshape(-1, count)
        points = np.random.default_rng(0).permutation(points)[:_MAX_POINTS]
        colour, marker = plots.COLOURS[row % len(plots.COLOURS)], "o^sD"[row // len(plots.COLOURS)]
        style = {"color": colour, "markersize": 5, "alpha": 0.25, "markeredgewidth": 0}
        line = ax.plot(points[:, x], points[:, y], marker, **style)[0]
        series.append((line, plots.series_name(cells, labels, row)))
    for handle in plots.legend(ax, series, f"arms played from round {start:,}").legend_handles:
        handle.set_alpha(1)
    ax.set(xlabel=f"mean reward {x}", ylabel=f"mean reward {y}")
    return ax
