"""What `edge inspect` tells and saves about a capture. Both are streamed."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Array
from edge.errors import UserError
from edge.files import write_atomically
from edge.importing.sources import Source
from edge.nexmon.arrays import NO_ADDRESS
from edge.nexmon.census import Census, median_of_counts
from edge.nexmon.datagrams import Datagrams
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.pcap import CSI_PORT, PcapParser
from edge.nexmon.reading import read_packets
from edge.radio.address import format_mac
from edge.radio.channel import Channel

MAX_TRANSMITTERS = 20_000
# Sample slots on either side of the centre whose ratio shows that two decoders agree.
_RATIO_TONE = 10
# Bare 802.11, and with radiotap headers: what a monitor interface gives.
_MONITOR_LINK_TYPES = {105, 127}


def summarize(source: Source) -> dict[str, Any]:
    """The keys of `edge inspect --json`. Where a file mixes chips or channels, the commonest is named."""
    path, census, first = source.path, Census(MAX_TRANSMITTERS), NO_PACKETS
    counts: dict[str, Counter[Any]] = {name: Counter() for name in ("chip", "chanspec", "core", "stream", "rssi_dbm")}
    datagrams: Counter[int] = Counter()
    for packets in source.packets():
        first = first or packets[:1]
        census.add(packets)
        datagrams.update(_count(packets.mac))
        if len(datagrams) > MAX_TRANSMITTERS:
            fix = "Cut it into shorter files with `tcpdump -r FILE -w PART -C 100`."
            raise UserError(path, f"it is past the limit of {MAX_TRANSMITTERS} transmitters", fix)
        for name, counter in counts.items():
            counter.update(_count(getattr(packets, name)))
    channel = Channel(counts["chanspec"].most_common(1)[0][0]) if first else None
    listed = []
    for mac, count in datagrams.most_common():
        tally = census.tallies.get(mac)
        listed.append(
            {
                "mac": None if source.arrays and mac == NO_ADDRESS else format_mac(mac),
                "datagrams": count,
                "frames": tally.frames if tally else 0,
                "rssi_median": tally and tally.rssi_dbm,
                "access_point": bool(tally and tally.access_point),
            }
        )
    return {
        "file": path.name,
        "chip": counts["chip"].most_common(1)[0][0] if first and not source.arrays else source.chip,
        "bandwidth_mhz": channel and channel.width_mhz,
        "channel": channel.primary if channel and source.names_channel else None,
        "frames": sum(tally.frames for tally in census.tallies.values()),
        "datagrams": datagrams.total(),
        "transmitters": len(datagrams),
        "cores": len(counts["core"]),
        "streams": len(counts["stream"]),
        "rssi_median": median_of_counts(counts["rssi_dbm"]),
        "first_amplitude_ratio": _amplitude_ratio(first) if first else None,
        "transmitter_list": listed,
    }


def why_no_csi(path: Path) -> str:
    """The cause and the fix, for a capture that has no datagram."""
    parser = PcapParser()
    next(read_packets(path, parser=parser), None)
    if parser.link_types & _MONITOR_LINK_TYPES:
        return "it was recorded on a monitor interface. Record on the patched radio's own interface, never on mon0."
    if not parser.records:
        return "it is empty. Check that the radio is armed, on the right channel, and that something transmits."
    return (
        f"none of its {parser.records} records is a whole Nexmon datagram. They may be from another program, also on "
        f"UDP port {CSI_PORT}, or from an unknown firmware. Record the patched radio with `tcpdump -s 0`."
    )


def _count(column: Array) -> dict[Any, int]:
    """How often each value but NaN occurs."""
    values, counts = np.unique(column[column == column], return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _amplitude_ratio(packets: Packets) -> float | None:
    csi = Datagrams.decode([packets]).csi[0].tolist()
    above, below = abs(csi[len(csi) // 2 + _RATIO_TONE]), abs(csi[len(csi) // 2 - _RATIO_TONE])
    return round(above / below, 4) if below else None


def save_npz(source: Source, out: Path) -> None:
    """Write a numpy archive, which is a capture too: by datagram from Nexmon, and by frame from another chip's log."""
    if out.exists() and out.samefile(source.path):
        raise UserError(out, "this is the capture itself", "Give --npz another name, such as csi.npz.")
    if source.arrays is None:
        _save_datagrams(source.path, out)
    elif source.chip:
        arrays: dict[str, Any] = vars(source.arrays) | {"channel": source.arrays.channel and str(source.arrays.channel)}
        np.savez(content := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
        write_atomically(out, content.getvalue())
    else:
        raise UserError(source.path, "these are arrays already", "Leave out --npz, and read them with numpy.load.")


def _save_datagrams(path: Path, out: Path) -> None:
    """The columns of `Datagrams`, with one pass over the capture for each."""
    shapes = [(len(packets), int(packets.tone_count.max())) for packets in read_packets(path)]
    rows, tones = sum(count for count, _ in shapes), max((tones for _, tones in shapes), default=0)

    def batches() -> Iterator[Packets]:
        """The rows that were counted, although a capture that is being recorded grows."""
        for (count, _), packets in zip(shapes, read_packets(path), strict=False):
            yield packets[:count]

    def column_of(packets: Packets, name: str) -> Array:
        return packets.decode(tones) if name == "csi" else getattr(packets, name)

    partial = out.with_name(f".{out.name}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name in (column.name for column in fields(Datagrams)):
                kind = column_of(NO_PACKETS, name)
                header = np.lib.format.header_data_from_array_1_0(kind) | {"shape": (rows, *kind.shape[1:])}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    for packets in batches():
                        member.write(column_of(packets, name).tobytes())
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
