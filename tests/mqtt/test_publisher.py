import json
import subprocess
import sys
import time
from dataclasses import fields, replace

import numpy as np
import pytest

from edge.box.mqtt import MqttSettings
from edge.errors import UserError
from edge.mqtt.memory import Memory, Published
from edge.mqtt.messages import position_json
from edge.mqtt.publisher import Publisher
from edge.tracking.events import Availability, Position, ZoneChange
from tests.broker import free_port, wait_until
from tests.mqtt.events import ROOT, STATUS, Clock, flat, health, position

POSITION, ZONE, AVAILABILITY = (f"{ROOT}/zoe/{leaf}" for leaf in ("position", "zone", "availability"))
HALL, KITCHEN = (f"{ROOT}/zones/{zone}/occupancy" for zone in ("hall", "kuche"))
NOBODY, ZOE = '{"count": 0, "devices": []}', '{"count": 1, "devices": ["Zoë"]}'
CONFIG = "homeassistant/device/envcoloc-my-flat/{}/config"


def publisher(broker, site=None, discovery=True, **options):
    return Publisher(site or flat(), MqttSettings(broker=broker.url, discovery=discovery), **options)


def settle(live, broker):
    """Return once the publisher has handled all that the broker retains: it answers a false status after that."""
    live.wait_until_connected()
    inbox = broker.subscribe(STATUS)
    inbox.wait_for(STATUS, "online")
    broker.publish(STATUS, "offline")
    inbox.wait_for(STATUS, "online", count=2)


def test_a_position_has_every_field_and_takes_numpy_numbers():
    message = json.loads(position_json(replace(position(), x=np.float32(1.1))))
    assert list(message) == [field.name for field in fields(Position)]
    assert (message["x"], message["y"], message["z"], message["receivers"]) == (1.1, 2.0, None, ["AP 1"])


def test_events_reach_their_topics_and_only_states_are_retained(broker):
    inbox = broker.subscribe()
    with publisher(broker, discovery=False, lossless=True) as replay:
        for event in (Availability("Zoë", True), position(), ZoneChange("Zoë", "Küche"), health()):
            replay.publish(event)
    assert inbox.wait_for(STATUS, count=2) == ["online", "offline"]
    assert inbox.payloads(POSITION) == [position_json(position())]
    assert json.loads(inbox.payloads(f"{ROOT}/health")[0])["receivers"]["AP 1"]["frame_rate_hz"] == 20
    assert broker.retained() == {STATUS: "offline", ZONE: "Küche", AVAILABILITY: "online", HALL: NOBODY, KITCHEN: ZOE}


def test_leaving_every_zone_clears_the_retained_one(broker):
    with publisher(broker, lossless=True) as replay:
        replay.publish(ZoneChange("Zoë", "Küche"))
        replay.publish(ZoneChange("Zoë", None))
    assert ZONE not in broker.retained()


def test_a_replay_at_full_speed_loses_nothing(broker):
    inbox = broker.subscribe(POSITION)
    with publisher(broker, lossless=True) as replay:
        for x in range(6000):
            replay.publish(position(x))
    assert [json.loads(each)["x"] for each in inbox.wait_for(POSITION, count=6000)] == list(range(6000))


