import numpy as np
import pytest
import shapely

from edge.errors import UserError
from edge.importing.draft import draft_site
from edge.nexmon import read_capture
from edge.site import list_rounds, load_site, load_survey
from edge.site.grid import grid_points, rectangle
from tests.commands import refusal, run
from tests.site.captures import ACCESS_POINT, PHONE, STRANGER, TAG, sent, write_capture

POINTS = ["desk", "desk_2", "door", "p 4"]
SECOND = np.arange(20) * 0.05


def usual_air(place):
    """A carried phone, an access point's beacons, and a television that sends more than both."""
    beacons = sent(ACCESS_POINT, 0.011 + np.arange(10) * 0.1024, place=100)
    return sent(PHONE, SECOND, place=place), beacons, sent(STRANGER, 0.003 + np.arange(100) * 0.01, place=101)


def own_files(folder, layout="{point}/{receiver}.pcap", air=usual_air, receivers=("ap_1", "ap-2")):
    for place, point in enumerate(POINTS):
        for receiver in receivers:
            write_capture(folder / "own" / layout.format(point=point, receiver=receiver), *air(place))
    (folder / "table.csv").write_text("Name;X;Y\n" + "".join(f"{p};{n},5;2\n" for n, p in enumerate(POINTS)))
    return folder / "flat", folder / "own", folder / "table.csv"


def first_round(out):
    return load_survey(list_rounds(out)["round1"], load_site(out)).points


def test_the_command_makes_a_site_without_strangers_and_never_overwrites_it(tmp_path):
    out, captures, table = own_files(tmp_path)
    command = "edge", "init", out, "--captures", captures, "--points", table
    assert "phone 02:00:00:00:00:01" in run(*command)
    site, points = load_site(out), first_round(out)
    assert (site.name, str(site.channel), site.anchors["access-point"].mac) == ("flat", "36/20", ACCESS_POINT)
    assert [point.xy_m for point in points] == [(0.5, 2), (1.5, 2), (2.5, 2), (3.5, 2)]
    assert sorted(read_capture(points[1].captures["ap_1"]).mac.tolist()) == [PHONE] * 20 + [ACCESS_POINT] * 10
    assert "never overwritten" in refusal(*command, "--name", "other")
    assert load_site(out) == site


@pytest.mark.parametrize(
    "layout",
    [
        "captures/{point}/{receiver}.pcapng",
        "{point}_{receiver}.pcap",
        "{receiver}-{point}.pcap",
        "{receiver}/{point}.pcap",
        "{point}/{point}_{receiver}.pcap",
    ],
)
def test_layouts(tmp_path, layout):
    out, captures, table = own_files(tmp_path, layout)
    assert set(draft_site(out, captures, table).site.receivers) == {"ap_1", "ap-2"}
    for point in first_round(out):
        own = read_capture(captures / layout.format(point=point.name, receiver="ap_1"))
        copied = read_capture(point.captures["ap_1"])
        np.testing.assert_array_equal(copied.csi, own.csi[own.mac != STRANGER])


def test_one_receiver_needs_no_name(tmp_path):
    assert list(draft_site(*own_files(tmp_path, "{point}.pcap", receivers=["any"])).site.receivers) == ["receiver"]


def test_between_two_that_moved_it_asks(tmp_path):
    files = own_files(tmp_path, air=lambda n: (sent(PHONE, SECOND, place=n), sent(TAG, SECOND + 0.01, place=n + 9)))
    with pytest.raises(UserError, match=r"--device(.|\n)*00:01 \(160 frames(.|\n)*00:02"):
        draft_site(*files)
    assert not files[0].exists()
    site = draft_site(*files, devices=["tag=02-00-00-00-00-02"]).site
    assert (list(site.devices), site.macs) == (["tag"], {TAG})


@pytest.mark.parametrize("column", [None, ["a", "a", "b", "B"], ["020000000001"] * 2 + ["02:00:00:00:00:02"] * 2])
def test_phones_that_took_turns(tmp_path, column):
    out, captures, table = own_files(tmp_path, air=lambda n: [sent(PHONE if n < 2 else TAG, SECOND, place=n)])
    if column:
        table.write_text("point,x,y,device\n" + "".join(f"{p},1,2,{d}\n" for p, d in zip(POINTS, column, strict=True)))
    draft_site(out, captures, table)
    assert [point.mac for point in first_round(out)] == [PHONE, PHONE, TAG, TAG]


@pytest.mark.parametrize(
    ("air", "options", "message"),
    [
        (usual_air, {"devices": ["02:00:00:00:00:09"]}, "no receiver heard 02:00:00:00:00:09 at point desk"),
        (usual_air, {"anchor": "02:00:00:00:00:09"}, "in none of the captures"),
        (usual_air, {"name": "a/b"}, "would break a path or a topic"),
        (lambda n: usual_air(n)[1:], {}, "which transmitter was carried"),
        (lambda n: usual_air(n)[1:2], {}, "which transmitter was carried"),
        (lambda n: usual_air(n) if n else [], {}, "no receiver heard anything at point desk"),
        (lambda n: [sent(PHONE, SECOND, place=n, channel="36/20" if n else "6/20")], {}, r"desk/.* channel 6/20"),
    ],
)
def test_refusals_leave_nothing_behind(tmp_path, air, options, message):
    files = own_files(tmp_path, air=air)
    with pytest.raises(UserError, match=message):
        draft_site(*files, **options)
    assert not files[0].exists()


