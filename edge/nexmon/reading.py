"""Capture files, streamed."""

import gzip
import logging
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from edge.errors import UserError
from edge.nexmon.channel import Channel, describe_chanspec
from edge.nexmon.datagrams import Datagrams
from edge.nexmon.frames import FrameAssembler, Frames
from edge.nexmon.packets import Packets
from edge.nexmon.pcap import CaptureFormatError, NotACaptureError, PcapParser

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20


def read_packets(path: Path | str, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Packets]:
    """The CSI datagrams of a pcap or pcapng file, gzipped or not, in batches that are never empty.

    Other records and a cut-off last record are passed over.
    """
    parser = PcapParser()
    try:
        for chunk in _chunks(Path(path), parser, chunk_bytes):
            if packets := parser.push(chunk):
                yield packets
    except NotACaptureError as error:
        fix = "Record with `tcpdump -w FILE dst port 5500`: without -w, tcpdump prints text that holds no CSI."
        raise UserError(path, str(error), fix) from error
    except (CaptureFormatError, gzip.BadGzipFile, zlib.error) as error:
        fix = "The file is damaged. Copy it again, or save its sound part with `tcpdump -r FILE -w NEW`."
        raise UserError(path, str(error), fix) from error


def _chunks(path: Path, parser: PcapParser, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield from iter(lambda: file.read(parser.aligned(size)), b"")
            return
        # Collected piece by piece, since one large read loses all that it has when the archive is cut off.
        chunk = bytearray()
        try:
            with gzip.open(file) as unzipped:
                while piece := unzipped.read1(size):
                    chunk += piece
                    if len(chunk) >= size:
                        yield bytes(chunk)
                        chunk.clear()
        except EOFError:
            log.warning("%s: the archive is cut off; using what comes before.", path)
        yield bytes(chunk)


def read_capture(path: Path | str) -> Datagrams:
    """Every CSI datagram of a file, decoded. It takes twice the file's size in memory."""
    return Datagrams.decode(read_packets(path, 2 * CHUNK_BYTES), Path(path).stat().st_size)


def read_frames(path: Path | str, channel: Channel, macs: Collection[int] | None = None) -> Iterator[Frames]:
    """The frames that `macs` (None: anyone) sent on `channel`, in batches that are never empty.

    A file that holds only other channels' datagrams is refused.
    """
    assembler, heard_channel, other_chanspec = FrameAssembler(channel), False, None
    for packets in read_packets(path):
        heard_channel = heard_channel or channel.chanspec in packets.chanspec
        other_chanspec = int(packets.chanspec[0])
        if frames := assembler.push(packets if macs is None else packets.sent_by(macs)):
            yield frames
    if frames := assembler.flush():
        yield frames
    if other_chanspec is not None and not heard_channel:
        raise UserError(
            path,
            f"its frames are from channel {describe_chanspec(other_chanspec)}, but the site's channel is {channel}",
            f"Record again on {channel}, or correct `channel` in site.toml: fingerprints do not carry across channels.",
        )
