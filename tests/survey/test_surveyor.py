"""Takes, plans and enrolment, without sockets."""

import datetime
import os

import pytest

from edge.errors import UserError
from edge.model.state import State
from edge.nexmon import read_capture
from edge.radio import Channel
from edge.site import PointRow, load_site, load_survey, read_notes, write_notes
from edge.survey import Attempt, enrol, latest_survey, open_survey, unenrol, write_grid
from edge.survey.planning import Unfinished, unfinished_survey
from tests.standins.traffic import CHANNEL, frames_from, mixed, of_widths

PHONE, TAG, ANCHOR = 0x020000000001, 0x020000000002, 0x0200000000A0
START_S = 1.7e9
PLAN = [PointRow("a", (1.0, 1.0)), PointRow("b", (2.0, 1.0)), PointRow("c", (3.0, 1.0))]
SITE = """
name = "flat"  # keep me
channel = "157/80"
outline_m = [[0, 0], [3, 0], [3, 2], [0, 2]]
[receivers.ap1]
[receivers.ap2]
[Devices.Phone]
MAC = "02:00:00:00:00:01"
[Devices.tag]
mac = "02:00:00:00:00:02"
[anchors.ap]
mac = "02:00:00:00:00:a0"
"""


@pytest.fixture
def box(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    return State(tmp_path)


def new_attempt(point=PLAN[0]):
    return Attempt(point, CHANNEL, ["ap1", "ap2"], PHONE, [ANCHOR], needed=10, started_s=START_S, unix_offset_s=0)


def whole(point, count=10):
    attempt = new_attempt(point)
    assert attempt.hear(dict.fromkeys(["ap1", "ap2"], frames_from(PHONE, count)), START_S + 1).state == "done"
    return attempt


def test_a_take_keeps_only_the_device_and_the_anchors_from_its_start_on(box):
    others = frames_from(TAG), frames_from(ANCHOR, 3), frames_from(PHONE, channel=Channel.parse("36/80"))
    traffic = mixed(frames_from(PHONE, 5, start_s=START_S - 1), frames_from(PHONE, 10, start_s=START_S + 0.01), *others)
    attempt, surveyor = new_attempt(), open_survey(box, "round", points=PLAN)
    assert attempt.hear({"ap1": traffic, "ap2": traffic, "elsewhere": traffic}, START_S + 1).frames == {
        "ap1": 10,
        "ap2": 10,
    }
    surveyor.save(attempt)
    survey = load_survey(surveyor.folder, load_site(box.site_file))
    assert (survey.anchors, survey.date) == ({"ap": ANCHOR}, datetime.date.today())
    assert sorted(read_capture(survey.points[0].captures["ap2"]).mac) == [PHONE] * 40 + [ANCHOR] * 12


def test_a_point_that_got_only_narrow_frames_says_so():
    progress = new_attempt().hear(dict.fromkeys(["ap1", "ap2"], of_widths(PHONE, [False] * 10)), START_S + 1)
    assert progress.state == "done"
    assert "Only narrow frames" in progress.remark and "802.11ax" in progress.remark
    assert not whole(PLAN[0]).progress.remark


def test_a_receiver_that_hears_too_little_is_named():
    attempt = new_attempt()
    assert attempt.hear({"ap1": frames_from(PHONE, 15), "ap2": frames_from(PHONE, 2)}, START_S + 2).state == "recording"
    progress = attempt.hear({"ap1": frames_from(PHONE, 5)}, START_S + 3)
    assert (progress.state, progress.short) == ("missing", ["ap2"])
    assert "ap2 heard only 2" in progress.in_words()


@pytest.mark.parametrize(("count", "ending"), [(0, "unheard"), (9, "interrupted")])
def test_a_point_is_never_saved_short(box, count, ending):
    attempt, surveyor = new_attempt(), open_survey(box, "round", points=PLAN)
    attempt.hear(dict.fromkeys(["ap1", "ap2"], mixed(frames_from(PHONE, count), frames_from(ANCHOR))), START_S + 1)
    with pytest.raises(UserError, match="not whole"):
        surveyor.save(attempt)
    # The phone wakes up again, who knows where.
    assert attempt.hear(dict.fromkeys(["ap1", "ap2"], frames_from(PHONE, 30)), START_S + 9).state == ending
    with pytest.raises(UserError, match="not whole"):
        surveyor.save(attempt)
    assert latest_survey(box, "round") is None


def test_an_unfinished_survey_is_resumed_and_a_finished_one_is_not(box):
    first = open_survey(box, "round", points=PLAN)
    first.skip("A")
    first.save(whole(first.next_point()))
    first.save(whole(first.add_point(0.5, 0.25)))
    again = open_survey(box, "round")
    assert (again.folder, list(again.done), again.next_point()) == (first.folder, ["b", "extra1"], PLAN[2])
    assert open_survey(box, "round", points=PLAN).folder == first.folder
    for changes in ({"new": True}, {"device": "tag"}, {"points": PLAN[1:]}):
        assert open_survey(box, "round", **changes).folder.name == "round2"
    for point in (PLAN[0], PLAN[2]):
        again.save(whole(point))
    assert again.next_point() is None
    assert open_survey(box, "round").folder.name == "round2"
    redone = open_survey(box, "round", name="round1")
    redone.save(whole(redone.point("b"), count=12))
    assert len(read_capture(redone.folder / "captures/b/ap1.pcap")) == 48
    assert len(load_survey(redone.folder, load_site(box.site_file)).points) == 4


def test_a_survey_with_only_skipped_points_left_is_finished(box):
    first = open_survey(box, "round", points=PLAN)
    first.save(whole(PLAN[0]))
    first.save(whole(PLAN[1]))
    first.skip(PLAN[2].name)
    assert open_survey(box, "round", points=PLAN).folder.name == "round2"
    assert open_survey(box, "round", name="round1").skipped == {PLAN[2].name}


def test_the_latest_survey_is_found_whatever_the_clock_said(box):
    for year, name in enumerate(("round1", "round2", "attic")):
        surveyor = open_survey(box, "round", points=PLAN, name=name)
        surveyor.save(whole(PLAN[0]))
        os.utime(surveyor.folder, (0, 1e9 - year * 3e7))
        assert open_survey(box, "round").folder.name == name


def test_a_survey_is_not_continued_with_another_address_nor_unasked_on_another_day(box):
    today = datetime.date.today()
    for kind in ("round", "support"):
        surveyor = open_survey(box, kind, points=PLAN)
        surveyor.save(whole(PLAN[0]))
        write_notes(surveyor.folder, read_notes(surveyor.folder).model_copy(update={"date": datetime.date(2020, 1, 1)}))
    assert [open_survey(box, kind, points=PLAN).folder.name for kind in ("round", "support")] == ["round2", "support2"]
    assert unfinished_survey(box, "round") == Unfinished("round1", datetime.date(2020, 1, 1), left=2)
    assert list(open_survey(box, "round", name="round1").done) == ["a"]
    write_notes(box.folder / "rounds/round1", read_notes(surveyor.folder).model_copy(update={"date": today}))
    site = enrol(box, "phone", 0x020000000009)
    assert open_survey(box, "round").folder.name == "round2"
    assert load_survey(box.folder / "rounds/round1", site).points[0].mac == PHONE
    with pytest.raises(UserError, match="another device"):
        open_survey(box, "round", name="round1")


def test_two_who_start_the_same_survey_with_other_devices_do_not_mix_their_points(box):
    first, second = (open_survey(box, "round", points=PLAN, device=device) for device in ("phone", "tag"))
    first.save(whole(PLAN[0]))
    with pytest.raises(UserError, match="meanwhile"):
        second.save(whole(PLAN[1]))


def test_the_usual_points(box, state):
    assert len(open_survey(box, "round").plan) == 15
    assert open_survey(box, "round").plan != (wide := write_grid(box, 1.0)) == open_survey(box, "round").plan
    assert len(wide) == 6
    assert open_survey(State(state), "support").plan == State(state).model().spec.suggested_points


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"name": "../out"}, "would break a path"), ({"device": "watch"}, "no device 'watch'"), ({"frames": 0}, "limit")],
)
def test_mistakes_are_named(box, options, cause):
    with pytest.raises(UserError, match=cause):
        open_survey(box, "round", **options)


