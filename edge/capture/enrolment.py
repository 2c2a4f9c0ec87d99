"""The window in which strangers are counted, so that a user can pick out a new device. It lives in memory only."""

import math
from collections import defaultdict
from collections.abc import Iterable

from edge.capture.status import ENROLMENT_S, Transmitter
from edge.nexmon import Packets
from edge.nexmon.census import Census

MAX_TRANSMITTERS = 1000


def best_heard(transmitters: Iterable[Transmitter]) -> list[Transmitter]:
    """One entry per address with the highest rate and level that any receiver saw, strongest first."""
    by_mac = defaultdict(list)
    for transmitter in transmitters:
        by_mac[transmitter.mac].append(transmitter)
    merged = [
        Transmitter(
            mac=mac,
            rate_hz=max(entry.rate_hz for entry in entries),
            rssi_dbm=max((entry.rssi_dbm for entry in entries if entry.rssi_dbm is not None), default=None),
            access_point=any(entry.access_point for entry in entries),
            heard_by=sum(entry.heard_by for entry in entries),
        )
        for mac, entries in by_mac.items()
    ]
    return sorted(merged, key=lambda entry: (-(entry.rssi_dbm or -math.inf), -entry.rate_hz))[:MAX_TRANSMITTERS]


class EnrolmentWindow:
    """Times are monotonic seconds."""

    def __init__(self) -> None:
        self._opened_s = self._closes_s = -math.inf
        self._censuses: dict[str, Census] = {}

    def open(self, seconds: float, now_s: float) -> None:
        """Stay open for this long from now, but never for more than a minute."""
        if not self.left_s(now_s):
            self._opened_s = now_s
        self._closes_s = now_s + min(seconds, ENROLMENT_S)

    def left_s(self, now_s: float) -> float:
        """0 when closed, and then all that was heard is forgotten."""
        if now_s >= self._closes_s:
            self._censuses.clear()
        return max(self._closes_s - now_s, 0.0)

    def add(self, receiver: str, packets: Packets, now_s: float) -> None:
        """Count these datagrams if the window is open."""
        if self.left_s(now_s):
            self._censuses.setdefault(receiver, Census(MAX_TRANSMITTERS)).add(packets)

    def heard(self, now_s: float) -> list[Transmitter]:
        """The list so far."""
        if not self.left_s(now_s):
            return []
        open_s = max(now_s - self._opened_s, 1.0)
        return best_heard(
            Transmitter(
                mac=mac, rate_hz=tally.frames / open_s, rssi_dbm=tally.rssi_dbm, access_point=tally.access_point
            )
            for census in self._censuses.values()
            for mac, tally in census.tallies.items()
        )
