"""The locator: a step function from frames to events. It owns no socket, file or clock."""

import math
from collections.abc import Mapping
from dataclasses import replace

from edge.arrays import Floats
from edge.box import LocatorSettings
from edge.health.monitor import HealthMonitor
from edge.learning.diary import Diary
from edge.model.model import Alignment, Model
from edge.model.quality import Quality
from edge.nexmon import Packets
from edge.radio import ByReceiver, Frames
from edge.site import Site
from edge.tracking.events import Availability, Event, Position, ZoneChange
from edge.tracking.presence import Presence
from edge.tracking.tracker import Fixes, Tracker
from edge.tracking.twins import Sighting, shared_address
from edge.tracking.zones import Zones

_HEALTH_EVERY_S = 1.0
_LAG_M = 0.12  # a walker is about this far ahead of the middle of the frames that place it


class Locator:
    """Without a model it reports only the receivers' health.

    Args:
        most_searches: of all of a large site in one step. A daemon limits them, to keep its steps short.

    Attributes:
        rate_hz: the most positions a second for each device. A daemon under overload may lower it.
        diary: if it is given one, it gets the fingerprints of trusted positions.
    """

    def __init__(
        self,
        model: Model | None,
        site: Site,
        settings: LocatorSettings | None = None,
        *,
        most_searches: int | None = None,
    ) -> None:
        self._settings = settings or LocatorSettings()
        self.rate_hz, self._most_searches = self._settings.position_rate_hz, most_searches
        self.diary: Diary | None = None
        self._tracker: Tracker | None = None
        self.health, self._health_s = HealthMonitor(), -math.inf
        self._online: dict[str, Presence] = {}
        self._zones, self._rezoned, self._deaf_s = Zones({}), list[Event](), -math.inf
        self._earlier_zones: dict[str, str] = {}
        self._started_s = math.inf
        self.update(model, site)

    def resume(self, zones: Mapping[str, str]) -> None:
        """Where the last run left devices. Their first positions then keep or leave a zone as any other does."""
        self._earlier_zones = dict(zones)

    def update(self, model: Model | None, site: Site, settings: LocatorSettings | None = None) -> None:
        """Go on with another model or changed settings. Devices keep their tracks and zones, and alarms stand."""
        self._settings = settings or self._settings
        old_zones = self._zones
        self.site, self._zones, self._names = site, Zones(site.zones), tuple(site.devices)
        self.health.configure(site, model)
        self._tracker = Tracker(model, site, self._tracker, self._most_searches) if model else None
        self._online = {name: device for name, device in self._online.items() if name in site.devices}
        self._floor_names = model.floor_names(site) if model else ()
        self._z_m = [_device_z_m(site, model, name) for name in self._floor_names] if model else []
        for name, device in self._online.items():  # a sleeping device sends no position that would put it right
            device.floor = device.floor or site.floor_names[0]
            successor = device.zone and self._zones.successor(old_zones, device.zone, device.xy_m, device.floor)
            if successor != device.zone:
                device.zone = successor
                self._rezoned.append(ZoneChange(name, successor))

    @property
    def model(self) -> Model | None:
        return self._tracker.model if self._tracker else None

    @property
    def alignment(self) -> Alignment | None:
        """The receivers' phases and the anchors as they are now, to be saved for after a power cut."""
        return self._tracker.keeper.alignment if self._tracker else None

    def heat_map(self, device: str) -> Floats | None:
        """The probability (cells,) of each of the model's cells, for a device that is online."""
        if (
            self._tracker is None
            or device not in self._online
            or not self._tracker.filter.has_track(self._names.index(device))
        ):
            return None
        heat: Floats = self._tracker.filter.heat[self._names.index(device)].copy()
        return heat

    def sift(self, batch: ByReceiver[Packets], now_s: float) -> ByReceiver[Packets]:
        """Without the datagrams that `step` would not use, which then need no decoding. They are counted here."""
        if not (self._tracker and self._tracker.model.is_large):
            return batch
        if (needless := self._tracker.needless(batch.spans, macs := batch.table.mac, now_s)) is None:
            return batch
        rows = (needless & (batch.table.chain == 0)).nonzero()[0]
        senders, ends = (
            macs.take(rows).tolist(),
            rows.searchsorted([span.stop for span in batch.spans.values()]).tolist(),
        )
        spans = zip(batch, [0, *ends], ends, strict=False)
        self._note_outages(
            self.health.count({name: senders[first:end] for name, first, end in spans if first < end}, now_s)
        )
        return batch.where(~needless)

    def step(self, now_s: float, frames: Mapping[str, Frames], unix_offset_s: float = 0.0) -> list[Event]:
        """Take in the frames that came since the last step, by receiver. Call it without any too, to notice silence.

        Args:
            now_s: on the frames' own clock, which must never jump.
            unix_offset_s: what turns that clock into Unix time.
        """
        heard, tracker = ByReceiver.of(frames, Frames), self._tracker
        events, self._rezoned = self._rezoned, []
        self._note_outages(self.health.hear(heard, now_s))
        if tracker:
            if heard:
                tracker.hear(heard, now_s, 1 / self.rate_hz)
            if fixes := tracker.fix(now_s, 1 / self.rate_hz, overloaded=self.rate_hz < self._settings.position_rate_hz):
                events += self._positions(tracker, fixes, unix_offset_s)
        if now_s - self._health_s >= _HEALTH_EVERY_S:
            self._health_s, self._started_s = now_s, min(self._started_s, now_s)
            health = self.health.report(now_s, tracker.keeper if tracker else None)
            self._deaf_s = now_s if health.deaf else self._deaf_s
            shared = [shared_address(name) for name, device in self._online.items() if device.jumps.conflicting]
            events += [*self._gone(), replace(health, problems=(*health.problems, *shared))]
        return events

    def _note_outages(self, back: list[str]) -> None:
        for name in back:
            if self._tracker and name in self._tracker.model.receivers:
                self._tracker.keeper.note_outage(self._tracker.model.receivers.index(name))

    def _positions(self, tracker: Tracker, fixes: Fixes, unix_offset_s: float) -> list[Event]:
        estimates, events = fixes.estimates, list[Event]()
        columns = estimates.xy_m.tolist(), estimates.radius_m.tolist(), fixes.moved.tolist(), fixes.frames_conflict
        floors = estimates.floor.tolist()
        zones = self._zones.at(estimates.xy_m, [self._floor_names[floor] for floor in floors])
        for row, index, time_s, (x, y), spread_m, moved, frames_conflict, (rated, receivers), floor, found in zip(
            range(len(floors)),
            fixes.devices,
            fixes.time_s,
            *columns,
            tracker.quality_of(fixes.evidence.heard, estimates),
            floors,
            zones,
            strict=True,
        ):
            name, radius_m = self._names[index], math.hypot(spread_m, _LAG_M * moved)
            if arrived := name not in self._online:
                zone = self.site.zones.get(earlier := self._earlier_zones.pop(name, ""))
                self._online[name] = Presence.resumed(time_s, zone.floor, earlier) if zone else Presence()
                events.append(Availability(name, online=True))
            device, last_zone = self._online[name], self._online[name].zone
            device.jumps.observe(Sighting(time_s, x, y, radius_m), frames_conflict)
            quality: Quality = "conflicting" if device.jumps.conflicting else rated
            if self.diary is not None and quality == "ok":
                self.diary.note(index, time_s, (x, y), fixes.aligned[row], fixes.frames[row], moved)
            device.reach(self._floor_names[floor])
            device.move(time_s, (x, y), quality, self._zones.after(device.zone, found, x, y, radius_m))
            place = round(x, 3), round(y, 3), self._z_m[floor], round(radius_m, 3)
            unix_s = round(time_s + unix_offset_s, 3)
            events.append(
                Position(name, unix_s, *place, quality, device.zone, receivers, tracker.model.name, device.floor)
            )
            if arrived or device.zone != last_zone:
                events.append(ZoneChange(name, device.zone))
        return events

    def _gone(self) -> list[Event]:
        """Those that were silent for `offline_after_s`, while the box listened all the time."""
        events, since_s = list[Event](), self.health.listened_s - self._settings.offline_after_s
        if max(self._started_s, self._deaf_s) < since_s:
            self._earlier_zones.clear()
        for name in [name for name, device in self._online.items() if max(device.seen_s, self._deaf_s) < since_s]:
            del self._online[name]
            events += [ZoneChange(name, None), Availability(name, online=False)]
        return events


def _device_z_m(site: Site, model: Model, floor: str | None) -> float | None:
    if site.device_height_m is None or floor is None:
        return site.device_height_m
    return round((model.spec.site.floors | site.floors)[floor].elevation_m + site.device_height_m, 3)