def test_a_replay_needs_its_broker_from_start_to_end(broker):
    absent = MqttSettings(broker=f"mqtt://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="cannot be reached"), Publisher(flat(), absent, lossless=True):
        pass
    with pytest.raises(UserError, match="did not get every message"), publisher(broker, lossless=True) as replay:
        broker.kill()
        replay.publish(position())


def test_a_restarted_broker_gets_the_newest_state(broker, caplog):
    broker.kill()
    with publisher(broker) as live:
        assert "cannot be reached" in str(wait_until(lambda: live.error))
        wait_until(lambda: "cannot be reached" in caplog.text)
        broker.start()
        wait_until(lambda: live.connected)
        live.publish(ZoneChange("Zoë", "Hall"))
        broker.kill()
        wait_until(lambda: not live.connected)
        for event in (ZoneChange("Zoë", "Küche"), Availability("Zoë", True), position()):
            live.publish(event)
        broker.start()
        broker.subscribe(STATUS).wait_for(STATUS, "online")
        retained = broker.retained()
        assert (retained[ZONE], retained[AVAILABILITY]) == ("Küche", "online")
        assert CONFIG.format("device-zoe") in retained
        assert live.error is None
        assert live.dropped


def test_a_stalled_broker_costs_positions_and_not_memory(broker):
    with publisher(broker, discovery=False) as live:
        live.wait_until_connected()
        broker.freeze()
        for _ in range(6000):
            live.publish(replace(position(), model="m" * 10_000))
        assert live.dropped > 2000
        broker.thaw()
        inbox = broker.subscribe(ZONE)
        live.publish(ZoneChange("Zoë", "Hall"))
        assert inbox.wait_for(ZONE) == ["Hall"]


def test_the_will_says_offline_when_the_process_dies(broker):
    inbox = broker.subscribe(STATUS)
    script = f"""
from edge.mqtt.publisher import MqttSettings, Publisher, Site
site = Site(name="my-flat", channel="6/20", receivers={{"ap": {{}}}})
with Publisher(site, MqttSettings(broker="{broker.url}")):
    input()"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        inbox.wait_for(STATUS, timeout_s=30)
        process.kill()
    assert inbox.wait_for(STATUS, count=2) == ["online", "offline"]


def test_what_is_gone_is_removed_whether_it_went_during_a_run_or_between_two(broker):
    with publisher(broker, flat(name="My Flat 2"), lossless=True):
        pass
    other_site = broker.retained()
    with publisher(broker, flat("Zoë", "old", "older")) as live:
        live.wait_until_connected()
        for device in ("old", "older"):
            live.publish(Availability(device, True))
            live.publish(ZoneChange(device, "Hall"))
        live.update_site(flat("Zoë", "old", "new"))
        live.publish(ZoneChange("older", "Küche"))
    retained = broker.retained()
    assert {CONFIG.format("device-new"), f"{ROOT}/old/zone"} <= retained.keys()
    assert not [topic for topic in retained if "older" in topic]

    with publisher(broker, lossless=True):
        pass
    assert broker.retained().keys() >= retained.keys(), "a replay removes nothing"
    with publisher(broker, flat(zones=["Hall"]), clock=Clock()) as live:
        settle(live, broker)
        live.publish(health())
    configs = {CONFIG.format(thing) for thing in ("site", "device-zoe", "zone-hall", "receiver-ap-1")}
    assert broker.retained().keys() == other_site.keys() | configs | {STATUS, HALL}


def test_a_renamed_site_moves_to_its_new_topics(broker):
    with publisher(broker) as live:
        live.wait_until_connected()
        live.publish(ZoneChange("Zoë", "Hall"))
        live.update_site(flat(name="loft"))
        live.wait_until_connected()
    retained = broker.retained()
    assert [topic for topic in retained if "my-flat" in topic] == []
    assert retained["envcoloc/loft/zoe/zone"] == "Hall"


def test_a_sleeping_phone_outlasts_a_restart_of_the_locator_but_not_for_ever(broker):
    for topic, payload in ((AVAILABILITY, "online"), (ZONE, "Hall"), (f"{ROOT}/moved/zone", "Hall")):
        broker.publish(topic, payload, retain=True)
    clock, inbox = Clock(), broker.subscribe()
    with publisher(broker, flat("Zoë", "away", "moved"), offline_after_s=300, clock=clock) as live:
        settle(live, broker)
        live.publish(position(device="moved", zone=None))
        clock.now_s = 10
        live.publish(health())
        inbox.wait_for(f"{ROOT}/away/availability", "offline")
        assert inbox.payloads(f"{ROOT}/moved/zone") == ["Hall", ""]
        assert inbox.payloads(AVAILABILITY) == ["online"]
        clock.now_s = 301
        live.publish(health())
        assert inbox.wait_for(ZONE, count=2) == ["Hall", ""]
        assert inbox.payloads(AVAILABILITY) == ["online", "offline"]


def test_home_assistant_gets_few_updates_and_always_the_last(broker):
    clock, inbox = Clock(), broker.subscribe()
    with publisher(broker, lossless=True, clock=clock) as replay:
        for step in range(300):
            clock.now_s = step / 5
            replay.publish(position(step))
            if step % 5 == 0:
                replay.publish(health("ok" if step < 200 else "silent", rate_hz=step))
    inbox.wait_for(STATUS, "offline")
    summaries = inbox.payloads(f"{ROOT}/zoe/summary")
    assert 6 <= len(summaries) <= 8
    assert json.loads(summaries[-1])["x"] == 299
    states = [json.loads(each)["receivers"]["ap-1"]["state"] for each in inbox.payloads(f"{ROOT}/summary")]
    assert states == ["ok", "ok", "silent"]


def test_home_assistants_birth_brings_configs_and_states_again(broker):
    clock, inbox = Clock(), broker.subscribe()
    with publisher(broker, clock=clock) as live:
        settle(live, broker)
        clock.now_s = 10
        live.publish(health())
        live.publish(position())
        broker.publish("homeassistant/status", "online")
        configs = inbox.wait_for(CONFIG.format("device-zoe"), count=2)
        clock.now_s = 13
        live.publish(health())
        inbox.wait_for(f"{ROOT}/zoe/summary", count=2)
    read = {entity["state_topic"] for entity in json.loads(configs[0])["components"].values()}
    assert read == {ZONE, AVAILABILITY, f"{ROOT}/zoe/summary"}
    shown = [key for key, each in json.loads(configs[0])["components"].items() if each.get("enabled_by_default", True)]
    assert shown == ["presence", "tracker", "zone"]


def until_retained(live, broker, condition):
    """Have the publisher do what is due, until the broker's retained topics meet the condition."""
    wait_until(lambda: (live.publish(health()), condition(broker.retained()))[1])


def test_retained_topics_that_another_has_overwritten_are_mended(broker):
    with publisher(broker, flat("Zoë", "away"), clock=Clock()) as live:
        settle(live, broker)
        for event in (Availability("Zoë", True), ZoneChange("Zoë", "Hall"), Availability("away", False)):
            live.publish(event)
        until_retained(live, broker, lambda retained: f"{ROOT}/away/availability" in retained)
        true = broker.retained()
        with publisher(broker, flat("Zoë", "away", "guest"), lossless=True) as replay:
            for device in ("Zoë", "away", "guest"):
                replay.publish(Availability(device, True))
                replay.publish(ZoneChange(device, "Küche"))
        broker.publish(CONFIG.format("site"), "", retain=True)
        until_retained(live, broker, true.__eq__)


def run_once(broker, file, site, *events, **settings):
    """A live run with its memory in `file`."""
    memory = Memory(file)
    with Publisher(site, MqttSettings(broker=broker.url, **settings), memory=memory, clock=Clock()) as live:
        live.wait_until_connected()
        for event in (*events, health()):
            live.publish(event)
        live.remember()
    memory.close()


def test_moves_alone_are_written_only_at_the_end(tmp_path):
    def published(availability, zone):
        return Published(devices={"Zoë": {"availability": availability, "zone": zone}})

    def written():
        return file.exists() and Published.model_validate_json(file.read_bytes())

    memory = Memory(file := tmp_path / "memory")
    for each in published("offline", ""), published("online", "Hall"):
        memory.published = each
        wait_until(lambda: written() == memory.published)
    memory.published = published("online", "Küche")
    time.sleep(10 * memory.pause_s)
    assert written() == published("online", "Hall")
    memory.close()
    assert written() == published("online", "Küche")


def test_a_name_or_prefix_that_changed_between_two_runs_leaves_nothing_behind(broker, tmp_path):
    run_once(broker, tmp_path / "memory", flat(), Availability("Zoë", True), ZoneChange("Zoë", "Hall"))
    run_once(broker, tmp_path / "memory", flat(name="loft"), discovery_prefix="ha")
    retained = broker.retained()
    assert all(topic.startswith(("envcoloc/loft/", "ha/device/envcoloc-loft/")) for topic in retained)
    assert retained["envcoloc/loft/zoe/zone"] == "Hall"


@pytest.mark.parametrize("broker_forgets", [True, False])
def test_who_is_at_home_outlasts_a_broker_that_forgot_or_was_told_otherwise(broker, tmp_path, broker_forgets):
    site, gone = flat("Zoë", "away"), [ZoneChange("away", None), Availability("away", False)]
    run_once(broker, tmp_path / "memory", site, Availability("Zoë", True), ZoneChange("Zoë", "Hall"), *gone)
    true = broker.retained()
    if broker_forgets:
        broker.restart()
    else:
        for topic, payload in ((ZONE, "Küche"), (f"{ROOT}/away/availability", "online"), (f"{ROOT}/away/zone", "Hall")):
            broker.publish(topic, payload, retain=True)
    run_once(broker, tmp_path / "memory", site)
    assert broker.retained() == true


def test_a_deaf_box_is_offline_and_keeps_what_it_found_retained(broker):
    found = {AVAILABILITY: "online", ZONE: "Hall", f"{ROOT}/away/availability": "offline"}
    for topic, payload in found.items():
        broker.publish(topic, payload, retain=True)
    clock, memory = Clock(), Memory()
    with publisher(
        broker, flat("Zoë", "away", "new"), discovery=False, hearing=False, memory=memory, clock=clock
    ) as live:
        wait_until(lambda: (live.remember(), found.keys() <= memory.published.topics)[1])
        clock.now_s = 1000
        live.publish(health())
        broker.restart()
        until_retained(live, broker, (found | {STATUS: "offline"}).__eq__)
        live.set_hearing(True)
        clock.now_s = 1290
        found |= {STATUS: "online", f"{ROOT}/new/availability": "offline", HALL: ZOE, KITCHEN: NOBODY}
        until_retained(live, broker, found.__eq__)
        clock.now_s = 1301
        until_retained(live, broker, lambda retained: retained[AVAILABILITY] == "offline" and ZONE not in retained)


def test_a_zone_that_is_renamed_or_deleted_does_not_stay_on_a_device_of_the_last_run(broker):
    for topic, payload in ((AVAILABILITY, "online"), (ZONE, "Hall"), (f"{ROOT}/bo/zone", "deleted meanwhile")):
        broker.publish(topic, payload, retain=True)
    with publisher(broker, flat("Zoë", "bo"), clock=Clock()) as live:
        until_retained(live, broker, lambda retained: f"{ROOT}/bo/zone" not in retained)
        settle(live, broker)
        live.update_site(flat("Zoë", "bo", zones=("Lobby", "Küche")))
        until_retained(live, broker, lambda retained: retained[ZONE] == "Lobby")
        live.update_site(flat("Zoë", "bo", zones=()))
        until_retained(live, broker, lambda retained: ZONE not in retained)


def test_occupancy_follows_the_zones_also_of_a_device_named_zones(broker):
    inbox = broker.subscribe(f"{ROOT}/zones/+/occupancy")
    with publisher(broker, flat("Zoë", "zones"), lossless=True) as replay:
        for device, zone in (("zones", "Hall"), ("Zoë", "Hall"), ("zones", "Küche")):
            replay.publish(ZoneChange(device, zone))
        replay.publish(Availability("zones", online=False))
        replay.update_site(flat("zones", zones=["Hall"]))
    inbox.wait_for(KITCHEN, "")
    hall = [json.loads(each) for each in inbox.wait_for(HALL, count=5)]
    assert [each["devices"] for each in hall] == [[], ["zones"], ["Zoë", "zones"], ["Zoë"], []]
    assert [each["count"] for each in hall] == [0, 1, 2, 1, 0]
    assert [each and json.loads(each)["count"] for each in inbox.payloads(KITCHEN)] == [0, 1, 0, ""]


def test_a_box_without_a_memory_calls_no_room_empty_before_it_knows(broker):
    for topic, payload in ((AVAILABILITY, "online"), (ZONE, "Hall"), (HALL, ZOE)):
        broker.publish(topic, payload, retain=True)
    inbox = broker.subscribe(HALL)
    with publisher(broker, clock=Clock()) as live:
        until_retained(live, broker, lambda retained: retained.get(KITCHEN) == NOBODY)
    assert set(inbox.payloads(HALL)) == {ZOE}


def test_the_floor_is_retained_until_the_device_or_the_floor_is_gone(broker):
    floor, site = f"{ROOT}/zoe/floor", flat(floors=["Erdgeschoß", "upper"])
    inbox = broker.subscribe(floor)
    with publisher(broker, site, lossless=True) as replay:
        for name in ("Erdgeschoß", "Erdgeschoß", "upper"):
            replay.publish(position(floor=name))
        replay.publish(Availability("Zoë", online=False))
        replay.publish(position(floor="upper"))
    assert inbox.wait_for(floor, count=4) == ["Erdgeschoß", "upper", "", "upper"]
    with publisher(broker, site, clock=Clock()) as live:
        settle(live, broker)
        live.publish(health())
        assert broker.retained()[floor] == "upper"
        live.update_site(flat(floors=["Erdgeschoß"]))
        until_retained(live, broker, lambda retained: floor not in retained)
