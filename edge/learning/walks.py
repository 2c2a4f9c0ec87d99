"""Strolls and days as sessions. A stroll's samples are labelled by its route, and a day's not yet."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.arrays import Floats, Ints
from edge.calibration.surveys import follow_anchors
from edge.errors import UserError
from edge.fingerprint.extractor import Extractor
from edge.fingerprint.pooling import WINDOW_S
from edge.fingerprint.recording import read_windows
from edge.fingerprint.samples import Samples
from edge.fingerprint.survey import Session, check_channel
from edge.learning.motion import moving_share
from edge.learning.taps import into_pauses, leg_name, mend_taps
from edge.site import Recording, Route
from edge.site.route import ROUTE_FILE

log = logging.getLogger(__name__)

STRETCH_S = 6.0  # samples this close together share their errors, so they are left out together
ELSEWHERE_S = 600.0  # of walking, after which a device may be anywhere
_STROLL_ERROR_M = 0.12  # of its labels, from an uneven pace and a swaying walk
_RESTING_WINDOWS = 3  # kept of each pause in a stroll
_LEAST_WINDOWS = 20


def read_walk(recording: Recording, receivers: Sequence[str], extractor: Extractor) -> Session:
    """In the antenna phases of its start. Each sample is one window, and its group is a stretch of the way.

    A stroll's groups are named "line/part", after the line of route.csv in which their leg starts. Of a day only the
    moving windows are kept, and their `time_s` is the time walked.
    """
    check_channel(recording.folder, recording.channel, extractor)
    windows = read_windows(recording, receivers, extractor)
    phases_rad, anchors = follow_anchors(tuple(recording.anchors.values()), windows.beacons)
    features = extractor.rotated(windows.samples.features, phases_rad[windows.block, None])
    heard = replace(windows.samples, features=features)
    own = [np.flatnonzero(heard.mac == mac) for mac in np.unique(heard.mac)]
    walks = [(heard[rows], moving_share(windows.change[rows])) for rows in own]
    if route := recording.route:
        # Other enrolled devices may have lain about meanwhile.
        first_s, last_s = route.time_s[[0, -1]]
        walker = max(walks, key=lambda walk: walk[1][(walk[0].time_s > first_s) & (walk[0].time_s < last_s)].sum())
        samples = _along_route(recording, route, *walker)
    else:
        samples = as_day([_while_moving(*walk) for walk in walks])
    return Session(recording.folder, samples, samples, anchors)


def as_day(tracks: Sequence[Samples]) -> Samples:
    """Devices' moving windows, each with its time walked, on one clock of walking. `mac` numbers the tracks."""
    joined, start_s = [tracks[0][:0]], 0.0
    for number, track in enumerate(each for each in tracks if len(each)):
        time_s = track.time_s - track.time_s[0] + start_s
        joined.append(replace(track, time_s=time_s, mac=np.full(len(track), number)))
        start_s = time_s[-1] + ELSEWHERE_S
    day = Samples.join(joined)
    return replace(day, group=(day.time_s // STRETCH_S).astype(int).astype(str))


def legs_of(stroll: Samples) -> Ints:
    """(n,) the line of route.csv in which each sample's leg starts."""
    return np.char.partition(stroll.group, "/")[:, 0].astype(int)


def _walked_s(samples: Samples, moving: Floats) -> Floats:
    steps_s = np.diff(samples.time_s, prepend=samples.time_s[0] - WINDOW_S) * moving
    walked_s: Floats = steps_s.cumsum() - WINDOW_S * moving / 2
    return walked_s


def _while_moving(samples: Samples, moving: Floats) -> Samples:
    """A phone that lies still says the same thing over and over, and would draw the map towards it."""
    return replace(samples, time_s=_walked_s(samples, moving))[moving > 0.5]


def _along_route(recording: Recording, route: Route, samples: Samples, moving: Floats) -> Samples:
    """Between two corners, the way done is in proportion to the time spent moving."""
    table, time_s = recording.folder / ROUTE_FILE, samples.time_s
    if np.count_nonzero((time_s > route.time_s[0]) & (time_s < route.time_s[-1])) < _LEAST_WINDOWS:
        cause = (
            f"hardly a frame lies within its times, {route.time_s[0]:.0f} to {route.time_s[-1]:.0f} s: "
            f"the device was heard from {time_s[0]:.0f} to {time_s[-1]:.0f} s"
        )
        raise UserError(table, cause, "Give the times in seconds on the captures' clock, and keep the device awake.")
    if moving.mean() < 0.2:
        fix = "Carry the device that the stroll's survey.toml names, or else one in site.toml."
        raise UserError(recording.folder, "the device lay still for most of the stroll", fix)
    walked_s = _walked_s(samples, moving)
    mended = mend_taps(route, lambda at_s: np.interp(at_s, time_s, walked_s))
    route = into_pauses(mended.route, time_s, moving)
    for remark in mended.remarks + [
        f"{leg_name(route, row)} is left out: its time does not fit its length" for row in mended.odd
    ]:
        log.warning("%s: %s", table, remark)
    leg = np.searchsorted(route.time_s, time_s, side="right").clip(1, len(route) - 1) - 1
    corners_s = np.interp(route.time_s, time_s, walked_s)
    took_s = np.maximum(np.diff(corners_s), 1e-6)[leg]
    done = ((walked_s - corners_s[leg]) / took_s).clip(0, 1)
    part = np.minimum(done, 0.999) * np.ceil(took_s / STRETCH_S)
    ways_m: Floats = np.diff(route.xy_m, axis=0)
    xy_m = route.xy_m[leg] + done[:, None] * ways_m[leg]
    labelled = replace(
        samples,
        xy_m=xy_m,
        floor=route.floor[leg],
        label_error_m=np.full(len(samples), _STROLL_ERROR_M),
        group=np.char.add(np.char.add(route.line[leg].astype(str), "/"), part.astype(int).astype(str)),
    )
    rested = np.arange(len(moving)) - np.maximum.accumulate(np.where(moving > 0.5, np.arange(len(moving)), 0))
    on_route = (time_s >= route.time_s[0]) & (time_s <= route.time_s[-1]) & route.is_leg[leg]
    if (kept := on_route & ~np.isin(leg, mended.odd) & (rested <= _RESTING_WINDOWS)).sum() < _LEAST_WINDOWS:
        raise UserError(table, "too little of the route fits the time that it took", "Check its rows, or stroll again.")
    return labelled[kept]
