"""What the daemon's events are handed to: the record of visits, and the broker."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from types import TracebackType
from typing import Self

from edge.history.recorder import Recorder
from edge.mqtt.sink import MqttSink
from edge.problems import Problem
from edge.tracking.events import Event
from edge.view.handle import Live


class Sinks:
    """`broker` is a URL that wins over edge.toml's."""

    def __init__(self, live: Live, broker: str | None) -> None:
        self._live, self._broker = live, broker
        site, settings, folder = live.setup.site, live.setup.box.locator, None if live.replaying else live.state.folder
        with ExitStack() as stack:
            # Closed last, so that it learns which events the broker took at the end.
            self._recorder = stack.enter_context(closing(Recorder(folder, site, settings, publishing=self._publishing)))
            self.mqtt = stack.enter_context(MqttSink(live, broker, self._recorder))
            self._stack = stack.pop_all()

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self.mqtt.problem, self._recorder.problem) if problem]

    @property
    def zones(self) -> dict[str, str]:
        """By device. At the start, those of the last run."""
        return {device: visit.zone for device, visit in self._recorder.ongoing.items() if visit.zone}

    def publish(self, events: Sequence[Event]) -> None:
        self.mqtt.publish(events)
        self._recorder.note(events, hearing=self.mqtt.hearing)
        self.mqtt.send_waiting()

    def reconfigure(self) -> None:
        """Follow the daemon's new setup."""
        self.mqtt.reconfigure()
        self._recorder.configure(self._live.setup.site, self._live.setup.box.locator, publishing=self._publishing)

    @property
    def _publishing(self) -> bool:
        return bool(self._broker or (self._live.setup.box.mqtt.broker and not self._live.replaying))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, traceback)
