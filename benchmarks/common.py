"""What the benchmark scripts share."""

import platform
import resource
import sys

import jax
import numpy as np
import pandas as pd

import jaxbandits as jb


def bowl(dim: int) -> jb.envs.ConvexBandit:
    """Return |x - x*|^2 / 2 on the unit ball, with |x*| = 0.5 and noise of std |x - x*|."""
    loss = jb.losses.Quadratic(np.full(dim, 0.5 / dim**0.5))
    return jb.envs.ConvexBandit(loss, jb.domains.Ball(dim))


def peak_gigabytes() -> float:
    """Return this process's largest resident size so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def print_table(rows: list[dict[str, object]]) -> None:
    """Print rows as Markdown, under a line that names the software and the device."""
    device = f"{jax.device_count()} x {jax.devices()[0].device_kind} ({platform.machine()})"
    print(f"\njax {jax.__version__}, Python {platform.python_version()}, {device}\n")
    print(pd.DataFrame(rows).fillna("").to_markdown(index=False, disable_numparse=True), flush=True)
