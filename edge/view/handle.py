"""The running daemon as other threads see it. Nothing here can make the daemon wait."""

import contextlib
import queue
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace

from edge.arrays import Floats
from edge.box import Box
from edge.capture.status import ENROLMENT_S
from edge.model.model import Model
from edge.model.state import State
from edge.nexmon import Packets
from edge.problems import Problem
from edge.site import Site
from edge.tracking.events import Availability, Event, Position, ZoneChange
from edge.tracking.locator import Locator
from edge.view.status import Status

_TAP_BATCHES = 200  # about two seconds


@dataclass(frozen=True)
class Setup:
    """What the daemon runs with. `problems` names what of its files could not be taken into use."""

    site: Site
    model: Model | None
    box: Box
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class HeatMap:
    """`heat` (cells,) is the probability of each of `model.floor.cells_m`."""

    model: Model
    heat: Floats


class Tap:
    """A copy of the live packets. A reader that falls behind loses some."""

    def __init__(self) -> None:
        self._batches: queue.Queue[Mapping[str, Packets]] = queue.Queue(_TAP_BATCHES)

    def poll(self, timeout_s: float) -> Mapping[str, Packets]:
        """The next packets by receiver, stamped with `time.monotonic`, or none after the timeout."""
        try:
            return self._batches.get(timeout=timeout_s)
        except queue.Empty:
            return {}

    def offer(self, batch: Mapping[str, Packets]) -> None:
        with contextlib.suppress(queue.Full):
            self._batches.put_nowait(batch)


class Live:
    """Any thread may read the attributes, which are replaced and never changed, and call the first five methods.

    To change the site or the model, write to `state`: the daemon follows within a second.

    Attributes:
        setup: the site, model and box settings in use.
        status: renewed ten times a second.
    """

    def __init__(self, state: State, setup: Setup, *, replaying: bool) -> None:
        self.state, self.setup, self.replaying, self.status = state, setup, replaying, Status()
        self._positions: dict[str, Position] = {}
        self._located_s: dict[str, float] = {}
        self._taps: set[Tap] = set()
        self._heat_requests: queue.SimpleQueue[tuple[str, Future[HeatMap | None]]] = queue.SimpleQueue()
        self._enrolment_requests: queue.SimpleQueue[float] = queue.SimpleQueue()

    def positions(self) -> dict[str, Position]:
        """The latest position of each device that is online."""
        devices = self.setup.site.devices
        return {name: position for name, position in self._positions.copy().items() if name in devices}

    def age_s(self, device: str) -> float:
        """How long ago one of `positions` came, in real time also in a replay."""
        return time.monotonic() - self._located_s.get(device, 0.0)

    def heat_map(self, device: str) -> Future[HeatMap | None]:
        """Answered within 0.1 s; None for a device that is not online."""
        answer: Future[HeatMap | None] = Future()
        self._heat_requests.put((device, answer))
        return answer

    def open_enrolment(self, seconds: float = ENROLMENT_S) -> None:
        """Have `status.reception.heard` list every transmitter for up to 60 s. 0 closes the window."""
        self._enrolment_requests.put(seconds)

    @contextlib.contextmanager
    def tap(self) -> Iterator[Tap]:
        """The packets of the site's transmitters from now on, for a survey. A replay gives none."""
        self._taps.add(tap := Tap())
        try:
            yield tap
        finally:
            self._taps.discard(tap)

    # The daemon's side.

    def offer(self, batch: Mapping[str, Packets]) -> None:
        for tap in self._taps.copy():
            tap.offer(batch)

    def note(self, events: Iterable[Event]) -> None:
        now_s = time.monotonic()
        for event in events:
            if isinstance(event, Position):
                self._located_s[event.device] = now_s
                self._positions[event.device] = event
            elif isinstance(event, Availability) and not event.online:
                self._positions.pop(event.device, None)
            elif isinstance(event, ZoneChange) and event.device in self._positions:
                self._positions[event.device] = replace(self._positions[event.device], zone=event.zone)

    def reconfigure(self, setup: Setup) -> None:
        self.setup = setup
        self._positions = self.positions()

    def answer_heat_requests(self, locator: Locator) -> None:
        for _ in range(self._heat_requests.qsize()):
            device, answer = self._heat_requests.get()
            if answer.set_running_or_notify_cancel():
                model, heat = locator.model, locator.heat_map(device)
                answer.set_result(HeatMap(model, heat) if model and heat is not None else None)

    def enrolment_requests(self) -> list[float]:
        return [self._enrolment_requests.get() for _ in range(self._enrolment_requests.qsize())]
