"""The page says first why nothing is heard, and shows nothing as true that no longer is."""

import signal

from playwright.sync_api import expect

from edge.nexmon import Packets, write_pcap
from edge.site import edit_site
from tests.standins.ssh import free_port
from tests.web.browsing import PHONE, begin, button, record, view
from trainer.simulate import Transmitter, still


def test_deaf_receivers_come_first_and_no_phone_is_blamed(room, page_of):
    edit_site(room.state, lambda site: site["zones"].update(far={"polygon_m": [[20, 0], [21, 0], [21, 1]]}))
    page = page_of()
    room.stand((2, 3))
    expect(page.locator("#located")).to_contain_text("phone in west")
    notice = page.locator("#problems li").first
    expect(notice).to_contain_text("No position can be in far")
    for router in room.routers.values():
        router.power_off()
    expect(notice).to_contain_text("No receiver is working.")
    expect(page.locator("#connection")).to_have_text("Not hearing")
    expect(page.locator("#located")).to_contain_text("the receivers hear nobody")

    room.capture.process.kill()
    expect(notice).to_contain_text("edge capture does not answer")
    begin(page, "Record support points")
    expect(button(page, "Record")).to_be_disabled()
    for name in ("Survey", "Devices", "Floor", "Map"):
        view(page, name)
        expect(notice).to_be_in_viewport(ratio=1)
        assert "asleep" not in page.inner_text("main")
    view(page, "Devices")
    button(page, "Enrol this phone").click()
    expect(page.locator("#heard")).to_have_attribute("data-empty", "Nobody, as the receivers hear nothing.")


def test_one_hung_receiver_is_named_and_the_others_go_on(room, page_of):
    page = page_of()
    room.stand((2, 3))
    room.routers["ap2"].signal_all(signal.SIGSTOP)
    expect(page.locator("#problems")).to_contain_text("Nothing comes from ap2.", timeout=60_000)
    expect(page.locator("#connection")).to_have_text("Receiver down")
    expect(page.locator("#receivers .state")).to_have_text(["Working", "Silent", "Working"])
    room.locator.next_position(lambda position: position["receivers"] == ["ap1", "ap3"], 30)
    expect(page.locator("#located")).to_contain_text("±")

    begin(page, "Record support points")
    button(page, "Record").click()
    expect(page.locator("#survey-words")).to_contain_text("ap2 heard only 0")
    assert page.inner_text("#survey-words").startswith("Nothing comes from ap2.")
    room.routers["ap2"].signal_all(signal.SIGCONT)
    expect(page.locator("#connection")).to_have_text("Live", timeout=60_000)
    record(page, room, "s01")


def test_nothing_stays_on_show_that_is_no_longer_true(replay, state, visit):
    locator = replay(port=free_port())
    page = visit(f"{locator.url}/#devices", PHONE)
    page.get_by_label("Name", exact=True).fill("Bob")
    page.get_by_label("WiFi address").fill("02:00:00:00:00:01")
    button(page, "Enrol").click()
    expect(page.get_by_role("alert")).to_contain_text("The same address, 02:00:00:00:00:01, is enrolled as phone.")
    page.get_by_label("WiFi address").fill("02:00:00:00:00:77")
    button(page, "Enrol").click()
    expect(page.locator("#enrol-words")).to_have_text("Enrolled Bob.")
    edit_site(state, lambda site: site["devices"].pop("Bob"))
    expect(page.locator("#enrol-words")).not_to_contain_text("Bob")

    page.agrees = False
    with page.expect_event("dialog"):
        button(page, "Remove access-point").click()
    assert "only anchor" in page.asked[-1] and "restarts" in page.asked[-1]

    locator.kill()
    expect(page.locator("#problems")).to_contain_text("out of date")
    button(page, "Remove phone").click()
    expect(page.get_by_role("alert")).to_contain_text("The box does not answer")
    expect(page.locator("#receivers .state")).to_have_text(["Unknown"] * 3)
    expect(page.locator(".receiver.good")).to_have_count(0)
    locator.start()
    expect(page.locator("#connection")).to_have_text("Replay")
    expect(page.locator("#mistake")).to_be_hidden()
    expect(page.locator("#problems li")).to_have_count(0)


def test_a_device_that_falls_silent_in_a_replay_looks_so(trained, replay, visit, tmp_path):
    simulation = trained.simulation()
    parts = simulation.transmit([Transmitter(still((2, 3)))], 1), simulation.transmit([], 25)
    for name in simulation.radios:
        (tmp_path / f"{name}.pcap").write_bytes(write_pcap(Packets.join([part[name] for part in parts])))
    page = visit(replay(recording=tmp_path).url)
    expect(page.locator("#located")).to_contain_text("Last heard")
    expect(page.locator(".device.resting")).to_have_count(1)
