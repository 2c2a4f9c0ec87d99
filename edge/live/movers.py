"""Which devices are on the move, and so are worth pinging at the full rate."""

import math
from collections.abc import Iterable

from edge.tracking.events import Event, Position

# A device has moved once it is this far from where it last did, and further than its positions scatter.
_LEAST_MOVE_M, _LEAST_MOVE_RADII = 0.5, 2.0
# Longer than a walker's pause at a door.
_RESTS_AFTER_S = 10.0


class Movers:
    """Times are monotonic seconds."""

    def __init__(self) -> None:
        self._places_m: dict[str, tuple[float, float]] = {}
        self._moved_s: dict[str, float] = {}

    def note(self, events: Iterable[Event], now_s: float) -> None:
        for event in events:
            if isinstance(event, Position):
                way_m = math.dist(self._places_m.get(event.device, (math.inf, math.inf)), (event.x, event.y))
                if way_m > max(_LEAST_MOVE_M, _LEAST_MOVE_RADII * event.accuracy_m):
                    self._places_m[event.device], self._moved_s[event.device] = (event.x, event.y), now_s

    def moving(self, now_s: float) -> list[str]:
        """By name. One that has just been located for the first time counts."""
        return [device for device, moved_s in self._moved_s.items() if now_s - moved_s < _RESTS_AFTER_S]
