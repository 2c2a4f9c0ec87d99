"""Decoding speed: against csiread on large files, and the cost of the live path.

Run `python -m benchmarks.decode`; `pip install csiread` adds the ratios. Times are CPU times, the best of five.
"""

import argparse
import importlib.util
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge.nexmon import PCAP_HEADER, FrameAssembler, PcapParser, encode_packets, pcap_records, read_capture, read_frames
from edge.radio import Channel, safe_tones

CHANNEL = Channel.parse("157/80")


def records(frames: int, chip: str, cores: int) -> bytes:
    """Pcap records of full-width frames through a channel of three paths."""
    rng, row = np.random.default_rng(0), np.arange(frames * cores)
    gains = rng.normal(size=(len(row), 3)) + 1j * rng.normal(size=(len(row), 3))
    csi = 300 * gains @ np.exp(-2j * np.pi * np.outer([0, 3, 8], np.arange(256)) / 256) * safe_tones(80)
    frame = row // cores
    header = {"time_s": frame / 100, "mac": 0x020000000001, "sequence": frame, "core": row % cores, "rssi_dbm": -50}
    return pcap_records(encode_packets(csi, **header, channel=CHANNEL, chip=chip))


def best_s(job: Callable[[], object], calls: int = 1) -> float:
    """The CPU time of one call."""
    times = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(calls):
            job()
        times.append((time.process_time() - start) / calls)
    return min(times)


def whole_file(path: Path, chip: str, cores: int, datagrams: int) -> dict[str, float]:
    """One file to complex arrays."""
    path.write_bytes(PCAP_HEADER + records(1000 // cores, chip, cores) * (datagrams // 1000))
    result = {"seconds": best_s(lambda: read_capture(path))}
    if importlib.util.find_spec("csiread"):
        import csiread

        peer_s = best_s(lambda: csiread.Nexmon(str(path), chip=chip, bw=80, if_report=False).read())
        result |= {"csiread_seconds": peer_s, "times_csiread": peer_s / result["seconds"]}
    return result


def live_batch_s(frames: int) -> float:
    """From the bytes of some four-antenna frames to `Frames`."""
    parser, assembler, batch = PcapParser(), FrameAssembler(CHANNEL), records(frames, "4366c0", 4)
    parser.push(PCAP_HEADER)
    return best_s(lambda: assembler.push(parser.push(batch)), calls=200)


def measure(datagrams: int = 100_000) -> dict[str, object]:
    """Every figure, by name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.pcap"
        int16, packed = whole_file(path, "43455c0", 1, datagrams), whole_file(path, "4366c0", 4, datagrams)
        path.write_bytes(PCAP_HEADER + records(12, "4366c0", 4))
        small_file_s = best_s(lambda: list(read_frames(path, CHANNEL)), calls=100)
    return {
        "int16": int16,
        "packed_float": packed,
        "file_of_50_kb_ms": small_file_s * 1e3,
        "4_frames_on_3_receivers_ms": 3 * live_batch_s(4) * 1e3,
        # Three receivers with 20 frames each in every tick of 10 ms.
        "core_share_at_24000_datagrams_a_second": 300 * live_batch_s(20),
    }


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--datagrams", type=int, default=100_000)
    print(json.dumps(measure(options.parse_args().datagrams), indent=2))
