"""How many trials go in a batch, and whether a run fits in memory at all."""

import math
from typing import Any

import jax
import numpy as np

from jaxbandits.engine import devices
from jaxbandits.engine.program import Shapes
from jaxbandits.numerics.batching import WIDE_BATCH, is_small

_CORE_CACHE, _SHARED_CACHE = 2**19, 2**23  # bytes that one core can count on
_MAX_CPU_BATCH, _MAX_ACCELERATOR_BATCH = 1024, 2**20
_WORKSPACE = 3  # copies of a trial's arrays that a round may hold at once
_LANES = 8


def nbytes(tree: Any) -> int:
    """Return the size of arrays with these shapes and dtypes."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def marks_per_segment(shapes: Shapes, batch_size: int) -> int:
    """Return how many recorded rounds one call returns. It never depends on the horizon."""
    return int(np.clip(2**20 // (batch_size * nbytes(shapes.records)), 4, 1024))


def _trial_bytes(shapes: Shapes) -> int:
    return _WORKSPACE * nbytes((shapes.progress, shapes.scene)) + 8 * nbytes(shapes.records)


def choose_batch_size(shapes: Shapes, trials: int, requested: int | None) -> int:
    """Return the trials in each batch, over all devices. Batches are as even as they can be."""
    count = jax.device_count()
    if requested is not None:
        return count * math.ceil(min(requested, trials) / count)
    working = nbytes((shapes.progress, shapes.scene))
    if memory := devices.device_memory():
        limit = min(memory * 3 // 4 // _trial_bytes(shapes), _MAX_ACCELERATOR_BATCH)
    elif is_small(shapes.progress) and _CORE_CACHE // working >= WIDE_BATCH:
        limit = min(_CORE_CACHE // working // _LANES * _LANES, _MAX_CPU_BATCH)
    else:
        limit = min(_SHARED_CACHE // working, _LANES)
    limit, share = max(limit, 1), math.ceil(trials / count)
    size = math.ceil(share / math.ceil(share / limit))
    if size >= WIDE_BATCH:
        size = min(limit, _LANES * math.ceil(size / _LANES))
    return count * devices.agree(size)[0]


def check_memory(what: str, needed: int, fix: str, *, on_device: bool = False) -> None:
    """Refuse what cannot fit, before allocating it."""
    import psutil

    offered = (on_device and devices.device_memory()) or psutil.virtual_memory().available
    if needed > offered:
        raise MemoryError(
            f"{what} would take {needed / 1e9:,.1f} GB, but {offered / 1e9:,.1f} GB is free; {fix}"
        )


def check_batch_fits(name: str, shapes: Shapes, batch_size: int) -> None:
    """Refuse a batch that its device cannot hold."""
    sharers = jax.device_count() if devices.device_memory() else jax.process_count()
    trials = batch_size // sharers
    fix = (
        "lower batch_size" if batch_size > jax.device_count() else "shrink the agent or the problem"
    )
    what = f"a batch of {trials:,} trials of {name!r}"
    check_memory(what, trials * _trial_bytes(shapes), fix, on_device=True)
