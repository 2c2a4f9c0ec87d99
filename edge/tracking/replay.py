"""Plays a recording through the locator, and scores the positions against its truth."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import Recording, Site
from edge.tracking.events import Event, Position
from edge.tracking.locator import Locator

TICK_S = 0.02
LAST_STEP_S = 1.0  # after the recording's end, which lets the last frames have their position


def replay_events(locator: Locator, recording: Recording, speed: float = 0.0) -> Iterator[Event]:
    """The locator's events at `speed` times real time, or as fast as possible at 0."""
    started_s, first_s, now_s, located = time.monotonic(), None, 0.0, False
    for now_s, frames in recording.ticks(TICK_S, locator.site.macs):
        first_s = now_s if first_s is None else first_s
        if speed:
            time.sleep(max(0.0, started_s + (now_s - first_s) / speed - time.monotonic()))
        events = locator.step(now_s, frames)
        located = located or any(isinstance(event, Position) for event in events)
        yield from events
    events = locator.step(now_s + LAST_STEP_S, {})
    if not located and not any(isinstance(event, Position) for event in events):
        raise nothing_heard(recording, locator.site)
    yield from events


def nothing_heard(recording: Recording, site: Site) -> UserError:
    """The error for a replay that gave no position."""
    cause = f"no receiver heard any of the site's devices ({', '.join(site.devices) or 'none is enrolled'})"
    fix = "`edge inspect` lists a capture's transmitters. Correct the device's `mac` in the state's site.toml."
    return UserError(recording.folder, cause, fix)


def errors_m(positions: Iterable[Position], truth: Floats) -> Floats:
    """Each position's distance from where the device was at its time, by `truth` (rows, 3): time, x, y."""
    time_s, x, y = np.array([(each.time, each.x, each.y) for each in positions]).reshape(-1, 3).T
    distances_m: Floats = np.hypot(
        x - np.interp(time_s, truth[:, 0], truth[:, 1]), y - np.interp(time_s, truth[:, 0], truth[:, 2])
    )
    return distances_m
