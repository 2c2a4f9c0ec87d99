"""One attempt at one point. It is held in memory, and owns no socket, file or clock."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from edge.nexmon import PCAP_HEADER, Packets
from edge.nexmon.widths import WIDE_FRAMES_FIX
from edge.radio import Channel
from edge.site import PointRow
from edge.survey.take import Take

FRAMES = 100
MAX_FRAMES = 10_000
# Long enough for seven of the anchor's beacons, which fix the antennas' phases.
_LEAST_S = 1.0
# A receiver that is still short when another has this many times enough does not hear the point well.
_PATIENCE = 2

AttemptState = Literal["recording", "done", "missing", "interrupted", "unheard"]


@dataclass(frozen=True)
class Progress:
    """`frames` counts the device's frames by receiver, of which each should get `needed`.

    `state` is `recording`, and then one of: `done`; `missing`, which is whole but for the receivers in `short`;
    `interrupted`, when the device fell silent on the way; `unheard`. `wide` counts the full-width frames.
    """

    state: AttemptState
    frames: dict[str, int]
    needed: int
    wide: int = 0

    @property
    def remark(self) -> str:
        """What the installer should hear of a point that is saved, if anything."""
        only_narrow = not self.wide and any(self.frames.values())
        return f"Only narrow frames came, which give coarser positions. {WIDE_FRAMES_FIX}" if only_narrow else ""

    @property
    def short(self) -> list[str]:
        return [receiver for receiver, count in self.frames.items() if count < self.needed]

    def in_words(self) -> str:
        counts = ", ".join(f"{receiver} heard only {self.frames[receiver]}" for receiver in self.short)
        return {
            "recording": "Recording: keep still.",
            "done": "Done.",
            "missing": f"Missing: of the {self.needed} frames that a point needs, {counts}.",
            "interrupted": "The device fell silent, so the point was not saved. Keep it awake and transmitting.",
            "unheard": "No receiver heard the device. Keep it awake and transmitting, on the site's WiFi.",
        }[self.state]


class Attempt:
    """Judges a `Take`, whose arguments it has, until each receiver has the `needed` frames."""

    def __init__(
        self,
        point: PointRow,
        channel: Channel,
        receivers: Iterable[str],
        mac: int,
        anchors: Collection[int],
        *,
        needed: int,
        started_s: float,
        unix_offset_s: float,
    ) -> None:
        self.point = point
        self._take = Take(channel, receivers, mac, anchors, started_s=started_s, unix_offset_s=unix_offset_s)
        self.progress = Progress("recording", dict(self._take.frames), needed)

    def hear(self, batch: Mapping[str, Packets], now_s: float) -> Progress:
        """Take in packets by receiver. Call it without any too, to notice silence."""
        if self.progress.state != "recording":
            return self.progress
        self._take.hear(batch, now_s)
        frames, needed, elapsed_s = dict(self._take.frames), self.progress.needed, now_s - self._take.started_s
        state: AttemptState = "recording"
        if self._take.fell_silent:
            state = "interrupted" if any(frames.values()) else "unheard"
        elif elapsed_s >= _LEAST_S and min(frames.values()) >= needed:
            state = "done"
        elif elapsed_s >= _PATIENCE * _LEAST_S and max(frames.values()) >= _PATIENCE * needed:
            state = "missing"
        self.progress = Progress(state, frames, needed, self._take.wide)
        return self.progress

    def captures(self) -> dict[str, bytes]:
        """A pcap file for each receiver that heard anything."""
        return {receiver: PCAP_HEADER + records for receiver, records in self._take.records().items()}
