"""One attempt at one point. It is held in memory, and owns no socket, file or clock."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from edge.nexmon import PCAP_HEADER, FrameAssembler, Packets, pcap_records
from edge.nexmon.widths import WIDE_FRAMES_FIX
from edge.radio import Channel
from edge.site import PointRow

FRAMES = 100
MAX_FRAMES = 10_000
# Long enough for seven of the anchor's beacons, which fix the antennas' phases.
_LEAST_S = 1.0
_SILENCE_S = 4.0
# A receiver that is still short when another has this many times enough does not hear the point well.
_PATIENCE = 2
_ANCHOR_DATAGRAMS = 400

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
        counts = ", ".join(f"{receiver} {self.frames[receiver]}" for receiver in self.short)
        return {
            "recording": "Recording: keep still.",
            "done": "Done.",
            "missing": f"Missing: of {self.needed} frames, too few came from {counts}.",
            "interrupted": "The device fell silent, so the point was not saved. Keep it awake and transmitting.",
            "unheard": "No receiver heard the device. Keep it awake and transmitting, on the site's WiFi.",
        }[self.state]


class Attempt:
    """Keeps only the device's and the anchors' datagrams that arrive after `started_s`.

    Args:
        unix_offset_s: what turns the packets' clock into Unix time.
    """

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
        self.point, self._channel, self._mac, self._anchors = point, channel, mac, anchors
        self._started_s = self._heard_s = started_s
        self._unix_offset_s = unix_offset_s
        self._assemblers = {receiver: FrameAssembler(channel) for receiver in receivers}
        self._records: dict[str, list[bytes]] = {}
        self._wide = 0
        self._anchor_datagrams = Counter[tuple[str, int]]()
        self.progress = Progress("recording", dict.fromkeys(self._assemblers, 0), needed)

    def hear(self, batch: Mapping[str, Packets], now_s: float) -> Progress:
        """Take in packets by receiver. Call it without any too, to notice silence."""
        if self.progress.state != "recording":
            return self.progress
        frames, needed = dict(self.progress.frames), self.progress.needed
        # Judged before the new packets: after a long pause, the device may be anywhere.
        silent = now_s - self._heard_s > _SILENCE_S
        for receiver in () if silent else batch.keys() & frames.keys():
            if count := self._keep(receiver, batch[receiver]):
                frames[receiver], self._heard_s = frames[receiver] + count, now_s
        state: AttemptState = "recording"
        if silent:
            state = "interrupted" if any(frames.values()) else "unheard"
        elif now_s - self._started_s >= _LEAST_S and min(frames.values()) >= needed:
            state = "done"
        elif now_s - self._started_s >= _PATIENCE * _LEAST_S and max(frames.values()) >= _PATIENCE * needed:
            state = "missing"
        self.progress = Progress(state, frames, needed, self._wide)
        return self.progress

    def captures(self) -> dict[str, bytes]:
        """A pcap file for each receiver that heard anything."""
        return {receiver: b"".join([PCAP_HEADER, *records]) for receiver, records in self._records.items()}

    def _keep(self, receiver: str, packets: Packets) -> int:
        """Returns how many usable frames of the device these were."""
        anchors = [mac for mac in self._anchors if self._anchor_datagrams[receiver, mac] < _ANCHOR_DATAGRAMS]
        packets = packets.sent_by([self._mac, *anchors])
        packets = packets.where((packets.time_s >= self._started_s) & (packets.chanspec == self._channel.chanspec))
        if not packets:
            return 0
        self._records.setdefault(receiver, []).append(
            pcap_records(packets.stamped(packets.time_s + self._unix_offset_s))
        )
        self._anchor_datagrams.update((receiver, mac) for mac in packets.sent_by(anchors).mac.tolist())
        own = packets.sent_by([self._mac])
        if not own:
            return 0
        frames = self._assemblers[receiver].push(own)
        self._wide += int(frames.full_width.sum())
        return len(frames)
