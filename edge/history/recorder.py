"""The daemon's sink for visits. Whatever waits for the disk is on a thread of its own."""

import queue
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.box import LocatorSettings
from edge.health.report import Health
from edge.history.database import DATABASE_FILE
from edge.history.journal import Journal
from edge.history.visits import Changes, Visit, Visits
from edge.problems import Problem
from edge.site import Site
from edge.tracking.events import Event

# Between two commits, for each device: a few have their events at once, and 200 do not wear out an SD card.
_PAUSE_S_PER_DEVICE, _LONGEST_PAUSE_S = 0.02, 2.0
_CLOCK_SET_S = 5.0


class _Batch(NamedTuple):
    changes: Changes
    ongoing: dict[str, Visit]
    site: Site
    publishing: bool


class Recorder:
    """Without a `state_folder`, as in a replay, it stores nothing. Events go to the `outbox` while `publishing`."""

    def __init__(self, state_folder: Path | None, site: Site, settings: LocatorSettings, *, publishing: bool) -> None:
        self._journal = Journal(state_folder and state_folder / DATABASE_FILE)
        self.outbox = self._journal.outbox
        self._visits = Visits(site, settings.offline_after_s, self._journal.resume(site))
        self._site, self._publishing = site, publishing
        self._deaf_s, self._unix_offset_s = time.monotonic(), time.time() - time.monotonic()
        self._batches: queue.SimpleQueue[_Batch] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="visits", daemon=True) if state_folder else None
        if self._writer:
            self._writer.start()

    @property
    def problem(self) -> Problem | None:
        return self._journal.problem

    def configure(self, site: Site, settings: LocatorSettings, *, publishing: bool) -> None:
        self._site, self._publishing = site, publishing
        self._visits.configure(site, settings.offline_after_s)
        self.outbox.keep_only(site.devices)
        self._hand_over()

    def note(self, events: Sequence[Event], *, hearing: bool) -> None:
        """`hearing` is whether the box could locate a device now."""
        now_s = time.monotonic()
        if self._writer and abs(step_s := time.time() - now_s - self._unix_offset_s) > _CLOCK_SET_S:
            self._unix_offset_s += step_s
            self._visits.shift(step_s)
        self._visits.note(events)
        self._deaf_s = self._deaf_s if hearing else now_s
        # The locator's report is its last event, and comes once a second.
        if ticked := bool(events) and isinstance(events[-1], Health):
            self._visits.note_listening(now_s - self._deaf_s)
        if ticked or self._visits.changes.begun:
            self._hand_over()

    def close(self) -> None:
        self._hand_over()
        self._closing.set()
        if self._writer:
            self._hand_over()  # to wake it
            self._writer.join()

    def _hand_over(self) -> None:
        batch = _Batch(self._visits.take_changes(), dict(self._visits.ongoing), self._site, self._publishing)
        if self._writer:
            self._batches.put(batch)
        else:
            self._write([batch], last=False)

    def _keep_writing(self) -> None:
        last = False
        while not last:
            batches, last = [self._batches.get()], self._closing.is_set()
            batches += [self._batches.get() for _ in range(self._batches.qsize())]
            if self._write(batches, last=last):
                self._closing.wait(min(_PAUSE_S_PER_DEVICE * len(self._site.devices), _LONGEST_PAUSE_S))
        self._journal.close()

    def _write(self, batches: list[_Batch], *, last: bool) -> bool:
        """Returns whether a visit began or ended."""
        changes, (_, ongoing, site, publishing) = Changes(), batches[-1]
        for batch in batches:
            changes.add(batch.changes)
        self._journal.write(changes, ongoing, site, publishing=publishing, now_s=time.time(), last=last)
        return bool(changes.begun)
