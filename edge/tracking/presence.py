"""What the locator keeps of a device that is online, and which zone its positions put it in."""

import math
from dataclasses import dataclass, field

from edge.model.quality import Quality
from edge.tracking.twins import JumpCount

_BRIDGED_S = 3.0  # after a trusted position, whatever the doubtful ones say
_LONGEST_DOUBT_S = 10.0  # while they agree with the zone


@dataclass(slots=True)
class Presence:
    seen_s: float = -math.inf
    xy_m: tuple[float, float] = (0.0, 0.0)
    floor: str | None = None
    zone: str | None = None
    jumps: JumpCount = field(default_factory=JumpCount)
    _trusted_s: float = -math.inf
    _doubted_since_s: float = math.inf

    @staticmethod
    def resumed(time_s: float, floor: str | None, zone: str) -> Presence:
        """After a restart the receivers come back one by one, so the first positions are often doubtful."""
        return Presence(floor=floor, zone=zone, _trusted_s=time_s)

    def reach(self, floor: str | None) -> None:
        """No zone is kept on another floor."""
        if floor != self.floor:
            self.floor, self.zone = floor, None

    def move(self, time_s: float, xy_m: tuple[float, float], quality: Quality, found: str | None) -> None:
        """Take a position in the zone `found`. A doubtful one enters none, and keeps the last only for a while."""
        self.seen_s, self.xy_m = time_s, xy_m
        if quality == "ok":
            self.zone, self._trusted_s, self._doubted_since_s = found, time_s, math.inf
            return
        self._doubted_since_s = min(self._doubted_since_s, time_s)
        confirmed = found == self.zone and time_s - self._doubted_since_s < _LONGEST_DOUBT_S
        if quality == "outside" or not (confirmed or time_s - self._trusted_s < _BRIDGED_S):
            self.zone = None
