"""A few seconds of one device, as a point, a leg or a piece of a day has them. It owns no socket, file or clock."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from edge.nexmon import FrameAssembler, Packets, pcap_records
from edge.radio import Channel
from edge.site import Site

_SILENCE_S = 4.0
_ANCHOR_DATAGRAMS = 400


class Take:
    """Keeps only the device's and the anchors' datagrams that arrive after `started_s`.

    Args:
        unix_offset_s: what turns the packets' clock into Unix time.

    Attributes:
        frames: the device's usable frames, by receiver. `wide` of them all fill the channel.
        fell_silent: the device went unheard for so long that it may be anywhere. Nothing is kept from then on.
    """

    def __init__(
        self,
        channel: Channel,
        receivers: Iterable[str],
        mac: int,
        anchors: Collection[int],
        *,
        started_s: float,
        unix_offset_s: float,
    ) -> None:
        self._channel, self._mac, self._anchors = channel, mac, anchors
        self.started_s = self._heard_s = started_s
        self._unix_offset_s = unix_offset_s
        self._assemblers = {receiver: FrameAssembler(channel) for receiver in receivers}
        self._records: dict[str, list[bytes]] = {}
        self._anchor_datagrams = Counter[tuple[str, int]]()
        self.frames, self.wide, self.fell_silent = dict.fromkeys(self._assemblers, 0), 0, False

    @classmethod
    def of(cls, site: Site, device: str, started_s: float, unix_offset_s: float) -> Take:
        mac, anchors = site.devices[device].mac, [anchor.mac for anchor in site.anchors.values()]
        return cls(site.channel, site.receivers, mac, anchors, started_s=started_s, unix_offset_s=unix_offset_s)

    def hear(self, batch: Mapping[str, Packets], now_s: float) -> None:
        """Take in packets by receiver. Call it without any too, to notice silence."""
        self.fell_silent |= now_s - self._heard_s > _SILENCE_S
        for receiver in () if self.fell_silent else batch.keys() & self.frames.keys():
            if count := self._keep(receiver, batch[receiver]):
                self.frames[receiver] += count
                self._heard_s = now_s

    def records(self) -> dict[str, bytes]:
        """The pcap records of each receiver that heard anything."""
        return {receiver: b"".join(records) for receiver, records in self._records.items()}

    def _keep(self, receiver: str, packets: Packets) -> int:
        """Returns how many usable frames of the device these were."""
        anchors = [mac for mac in self._anchors if self._anchor_datagrams[receiver, mac] < _ANCHOR_DATAGRAMS]
        packets = packets.sent_by([self._mac, *anchors])
        packets = packets.where((packets.time_s >= self.started_s) & (packets.chanspec == self._channel.chanspec))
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
        self.wide += int(frames.full_width.sum())
        return len(frames)
