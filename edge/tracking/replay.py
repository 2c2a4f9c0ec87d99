"""Plays a recording through the locator, and scores the positions against its truth."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import Recording
from edge.tracking.events import Event, Position
from edge.tracking.locator import Locator

TICK_S = 0.02
_LAST_STEP_S = 1.0  # after the recording's end, which lets the last frames have their position
_LONGEST_SLEEP_S = 0.05


class Playback:
    """Plays at `speed` times real time, or as fast as possible at 0. Its clock goes on from one pass to the next."""

    def __init__(self, recording: Recording, speed: float) -> None:
        self._recording, self._speed, self._shift_s = recording, speed, 0.0

    def play(self, locator: Locator) -> Iterator[list[Event]]:
        """The events of each step of one pass, and none after each short wait."""
        started_s, first_s, recorded_s = time.monotonic(), None, 0.0
        located = self._shift_s > 0  # in an earlier pass
        for recorded_s, frames in self._recording.ticks(TICK_S, locator.site.macs):
            first_s = recorded_s if first_s is None else first_s
            while self._speed and (wait_s := started_s + (recorded_s - first_s) / self._speed - time.monotonic()) > 0:
                time.sleep(min(wait_s, _LONGEST_SLEEP_S))
                yield []
            if self._shift_s:
                frames = {name: replace(each, time_s=each.time_s + self._shift_s) for name, each in frames.items()}
            yield (events := locator.step(recorded_s + self._shift_s, frames))
            located = located or _has_position(events)
        yield (events := locator.step(recorded_s + self._shift_s + _LAST_STEP_S, {}))
        if first_s is None or not (located or _has_position(events)):
            devices = ", ".join(locator.site.devices) or "none is enrolled"
            fix = "`edge inspect` lists a capture's transmitters. Correct the device's `mac` in the state's site.toml."
            raise UserError(self._recording.folder, f"no receiver heard any of the site's devices ({devices})", fix)
        self._shift_s += recorded_s + _LAST_STEP_S + TICK_S - first_s


def _has_position(events: Iterable[Event]) -> bool:
    return any(isinstance(event, Position) for event in events)


def replay_events(locator: Locator, recording: Recording, speed: float = 0.0) -> Iterator[Event]:
    """The locator's events for one pass. A recording that gave no position ends with a UserError."""
    return chain.from_iterable(Playback(recording, speed).play(locator))


def errors_m(positions: Iterable[Position], truth: Floats) -> Floats:
    """Each position's distance from where the device was at its time, by `truth` (rows, 3): time, x, y."""
    time_s, x, y = np.array([(each.time, each.x, each.y) for each in positions]).reshape(-1, 3).T
    distances_m: Floats = np.hypot(
        x - np.interp(time_s, truth[:, 0], truth[:, 1]), y - np.interp(time_s, truth[:, 0], truth[:, 2])
    )
    return distances_m
