"""Puts a stroll's taps right by the walker's pace: a missed or a doubled tap shifts all later corners."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edge.arrays import Floats, Ints
from edge.site import Route

_TAP_ERROR_S = 0.35
_PAUSE_NATS = 5.0  # for a tap that falls into a pause
_PACE_SPREAD, _SLACK_S = 0.3, 0.8  # of the logarithm of a leg's time, to which the errors of its two taps are added
_ODD_NATS, _SLIP_NATS, _UNUSED_NATS = 4.0, 4.5, 1.5  # a leg at any pace; a missed or doubled tap; a tap left over
_DOUBLED_S = 1.0
_MOST_SHIFT = 4

WalkedTime = Callable[[Floats], Floats]  # from the clock to the time for which the walker has moved


@dataclass(frozen=True)
class Mended:
    """`odd` has the rows of the route that start a leg which nobody can have walked in its time."""

    route: Route
    odd: Ints
    remarks: list[str]


def mend_taps(route: Route, walked_s: WalkedTime) -> Mended:
    """The route with each corner's own time."""
    lengths_m = np.linalg.norm(np.diff(route.xy_m, axis=0), axis=1)
    pace_m_s = lengths_m[route.is_leg].sum() / max(np.diff(walked_s(route.time_s))[route.is_leg].sum(), 1e-3)
    time_s, remarks = route.time_s.copy(), []
    for run in _runs(route):
        own = route[run]
        needs_s = np.where(own.is_leg, lengths_m[run[:-1]] / max(pace_m_s, 1e-3), np.nan)
        pairs = _matched(own.time_s, walked_s(own.time_s), needs_s)
        taps, corners = np.array(pairs).T
        along_s = np.append(0, (np.nan_to_num(needs_s, nan=1.0) + 1e-6).cumsum())
        time_s[run] = np.interp(along_s, along_s[corners], own.time_s[taps], right=np.nan)
        for (tap, corner), (next_tap, next_corner) in pairwise(pairs):
            if next_corner - corner == 2:
                remarks.append(f"the tap at {_corner(own, corner + 1)} was missed, and the later ones were moved up")
            elif next_tap - tap == 2:
                remarks.append(f"the tap in line {own.line[tap + 1]} is doubled, and the later ones were moved back")
    timed = replace(route, time_s=time_s)[np.isfinite(time_s)]
    lengths_m = np.linalg.norm(np.diff(timed.xy_m, axis=0), axis=1)
    misfit = _misfit(np.diff(walked_s(timed.time_s)), lengths_m / max(pace_m_s, 1e-3))
    return Mended(timed, np.flatnonzero(timed.is_leg & (misfit >= _ODD_NATS)), remarks)


def into_pauses(route: Route, time_s: Floats, moving: Floats) -> Route:
    """People tap early or late, but they turn at the corner itself. `moving` (n,) is at these times (n,)."""
    resting = 1 - np.convolve(np.pad(moving, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    near = (np.searchsorted(time_s, route.time_s)[:, None] + np.arange(-5, 5)).clip(0, len(time_s) - 1)
    early_s = time_s[near] - route.time_s[:, None]
    gain = _PAUSE_NATS * resting[near] - (early_s / _TAP_ERROR_S) ** 2 / 2
    shift_s = np.take_along_axis(early_s, gain.argmax(axis=1)[:, None], axis=1)[:, 0]
    snapped_s = route.time_s + shift_s * ((gain.max(axis=1) > 0) & np.isfinite(route.xy_m[:, 0]))
    return replace(route, time_s=np.maximum.accumulate(snapped_s))


def leg_name(route: Route, row: int) -> str:
    return f"the leg from {_corner(route, row)} to {_corner(route, row + 1)}"


def _corner(route: Route, row: int) -> str:
    return f"({route.xy_m[row, 0]:.1f}, {route.xy_m[row, 1]:.1f}) in line {route.line[row]}"


def _runs(route: Route) -> Iterator[Ints]:
    """The rows between breaks. After a break, the walker starts at a corner that is known."""
    placed = np.flatnonzero(np.isfinite(route.xy_m[:, 0]))
    return (run for run in np.split(placed, np.flatnonzero(np.diff(placed) > 1) + 1) if len(run) > 1)


def _misfit(took_s: Floats | float, needs_s: Floats | float) -> Floats:
    """In nats. The stairs, whose need is NaN, take any time."""
    nats = (np.log((took_s + _SLACK_S) / (needs_s + _SLACK_S)) / _PACE_SPREAD) ** 2 / 2
    return np.minimum(np.nan_to_num(nats, nan=1.0), _ODD_NATS)


def _matched(time_s: Floats, walked_s: Floats, needs_s: Floats) -> list[tuple[int, int]]:
    """The (tap, corner) pairs that give the most even pace, by dynamic programming."""
    last = len(time_s) - 1
    best: dict[tuple[int, int], tuple[float, tuple[int, int] | None]] = {(0, 0): (0.0, None)}
    for tap in range(last):
        for corner in range(max(tap - _MOST_SHIFT, 0), min(tap + _MOST_SHIFT + 1, last)):
            for taps, corners in ((1, 1), (1, 2), (2, 1)) if (tap, corner) in best else ():
                after = tap + taps, corner + corners
                if max(after) > last or (taps == 2 and np.diff(time_s[tap : tap + 3]).min() > _DOUBLED_S):
                    continue
                misfit = _misfit(walked_s[after[0]] - walked_s[tap], float(needs_s[corner : after[1]].sum()))
                nats = best[tap, corner][0] + float(misfit) + _SLIP_NATS * (taps != corners)
                if nats < best.get(after, (np.inf, None))[0]:
                    best[after] = nats, (tap, corner)
    ends = (pair for pair in best if last in pair)
    pairs = [min(ends, key=lambda pair: best[pair][0] + _UNUSED_NATS * (last - pair[0]))]
    while before := best[pairs[-1]][1]:
        pairs.append(before)
    return pairs[::-1]
