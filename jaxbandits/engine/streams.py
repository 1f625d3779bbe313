"""Where each random number comes from.

Round t of a stream draws from `fold_in(fold_in(trial_key, stream), t)`. So draws depend on
neither the horizon nor the batch, and every agent meets the same problems and the same noise.
"""

from typing import NamedTuple, Self

import jax
from jaxtyping import PRNGKeyArray

from jaxbandits.numerics.prng import unrolled


class Streams(NamedTuple):
    """One trial's keys. A stream's number is its place here, so only append."""

    instance: PRNGKeyArray
    scene: PRNGKeyArray
    noise: PRNGKeyArray
    init: PRNGKeyArray
    step: PRNGKeyArray

    @classmethod
    def of(cls, trial_key: PRNGKeyArray) -> Self:
        """Derive the streams from a trial's key."""
        return cls(*jax.random.split(unrolled(trial_key), len(cls._fields)))
