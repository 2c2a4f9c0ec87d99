"""The events that the broker has not yet acknowledged, oldest first."""

import threading
from collections import deque
from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from edge.history.visits import Crossing

MAX_WAITING = 10_000


class Waiting(NamedTuple):
    number: int
    crossing: Crossing


class Outbox:
    """For any thread. Past the bound the oldest are `dropped`. None up to the number `done` needs to be kept."""

    def __init__(self) -> None:
        self.dropped = self.done = self.newest = 0
        self._waiting: deque[Waiting] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    def numbered(self, crossings: Iterable[Crossing]) -> list[Waiting]:
        """To be added next. Only the thread that adds may call this."""
        events = [Waiting(number, crossing) for number, crossing in enumerate(crossings, self.newest + 1)]
        self.newest += len(events)
        return events

    def add(self, events: list[Waiting]) -> None:
        with self._lock:
            self._waiting += events
            self.newest = max(self.newest, events[-1].number if events else 0)
            while len(self._waiting) > MAX_WAITING:
                self.done, self.dropped = self._waiting.popleft().number, self.dropped + 1

    def after(self, number: int, most: int) -> list[Waiting]:
        with self._lock:
            if not self._waiting or self._waiting[-1].number <= number:
                return []
            return list(islice((each for each in self._waiting if each.number > number), most))

    def acknowledge(self, number: int) -> None:
        """This one, and all before it."""
        with self._lock:
            self.done = max(self.done, number)
            while self._waiting and self._waiting[0].number <= number:
                self._waiting.popleft()

    def keep_only(self, devices: Collection[str]) -> None:
        with self._lock:
            self._waiting = deque(each for each in self._waiting if each.crossing.device in devices)
