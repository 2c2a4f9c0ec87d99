"""The transmitters that several captures heard, and which of them could be the anchor."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from edge.nexmon.census import Census, Tally
from edge.radio import format_mac

# An idle access point sends a beacon every 102.4 ms, and a receiver misses some.
_BEACON_RATE_HZ = (7.0, 12.0)


@dataclass(frozen=True)
class Transmitter:
    """`share` is that of the receivers or captures that heard it. `still`: its channel was the same at every point."""

    mac: int
    frames: int
    share: float
    rate_hz: float
    rssi_dbm: float | None
    access_point: bool
    still: bool = False

    def __str__(self) -> str:
        level = "" if self.rssi_dbm is None else f", {self.rssi_dbm:.0f} dBm"
        remark = ", an access point" if self.access_point else ", did not move" if self.still else ""
        return f"{format_mac(self.mac)} ({self.frames} frames, {self.rate_hz:.0f} a second{level}{remark})"


def list_transmitters(censuses: Sequence[Census], still: Collection[int] = ()) -> list[Transmitter]:
    """Sum up what several receivers or captures heard, busiest first."""
    tallies: dict[int, list[Tally]] = defaultdict(list)
    for census in censuses:
        for mac, tally in census.tallies.items():
            tallies[mac].append(tally)
    heard = []
    for mac, each in tallies.items():
        levels_dbm = [level for tally in each if (level := tally.rssi_dbm) is not None]
        seconds = sum(tally.last_s - tally.first_s for tally in each)
        frames = sum(tally.frames for tally in each)
        heard.append(
            Transmitter(
                mac,
                frames,
                share=len(each) / len(censuses),
                rate_hz=(frames - len(each)) / seconds if seconds > 0 else 0.0,
                rssi_dbm=statistics.median(levels_dbm) if levels_dbm else None,
                access_point=2 * sum(tally.access_point for tally in each) >= len(each),
                still=mac in still,
            )
        )
    return sorted(heard, key=lambda transmitter: -transmitter.frames)


def propose_anchor(heard: Iterable[Transmitter]) -> Transmitter | None:
    """The sender of beacons that is heard most widely, then the loudest: a neighbour's access point is weaker.

    Captures too short to show the beacons' rhythm still show a transmitter that stays put and keeps their rate.
    """
    slowest_hz, fastest_hz = _BEACON_RATE_HZ
    steady = [
        each
        for each in heard
        if each.share >= 0.5 and (each.access_point or (each.still and slowest_hz <= each.rate_hz <= fastest_hz))
    ]
    return max(steady, key=lambda each: (round(each.share, 1), each.rssi_dbm or -200, each.frames), default=None)
