"""What Home Assistant shows of a running box, from stand-in routers on, while one thing after another fails."""

from edge.model.state import State
from edge.site import edit_site
from edge.survey import enrol, unenrol
from tests.broker import wait_until
from tests.standins.room import Room

WEST, EAST = (2.0, 1.4), (5.5, 2.5)


def shown(zone):
    """With the phone in this zone, or away."""
    phone = {"sensor.phone_zone": zone or "unavailable", "binary_sensor.phone_presence": "on" if zone else "off"}
    states = phone | dict.fromkeys(["device_tracker.phone", "person.ada"], "home" if zone else "not_home")
    for name in ("west", "east"):
        states[f"binary_sensor.{name}_occupancy"] = "on" if name == zone else "off"
        states[f"sensor.{name}_count"] = str(int(name == zone))
    return states | {"device_tracker.tag": "not_home"}


def test_nobody_comes_or_goes_but_those_who_do(hass, broker, trained, state, tmp_path):
    unavailable = dict.fromkeys(shown("west"), "unavailable") | {"person.ada": "unknown"}
    enrol(State(state), "tag", 0x020000000002)
    hass.add_person("Ada", "device_tracker.phone")
    with Room(tmp_path, state, trained.simulation()) as room:
        room.configure(mqtt={"broker": broker.url})
        room.stand(EAST)
        capture, locator = room.start_capture(), room.start_locator()
        hass.wait_for(shown("east") | {"sensor.ap1_state": "ok", "sensor.phone_floor": None, "sensor.phone_x": None})
        events = broker.subscribe("envcoloc/room/phone/event")
        room.stand(WEST)
        hass.wait_for(shown("west"))
        wait_until(lambda: any('"west"' in each.payload for each in events.messages), 30)  # so it is on disk

        since = len(hass.changes)
        locator.kill()
        hass.wait_for(unavailable)
        locator.start()
        hass.wait_for(shown("west"))
        room.play()  # the phone sleeps, so only the box's memory can keep it at home
        for stop, start in (
            (capture.process.kill, capture.start),
            (locator.kill, locator.start),
            (broker.kill, broker.start),
        ):
            stop()
            hass.wait_for(unavailable)
            start()
            hass.wait_for(shown("west"))
        hass.restart()
        hass.wait_for(shown("west"))
        said = {change for change in hass.changes[since:] if change[0] in unavailable and change[1] != "unknown"}
        assert said <= {*shown("west").items(), *unavailable.items()}, "not for a moment either"

        room.configure(locator={"offline_after_s": 2})
        locator.kill()
        locator.start()
        hass.wait_for(shown(None))
        unenrol(State(state), "tag")
        edit_site(state, lambda site: site["zones"].pop("east"))
        hass.wait_for({"device_tracker.tag": None, "sensor.east_count": None, "sensor.west_count": "0"})
