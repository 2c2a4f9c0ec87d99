import gzip
import json
import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import UserError
from edge.nexmon import PCAP_HEADER, Datagrams, FrameAssembler, Packets, read_capture, read_frames, write_pcap
from edge.nexmon.extraction import extraction_parameters, stop_parameters
from edge.nexmon.samples import CHIPS, unpack
from edge.radio import Channel, Frames, format_mac, parse_mac, safe_tones
from tests.commands import command_line, refusal, run
from tests.standins.traffic import CHANNEL, frames_from, mixed, smooth_csi

A, B = 0x020000000001, 0xF20000000002


def assemble(packets, channel=CHANNEL):
    assembler = FrameAssembler(channel)
    return Frames.join([assembler.push(packets), assembler.flush()])


def rewritten(packets, change):
    """The packets with each payload passed through `change`."""
    payloads = [change(packets.buffer[at : at + size]) for at, size in zip(packets.start, packets.length, strict=True)]
    length = np.array([len(payload) for payload in payloads])
    return Packets.find(b"".join(payloads), length.cumsum() - length, length, packets.time_s)


@pytest.mark.parametrize(
    ("text", "chanspec"),
    [("6/20", 0x1006), ("40/40", 0xD926), ("48/80", 0xE32A), ("157/80", 0xE29B), ("6l", 0x1808), ("6u", 0x1904)],
)
def test_channels(text, chanspec):
    assert Channel.parse(text).chanspec == chanspec
    assert str(Channel.from_chanspec(chanspec)) == text


@pytest.mark.parametrize("text", ["37/20", "6/40", "165/80", "36/160", "", "auto"])
def test_channels_that_do_not_exist(text):
    with pytest.raises(ValueError, match=r"channel|width"):
        Channel.parse(text)


def test_addresses():
    for text in ("02-00-0A-00-00-ff", "0200.0a00.00FF", " 02000a0000ff", "2:0:a:0:0:ff"):
        assert format_mac(parse_mac(text)) == "02:00:0a:00:00:ff"
    for text in ("02:00:00:00:00", "0x0200000001", "02:00:00:00:00:0g"):
        with pytest.raises(ValueError, match="not a MAC address"):
            parse_mac(text)


@pytest.mark.parametrize(
    ("channel", "options", "expected"),
    [
        ("36/80", {}, "KuABEQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="),
        ("40/40", {}, "JtkBEQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="),
        ("6/20", {"macs": [A]}, "BhABEQAAAQACAAAAAAEAAAAAAAAAAAAAAAAAAAAAAAAAAA=="),
        ("36/80", {"core_mask": 15, "stream_mask": 15}, "KuAB/wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAyAA=="),
        (
            "36/80",
            {"core_mask": 15, "stream_mask": 7, "delay_us": 200},
            "KuABfwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAADIAA==",
        ),
        (
            "48/80",
            {"core_mask": 11, "stream_mask": 3, "first_byte": 0x88},
            "KuMBOwGIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA==",
        ),
        (
            "157/80",
            {"macs": [0x1122334455, 0xAABBAABBAABB], "first_byte": 0x88},
            "m+IBEQGIAgAAESIzRFWqu6q7qrsAAAAAAAAAAAAAAAAAAA==",
        ),
        ("149/80", {"core_mask": 15, "macs": range(A, A + 4)}, "m+ABHwAABAACAAAAAAECAAAAAAICAAAAAAMCAAAAAAQAAA=="),
    ],
)
def test_extraction_parameters_are_those_of_makecsiparams(channel, options, expected):
    assert extraction_parameters(Channel.parse(channel), **options) == expected


def test_stopping_and_too_many_addresses():
    assert stop_parameters(Channel.parse("36/80")) == "KuAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="
    assert extraction_parameters(CHANNEL, macs=range(5)) == extraction_parameters(CHANNEL)


def unpacked(word, chip):
    out = np.empty((1, 1), np.complex64)
    unpack(np.frombuffer(word, "<i4").reshape(1, 1), CHIPS[chip], out)
    return complex(out[0, 0])