def test_real_captures_give_their_site_again(tmp_path, shared):
    survey = shared / "sites/router-room/rounds/round1"
    site = draft_site(tmp_path, survey, survey / "points.csv", name="router-room").site
    published = load_site(survey.parents[1])
    assert [point.mac for point in first_round(tmp_path)] == [
        point.mac for point in load_survey(survey, published).points
    ]
    assert (site.channel, site.receivers) == (published.channel, published.receivers)


def test_a_neighbours_access_point_is_not_taken_for_being_idle(tmp_path, caplog):
    beacons_s = np.arange(40) * 0.1024
    downloads_s = np.random.default_rng(0).uniform(0, 4, 320)

    def air(place, neighbour=True):
        ours = sent(ACCESS_POINT, np.sort([*beacons_s, *downloads_s]), place=100)
        return [sent(PHONE, SECOND, place=place), ours, *[sent(STRANGER, beacons_s + 0.05, place=101)] * neighbour]

    assert not draft_site(*own_files(tmp_path / "flats", air=air)).site.anchors
    assert "02:00:00:00:00:a0" in caplog.text.partition("--anchor ADDRESS")[2]
    alone = draft_site(*own_files(tmp_path / "house", air=lambda place: air(place, neighbour=False))).site
    assert alone.anchors["access-point"].mac == ACCESS_POINT


def test_a_grid_fills_the_floor_in_walking_order():
    places = [point.xy_m for point in grid_points(rectangle(3, 2), 1.0)]
    assert places == [(0.5, 0.5), (1.5, 0.5), (2.5, 0.5), (2.5, 1.5), (1.5, 1.5), (0.5, 1.5)]
    outline = ((0, 0), (6, 0), (6, 2), (2, 2), (2, 6), (0, 6))
    places = shapely.points([point.xy_m for point in grid_points(outline, 1.0)])
    assert len(places) == 20
    assert shapely.Polygon(outline).contains(places).all()


@pytest.mark.parametrize(("size_m", "spacing_m"), [(40, 0.5), (40, 1e-9), (4, 0), (0.4, 1), (800, 60), (np.nan, 1)])
def test_a_grid_that_cannot_be_surveyed_is_refused(size_m, spacing_m):
    with pytest.raises(UserError):
        grid_points(rectangle(size_m, size_m), spacing_m)


def test_a_phone_that_took_a_single_point_is_found_too(tmp_path):
    files = own_files(tmp_path, air=lambda n: [sent(PHONE if n < 3 else TAG, SECOND, place=n)])
    draft_site(*files)
    assert [point.mac for point in first_round(files[0])] == [PHONE, PHONE, PHONE, TAG]


@pytest.mark.parametrize("row", ["{device}-tr{n},{x},0,", "tr{n},{x},0,{device}", "{device}_TR{n},{x},0,{device}"])
def test_a_pattern_reads_names_in_which_each_device_counts_its_points(tmp_path, row, caplog):
    visits = [("D1", PHONE, n) for n in range(1, 11)] + [("D2", TAG, 1)]
    for x, (device, mac, n) in enumerate(visits):
        for receiver in ("AP2", "AP3"):
            write_capture(tmp_path / f"own/{device}_CSI_2G_20M_{receiver}_tr{n}.pcap", sent(mac, SECOND, place=x))
    for stray in ("D1_CSI_2G_20M_A5_tr1.pcap", "D1_RTH_2G_20M_tr1.pcap", "D1_CSI_2G_20M_AP2_tr1.mat"):
        write_capture(tmp_path / "own" / stray, sent(PHONE, SECOND))
    lines = [row.format(device=device, n=n, x=x) for x, (device, _, n) in enumerate(visits)]
    (table := tmp_path / "table.csv").write_text("\n".join(["point,x,y,device", *lines]))
    pattern = "{device}_CSI_*_20M_{receiver}_{point}.pcap"
    site = draft_site(tmp_path / "site", tmp_path / "own", table, pattern=pattern).site
    assert (list(site.receivers), list(site.devices)) == (["AP2", "AP3"], ["D1", "D2"])
    assert [(point.xy_m[0], point.mac) for point in first_round(tmp_path / "site")][-2:] == [(9, PHONE), (10, TAG)]
    assert "the only capture of a receiver A5" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "message"), [("{spot}.pcap", "no field"), ("*.pcap", "needs .point"), ("{point}.dat", "desk/ap")]
)
def test_a_pattern_that_cannot_work_is_explained(tmp_path, pattern, message):
    with pytest.raises(UserError, match=message):
        draft_site(*own_files(tmp_path), pattern=pattern)


def test_a_round_is_added_to_a_site_and_a_new_phone_stays_in_that_round(tmp_path):
    out, captures, table = own_files(tmp_path)
    draft_site(out, captures, table)
    written = (out / "site.toml").read_text()
    with pytest.raises(UserError, match="holds these captures already"):
        draft_site(out, captures, table)
    later = own_files(tmp_path / "later", air=lambda n: [sent(TAG, SECOND, place=n)], receivers=["AP_1"])[1:]
    assert "Added" in run("edge", "init", out, "--captures", later[0], "--points", later[1])
    points = load_survey(list_rounds(out)["round2"], load_site(out)).points
    assert {(point.mac, *point.captures) for point in points} == {(TAG, "ap_1")}
    with pytest.raises(UserError, match="no receiver ap9"):
        draft_site(out, *own_files(tmp_path / "other", receivers=["ap9"])[1:])
    with pytest.raises(UserError, match="never overwritten"):
        draft_site(out, *later, round_name="Round1")
    assert ((out / "site.toml").read_text(), list(list_rounds(out))) == (written, ["round1", "round2"])
