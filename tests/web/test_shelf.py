"""The list of surveys: what is wrong can be seen, mended and removed, and what is unfinished is resumed."""

import pytest
from playwright.sync_api import expect

from edge.site import edit_site, list_rounds, load_site, read_points
from tests.commands import refusal
from tests.web.browsing import PHONE, begin, button, points_in, record, request, tap, told, view, write_points


def test_a_wrong_survey_is_mended_left_out_or_deleted(replay, state, visit):
    write_points(state, "round", [(1, 1), (2, 2)], points=[])
    write_points(state, "round", [(3, 1)])
    write_points(state, "support", [(1, 1), (15, 2), (3, 3)], points=[])
    url = replay().url
    page = visit(f"{url}/#survey", PHONE)
    expect(page.locator("#surveys b")).to_have_text(["round1", "round2", "support1"])
    expect(page.locator("#model-words")).to_contain_text("Training takes round1, round2 (unfinished).")

    seen = told(url, "work")["rounds_version"]
    button(page, "Look at round2").click()
    button(page, "Leave it out").click()
    expect(page.locator("#look-words")).to_contain_text("Left out.")
    assert list(list_rounds(state)) == ["round1"]
    assert "left out" in refusal("edge", "adapt", state / "rounds/round2", "--state", state)
    assert request(f"{url}/api/train", "POST", {"version": seen})[0] == 409
    button(page, "Back").click()
    expect(page.locator("#model-words")).to_contain_text("Training takes round1.")
    button(page, "Look at round2").click()
    button(page, "Use it again").click()
    expect(page.locator("#look-words")).to_contain_text("Training takes it.")
    button(page, "Delete it").click()
    expect(page.locator("#surveys b")).to_have_text(["round1", "support1"])
    assert [path.name for path in (state / "rounds").iterdir()] == ["round1"]

    button(page, "Look at support1").click()
    expect(page.locator(".point")).to_have_count(3)
    tap(page, (15, 2))
    expect(page.locator("#point-form select")).to_have_value("extra2")
    page.agrees = False
    page.locator("#point-form").get_by_label("x (m)").fill("16")
    with page.expect_event("dialog"):
        button(page, "Move the point").click()
    assert "lies 9.0 m off the floor" in page.asked[-1]
    page.agrees = True
    page.locator("#point-form").get_by_label("x (m)").fill("1,5")
    button(page, "Move the point").click()
    expect(page.locator("#point-form select")).to_contain_text("extra2 at x 1.50, y 2.00")
    page.locator("#point-form select").select_option("extra3")
    button(page, "Delete the point").click()
    expect(page.locator(".point")).to_have_count(2)
    folder = state / "support/support1"
    assert [point.xy_m for point in read_points(folder / "points.csv")] == [(1, 1), (1.5, 2)]
    assert sorted(path.name for path in (folder / "captures").iterdir()) == ["extra1", "extra2"]

    view(page, "Floor")
    button(page, "Remove the outline").click()
    expect(button(page, "Draw the outline")).to_be_visible()
    assert load_site(state).outline_m is None


def test_a_survey_is_resumed_only_when_asked_and_outlives_a_restart(room, page_of):
    page = page_of()
    begin(page, "Record a round", frames=35)
    button(page, "Skip").click()
    expect(page.locator("#target")).to_contain_text("p002")

    page.agrees = False
    page.get_by_text("Another place").click()
    page.locator("#place-form").get_by_label("x (m)").fill("15")
    page.locator("#place-form").get_by_label("y (m)").fill("2")
    with page.expect_event("dialog"):
        button(page, "Go there").click()
    assert "x 15, y 2 lies 8.0 m off the floor" in page.asked[-1]
    page.agrees = True

    # Nothing is saved yet, so there is no folder to remember the skip and the frames.
    room.locator.kill()
    expect(page.locator("#connection")).to_have_text("No connection")
    room.locator.start()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#attempt-frames li").first).to_have_text("ap1: 0/35")
    record(page, room, "p002")
    button(page, "Finish").click()

    button(page, "Record a new round").click()
    expect(page.locator("#survey-count")).to_have_text("round2: 0 of 88")
    button(page, "Finish").click()
    page.reload()
    button(page, "Resume round1").click()
    expect(page.locator("#target")).to_contain_text("p003")
    expect(page.locator("#attempt-frames li").first).to_have_text("ap1: 0/35")
    button(page, "Finish").click()

    edit_site(room.state, lambda site: site.pop("outline_m"))
    expect(page.locator(".no-outline").first).to_be_visible()
    begin(page, "Record a new round")
    tap(page, (3, 2))
    record(page, room, "extra1")
    button(page, "Finish").click()
    button(page, "Resume round2").click()
    expect(page.locator("#survey-count")).to_have_text("round2: 1 of 1")
    assert points_in(room, "rounds/round2")["extra1"].xy_m == pytest.approx((3, 2), abs=0.06)