def test_known_samples():
    assert unpacked(bytes.fromhex("b6433e3a"), "4366c0") == (-1679 - 270j) * 2**-10
    assert unpacked(bytes.fromhex("d83c4600"), "4358") == (-24 - 230j) * 2**-8


@given(st.binary(min_size=4, max_size=4), st.sampled_from([("4366c0", 11, 6), ("4358", 8, 5)]))
def test_any_packed_float_is_exact(word, layout):
    chip, size, exponent_size = layout
    bits = f"{int.from_bytes(word, 'little'):032b}"[-(2 * size + 2 + exponent_size) :]
    real, imaginary = ((-1) ** int(bits[at]) * int(bits[at + 1 : at + 1 + size], 2) for at in (0, size + 1))
    exponent = int(bits[-exponent_size:], 2) - int(bits[-exponent_size]) * 2**exponent_size
    assert unpacked(word, chip) == complex(real, imaginary) * 2.0**exponent


def test_one_file_may_mix_chips_widths_and_headers(tmp_path):
    narrow = Channel.parse("6/20")
    with_gains = rewritten(frames_from(B, 2, chip="43455c0"), lambda payload: payload[:18] + bytes(52) + payload[18:])
    packets = Packets.join([frames_from(A, 2, chip="43455c0", channel=narrow), frames_from(A, 1), with_gains])
    (tmp_path / "mixed.pcap").write_bytes(write_pcap(packets))
    read = read_capture(tmp_path / "mixed.pcap")
    expected = np.vstack([np.pad(smooth_csi(2, narrow), ((0, 0), (96, 96))), smooth_csi(4), smooth_csi(2)])
    np.testing.assert_allclose(read.csi, expected, atol=1)
    assert read.chip.tolist() == ["43455c0"] * 2 + ["4366c0"] * 4 + ["43455c0"] * 2
    assert read.mac.tolist() == [A] * 6 + [B] * 2
    np.testing.assert_array_equal(Datagrams.decode([packets[:2], packets[2:3], packets[3:]]).csi, read.csi)


def test_a_long_file_decodes_as_its_pieces_do(tmp_path):
    packets = frames_from(A, 600, chip="43455c0")
    (tmp_path / "long.pcap").write_bytes(write_pcap(packets))
    np.testing.assert_array_equal(read_capture(tmp_path / "long.pcap").csi, np.rint(smooth_csi(600)))
    np.testing.assert_array_equal(packets[::-2].decode(256), np.rint(smooth_csi(600))[::-2])


def test_header_a_has_no_rssi_and_its_mirror_is_undone():
    def as_header_a(payload):
        return b"\x11" * 4 + payload[4:18] + np.frombuffer(payload[18:], "<i2").reshape(-1, 2)[:, ::-1].tobytes()

    packets = frames_from(A, 3, chip="43455c0")
    old = assemble(rewritten(packets, as_header_a))
    np.testing.assert_array_equal(old.csi, assemble(packets).csi)
    assert np.isnan(old.rssi_dbm).all()


def test_a_frame_is_released_as_soon_as_its_last_core_is_in():
    packets, assembler = frames_from(A, 3), FrameAssembler(CHANNEL)
    assert [len(assembler.push(packets[row : row + 1])) for row in range(10)] == [0, 0, 0, 1, 0, 0, 0, 1, 0, 0]
    assert assembler.flush().cores.tolist() == [[True, True, False, False]]
    assert len(FrameAssembler(CHANNEL).push(frames_from(A, 1, chip="43455c0"))) == 1


def test_a_pause_parts_frames_whose_sequence_is_the_same():
    assert assemble(frames_from(A, 2, rate_hz=10, sequence=0)[[0, 1, 6, 7]]).cores.sum(axis=1).tolist() == [2, 2]


def test_cores_and_frames_of_zeros_count_as_lost():
    csi = smooth_csi(8)
    csi[2:] = 0
    csi[:, 128:131] = 999
    assert assemble(frames_from(A, 2, csi=csi)).cores.tolist() == [[True, True, False, False]]


