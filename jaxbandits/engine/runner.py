"""The host's loop: groups, then batches, then segments of about half a second."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxbandits.engine import devices, sizing
from jaxbandits.engine.checkpoint import Checkpoint, Paused
from jaxbandits.engine.devices import SPLIT, WHOLE
from jaxbandits.engine.ledger import Ledger, final_values
from jaxbandits.engine.program import Own, Shared

SEGMENT_SECONDS = 0.4
_MAX_GROWTH = 8  # of a segment's length, since late rounds can cost more than early ones


@dataclasses.dataclass
class Runner:
    """Fills a ledger.

    Attributes:
        rounds: The recorded rounds for each horizon.
        report: Told of each segment's number of rounds, summed over trials.
        save_every: Seconds between saves to the checkpoint.
    """

    ledger: Ledger
    rounds: dict[int, np.ndarray]
    batch_size: int | None
    report: Callable[[int], Any]
    checkpoint: Checkpoint | None
    save_every: float
    compile_seconds: float = 0.0
    _span: int = 1
    _interrupted: bool = False
    _last_save: float = dataclasses.field(default_factory=time.monotonic)

    def run(self) -> None:
        """Play every trial that is not done, starting with a batch that the checkpoint paused."""
        paused = self.checkpoint.paused if self.checkpoint else None
        if paused and len(paused.rows) % jax.device_count():
            paused = None  # it was saved from another number of devices, so play it again
        try:
            first = paused.group if paused else 0
            for index in sorted(range(len(self.ledger.groups)), key=lambda i: i != first):
                self._run_group(index, paused if index == first else None)
        finally:
            if self.checkpoint:
                self.checkpoint.save_finished()

    def _run_group(self, index: int, paused: Paused | None) -> None:
        group, self._span = self.ledger.groups[index], 1
        pending = self.ledger.rows(group)
        pending = pending[~self.ledger.done[pending]]
        if not pending.size:
            return
        size = sizing.choose_batch_size(group.shapes, len(pending), self.batch_size)
        if paused:
            pending = np.setdiff1d(pending, paused.rows)
            # Rounding can depend on the batch size, so the rest keep the size they began with.
            if self.batch_size is None and self.checkpoint and self.checkpoint.same_seeds:
                size = len(paused.rows)
        shared = devices.put(group.shared, WHOLE)
        batches = [pending[start : start + size] for start in range(0, len(pending), size)]
        self._compile(index, shared, paused.rows if paused else _filled(batches[0], size))
        with self._deferring_interrupts():
            if paused:
                self.report(len(np.unique(paused.rows)) * paused.position)
                self._run_batch(index, shared, paused.rows, paused)
            for rows in batches:
                self._run_batch(index, shared, _filled(rows, size), None)

    def _own(self, index: int, rows: np.ndarray) -> Own:
        return devices.put(self.ledger.groups[index].own(*self.ledger.identify(rows)), SPLIT)

    def _compile(self, index: int, shared: Shared, rows: np.ndarray) -> None:
        group, own, began = self.ledger.groups[index], self._own(index, rows), time.perf_counter()
        marks = np.zeros(sizing.marks_per_segment(group.shapes, len(rows)) + 1, np.int32)
        progress = group.program.start(shared, own)
        jax.block_until_ready(group.program.advance(shared, own, progress, marks, np.int32(0)))
        self.compile_seconds += time.perf_counter() - began

    def _run_batch(
        self, index: int, shared: Shared, rows: np.ndarray, paused: Paused | None
    ) -> None:
        group, own = self.ledger.groups[index], self._own(index, rows)
        rounds = self.rounds[int(group.shared.horizon)]
        capacity = sizing.marks_per_segment(group.shapes, len(rows))
        trials = len(np.unique(rows))
        if paused:
            position, recorded = paused.position, paused.recorded
            structure = jax.tree.structure(group.shapes.progress)
            progress = devices.put(jax.tree.unflatten(structure, paused.leaves), SPLIT)
        else:
            position, recorded, progress = 0, 0, group.program.start(shared, own)

        while recorded < len(rounds):
            began, upcoming = time.perf_counter(), rounds[recorded : recorded + capacity]
            stop = min(position + self._span, int(upcoming[-1]))
            wanted = int(np.searchsorted(upcoming, stop, side="right"))
            marks = np.full(capacity + 1, stop, np.int32)
            marks[0], marks[1 : wanted + 1] = position, upcoming[:wanted]
            progress, records = group.program.advance(
                shared, own, progress, marks, np.int32(wanted)
            )
            for name, values in devices.gather(records).items():
                if (curve := self.ledger.curves.get(name)) is not None:
                    curve[rows, recorded : recorded + wanted] = values[:, :wanted]
            played, position, recorded = stop - position, stop, recorded + wanted
            self.report(trials * played)

            save, interrupted = self._decide(played, time.perf_counter() - began)
            if save and self.checkpoint:
                leaves = jax.tree.leaves(devices.gather(progress))
                self.checkpoint.save(Paused(index, rows, position, recorded, leaves))
                self._last_save = time.monotonic()
            if interrupted:
                raise KeyboardInterrupt
        self.ledger.write(index, rows, devices.gather(final_values(index, group, progress)))
        self.ledger.done[rows] = True

    def _decide(self, played: int, seconds: float) -> list[int]:
        """Set the next segment's length, and say whether to save and whether to stop."""
        affordable = int(max(played, 1) * SEGMENT_SECONDS / seconds)
        span = max(1, min(affordable, max(self._span, _MAX_GROWTH * played), 2**31 - 1))
        stop = self._interrupted
        due = time.monotonic() - self._last_save >= self.save_every
        self._span, *decisions = devices.agree(span, due or stop, stop)
        return decisions

    @contextlib.contextmanager
    def _deferring_interrupts(self) -> Iterator[None]:
        """Hold Ctrl-C until the segment ends, so that the batch in play can be saved."""
        if not self.checkpoint or threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
        if devices.agree(self._interrupted)[0]:
            raise KeyboardInterrupt


def _filled(rows: np.ndarray, size: int) -> np.ndarray:
    """Repeat the last trial to fill a batch, so that a smaller one need not be compiled."""
    return np.pad(rows, (0, size - len(rows)), mode="edge")
