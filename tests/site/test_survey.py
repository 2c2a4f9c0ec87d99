import datetime

import pytest

from edge.errors import UserError
from edge.site import Site, SurveyNotes, list_rounds, load_recording, load_site, load_survey, write_notes
from tests.site.captures import ACCESS_POINT, PHONE, SITE, TAG


def survey(folder, files, table="point,x,y\na,1,2\n"):
    for name in files:
        (folder / "captures" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "captures" / name).touch()
    if table:
        (folder / "points.csv").write_text(table)
    return folder


def test_captures_are_found_after_a_trip_through_other_machines(tmp_path, caplog):
    files = ["Ku\u0308che/AP2.PCAPNG", "Ku\u0308che/ap1.pcap.gz", "007/ap2.pcap"]
    stray = [".DS_Store", "007/._ap1.pcap", "007/Thumbs.db", "__MACOSX/007/ap1.pcap"]
    table = "point,x,y,device\nküche,1,2,\n7,3,4,02-00-00-00-00-02\n"
    kitchen, seven = load_survey(survey(tmp_path, files + stray, table), SITE).points
    assert (kitchen.name, kitchen.mac, list(kitchen.captures)) == ("Küche", PHONE, ["ap1", "ap2"])
    assert (seven.name, seven.device, seven.mac, list(seven.captures)) == ("007", "tag", TAG, ["ap2"])
    assert not caplog.text


def test_without_a_table_the_folders_are_the_points(tmp_path):
    survey(tmp_path, ["p10/ap1.pcap", "p2/ap1.pcap"], table=None)
    points = load_survey(tmp_path, SITE, need_coordinates=False).points
    assert [(point.name, point.xy_m) for point in points] == [("p2", None), ("p10", None)]
    with pytest.raises(UserError, match=r"points\.csv: there is no such file"):
        load_survey(tmp_path, SITE)


def test_a_survey_s_notes_outlive_a_new_phone_and_channel(tmp_path):
    write_notes(survey(tmp_path, ["a/ap1.pcap"]), SurveyNotes.today(SITE, "tag"))
    later = Site(name="lab", channel="6/20", receivers=SITE.receivers, devices={"new": {"mac": 7}, "tag": {"mac": 8}})
    loaded = load_survey(tmp_path, later)
    assert (loaded.points[0].mac, loaded.channel, loaded.anchors) == (TAG, SITE.channel, {"access-point": ACCESS_POINT})
    assert abs(loaded.date - datetime.date.today()).days <= 1


def test_what_is_left_out_is_said(tmp_path, caplog):
    load_survey(survey(tmp_path, ["a/ap1.pcap", "a/ap2.pcap", "a/retired.pcap", "b/ap1.pcap"]), SITE)
    assert "retired.pcap: left out" in caplog.text
    assert "such as b: left out" in caplog.text


@pytest.mark.parametrize(
    ("files", "table", "message"),
    [
        (["a/ap1.pcap", "a/ap_2.pcap"], "a,1,2", "ap_2.pcap: this capture is named after no receiver.*ap2"),
        (["a/ap1.pcap", "a/ap1.pcapng"], "a,1,2", "both captures of receiver ap1"),
        (["a/ap1.pcap"], "a,1,2\nb,2,3", "no receiver has a capture of point b"),
        (["a/ap1.pcap"], "a,1,2,tablet", "'tablet', which is not in site.toml"),
        (["a/ap1.pcap", "A/ap1.pcap"], "a,1,2", "name the same point"),
        ([], "a,1,2", "captures: there is no such folder"),
    ],
)
def test_refusals(tmp_path, files, table, message):
    with pytest.raises(UserError, match=message):
        load_survey(survey(tmp_path, files, f"point,x,y,device\n{table}"), SITE)


def test_one_point_in_centimetres_shows_against_the_receivers(tmp_path):
    site = Site(name="lab", channel="6/20", receivers={"ap1": {"position_m": (1, 1)}}, devices=SITE.devices)
    with pytest.raises(UserError, match="centimetres"):
        load_survey(survey(tmp_path, ["a/ap1.pcap"], "point,x,y\na,350,120"), site)


def test_rounds_are_in_natural_order(tmp_path):
    for name in ("round10", "Round2", ".partial"):
        (tmp_path / "rounds" / name).mkdir(parents=True)
    (tmp_path / "rounds/notes.txt").touch()
    assert list(list_rounds(tmp_path)) == ["Round2", "round10"]


def test_a_real_site(shared):
    folder = shared / "sites/router-room"
    points = load_survey(list_rounds(folder)["round1"], load_site(folder)).points
    assert (len(points), points[0].xy_m, len(points[0].captures)) == (41, (-0.585, 2.325), 3)


def test_a_device_of_a_truth_is_one_device_however_it_is_spelt(tmp_path):
    (tmp_path / "ap1.pcap").touch()
    (tmp_path / "truth.csv").write_text("time,x,y,device\n1,1,1,tag\n2,2,2,TAG\n3,3,3,02-00-00-00-00-02\n")
    assert load_recording(tmp_path, SITE).truth_by_device["tag"][:, 0].tolist() == [1, 2, 3]
