"""What the live locator has asked the broker to retain, kept in the state folder.

A broker may forget it, or hold another's version of it, and cannot tell which topics were this box's before a renaming.
"""

import contextlib
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from edge.files import write_atomically
from edge.history.visits import Visit
from edge.problems import Message

MEMORY_FILE = "published.json"
# Between two writes, for each device: a few are up to date at once, and 200 do not wear out an SD card.
_PAUSE_S_PER_DEVICE = 0.05
# A change of zones and floors alone can wait, since the visits have it.
_MOVES_PAUSE_S = 600.0


class Published(Message):
    """`devices` holds the retained payloads by device and leaf. `topics` lists every retained one."""

    devices: dict[str, dict[str, str]] = {}  # noqa: RUF012 (pydantic copies defaults)
    topics: frozenset[str] = frozenset()

    def but_for_moves(self) -> object:
        return self.topics, {name: states.get("availability") for name, states in self.devices.items()}


class Memory:
    """Set `published` from any thread. With a `file`, it is written there on a thread of its own when it changes."""

    def __init__(self, file: Path | None = None) -> None:
        self.published = Published()
        self._closing, self._writer = threading.Event(), None
        if file:
            with contextlib.suppress(OSError, ValueError):  # then the broker's version counts
                self.published = Published.model_validate_json(file.read_bytes())
            self._writer = threading.Thread(target=self._keep, args=(file, self.published), name="memory", daemon=True)
            self._writer.start()

    @property
    def pause_s(self) -> float:
        return _PAUSE_S_PER_DEVICE * max(len(self.published.devices), 1)

    def catch_up(self, ongoing: Mapping[str, Visit]) -> None:
        """The visits are written sooner. With them, the zones after a kill agree with the events that were sent."""
        devices = dict(self.published.devices)
        for name in devices.keys() & ongoing.keys():
            visit = ongoing[name]
            states = {"availability": "online", "zone": visit.zone or ""}
            devices[name] = devices[name] | states | ({"floor": visit.floor} if visit.floor else {})
        self.published = Published(devices=devices, topics=self.published.topics)

    def close(self) -> None:
        self._closing.set()
        if self._writer:
            self._writer.join()

    def _keep(self, file: Path, written: Published) -> None:
        closing, written_s = False, time.monotonic()
        while not closing:
            closing = self._closing.wait(self.pause_s)
            published, hurried = self.published, closing or time.monotonic() - written_s > _MOVES_PAUSE_S
            if published == written or (not hurried and published.but_for_moves() == written.but_for_moves()):
                continue
            try:
                write_atomically(file, published.model_dump_json().encode(), secret=True)
                written, written_s = published, time.monotonic()
            except OSError:
                with contextlib.suppress(OSError):
                    file.unlink()  # on a full disk: an outdated one would overrule the broker's
