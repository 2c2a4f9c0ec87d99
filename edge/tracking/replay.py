"""Plays a recording through the locator, and scores the positions against its truth."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import Recording, Site
from edge.tracking.events import Event, Position
from edge.tracking.locator import Locator, Tick

TICK_S = 0.02
_LAST_STEP_S = 1.0  # after the recording's end, which lets the last frames have their position
_LONGEST_SLEEP_S = 0.05


class Playback:
    """Plays at `speed` times real time, or as fast as possible at 0. With `loop` it starts over, its clock going on."""

    def __init__(self, recording: Recording, site: Site, speed: float, *, loop: bool = False) -> None:
        self._recording, self._site, self._speed, self._loop = recording, site, speed, loop
        self._shift_s, self._located = 0.0, False

    def ticks(self) -> Iterator[Tick | None]:
        """None stands for a short wait. A recording that gave no position ends with a UserError."""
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
            yield Tick(now_s + _LAST_STEP_S, {})
            if first_s is None or not self._located:
                raise self._nothing_heard()
            if not self._loop:
                return
            self._shift_s = now_s + _LAST_STEP_S + TICK_S - first_s

    def note(self, events: Sequence[Event]) -> None:
        """What the locator made of the last tick."""
        self._located = self._located or any(isinstance(event, Position) for event in events)

    def _nothing_heard(self) -> UserError:
        cause = f"no receiver heard any of the site's devices ({', '.join(self._site.devices) or 'none is enrolled'})"
        fix = "`edge inspect` lists a capture's transmitters. Correct the device's `mac` in the state's site.toml."
        return UserError(self._recording.folder, cause, fix)


def replay_events(locator: Locator, recording: Recording, speed: float = 0.0) -> Iterator[Event]:
    """The locator's events for one playback."""
    playback = Playback(recording, locator.site, speed)
    for tick in filter(None, playback.ticks()):
        playback.note(events := locator.step(*tick))
        yield from events


def errors_m(positions: Iterable[Position], truth: Floats) -> Floats:
    """Each position's distance from where the device was at its time, by `truth` (rows, 3): time, x, y."""
    time_s, x, y = np.array([(each.time, each.x, each.y) for each in positions]).reshape(-1, 3).T
    distances_m: Floats = np.hypot(
        x - np.interp(time_s, truth[:, 0], truth[:, 1]), y - np.interp(time_s, truth[:, 0], truth[:, 2])
    )
    return distances_m
