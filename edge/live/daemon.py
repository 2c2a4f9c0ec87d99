"""`edge run`: one loop around the locator's step. Whatever may wait, on a disk or a peer, is on another thread."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from edge.capture.status import link_faults
from edge.health.problems import NO_DEVICES, NO_MODEL
from edge.health.report import Health
from edge.importing.clocks import import_recording
from edge.live.alignment import AlignmentSaver
from edge.live.learner import Learner
from edge.live.listener import Listener
from edge.live.reloader import Reloader
from edge.live.replay import Replay
from edge.live.sinks import Sinks
from edge.live.source import Source
from edge.model.state import State
from edge.mqtt.messages import position_json
from edge.problems import Problem
from edge.systemd import Watchdog, notify
from edge.tracking.events import Event, Position
from edge.tracking.locator import Locator
from edge.view.handle import Live, Setup
from edge.view.status import Status, StatusSocket
from edge.web.server import WebServer

log = logging.getLogger(__name__)

_HOUSEKEEPING_S = 0.1
_MOST_SEARCHES = 1
# A problem that comes and goes is logged this often at most.
_LOG_AGAIN_S = 60.0


@dataclass(frozen=True)
class Options:
    """Those of `edge run`. With `web` None, the page is served if edge.toml enables it, but not for a replay."""

    replay: Path | None = None
    speed: float = 1.0
    loop: bool = False
    broker: str | None = None
    web: bool | None = None
    print_positions: bool = False


class Daemon:
    """Holds its sockets and threads from its making to the end of `run`. Other threads use `live`."""

    def __init__(self, state: State, options: Options) -> None:
        self._options, self._positions = options, 0
        self._health: Health | None = None
        self._logged_s: dict[tuple[str, str], float] = {}
        self._saver: AlignmentSaver | None = None
        self._learner: Learner | None = None
        self._socket: StatusSocket | None = None
        with ExitStack() as stack:
            self._reloader = stack.enter_context(closing(Reloader(state, replaying=options.replay is not None)))
            setup = self._reloader.setup
            self.live = Live(state, setup, replaying=options.replay is not None)
            self._locator = Locator(
                setup.model, setup.site, setup.box.locator, most_searches=None if options.replay else _MOST_SEARCHES
            )
            self._source: Source
            if options.replay is not None:
                recording = import_recording(options.replay, setup.site)
                self._source = Replay(recording, setup.site, options.speed, loop=options.loop)
            else:
                self._socket = stack.enter_context(closing(StatusSocket(state.folder)))
                self._saver = AlignmentSaver(state)
                stack.callback(self._saver.close, self._locator)
                self._learner = stack.enter_context(closing(Learner(state, self._locator)))
                self._source = Listener(self.live)
            stack.callback(self._source.close)
            self._sinks = stack.enter_context(Sinks(self.live, options.broker))
            self._locator.resume(self._sinks.zones)
            self._web = stack.enter_context(closing(WebServer(self.live, options.web)))
            self._stack = stack.pop_all()

    def run(self, stop: threading.Event) -> None:
        """Locate until `stop` is set or the replay ends, then release everything."""
        watchdog, housekeep_at_s = Watchdog(), 0.0
        with self._stack:
            self._stack.callback(notify, "STOPPING=1")
            if not self.live.replaying:
                self._announce(self.live.setup)
            self.live.status = self._status(self.live.setup)  # so that the first health report knows the links
            notify("READY=1")
            self._web.start()
            for events in self._source.steps(self._locator):
                self._deliver(events)
                if (now_s := time.monotonic()) >= housekeep_at_s:
                    housekeep_at_s = now_s + _HOUSEKEEPING_S
                    self._housekeep(now_s)
                    watchdog.feed()
                if stop.is_set():
                    break

    def _deliver(self, events: Sequence[Event]) -> None:
        self._sinks.publish(events)
        self.live.note(events)
        for event in events:
            if isinstance(event, Position):
                self._positions += 1
                if self._options.print_positions:
                    print(position_json(event), flush=True)
            elif isinstance(event, Health):
                self._health = event

    def _housekeep(self, now_s: float) -> None:
        if (setup := self._reloader.setup) is not self.live.setup:
            self._reconfigure(setup)
        self._locator.rate_hz = setup.box.locator.position_rate_hz * self._source.pace
        self.live.answer_heat_requests(self._locator)
        if self._saver:
            self._saver.save_if_due(self._locator, now_s)
        if self._learner:
            self._learner.learn_if_due(setup, now_s)
        self.live.status = self._status(setup)
        self._log(self.live.status.problems, now_s)
        if self._socket:
            self._socket.answer(self.live.status)

    def _reconfigure(self, setup: Setup) -> None:
        old = self.live.setup
        if (setup.model, setup.site, setup.box.locator) != (old.model, old.site, old.box.locator):
            self._locator.update(setup.model, setup.site, setup.box.locator)
            self._announce(setup)
        self.live.reconfigure(setup)
        self._source.reconfigure(setup)
        self._sinks.reconfigure()

    def _announce(self, setup: Setup) -> None:
        model = f"model {setup.model.name}" if setup.model else "no model"
        log.info("Running %s with %s; devices enrolled: %d.", setup.site.name, model, len(setup.site.devices))

    def _status(self, setup: Setup) -> Status:
        reception = self._source.reception()
        self._locator.health.link_faults = link_faults(reception.links)
        parts = (self._web, self._saver)
        problems = [
            *setup.problems,
            *reception.problems,
            *self._sinks.problems,
            *(part.problem for part in parts if part and part.problem),
            *(self._health.problems if self._health else ()),
        ]
        problems += [] if setup.site.devices else [NO_DEVICES]
        problems += [] if setup.model or any(each.name == "bad_model" for each in problems) else [NO_MODEL]
        return Status(
            model=setup.model.name if setup.model else None,
            health=self._health,
            reception=reception,
            # The capture reports a bad site.toml too.
            problems=tuple({(problem.name, problem.cause): problem for problem in reversed(problems)}.values())[::-1],
            broker_connected=self._sinks.mqtt.connected,
            dropped_messages=self._sinks.mqtt.dropped,
            devices_online=len(self.live.positions()),
            positions=self._positions,
            rate_hz=self._locator.rate_hz,
            load=self._source.load,
        )

    def _log(self, problems: Sequence[Problem], now_s: float) -> None:
        self._logged_s = {key: seen_s for key, seen_s in self._logged_s.items() if now_s - seen_s < _LOG_AGAIN_S}
        for problem in problems:
            # The connection logs its own troubles.
            if (problem.name, problem.cause) not in self._logged_s and problem.name != "no_broker":
                log.warning("%s", problem)
            self._logged_s[problem.name, problem.cause] = now_s
