"""Floors in site.toml and in the tables, and the route of a stroll."""

import numpy as np
import pytest

from edge.errors import UserError
from edge.site import Tap, is_recording, load_recording, load_site, load_survey, read_route, route_csv, site_toml

FLAT = """
name = "home"
channel = "36/80"
[devices.phone]
mac = "02:00:00:00:00:01"
[receivers.hall]
"""
HOUSE = f"""{FLAT}
floor = "ground"
position_m = [0.2, 1.1, 1.7]
[floors.ground]
elevation_m = 0.0
outline_m = [[0, 0], [9, 0], [9, 7], [0, 7]]
[floors.upstairs]
elevation_m = 2.8
[zones.bedroom]
floor = "upstairs"
polygon_m = [[0, 0], [4, 0], [4, 3]]
"""


def site_of(folder, text):
    (folder / "site.toml").write_text(text)
    return load_site(folder)


def survey_of(folder, table):
    for point in ("a", "b"):
        (folder / "captures" / point).mkdir(parents=True)
        (folder / "captures" / point / "hall.pcap").touch()
    (folder / "points.csv").write_text(table)
    return folder


def test_floors_are_numbered_in_the_order_of_the_file_and_written_again(tmp_path):
    site = site_of(tmp_path, HOUSE)
    assert (site.floor_names, site.floor_number("Upstairs"), site.outlines_m[1]) == (("ground", "upstairs"), 1, None)
    assert site_of(tmp_path, site_toml(site)) == site
    assert "floor" not in site_toml(site_of(tmp_path, FLAT))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HOUSE.replace('floor = "ground"', ""), "`floor` in `receivers.hall` must be one of ground, upstairs"),
        (HOUSE.replace('floor = "upstairs"', 'floor = "attic"'), "`zones.bedroom` must be one of"),
        (HOUSE.replace("2.8", "0"), "same `elevation_m`"),
        ("outline_m = [[0, 0], [9, 0], [9, 7]]" + HOUSE, "belongs under its floor"),
        (FLAT + 'floor = "ground"', "must be left out"),
        (FLAT + "".join(f"[floors.f{n}]\nelevation_m = {3 * n}\n" for n in range(9)), "limit of 8 floors"),
    ],
)
def test_a_site_whose_floors_do_not_hold_together_is_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        site_of(tmp_path, text)


def test_points_name_their_floor_or_the_survey_names_it_for_them(tmp_path):
    site, folder = site_of(tmp_path, HOUSE), survey_of(tmp_path, "point,x,y,floor\na,1,1,GROUND\nb,1,1,\n")
    with pytest.raises(UserError, match="for point b, no `floor` is given"):
        load_survey(folder, site)
    (folder / "survey.toml").write_text('floor = "upstairs"')
    assert [(p.floor, p.floor_number) for p in load_survey(folder, site).points] == [("ground", 0), ("upstairs", 1)]


def test_points_on_two_floors_are_not_taken_for_one(tmp_path):
    with pytest.raises(UserError, match="the points lie on 2 floors"):
        load_survey(survey_of(tmp_path, "point,x,y,floor\na,1,1,0\nb,1,1,1\n"), site_of(tmp_path, FLAT))


def test_neither_a_break_nor_the_stairs_is_a_leg(tmp_path):
    site = site_of(tmp_path, HOUSE)
    places = [((1, 1), "ground"), ((5, 1), "ground"), (None, None), ((5, 2), "ground"), ((5, 2), "upstairs")]
    (tmp_path / "route.csv").write_text(route_csv(Tap(1.7e9 + n, *place) for n, place in enumerate(places)))
    (tmp_path / "truth.csv").write_text("time,x,y,floor\n1,2,3,upstairs\n")
    (tmp_path / "hall.pcap").touch()
    recording = load_recording(tmp_path, site)
    assert is_recording(tmp_path)
    assert recording.route.is_leg.tolist() == [True, False, False, False]
    assert recording.route.line.tolist() == [2, 3, 4, 5, 6]
    np.testing.assert_array_equal(recording.truth, [[1, 2, 3, 1]])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,0,0", "no leg"),
        ("1,0,0\n2,4,", "line 3: y is empty"),
        ("1.7E+09,0,0\n1.7E+09,4,0\n1.7E+09,4,4", "share their time"),
        ("1,0,0\n2,400,0", "centimetres"),
        ("1700000000000,0,0\n1700000005000,4,0", "milliseconds"),
    ],
)
def test_a_route_that_labels_nothing_is_refused(tmp_path, rows, cause):
    (tmp_path / "route.csv").write_text(f"time,x,y\n{rows}\n")
    with pytest.raises(UserError, match=cause):
        read_route(tmp_path / "route.csv", site_of(tmp_path, FLAT))
