"""A day in the making: a device that is carried about, with no word on where it is."""

from collections.abc import Mapping
from pathlib import Path

from edge.model.state import State
from edge.nexmon import Packets
from edge.site import Site
from edge.survey.bookmark import read_bookmark, write_bookmark
from edge.survey.growing import GrowingCaptures
from edge.survey.take import Take

DAY_S = 600.0  # enough to learn a room from
_TAKE_S = 3.0


class DayRecorder:
    """Made by `open_day`. Times are `time.monotonic`. `heard_s` is how much is saved; silence does not count."""

    def __init__(self, state: State, folder: Path, site: Site, device: str) -> None:
        self.folder, self.device, self.heard_s = folder, device, read_bookmark(folder).heard_s
        self._captures = GrowingCaptures(state, folder, site, device)
        self.take: Take | None = None

    def start(self, now_s: float) -> None:
        self.take = self._captures.new_take(now_s)

    def hear(self, batch: Mapping[str, Packets], now_s: float) -> None:
        if self.take:
            self.take.hear(batch, now_s)

    def is_due(self, now_s: float) -> bool:
        return self.take is not None and now_s - self.take.started_s >= _TAKE_S

    def save(self, now_s: float) -> bool:
        """Add what has come, and go on. False if nothing came of the device."""
        take, self.take = self.take, self._captures.new_take(now_s)
        if take is None or not any(take.frames.values()):
            return False
        heard_s = round(self.heard_s + now_s - take.started_s, 2)
        with self._captures.changing(take) as folder:
            write_bookmark(folder, heard_s=heard_s)
        self.heard_s = heard_s
        return True

    def pause(self) -> None:
        self.take = None
