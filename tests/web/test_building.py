"""Floors and the history on the page."""

from playwright.sync_api import expect

from edge.history.store import History
from edge.site import load_site, load_survey
from tests.web.browsing import PHONE, begin, button, photograph, points_in, tap, view, write_points


def test_a_site_gains_a_floor_and_keeps_all_that_it_has(room, page_of):
    write_points(room.state, "round", [(1, 1)], points=[])
    page = page_of()
    room.stand((2, 3))
    shown = page.get_by_label("Floor shown")
    expect(page.locator(".device")).to_have_count(1)
    expect(shown).to_be_hidden()
    view(page, "Floor")
    button(page, "Add a floor").click()
    page.get_by_label("Its name").fill("attic")
    button(page, "Save").click()
    expect(shown).to_have_value("attic")
    expect(page.locator(".zone, .receiver, .device, .outline")).to_have_count(0)
    assert points_in(room, "rounds/round1")["extra1"].floor == "ground"

    for opener, corners in (
        ("Draw the outline", [(0, 0), (4, 0), (4, 5), (0, 5)]),
        ("Draw a zone", [(0, 0), (4, 0), (4, 2)]),
    ):
        button(page, opener).click()
        expect(shown).to_be_disabled()
        if opener == "Draw a zone":
            page.get_by_label("Zone's name").fill("loft")
        for corner in corners:
            tap(page, corner)
        button(page, "Save").click()
        expect(page.locator("#shape-form")).to_be_hidden()
    expect(page.locator("#zones b")).to_have_text(["loft"])
    button(page, "Remove attic").click()
    expect(page.get_by_role("alert")).to_contain_text("still has loft")
    site = load_site(room.state)
    assert (site.floors["attic"].elevation_m, len(site.floors["attic"].outline_m)) == (2.8, 4)
    assert {name: zone.floor for name, zone in site.zones.items()} == {
        "west": "ground",
        "east": "ground",
        "loft": "attic",
    }

    view(page, "Map")
    expect(page.locator("#problems")).to_contain_text("no survey of attic")
    expect(page.locator("#located")).to_contain_text("ground · x")
    button(page, "Show phone on the map").click()
    expect(shown).to_have_value("ground")
    expect(page.locator(".device.picked")).to_be_visible()
    button(page, "Heat map of phone").click()
    expect(page.locator("#layer-heat path").last).to_be_visible()
    shown.select_option("attic")
    expect(page.locator("#layer-heat path, .device")).to_have_count(0)

    view(page, "Survey")
    shown.select_option("ground")
    page.get_by_label("Floors to survey").select_option("attic")
    begin(page, "Record a new round", frames=20)
    expect(page.locator("#target")).to_contain_text("attic-p001")
    expect(shown).to_have_value("attic")
    button(page, "Record").click()
    expect(page.locator("#survey-words")).to_contain_text("Saved attic-p001")
    assert [point.floor for point in load_survey(room.state / "rounds/round2", site).points] == ["attic"]

    view(page, "Floor")
    button(page, "Place ap3").click()
    shown.select_option("attic")
    tap(page, (3, 4))
    button(page, "Save").click()
    expect(page.locator(".receiver")).to_have_text(["ap3"])
    assert "Training will leave out the surveys" in page.asked[-1]
    assert load_site(room.state).receivers["ap3"].floor == "attic"


def test_the_history_is_switched_on_shows_a_day_and_is_deleted(room, page_of, visit):
    page, history = page_of(), History(room.state)
    view(page, "History")
    page.get_by_label("Days to keep it").fill("900")
    button(page, "Switch it on").click()
    expect(page.get_by_role("alert")).to_contain_text("1 to 366 days")
    assert history.keep_days is None
    page.get_by_label("Days to keep it").fill("7")
    button(page, "Switch it on").click()
    expect(page.locator("#history-kept")).to_contain_text("7 days")
    room.stand((2, 3))
    expect(page.locator("#history-visits")).to_contain_text("west")
    room.stand((5.5, 2))
    expect(page.locator("#history-visits b").first).to_have_text("east")
    expect(page.locator("#history-totals")).to_contain_text("west")

    room.locator.process.terminate()  # which writes where the time went at once
    room.locator.process.wait()
    room.locator.start()
    page = visit(f"{room.url}/#history", PHONE)
    expect(page.locator("#layer-past path").last).to_be_visible()
    photograph(page, "past")
    page.get_by_label("Day", exact=True).fill("2020-01-01")
    expect(page.locator("#history-visits li, #layer-past path")).to_have_count(0)
    button(page, "Switch it off").click()
    expect(button(page, "Switch it on")).to_be_visible()
    assert history.keep_days is None
