import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge.importing.sources import Source
from edge.importing.summary import summarize
from edge.nexmon import FrameAssembler, Packets, read_capture, read_frames, read_packets
from edge.nexmon.widths import WidthDetector
from edge.radio import Channel, Frames
from tests.commands import run

NARROW = ["pi_40mhz_beacons", "nexus5_80mhz_3streams", "ac86u_80mhz_narrow_frames"]
CONTROL_FRAMES = ["pi_80mhz_mixed_widths", "pi_80mhz_padded_records"]
FULL = ["nexus6p_80mhz_2x2", "ubilocate_80mhz_4x4", "ubilocate_40mhz_4x4", "ubilocate_80mhz_foreign_records"]


def frames_of(shared, name):
    path = shared / f"captures/{name}.pcap"
    return Frames.join(list(read_frames(path, Channel.from_chanspec(int(read_capture(path).chanspec[0])))))


def test_every_capture_gives_its_expected_values(shared):
    with (shared / "captures/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(lambda row: run("edge", "inspect", shared / "captures" / row["file"], "--json"), rows)
    for row, output in zip(rows, outputs, strict=True):
        summary = json.loads(output)
        assert sum(entry["datagrams"] for entry in summary.pop("transmitter_list")) == int(row["datagrams"])
        del row["note"]
        kinds = dict.fromkeys(row, float) | {"file": str, "chip": str}
        assert 0 < summary.pop("frames") <= summary["datagrams"] or not summary["datagrams"]
        assert summary == {key: kinds[key](text) if text else None for key, text in row.items()}


@pytest.mark.parametrize("name", NARROW + CONTROL_FRAMES + FULL)
def test_widths(shared, name):
    frames = frames_of(shared, name)
    assert (frames.full_width == (name in FULL)).all()
    tones = (frames.csi != 0).any(axis=1).sum(axis=1)
    assert set(tones) == ({112 if "40mhz" in name else 240} if name in FULL else {52})


@pytest.mark.parametrize("name", NARROW + FULL)
def test_widths_hold_with_noise_10_db_below_the_frame(shared, name):
    datagrams = read_capture(shared / f"captures/{name}.pcap")
    csi, rng = datagrams.csi[datagrams.stream == 0], np.random.default_rng(0)
    width_of = WidthDetector(Channel.from_chanspec(int(datagrams.chanspec[0])))
    sigma = np.sqrt((abs(csi[:, width_of.masks[0]]) ** 2).mean(axis=1, keepdims=True) / 20)
    noisy = csi + sigma * (rng.normal(size=csi.shape) + 1j * rng.normal(size=csi.shape))
    assert (width_of(noisy[:, None].astype(np.complex64)) == width_of(csi[:, None])).mean() > 0.98


def test_grouping(shared):
    assert frames_of(shared, "ac86u_20mhz_repeated_sequence").cores.tolist() == [[True, True, False, True]] * 72
    lossy = frames_of(shared, "ac86u_20mhz_missing_cores")
    assert lossy.cores.sum() == 734
    assert not lossy.csi[~lossy.cores].any()
    assert len(frames_of(shared, "nexus5_80mhz_3streams")) == 100


def test_batches_cut_anywhere_give_the_same_frames(shared):
    packets = Packets.join(list(read_packets(shared / "captures/ac86u_20mhz_missing_cores.pcap")))
    assembler = FrameAssembler(Channel.parse("6/20"))
    parts = [assembler.push(packets[row : row + 5]) for row in range(0, len(packets), 5)]
    pieces, whole = Frames.join([*parts, assembler.flush()]), frames_of(shared, "ac86u_20mhz_missing_cores")
    np.testing.assert_array_equal(pieces.csi, whole.csi)


def test_a_router_that_hides_frame_types_still_shows_the_beacons_rhythm(shared):
    for name, expected in (("ac86u_80mhz_narrow_frames", True), ("ac86u_20mhz_missing_cores", False)):
        assert (
            summarize(Source.open(shared / f"captures/{name}.pcap"))["transmitter_list"][0]["access_point"] is expected
        )
