"""The daemon's broker, which may be added, changed or taken away while it runs."""

import threading
from collections.abc import Sequence

from edge.box.mqtt import MqttSettings
from edge.errors import UserError
from edge.health.report import Health
from edge.history.recorder import Recorder
from edge.mqtt.courier import Courier
from edge.mqtt.memory import MEMORY_FILE, Memory
from edge.mqtt.publisher import Publisher
from edge.problems import Problem
from edge.tracking.events import Availability, Event, ZoneChange
from edge.view.handle import Live


class MqttSink:
    """`broker` is a URL that wins over edge.toml's.

    A replay publishes only to that, since its positions are not true now. It loses nothing, and remembers nothing.
    """

    def __init__(self, live: Live, broker: str | None, recorder: Recorder) -> None:
        self._live, self._broker = live, broker
        self._outbox, self._courier = recorder.outbox, Courier(recorder.outbox)
        self.hearing = live.replaying
        self._publisher: Publisher | None = None
        self._settings = live.setup.box.mqtt.with_broker(broker)
        self._site = live.setup.site
        self._problem: Problem | None = None
        self._closers: list[threading.Thread] = []
        self._memory = Memory(None if live.replaying else live.state.folder / MEMORY_FILE)
        self._memory.catch_up(recorder.ongoing)
        if broker or not live.replaying:
            self._open(self._settings)

    @property
    def connected(self) -> bool | None:
        return self._publisher.connected if self._publisher else None

    @property
    def dropped(self) -> int:
        return self._outbox.dropped + (self._publisher.dropped if self._publisher else 0)

    @property
    def problem(self) -> Problem | None:
        error = self._publisher.error if self._publisher else None
        return self._problem or (Problem.of("no_broker", error) if error else None)

    def publish(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Health) and not self._live.replaying:
                self.hearing = self._can_locate(event)
                if self._publisher:
                    self._publisher.set_hearing(self.hearing)
            if self._publisher:
                self._publisher.publish(event)
        # A memory that is written seldom, as on a large site, is up to date enough once a second.
        worth_noting = Health if self._memory.pause_s >= 1 else (Health, ZoneChange, Availability)
        if self._publisher and any(isinstance(event, worth_noting) for event in events):
            self._publisher.remember()

    def send_waiting(self) -> None:
        if self._publisher:
            self._publisher.send_waiting(self._courier)

    def _can_locate(self, health: Health) -> bool:
        setup = self._live.setup
        lost_its_model = setup.model is None and any(problem.name == "bad_model" for problem in setup.problems)
        return not health.deaf and not lost_its_model

    def reconfigure(self) -> None:
        """Follow the daemon's new setup."""
        setup, self._problem = self._live.setup, None
        if self._publisher:
            self._publisher.offline_after_s = setup.box.locator.offline_after_s
            if setup.site != self._site:
                self._publisher.update_site(setup.site)
        self._site = setup.site
        try:
            settings = setup.box.mqtt.with_broker(self._broker)
        except UserError as error:
            settings, self._problem = self._settings, Problem.of("bad_settings", error)
        if settings != self._settings and not self._live.replaying:
            if self._publisher:
                self._leave(self._publisher, for_good=not settings.broker or settings.address != self._settings.address)
            self._open(settings)
            for device, position in self._live.positions().items():  # what a first broker has not been told
                self.publish([Availability(device, online=True), position, ZoneChange(device, position.zone)])

    def _leave(self, publisher: Publisher, *, for_good: bool) -> None:
        """In the background: a broker that is away takes a second to take leave of."""
        publisher.remember()
        if for_good:
            publisher.withdraw()
        self._closers = [*filter(threading.Thread.is_alive, self._closers)]
        self._closers.append(threading.Thread(target=publisher.__exit__, args=(None,), daemon=True))
        self._closers[-1].start()

    def _open(self, settings: MqttSettings) -> None:
        self._settings, self._publisher = settings, None
        if settings.broker:
            self._publisher = Publisher(
                self._site,
                settings,
                lossless=self._live.replaying,
                offline_after_s=self._live.setup.box.locator.offline_after_s,
                memory=self._memory,
                hearing=self.hearing,
            ).__enter__()

    def __enter__(self) -> MqttSink:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for closer in self._closers:
            closer.join()
        if self._publisher:
            self._publisher.remember()
        self._memory.close()
        if self._publisher:
            self._publisher.__exit__(kind)
        self._courier.collect_receipts()
