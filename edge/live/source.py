"""Where the daemon's frames come from: the receivers, or a recording."""

from collections.abc import Iterator
from typing import Protocol

from edge.tracking.events import Event
from edge.tracking.locator import Locator
from edge.view.handle import Setup
from edge.view.status import Reception


class Source(Protocol):
    """`pace` is 1, or the share of its full rate to which the locator should slow; `load` is the reason."""

    @property
    def pace(self) -> float: ...

    @property
    def load(self) -> float: ...

    def steps(self, locator: Locator) -> Iterator[list[Event]]:
        """What the locator makes of each batch of frames: at least ten a second, also when none come."""

    def reconfigure(self, setup: Setup) -> None:
        """Go on with changed settings."""

    def reception(self) -> Reception: ...

    def close(self) -> None: ...
