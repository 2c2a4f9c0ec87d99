"""Where the daemon's frames come from: the receivers, or a recording."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from edge.live.setup import Setup
from edge.live.status import Reception
from edge.nexmon import Frames
from edge.tracking.events import Event


class Tick(NamedTuple):
    """The arguments of one `Locator.step`."""

    now_s: float
    frames: Mapping[str, Frames]
    unix_offset_s: float = 0.0


class Source(Protocol):
    """`pace` is 1, or the share of its full rate to which the locator should slow; `load` is the reason."""

    @property
    def pace(self) -> float: ...

    @property
    def load(self) -> float: ...

    def ticks(self) -> Iterator[Tick | None]:
        """At least ten a second. None only lets the daemon tend to other things."""

    def note(self, events: Sequence[Event]) -> None:
        """What the locator made of the last tick."""

    def take_up(self, setup: Setup) -> None:
        """Go on with changed settings."""

    def reception(self) -> Reception: ...

    def close(self) -> None: ...
