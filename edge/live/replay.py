"""A recording as the daemon's source, scored against its truth."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from edge.live.setup import Setup
from edge.live.source import Tick
from edge.live.status import Reception
from edge.site import Recording, Site
from edge.tracking.events import Event, Position
from edge.tracking.replay import LAST_STEP_S, TICK_S, errors_m, nothing_heard

log = logging.getLogger(__name__)

_LONGEST_SLEEP_S = 0.05
_SCORED_AT_A_TIME = 1000


class Replay:
    """Plays at `speed` times real time, or as fast as possible at 0. With `loop` it starts over, its clock going on."""

    pace, load = 1.0, 0.0

    def __init__(self, recording: Recording, site: Site, speed: float, *, loop: bool = False) -> None:
        self._recording, self._site, self._speed, self._loop = recording, site, speed, loop
        self._shift_s, self._located = 0.0, False
        self._unscored: list[Position] = []
        self._scores: dict[str, tuple[int, float]] = {}  # by device: its positions, and the sum of their errors

    def ticks(self) -> Iterator[Tick | None]:
        started_s, first_s, now_s = time.monotonic(), None, 0.0
        while True:
            for recorded_s, frames in self._recording.ticks(TICK_S, self._site.macs):
                first_s, now_s = recorded_s if first_s is None else first_s, recorded_s + self._shift_s
                while self._speed and (wait_s := started_s + (now_s - first_s) / self._speed - time.monotonic()) > 0:
                    time.sleep(min(wait_s, _LONGEST_SLEEP_S))
                    yield None
                if self._shift_s:
                    frames = {name: replace(each, time_s=each.time_s + self._shift_s) for name, each in frames.items()}
                yield Tick(now_s, frames)
            yield Tick(now_s + LAST_STEP_S, {})
            if first_s is None or not self._located:
                raise nothing_heard(self._recording, self._site)
            if not self._loop:
                return
            self._shift_s = now_s + LAST_STEP_S + TICK_S - first_s

    def note(self, events: Sequence[Event]) -> None:
        if not self._shift_s and (positions := [event for event in events if isinstance(event, Position)]):
            self._located = True
            self._unscored += positions
            if len(self._unscored) >= _SCORED_AT_A_TIME:
                self._score()

    def take_up(self, setup: Setup) -> None:
        self._site = setup.site

    def reception(self) -> Reception:
        return Reception()

    def close(self) -> None:
        """Log the error. truth.csv follows one device: of those in the recording, the site's first."""
        self._score()
        if device := next((name for name in self._site.devices if name in self._scores), None):
            count, sum_m = self._scores[device]
            whose = f" of {device}" if len(self._scores) > 1 else ""
            log.info("Mean error %.2f m over %d positions%s.", sum_m / count, count, whose)

    def _score(self) -> None:
        if (truth := self._recording.truth) is not None:
            for position, error_m in zip(self._unscored, errors_m(self._unscored, truth).tolist(), strict=True):
                count, sum_m = self._scores.get(position.device, (0, 0.0))
                self._scores[position.device] = count + 1, sum_m + error_m
        self._unscored = []
