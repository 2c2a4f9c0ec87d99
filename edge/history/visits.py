"""Turns the locator's events into visits, and into the time spent in each square. It owns no file or clock."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from edge.site import Site
from edge.tracking.events import Availability, Event, Position, ZoneChange

SQUARE_M = 0.5
SLOT_S = 900  # every time zone's midnight falls between two


@dataclass(slots=True)
class Visit:
    """A device's unbroken time in one zone, or on one floor outside every zone. Times are Unix seconds.

    While it goes on, `end_s` is when the device was last heard.
    """

    device: str
    zone: str | None
    floor: str | None
    start_s: float
    end_s: float

    @property
    def dwell_s(self) -> float:
        return max(self.end_s - self.start_s, 0.0)


class Crossing(NamedTuple):
    """A device entered a zone or left it. The fields are the keys of the event message."""

    device: str
    event: Literal["enter", "leave"]
    zone: str
    floor: str | None
    time: float
    dwell_s: float | None
    id: str


class Square(NamedTuple):
    """Where a device was in one slot of time. `column` and `row` count squares from the origin."""

    slot: int
    device: str
    floor: str
    column: int
    row: int


@dataclass
class Changes:
    """What has happened since they were last taken. `begun` is None for a device that went offline."""

    crossings: list[Crossing] = field(default_factory=list)
    ended: list[Visit] = field(default_factory=list)
    begun: dict[str, Visit | None] = field(default_factory=dict)
    seconds: defaultdict[Square, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, later: Changes) -> None:
        self.crossings += later.crossings
        self.ended += later.ended
        self.begun |= later.begun
        for square, seconds in later.seconds.items():
            self.seconds[square] += seconds


class Visits:
    """`ongoing` starts with the visits of the last run, which go on if their devices are found where they were."""

    def __init__(self, site: Site, offline_after_s: float, ongoing: Mapping[str, Visit]) -> None:
        self.ongoing, self.changes = dict(ongoing), Changes()
        self._unheard = set(ongoing)  # in this run, so the locator will not say when they are gone
        self._inherited = set(ongoing)
        self._last_positions: dict[str, Position] = {}
        self._site = site
        self.configure(site, offline_after_s)

    def configure(self, site: Site, offline_after_s: float) -> None:
        """A device that is removed or renamed sends no more events. A renamed one keeps the visit that it was on."""
        before, self._site, self._offline_after_s = self._site, site, offline_after_s
        names = {device.mac: name for name, device in site.devices.items()}
        for device in self.ongoing.keys() - site.devices.keys():
            visit = self.ongoing.pop(device)
            if device in before.devices and (name := names.get(before.devices[device].mac)):
                self.changes.ended.append(replace(visit, device=name))
            self._end(device)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def note(self, events: Iterable[Event]) -> None:
        rezoned: dict[str, str | None] = {}
        for event in events:
            if isinstance(event, Position):
                if event.device in self._site.devices:
                    self._locate(event)
                    rezoned.pop(event.device, None)
            elif isinstance(event, ZoneChange):
                rezoned[event.device] = event.zone
            elif isinstance(event, Availability) and not event.online:
                self._end(event.device)
        for device, zone in rezoned.items():  # a zone was redrawn around a device that sleeps
            if (visit := self.ongoing.get(device)) and visit.zone != zone:
                self._end(device)
                self._begin(Visit(device, zone, visit.floor, visit.end_s, visit.end_s))

    def note_listening(self, listened_s: float) -> None:
        """The box has been able to hear for this long without a break."""
        if listened_s >= self._offline_after_s:
            for device in sorted(self._unheard):
                self._end(device)

    def shift(self, step_s: float) -> None:
        """The wall clock was set, as after a boot without a battery: what it has timed since then moves with it."""
        self._last_positions.clear()
        for device in self.ongoing.keys() - self._unheard:
            visit = self.ongoing[device]
            start_s = visit.start_s + (0 if device in self._inherited else step_s)
            self.ongoing[device] = self.changes.begun[device] = replace(
                visit, start_s=start_s, end_s=visit.end_s + step_s
            )

    def _locate(self, position: Position) -> None:
        device, time_s, visit = position.device, position.time, self.ongoing.get(position.device)
        self._unheard.discard(device)
        before, self._last_positions[device] = self._last_positions.get(device), position
        if before and before.quality == "ok" and 0 < time_s - before.time <= self._offline_after_s:
            place = math.floor(before.x / SQUARE_M), math.floor(before.y / SQUARE_M)
            self.changes.seconds[Square(int(time_s // SLOT_S), device, before.floor or "", *place)] += (
                time_s - before.time
            )
        if visit and visit.zone == position.zone and (visit.zone or visit.floor == position.floor):
            visit.end_s = time_s
            return
        if visit and time_s - visit.end_s <= self._offline_after_s:  # else nobody knows when it went
            visit.end_s = time_s
        self._end(device, gone=False)
        zone = self._site.zones.get(position.zone or "")
        self._begin(Visit(device, position.zone, zone.floor if zone else position.floor, time_s, time_s))

    def _begin(self, visit: Visit) -> None:
        self.ongoing[visit.device] = self.changes.begun[visit.device] = visit
        self._cross(visit, "enter", visit.start_s, None)

    def _end(self, device: str, *, gone: bool = True) -> None:
        self._unheard.discard(device)
        self._inherited.discard(device)
        if gone:
            self._last_positions.pop(device, None)
        if visit := self.ongoing.pop(device, None):
            self.changes.ended.append(visit)
            self.changes.begun[device] = None
            self._cross(visit, "leave", visit.end_s, visit.dwell_s)

    def _cross(self, visit: Visit, event: Literal["enter", "leave"], time_s: float, dwell_s: float | None) -> None:
        if visit.zone is not None:
            crossing = Crossing(visit.device, event, visit.zone, visit.floor, time_s, dwell_s, secrets.token_hex(8))
            self.changes.crossings.append(crossing)
