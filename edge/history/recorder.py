"""The daemon's sink for visits. Whatever waits for the disk is on a thread of its own."""

import queue
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge.box import LocatorSettings
from edge.health.report import Health
from edge.history.journal import Batch, Journal
from edge.history.outbox import Outbox
from edge.history.visits import Changes, Visit, Visits
from edge.problems import Problem
from edge.site import Site
from edge.tracking.events import Event

_CLOCK_SET_S = 5.0


def pause_s(site: Site) -> float:
    """After a commit: a few devices have their events at once, and 200 do not wear out an SD card."""
    return 0.01 * len(site.devices)


class Recorder:
    """Without a `state_folder`, as in a replay, it stores nothing. Events go to the `outbox` while `publishing`."""

    def __init__(self, state_folder: Path | None, site: Site, settings: LocatorSettings, *, publishing: bool) -> None:
        self.outbox = Outbox()
        self._journal = Journal(state_folder, self.outbox) if state_folder else None
        self._visits = Visits(site, settings.offline_after_s, self._journal.resume(site) if self._journal else {})
        self.outbox.keep_only(site.devices)
        self._site, self._publishing = site, publishing
        self._deaf_s, self._unix_offset_s = time.monotonic(), time.time() - time.monotonic()
        self._batches: queue.SimpleQueue[Batch] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, args=[self._journal], name="visits", daemon=True)
        if self._journal:
            self._writer.start()

    @property
    def problem(self) -> Problem | None:
        return self._journal.problem if self._journal else None

    @property
    def ongoing(self) -> Mapping[str, Visit]:
        return self._visits.ongoing

    def configure(self, site: Site, settings: LocatorSettings, *, publishing: bool) -> None:
        self._site, self._publishing = site, publishing
        self._visits.configure(site, settings.offline_after_s)
        self.outbox.keep_only(site.devices)
        self._hand_over()

    def note(self, events: Sequence[Event], *, hearing: bool) -> None:
        """`hearing` is whether the box could locate a device now."""
        now_s = time.monotonic()
        if self._journal and abs(step_s := time.time() - now_s - self._unix_offset_s) > _CLOCK_SET_S:
            self._unix_offset_s += step_s
            self._visits.shift(step_s)
        self._visits.note(events)
        self._deaf_s = self._deaf_s if hearing else now_s
        if ticked := any(isinstance(event, Health) for event in events):  # once a second
            self._visits.note_listening(now_s - self._deaf_s)
        if ticked or self._visits.changes.begun:
            self._hand_over()

    def close(self) -> None:
        if self._journal:
            self._hand_over()
            self._closing.set()
            self._hand_over()  # to wake the writer
            self._writer.join()

    def _hand_over(self) -> None:
        changes = self._visits.take_changes()
        if self._journal:
            self._batches.put(Batch(changes, dict(self._visits.ongoing), self._site, self._publishing))
        elif self._publishing:
            self.outbox.add(self.outbox.numbered(changes.crossings))

    def _keep_writing(self, journal: Journal) -> None:
        last = False
        while not last:
            batches, last, changes = [self._batches.get()], self._closing.is_set(), Changes()
            batches += [self._batches.get() for _ in range(self._batches.qsize())]
            for batch in batches:
                changes.add(batch.changes)
            journal.write(batches[-1]._replace(changes=changes), time.time(), last=last)
            if changes.begun:
                self._closing.wait(pause_s(self._site))
        journal.close()
