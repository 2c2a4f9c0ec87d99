"""Where the daemon's frames come from: the receivers, or a recording."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from edge.tracking.events import Event
from edge.tracking.locator import Tick
from edge.view.handle import Setup
from edge.view.status import Reception


class Source(Protocol):
    """`pace` is 1, or the share of its full rate to which the locator should slow; `load` is the reason."""

    @property
    def pace(self) -> float: ...

    @property
    def load(self) -> float: ...

    def ticks(self) -> Iterator[Tick | None]:
        """At least ten a second. None only lets the daemon do its housekeeping."""

    def note(self, events: Sequence[Event]) -> None:
        """What the locator made of the last tick."""

    def reconfigure(self, setup: Setup) -> None:
        """Go on with changed settings."""

    def reception(self) -> Reception: ...

    def close(self) -> None: ...
