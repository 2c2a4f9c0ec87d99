"""Capture files, streamed."""

import gzip
import logging
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from edge.errors import UserError
from edge.nexmon.arrays import NO_ADDRESS
from edge.nexmon.assembly import FrameAssembler, makes_frames
from edge.nexmon.datagrams import Datagrams
from edge.nexmon.npz import is_npz, read_npz
from edge.nexmon.packets import Packets
from edge.nexmon.pcap import CaptureFormatError, NotACaptureError, PcapParser, is_pcap
from edge.radio import Frames
from edge.radio.channel import Channel, describe_chanspec

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20


def read_packets(
    path: Path | str,
    chunk_bytes: int = CHUNK_BYTES,
    parser: PcapParser | None = None,
    *,
    channel: Channel | None = None,
    owner: int = NO_ADDRESS,
) -> Iterator[Packets]:
    """The CSI datagrams of a pcap, a pcapng, either gzipped, or a numpy archive, in batches that are never empty.

    Other records and a cut-off last record are passed over. A new `parser`, if given, tells of them afterwards.
    Arrays that name no channel are taken to be from `channel`, and those that name no sender from `owner`.
    """
    with _explained(path), Path(path).open("rb") as file:
        if is_npz(file.peek(4)):
            yield from read_npz(path, channel, owner)
            return
        chunks = _unzipped(file, chunk_bytes) if _is_gzipped(file) else iter(lambda: file.read(chunk_bytes), b"")
        yield from filter(len, map((parser or PcapParser()).push, chunks))


def read_capture(path: Path | str) -> Datagrams:
    """Every CSI datagram of a file, decoded. It takes twice the file's size in memory."""
    size = Path(path).stat().st_size
    if size > CHUNK_BYTES:
        with _explained(path), Path(path).open("rb") as file:
            if is_pcap(file.peek(4)):
                return Datagrams.decode(PcapParser().parse_file(file), size)
    return Datagrams.decode(read_packets(path), size)


def read_frames(
    path: Path | str,
    channel: Channel,
    macs: Collection[int] | None = None,
    chunk_bytes: int = CHUNK_BYTES,
    owner: int = NO_ADDRESS,
) -> Iterator[Frames]:
    """The frames that `macs` (None: anyone) sent on `channel`, in batches that are never empty.

    A file that holds only other channels' datagrams is refused. Arrays that name no sender are `owner`'s, or else
    those of the only one of `macs`.
    """
    owner = owner or (next(iter(macs)) if macs and len(macs) == 1 else NO_ADDRESS)
    assembler, batches = FrameAssembler(channel), read_packets(path, chunk_bytes, channel=channel, owner=owner)
    yield from filter(len, map(assembler.push, on_channel(batches, path, channel, macs)))
    if frames := assembler.flush():
        yield frames


def on_channel(
    batches: Iterable[Packets], path: Path | str, channel: Channel, macs: Collection[int] | None
) -> Iterator[Packets]:
    """Those of a file's datagrams that the frames of `read_frames` are made of."""
    heard_channel, other_chanspec = False, None
    for packets in batches:
        heard_channel = heard_channel or channel.chanspec in packets.chanspec
        other_chanspec = int(packets.chanspec[0])
        if macs is not None:
            packets = packets.sent_by(macs)
        if packets := packets.where(makes_frames(packets, channel)):
            yield packets
    if other_chanspec is not None and not heard_channel:
        raise UserError(
            path,
            f"its frames are from channel {describe_chanspec(other_chanspec)}, but the site's channel is {channel}",
            f"Record again on {channel}, or correct `channel` in site.toml: fingerprints do not carry across channels.",
        )


@contextmanager
def _explained(path: Path | str) -> Iterator[None]:
    try:
        yield
    except NotACaptureError as error:
        fix = (
            "Record a Nexmon radio with `tcpdump -w FILE dst port 5500`: without -w, it prints text that holds no CSI. "
            "Another radio's frames go into a .npz file: see docs/captures.md."
        )
        raise UserError(path, str(error), fix) from error
    except (CaptureFormatError, gzip.BadGzipFile, zlib.error) as error:
        fix = "The file is damaged. Copy it again, or save its sound part with `tcpdump -r FILE -w NEW`."
        raise UserError(path, str(error), fix) from error


def _is_gzipped(file: BufferedReader) -> bool:
    return file.peek(2).startswith(b"\x1f\x8b")


def _unzipped(file: BufferedReader, chunk_bytes: int) -> Iterator[bytes]:
    # Collected piece by piece, since one large read loses all that it has when the archive is cut off.
    chunk = bytearray()
    try:
        with gzip.open(file) as unzipped:
            while piece := unzipped.read1(chunk_bytes):
                chunk += piece
                if len(chunk) >= chunk_bytes:
                    yield bytes(chunk)
                    chunk.clear()
    except EOFError:
        log.warning("%s: the archive is cut off; using what comes before.", file.name)
    yield bytes(chunk)
