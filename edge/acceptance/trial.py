"""A model's answers, each beside the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from edge.arrays import Bools, Floats
from edge.errors import UserError
from edge.model.quality import Quality
from edge.site import Recording, Site, Survey
from edge.tracking.events import Position
from edge.tracking.points import Located
from edge.tracking.zones import Zones

_LONGEST_GAP_S = 2.0  # a device with no position for longer counts as not located, for all of that time


@dataclass(frozen=True, slots=True)
class Answer:
    """`name` is the point's, or in a recording the device's. `error_m` is horizontal, also on a wrong floor."""

    name: str
    time: float | None
    x: float
    y: float
    floor: str | None
    zone: str | None
    accuracy_m: float
    quality: Quality
    true_x: float
    true_y: float
    true_floor: str | None
    true_zone: str | None
    error_m: float


@dataclass(frozen=True)
class Trial:
    """
    Attributes:
        kind: where the truth is from: points.csv, truth.csv or route.csv.
        unscored: the answers for which there is no truth.
        located: the share of the points, or of the truth's time, that got a position.
        points: all of a survey's, also those without coordinates.
        cautions: whatever makes the figures look better than the model is.
    """

    folder: Path
    site: Site
    model: str
    kind: Literal["survey", "recording", "stroll"]
    answers: tuple[Answer, ...]
    unscored: int
    located: float
    points: tuple[Located, ...] = ()
    cautions: tuple[str, ...] = ()


def trial_of_points(survey: Survey, located: Sequence[Located], site: Site, model: str) -> Trial:
    known = [(point, each) for point, each in zip(survey.points, located, strict=True) if point.xy_m]
    if not known:
        raise UserError(survey.folder, "no point has coordinates to compare with", "Give x and y in its points.csv.")
    truth = np.array([(*(point.xy_m or ()), point.floor_number) for point, _ in known])
    answers = _answers([each for _, each in known], truth, site)
    return Trial(survey.folder, site, model, "survey", tuple(answers), len(located) - len(known), 1.0, tuple(located))


def trial_of_recording(recording: Recording, positions: Iterable[Position], site: Site, model: str) -> Trial:
    """By truth.csv, or else by the route. A truth that names no device follows the first that is in the recording."""
    table, is_known = _truth(recording, site)
    by_device: dict[str, list[Position]] = {}
    for position in positions:
        by_device.setdefault(position.device, []).append(position)
    carried = [name for mac in recording.devices.values() for name, device in site.devices.items() if device.mac == mac]
    first = next(name for name in (*carried, *site.devices) if name in by_device)
    answers, located_s, truth_s = list[Answer](), 0.0, 0.0
    for device, truth in (recording.truth_by_device or {first: table}).items():
        own, known = by_device.get(device, []), np.ones(len(truth) - 1, np.bool_) if is_known is None else is_known
        time_s = np.array([each.time for each in own])
        scored = np.flatnonzero(_within(time_s, truth[:, 0], known))
        answers += _answers([own[row] for row in scored], _truth_at(time_s[scored], truth), site)
        # The truth's time, counted only over the stretches that it knows.
        known_s = np.r_[0, np.cumsum(np.diff(truth[:, 0]) * known)]
        gaps_s = np.diff(np.r_[0, np.interp(np.sort(time_s), truth[:, 0], known_s), known_s[-1]])
        located_s, truth_s = located_s + gaps_s[gaps_s <= _LONGEST_GAP_S].sum(), truth_s + known_s[-1]
    heard_s = [each.time for own in by_device.values() for each in own]
    if not answers:
        cause = (
            f"no position has a truth: the table runs from {table[0, 0]:.0f} to {table[-1, 0]:.0f} s, "
            f"and the positions from {min(heard_s):.0f} to {max(heard_s):.0f} s"
        )
        raise UserError(recording.folder, cause, "Give times on the captures' clock, for a device that was heard.")
    kind: Literal["recording", "stroll"] = "recording" if is_known is None else "stroll"
    return Trial(recording.folder, site, model, kind, tuple(answers), len(heard_s) - len(answers), located_s / truth_s)


def _truth(recording: Recording, site: Site) -> tuple[Floats, Bools | None]:
    """Rows (n, 3 or 4) of time, x, y and floor. Of a route, also whether the way from each to the next is known."""
    if recording.truth is not None:
        if len(site.floors) > 1 and recording.truth.shape[1] < 4:
            fix = f"Add the column `floor`, with one of: {', '.join(site.floors)}."
            raise UserError(recording.folder / "truth.csv", "it does not say on which floor each place is", fix)
        return recording.truth, None
    if route := recording.route:
        return np.column_stack([route.time_s, np.nan_to_num(route.xy_m), route.floor]), route.is_leg
    fix = "Add truth.csv, with the columns time, x and y. `edge run --replay` gives the positions without it."
    raise UserError(recording.folder, "this recording has no truth to compare with", fix)


def _within(time_s: Floats, rows_s: Floats, known: Bools) -> Bools:
    """(n,) whether each time lies between two of the truth's rows (m,) whose stretch (m - 1,) is known."""
    stretch = rows_s.searchsorted(time_s, side="right")
    return np.asarray(np.r_[False, known, False][stretch])


def _truth_at(time_s: Floats, truth: Floats) -> Floats:
    """(n, 3): x and y between the rows, and the nearer row's floor."""
    nearest = np.rint(np.interp(time_s, truth[:, 0], np.arange(len(truth)))).astype(int)
    floor = truth[nearest, 3] if truth.shape[1] > 3 else np.zeros(len(time_s))
    return np.column_stack([*(np.interp(time_s, truth[:, 0], truth[:, axis]) for axis in (1, 2)), floor])


def _answers(given: Sequence[Located | Position], truth: Floats, site: Site) -> list[Answer]:
    """`truth` is (n, 3): x, y and the floor's number."""
    floors = [site.floor_names[int(number)] for number in truth[:, 2]]
    zones = Zones(site.zones).at(truth[:, :2], floors)
    return [
        Answer(
            name=each.point if isinstance(each, Located) else each.device,
            time=None if isinstance(each, Located) else each.time,
            **{name: getattr(each, name) for name in ("x", "y", "floor", "zone", "accuracy_m", "quality")},
            true_x=round(x, 3),
            true_y=round(y, 3),
            true_floor=floor,
            true_zone=zone,
            error_m=round(float(np.hypot(each.x - x, each.y - y)), 3),
        )
        for each, (x, y), floor, zone in zip(given, truth[:, :2].tolist(), floors, zones, strict=True)
    ]
