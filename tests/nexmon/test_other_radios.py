"""Arrays, Intel 5300 logs and ESP32 tables give the frames that they hold."""

import json
import shutil

import numpy as np
import pytest

from edge import api
from edge.errors import UserError
from edge.importing.draft import draft_site
from edge.importing.sources import Source
from edge.importing.summary import save_npz, summarize
from edge.nexmon import read_frames
from edge.radio import Channel, Frames, safe_tones
from edge.radio.regrid import on_all_tones
from edge.site import load_site, load_survey
from tests.commands import run
from tests.standins.other_radios import ESP32_HEADER, echoes, esp32_line, intel_record, npz

NARROW, ALL_64 = Channel.parse("6/20"), np.arange(-32, 32)
SOUND = {"csi": echoes(ALL_64), "time_s": np.arange(6) / 10}
GROUPS_20, GROUPS_40 = np.r_[-28:-1:2, -1:28:2, 28], np.r_[-58:59:4]


def frames_of(path, channel=NARROW, **options):
    return Frames.join(list(read_frames(path, channel, **options)))


def saved(tmp_path, content, name="ap1.npz"):
    (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


@pytest.mark.parametrize("antennas", [1, 2, 3, 4])
def test_arrays_are_frames(tmp_path, antennas):
    csi, rssi_dbm = echoes(ALL_64, 700, antennas), np.resize([-50, np.nan], 700)
    path = saved(tmp_path, npz(csi=csi, time_s=np.zeros(700), rssi_dbm=rssi_dbm))
    frames = frames_of(path, macs=[7])
    assert frames.csi == pytest.approx(csi * safe_tones(20), abs=2e-3)
    np.testing.assert_array_equal(frames.rssi_dbm, rssi_dbm)
    assert set(frames.mac) == {7}


@pytest.mark.parametrize(
    "changes",
    [
        {"csi": np.asfortranarray(SOUND["csi"]), "time_s": SOUND["time_s"][None], "tones": ALL_64[:, None] * 1.0},
        {"csi": SOUND["csi"].astype(">c8"), "mac": "00:00:00:00:00:07", "rssi_dbm": -50, "channel": 6},
        {"csi": SOUND["csi"] * 1e-12, "mac": [b"00-00-00-00-00-07"] * 6},
        {"csi": SOUND["csi"] * 1e20, "mac": np.full(6, 7.0), "notes": np.array([{}])},
    ],
)
def test_arrays_as_scripts_save_them(tmp_path, changes):
    csi = frames_of(saved(tmp_path, npz(**SOUND | changes)), macs=[7]).csi
    assert csi / csi[:, :1, 40:41] == pytest.approx(
        SOUND["csi"] * safe_tones(20) / SOUND["csi"][:, :1, 40:41], rel=0.02
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"csi": SOUND["csi"].swapaxes(1, 2)}, "not .frames, antennas, tones"),
        ({"csi": SOUND["csi"][..., :30]}, "`tones` must give their numbers"),
        ({"csi": SOUND["csi"][..., :56], "tones": np.arange(56)}, "Tones count from its centre"),
        ({"csi": np.array([None])}, "cannot be of the type object"),
        ({"tones": ALL_64[::-1]}, "rising"),
        ({"time_s": np.arange(5)}, r"needs \(6,\)"),
        ({"time_s": np.arange(6) + 1.7e12}, "not seconds"),
        ({"rssi_dbm": 40}, "below zero"),
        ({"channel": "11"}, "from channel 11/20"),
    ],
)
def test_arrays_that_would_be_misread_are_refused(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        frames_of(saved(tmp_path, npz(**SOUND | changes)))


@pytest.mark.parametrize(("width_mhz", "tones"), [(20, GROUPS_20), (40, GROUPS_40), (80, np.r_[-122:123:4])])
def test_tones_in_groups_are_filled_in_across_the_standards_rotation(width_mhz, tones):
    safe = safe_tones(width_mhz)
    numbers = np.arange(len(safe)) - len(safe) // 2
    whole = echoes(numbers) * np.where(numbers < numbers[0] + 64, 1j if width_mhz == 40 else -1, 1)
    misses = (on_all_tones(whole[..., tones - numbers[0]], tones, width_mhz) - whole)[..., safe]
    assert np.sqrt(np.mean(abs(misses) ** 2)) < 0.02


def test_the_archive_of_each_real_capture_gives_its_frames_again(tmp_path, shared):
    for path in sorted(shared.glob("captures/[!n]*.pcap")) + sorted(shared.glob("captures/nexus*.pcap")):
        save_npz(Source.open(path), archive := tmp_path / "ap1.npz")
        channel = Channel.from_chanspec(int(np.load(archive)["chanspec"][0]))
        ours, theirs = frames_of(archive, channel), frames_of(path, channel)
        for column in ("csi", "time_s", "mac", "rssi_dbm"):
            np.testing.assert_array_equal(getattr(ours, column), getattr(theirs, column), path.name)


def test_a_survey_and_a_walk_from_arrays_without_addresses_are_located_as_from_captures(trained, tmp_path):
    site = load_site(trained.site)
    phone = next(iter(site.devices.values())).mac
    for name in ("check", "walk"):
        for path in shutil.copytree(trained.site / name, tmp_path / name).rglob("*.pcap"):
            frames = frames_of(path, site.channel, macs=[phone])
            np.savez(path.with_suffix(".npz"), csi=frames.csi, time_s=frames.time_s, rssi_dbm=frames.rssi_dbm)
            path.unlink()
    for locate, name in ((api.locate, "check"), (api.replay, "walk")):
        ours, theirs = (list(locate(folder / name, trained.adapted_state)) for folder in (tmp_path, trained.site))
        assert len(ours) == pytest.approx(len(theirs), rel=0.02)
        assert np.median([min(np.hypot(a.x - b.x, a.y - b.y) for b in theirs) for a in ours]) < 0.05


def test_an_intel_log_is_read_past_damage_and_its_clocks_overflow(tmp_path, caplog):
    csi = (30 * echoes(GROUPS_40)).round()
    records = [intel_record(each, 2**32 + 1000 * (row - 3), wide=True, order=(1, 2, 0)) for row, each in enumerate(csi)]
    records[5] = intel_record(csi[5], 2000, wide=True, order=(1, 0))
    too_many_antennas = records[0][:11] + b"\x09" + records[0][12:]
    log = [*records[:2], too_many_antennas, intel_record(csi[0], 0), *records[2:], records[0][:50]]
    arrays = Source.open(saved(tmp_path, b"".join(log), "log.dat")).arrays
    csi[5, 2] = 0
    np.testing.assert_array_equal(arrays.csi, csi)
    assert np.diff(arrays.time_s) == pytest.approx(0.001)
    assert (arrays.tones.tolist(), set(arrays.rssi_dbm)) == (GROUPS_40.tolist(), {-44})
    assert "left out 2 of 8" in caplog.text


@pytest.mark.parametrize("secondary", [0, 1])
@pytest.mark.parametrize(("header", "between"), [(ESP32_HEADER, ","), ("", " ")])
def test_an_esp32_table_is_read_among_the_chips_other_output(tmp_path, header, between, secondary):
    csi = (30 * echoes(ALL_64, antennas=1)).round()
    lines = [esp32_line(each[0], 10_000 * row, secondary=secondary, between=between) for row, each in enumerate(csi)]
    text = "".join(["I (5081) wifi: connected\n", header, lines[0][:200], *lines, lines[0][:-30]])
    path = saved(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig"), "log.csv")
    save_npz(Source.open(path), tmp_path / "ap1.npz")
    frames = frames_of(tmp_path / "ap1.npz")
    assert frames.csi == pytest.approx(csi * safe_tones(20), abs=1.5)
    assert (frames.time_s[-1], set(frames.mac), set(frames.rssi_dbm)) == (0.05, {0x020000000001}, {-55})


def test_real_logs_are_described(shared):
    import csiread

    intel = json.loads(run("edge", "inspect", path := shared / "captures/intel5300_40mhz_3x2.dat", "--json"))
    assert [intel[key] for key in ("chip", "frames", "cores", "bandwidth_mhz", "channel")] == [
        "Intel 5300",
        152,
        3,
        40,
        None,
    ]
    (whole := csiread.Intel(str(path), if_report=False)).read()
    arrays = Source.open(path).arrays
    np.testing.assert_array_equal(arrays.csi, whole.csi[..., 0].swapaxes(1, 2))
    assert arrays.rssi_dbm == pytest.approx(whole.get_total_rss())
    esp32 = summarize(Source.open(shared / "captures/esp32_made_up.csv"))
    assert [esp32[key] for key in ("chip", "frames", "cores", "channel")] == ["ESP32", 39, 1, 6]


@pytest.mark.parametrize("kind", ["npz", "dat", "csv"])
def test_a_site_is_drafted_from_another_radios_files(tmp_path, kind):
    def content(seed):
        return {
            "npz": npz(csi=echoes(ALL_64, seed=seed), time_s=np.arange(6)),
            "dat": b"".join(intel_record(30 * each, 1000) for each in echoes(GROUPS_20, seed=seed)),
            "csv": "".join(esp32_line(30 * each[0], 1000) for each in echoes(ALL_64, seed=seed)).encode(),
        }[kind]

    for seed in range(4):
        saved(tmp_path, content(seed), f"own/p{seed}_left.{kind}")
    table = saved(tmp_path, b"point,x,y\np0,0,0\np1,1,0\np2,2,0\np3,3,0\n", "own/points.csv")
    draft = draft_site(tmp_path / "site", tmp_path / "own", table, channel="6")
    for point in load_survey(draft.round, load_site(tmp_path / "site")).points:
        assert frames_of(point.captures["left"], macs=[point.mac]).cores.shape == (6, 1 if kind == "csv" else 3)
