"""Where each random number comes from.

Round t of a stream draws from `fold_in(fold_in(trial_key, stream), t)`. So draws depend on
neither the horizon nor the batch, and every agent meets the same problems and the same noise.
"""

from typing import NamedTuple, Self

import jax
from jaxtyping import PRNGKeyArray

from jaxbandits.numerics.prng import halves, unrolled
from jaxbandits.numerics.types import Index


def key_of_trial(root_seed: Index, seed: Index) -> PRNGKeyArray:
    """Return the key of one seed of a run."""
    return jax.random.fold_in(jax.random.key(root_seed, impl="threefry2x32"), seed)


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

    def select_key(self, round: Index) -> PRNGKeyArray:
        """Return the key with which a scan over `step` chooses in this round."""
        return halves(jax.random.fold_in(self.step, round))[1]

    def update_key(self, serial: Index) -> PRNGKeyArray:
        """Return the key with which it learns from that choice, in the next round."""
        return halves(jax.random.fold_in(self.step, serial + 1))[0]
