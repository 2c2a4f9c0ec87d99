"""The receivers as the daemon's source. All its times are monotonic, so the wall clock may jump."""

import time
from collections.abc import Iterator, Mapping

from edge.box.capture import CaptureSettings
from edge.capture.reader import CaptureReader
from edge.errors import UserError
from edge.health.problems import OVERLOADED
from edge.live.movers import Movers
from edge.live.pace import Governor, Thinner
from edge.nexmon import FrameAssembler, Packets
from edge.problems import Problem
from edge.radio import ByReceiver, Frames
from edge.tracking.events import Event
from edge.tracking.locator import Locator
from edge.view.handle import Live, Setup
from edge.view.status import Reception

# A step has a fixed cost, which the frames of this long share.
_TICK_S = 0.015
_IDLE_TICK_S = 0.025
# After a stall only the newest datagrams are used: these bound a tick's time and memory.
_MAX_AGE_S, _MAX_DATAGRAMS = 0.5, 400


class Listener:
    def __init__(self, live: Live) -> None:
        self._live, self._governor, self._movers = live, Governor(), Movers()
        self._site, self._settings = live.setup.site, live.setup.box.capture
        self._reader = _reader(self._settings)
        self._problem: Problem | None = None
        self._assembler = FrameAssembler(self._site.channel)
        self.reconfigure(live.setup)

    @property
    def pace(self) -> float:
        return self._governor.pace

    @property
    def load(self) -> float:
        return self._governor.load

    def steps(self, locator: Locator) -> Iterator[list[Event]]:
        while True:
            self._reader.wait(_IDLE_TICK_S)
            started_s = time.monotonic()
            frames = self._frames(self._reader.poll(0), locator)
            events = locator.step(now_s := time.monotonic(), frames, time.time() - now_s)
            self._movers.note(events, now_s)
            self._hurry_movers(now_s)
            yield events
            for seconds in self._live.enrolment_requests():
                self._reader.open_enrolment(seconds)
            now_s = time.monotonic()
            self._governor.note(now_s - started_s, now_s)
            time.sleep(max(started_s + _TICK_S - now_s, 0.0))

    def _hurry_movers(self, now_s: float) -> None:
        devices = self._site.devices
        self._reader.hurried = [devices[name].mac for name in self._movers.moving(now_s) if name in devices]

    def _frames(self, batch: ByReceiver[Packets], locator: Locator) -> Mapping[str, Frames]:
        if not batch.keys() <= self._site.receivers.keys():
            batch = ByReceiver.of({name: batch[name] for name in batch if name in self._site.receivers}, Packets)
        if not batch:
            return {}
        self._live.offer(batch)
        heard = self._assembler.push_each(locator.sift(batch, time.monotonic()))
        return self._thinner.thin(heard, self.pace, self._full_rate_hz) if self.pace < 1 else heard

    def reconfigure(self, setup: Setup) -> None:
        site, self._problem = setup.site, None
        if setup.box.capture != self._settings:
            try:
                reader = _reader(setup.box.capture)
                reader.dropped = self._reader.dropped
                self._reader.close()
                self._reader, self._settings = reader, setup.box.capture
            except (UserError, OSError) as error:
                self._problem = Problem.of("bad_settings", error)
        if site.channel != self._site.channel:
            self._assembler = FrameAssembler(site.channel)
        self._thinner = Thinner(device.mac for device in site.devices.values())
        self._full_rate_hz = setup.box.locator.position_rate_hz
        self._site, self._reader.macs = site, site.macs

    def reception(self) -> Reception:
        links = {name: self._reader.link(name) for name in self._site.receivers}
        problems = [each for status in self._reader.statuses().values() if status for each in status.problems]
        if self._governor.overloaded:
            problems.append(OVERLOADED)
        return Reception(
            links=links,
            problems=tuple(filter(None, [self._problem, *problems])),
            enrolment_left_s=self._reader.enrolment_left_s(),
            heard=tuple(self._reader.heard()),
            dropped=self._reader.dropped,
        )

    def close(self) -> None:
        self._reader.close()


def _reader(settings: CaptureSettings) -> CaptureReader:
    return CaptureReader(settings, clock=time.monotonic, max_age_s=_MAX_AGE_S, max_rows=_MAX_DATAGRAMS)