@pytest.mark.parametrize("place", [(float("nan"), 1), (350, 120)])
def test_a_place_that_is_not_in_metres_is_refused(box, place):
    with pytest.raises(UserError, match="metres"):
        open_survey(box, "round").add_point(*place)


def test_enrolling_edits_the_file_as_it_was_written(box):
    site = enrol(box, "phone", 0x020000000009, ip="192.168.1.9")
    assert (list(site.devices), site.devices["Phone"].mac) == (["Phone", "tag"], 0x020000000009)
    assert list(enrol(box, "Zoë's watch", PHONE).devices) == ["Phone", "tag", "Zoë's watch"]
    assert not unenrol(box, "AP", anchor=True).anchors
    assert "# keep me" in (before := box.site_file.read_text())
    for mistake in (lambda: enrol(box, "twin", TAG), lambda: enrol(box, "a/b", 7), lambda: unenrol(box, "nobody")):
        with pytest.raises(UserError):
            mistake()
    assert box.site_file.read_text() == before


def test_any_name_and_place_from_a_table_can_be_redone_and_resumed(box):
    plan = [
        PointRow(name, (1.23456, 0.5), device="tag") for name in ("=1+1", "Küche, links", "007", "-1", "# 2", "last")
    ]
    surveyor = open_survey(box, "round", points=plan)
    for point in surveyor.plan[:-1] * 2:
        surveyor.save(whole(point))
    assert open_survey(box, "round", points=plan).next_point().name == "last"
    points = load_survey(surveyor.folder, load_site(box.site_file)).points
    assert [(each.name, each.mac) for each in points] == [(each.name, PHONE) for each in plan[:-1]]
