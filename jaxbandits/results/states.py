"""Final states inside a dataset.

Agents' states differ in shape, so they cannot share dimensions. Configurations with the same
shapes form a group G, whose variables are `final_state.G.<path>`. Their first dimension,
`final_state.G_cell`, holds each configuration's place in the flattened grid.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

PREFIX = "final_state."


def cell_dimension(group: int | str) -> str:
    """Return the name of a group's first dimension."""
    return f"{PREFIX}{group}_cell"


def _groups(data: "xr.Dataset") -> list[int]:
    names = (str(name) for name in data.data_vars)
    return list({int(name.split(".")[1]) for name in names if name.startswith(PREFIX)})


def keep(data: "xr.Dataset", cells: np.ndarray) -> "xr.Dataset":
    """Keep the states of these cells, and renumber them from 0."""
    for dim in map(cell_dimension, _groups(data)):
        data = data.isel({dim: np.isin(data[dim].values, cells)})
        data = data.assign_coords({dim: np.searchsorted(cells, data[dim].values)})
        if not data.sizes[dim]:
            data = data.drop_dims(dim)
    return data


def of_cell(data: "xr.Dataset", cell: int) -> tuple[int, dict[str, np.ndarray]]:
    """Return a cell's group, and its state's leaves in order, under their paths."""
    for group in _groups(data):
        if cell in data[dim := cell_dimension(group)].values:
            return group, {
                ".".join(str(name).split(".")[2:]): array.sel({dim: cell}).values
                for name, array in data.data_vars.items()
                if dim in array.dims
            }
    raise ValueError("no final state was recorded; run with record='final_state'")