@pytest.mark.parametrize(("width_mhz", "first"), [(20, 128), (40, 128), (80, 0)])
def test_junk_outside_the_frames_own_width_is_zeroed(width_mhz, first):
    filled = np.zeros(256, bool)
    filled[first : first + len(safe_tones(width_mhz))] = safe_tones(width_mhz)
    csi = np.where(filled, smooth_csi(4), np.random.default_rng(0).normal(size=(4, 256)))
    csi[:, ~safe_tones(80)] = 30000
    frames = assemble(frames_from(A, 1, csi=csi))
    assert ((frames.csi[0] != 0) == filled).all()
    assert frames.full_width[0] == (width_mhz == 80)


def test_a_fade_over_a_whole_block_is_not_a_narrow_frame():
    csi = smooth_csi(1) * np.where(np.arange(256) < 64, 0.03, 1)
    assert assemble(frames_from(A, 1, chip="43455c0", csi=csi)).full_width.all()


def test_reading_frames(tmp_path):
    path = tmp_path / "ap1.pcap"
    path.write_bytes(write_pcap(mixed(frames_from(A, 600), frames_from(B, 5, start_s=1.7e9 + 0.01))))
    assert Frames.join(list(read_frames(path, CHANNEL, [A]))).cores.tolist() == [[True] * 4] * 600
    assert not list(read_frames(path, CHANNEL, []))
    with pytest.raises(UserError, match="from channel 157/80, but the site's channel is 36/80"):
        list(read_frames(path, Channel.parse("36/80"), [A]))
    for empty in (b"", PCAP_HEADER):
        path.write_bytes(empty)
        assert not list(read_frames(path, CHANNEL))


def test_a_cut_off_archive_gives_what_it_holds(tmp_path):
    archive = gzip.compress(write_pcap(frames_from(A, 25)))
    (tmp_path / "cut.gz").write_bytes(archive[: len(archive) // 2])
    assert 40 < len(read_capture(tmp_path / "cut.gz")) < 60


def test_inspect_saves_what_the_library_reads(tmp_path):
    path = tmp_path / "a.pcap"
    path.write_bytes(write_pcap(mixed(frames_from(A, 300), frames_from(B, 5, start_s=1.7e9 + 0.01, rssi_dbm=np.nan))))
    listed = json.loads(run("edge", "inspect", path, "--json", "--npz", tmp_path / "a.npz"))["transmitter_list"]
    assert [(row["frames"], row["rssi_median"]) for row in listed] == [(300, -50), (5, None)]
    saved = np.load(tmp_path / "a.npz")
    for name, column in vars(read_capture(path)).items():
        np.testing.assert_array_equal(saved[name], column)
    assert format_mac(B) in run("edge", "inspect", path)
    assert "the capture itself" in refusal("edge", "inspect", path, "--npz", path)


def test_inspect_names_text_and_damage(tmp_path):
    path = tmp_path / "a.pcap"
    path.write_text("12:00:00.000000 IP 10.10.10.10.5500 > 255.255.255.255.5500: UDP, length 1042\n")
    assert "without -w" in refusal("edge", "inspect", path)
    path.write_bytes(write_pcap(frames_from(A, 1)) + struct.pack("<4I", 0, 0, 2**31, 2**31))
    assert "damaged after record 4" in refusal("edge", "inspect", path)


def test_inspect_says_why_a_capture_holds_no_csi(tmp_path):
    def reason(content):
        (path := tmp_path / "a.pcap").write_bytes(content)
        return subprocess.run(command_line("edge", "inspect", path), capture_output=True, text=True, check=True).stderr

    capture = write_pcap(frames_from(A, 1))
    foreign = reason(capture.replace(b"\x11\x11", b"hi"))
    assert "4 records" in foreign and "another program" in foreign and "mon0" not in foreign
    assert "mon0" in reason(capture[:20] + (127).to_bytes(4, "little") + capture[24:])
    assert "is empty" in reason(capture[:24])
