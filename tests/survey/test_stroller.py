"""Strolls, their routes, and days, without sockets."""

import math
import time

import pytest
import shapely

from edge.errors import UserError
from edge.model.state import State
from edge.nexmon import read_capture
from edge.site import edit_site, load_recording, load_site
from edge.survey import open_stroll, open_survey
from edge.survey.bookmark import Stretch
from edge.survey.floors import name_the_only_floor, remove_floor
from edge.survey.routes import coverage, legs_of, suggested_route, walking_s
from edge.survey.stroller import Unheard
from edge.survey.walking import open_day
from tests.standins.traffic import frames_from, mixed

PHONE, STRANGER = 0x020000000001, 0x020000000099
SITE = """
name = "flat"
channel = "157/80"
outline_m = [[0, 0], [7, 0], [7, 5], [0, 5]]
[receivers.ap1]
position_m = [0, 0]
[receivers.ap2]
position_m = [7, 5]
[devices.phone]
mac = "02:00:00:00:00:01"
"""
ROUTE = [Stretch(corners_m=((1, 1), (3, 1), (3, 3), (1, 3)))]


@pytest.fixture
def box(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    return State(tmp_path)


def heard(start_s, count=10):
    return dict.fromkeys(
        ["ap1", "ap2"], mixed(*(frames_from(mac, count, start_s=start_s) for mac in (PHONE, STRANGER)))
    )


def walk(stroller, legs, now_s):
    """Two seconds for each. Returns the time after them."""
    stroller.start(now_s)
    for _ in range(legs):
        stroller.hear(heard(now_s), now_s + 1)
        assert not stroller.reach_corner(now_s + 0.2), "a doubled tap"
        now_s += 2
        assert stroller.reach_corner(now_s)
    return now_s


def saved(box, name="round1"):
    recording = load_recording(box.folder / "rounds" / name, load_site(box.site_file))
    corners = [None if math.isnan(x) else (x, y) for x, y in recording.route.xy_m.tolist()]
    return recording, corners, read_capture(recording.captures["ap1"])


def test_pauses_and_undone_legs_are_breaks_and_the_route_shares_the_captures_clock(box):
    stroller = open_stroll(box, route=ROUTE)
    now_s = walk(stroller, 2, time.monotonic())
    stroller.undo()
    assert stroller.take is None and stroller.ahead == [Stretch(corners_m=((3, 1), (3, 3), (1, 3)))]
    walk(stroller, 2, now_s + 5)
    assert stroller.take is None and not stroller.ahead
    recording, corners, packets = saved(box)
    assert corners == [(1, 1), (3, 1), None, (3, 1), (3, 3), (1, 3)]
    assert set(packets.mac) == {PHONE} and recording.devices == {"phone": PHONE}
    for row in recording.route.is_leg.nonzero()[0]:
        start_s, end_s = recording.route.time_s[row : row + 2]
        assert ((packets.time_s > start_s - 1e-3) & (packets.time_s < end_s - 1e-3)).sum() == 40
    for _ in range(3):
        stroller.undo()
    assert stroller.ahead == ROUTE and not list((box.folder / "rounds").iterdir())


def test_a_kill_loses_at_most_its_leg_whatever_the_clock_does(box, monkeypatch):
    first = open_stroll(box, route=ROUTE)
    walk(first, 1, time.monotonic())
    capture = first.folder / "ap1.pcap"
    capture.write_bytes(capture.read_bytes() + capture.read_bytes()[24:500])  # half a record of the next leg
    monkeypatch.setattr(time, "time", lambda: 1e9)
    again = open_stroll(box, name="round1")
    assert (again.folder, len(again.legs), again.ahead) == (first.folder, 1, first.ahead)
    walk(again, 2, time.monotonic())
    _, corners, packets = saved(box)
    assert corners == [(1, 1), (3, 1), None, (3, 1), (3, 3), (1, 3)]
    assert len(packets) == 120 and (packets.time_s[1:] >= packets.time_s[:-1]).all()
    with pytest.raises(UserError, match="somebody else"):
        walk(first, 1, time.monotonic())
    monkeypatch.undo()
    assert open_stroll(box).folder.name == open_survey(box, "round").folder.name == "round2"


def test_a_leg_that_cannot_be_right_is_not_saved(box):
    stroller, now_s = open_stroll(box, route=ROUTE), time.monotonic()
    stroller.start(now_s)
    with pytest.raises(Unheard):
        stroller.hear(heard(now_s + 5), now_s + 5)
    stroller.start(now_s)
    stroller.hear(heard(now_s, count=2), now_s + 1)
    with pytest.raises(Unheard):
        stroller.reach_corner(now_s + 3)
    stroller.start(now_s)
    with pytest.raises(UserError, match="too long"):
        for second in range(20):
            stroller.hear(heard(now_s + second), now_s + second)
    assert stroller.take is None and stroller.ahead == ROUTE and not stroller.folder.exists()


@pytest.mark.parametrize(
    "outline_m",
    [
        [[0, 0], [7, 0], [7, 5], [0, 5]],
        [[0, 0], [9, 0], [9, 3], [6, 3], [6, 1], [3, 1], [3, 7], [0, 7]],
        [[0, 0], [60, 0], [60, 0.9], [0, 0.9]],
        [[0, 0], [4, 3], [1, 7], [-3, 4]],
        [[0, 0], [50, 0], [50, 40], [0, 40]],
    ],
    ids=["room", "u", "corridor", "turned", "largest"],
)
def test_the_suggested_route_stays_on_the_floor_and_covers_it_within_an_hour(box, outline_m):
    site = edit_site(box.site_file, lambda document: document.update(outline_m=outline_m))
    route = suggested_route(site, None)
    legs = legs_of(route)
    assert all(shapely.Polygon(outline_m).contains(shapely.LineString([leg.start_m, leg.end_m])) for leg in legs)
    assert coverage(site, None, legs).share > 0.97 and walking_s(route) < 3600
    assert coverage(site, None, legs[:1]).share < 0.6
    rest = legs_of(suggested_route(site, None, legs[:1]))
    assert coverage(site, None, [legs[0], *rest]).share > 0.95


def test_no_lane_crosses_the_border_of_a_room(box):
    site = edit_site(
        box.site_file, lambda site: site.update(zones={"hall": {"polygon_m": [[0, 0], [3, 0], [3, 5], [0, 5]]}})
    )
    assert [{x < 3 for x, _ in stretch.corners_m} for stretch in suggested_route(site, None)] == [{True}, {False}]


def test_a_day_counts_only_the_time_in_which_its_device_is_heard(box):
    day, now_s = open_day(box), time.monotonic()
    day.start(now_s)
    assert not day.save(now_s + 3) and not day.folder.exists()
    day.hear(heard(now_s + 3), now_s + 4)
    assert day.save(now_s + 6)
    assert open_day(box, name="round1").heard_s == 3
    assert load_recording(day.folder, load_site(box.site_file)).route is None
    edit_site(box.site_file, lambda site: site["receivers"]["ap2"].clear())
    with pytest.raises(UserError, match="the place of ap2"):
        open_day(box)


def test_a_stroll_outlives_the_coming_of_floors_and_goes_on_over_them(box):
    walk(open_stroll(box, route=ROUTE), 1, time.monotonic())
    site = name_the_only_floor(box, "ground", {"attic": 2.7})
    assert site.outlines_m == (((0, 0), (7, 0), (7, 5), (0, 5)), None) and site.receivers["ap1"].floor == "ground"
    stroller = open_stroll(box)
    stroller.reroute("attic", [Stretch(corners_m=((1, 1), (2, 2)), floor="attic")])
    walk(stroller, 1, time.monotonic())
    assert [stretch.floor for stretch in stroller.ahead] == ["ground"]
    route = saved(box)[0].route
    assert route.floor[1:][route.is_leg].tolist() == [0, 1]
    with pytest.raises(UserError, match="attic still has round1"):
        remove_floor(box, "attic")

    edit_site(box.site_file, lambda site: site["floors"]["attic"].update(outline_m=[[0, 0], [3, 0], [3, 2], [0, 2]]))
    assert {point.floor for point in open_survey(box, "round").plan} == {"ground", "attic"}
    assert [point.name for point in open_survey(box, "round", floor="Attic").plan][::14] == ["attic-p001", "attic-p015"]
    assert {stretch.floor for stretch in open_stroll(box, floor="attic").ahead} == {"attic"}
    with pytest.raises(UserError, match="no floor 'cellar'"):
        open_stroll(box, floor="cellar")
