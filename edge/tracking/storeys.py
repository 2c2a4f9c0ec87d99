"""Which floor a tracked device is said to be on. It takes a move to leave one, so a still device keeps its own."""

import math
from dataclasses import dataclass

_DOUBTED_BELOW = 0.1  # of the heat map, on the floor that is held
_DOUBTED_FOR_S = 0.6
_REFUTED_BELOW = 1e-6  # which corrects a wrong first position, too


@dataclass(slots=True)
class HeldFloor:
    number: int | None = None
    _doubted_s: float = math.inf  # since when
    _has_moved: bool = False  # since then

    def after(self, time_s: float, moved: bool, shares: list[float]) -> int:
        """The floor's number, given each floor's share of the newest heat map."""
        own = 0.0 if self.number is None else shares[self.number] / sum(shares)
        if own < _DOUBTED_BELOW:
            self._doubted_s, self._has_moved = min(self._doubted_s, time_s), self._has_moved or moved
        lasted = time_s - self._doubted_s >= _DOUBTED_FOR_S
        leaves = (lasted and self._has_moved) or (own < _REFUTED_BELOW and (lasted or moved))
        if self.number is None or leaves:
            self.number = shares.index(max(shares))
        if leaves or own >= _DOUBTED_BELOW:
            self._doubted_s, self._has_moved = math.inf, False
        return self.number
