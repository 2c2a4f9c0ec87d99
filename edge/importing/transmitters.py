"""The transmitters that several captures heard."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from edge.nexmon.census import Census, Tally, shows_beacons_often
from edge.radio import format_mac

# An idle access point sends a beacon every 102.4 ms, and a receiver misses some.
_SLOWEST_BEACONS_HZ, _FASTEST_BEACONS_HZ = 7.0, 12.0


@dataclass(frozen=True)
class Transmitter:
    """`heard_by` counts the captures that hold it. `still`: its channel was the same at every point."""

    mac: int
    frames: int
    heard_by: int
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
        rate_hz = (frames - len(each)) / seconds if seconds > 0 else 0.0
        # Captures too short to show the beacons' rhythm still show a transmitter that stays put and keeps their rate.
        idles_in_place = mac in still and _SLOWEST_BEACONS_HZ <= rate_hz <= _FASTEST_BEACONS_HZ
        heard.append(
            Transmitter(
                mac,
                frames,
                heard_by=len(each),
                rate_hz=rate_hz,
                rssi_dbm=statistics.median(levels_dbm) if levels_dbm else None,
                access_point=idles_in_place or shows_beacons_often(sum(t.access_point for t in each), len(each)),
                still=mac in still,
            )
        )
    return sorted(heard, key=lambda transmitter: -transmitter.frames)
