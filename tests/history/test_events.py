"""Events on their way to a real Mosquitto."""

import json
import threading
import time
from dataclasses import replace

import pytest

from edge.history.outbox import MAX_WAITING
from edge.model.state import State
from edge.survey import unenrol
from tests.broker import free_port, wait_until
from tests.history.box import ScriptedBox
from tests.mqtt.events import ROOT, health, position

EVENT = f"{ROOT}/zoe/event"


def received(inbox):
    return [json.loads(payload) for payload in inbox.payloads(EVENT)]


def pace(box, moves):
    for number in range(moves):
        box.move(("Hall", "Küche")[number % 2], time_s=1000 + number)


def absent():
    return f"mqtt://127.0.0.1:{free_port()}"


@pytest.mark.parametrize("replaying", [False, True])
def test_the_messages(folder, broker, replaying):
    inbox, qos = broker.subscribe(EVENT), []
    subscribed = threading.Event()
    inbox.client.on_subscribe = lambda *_: subscribed.set()
    inbox.client.subscribe(f"{ROOT}/bo/event", qos=1)
    assert subscribed.wait(30)
    inbox.client.message_callback_add(f"{ROOT}/bo/event", lambda _client, _data, message: qos.append(message.qos))
    with ScriptedBox(folder, broker.url, replaying=replaying) as box:
        pace(box, 2)
        box.move("Hall", "bo")
        box.until(lambda: qos)
    enter, leave, _ = (message | {"id": None} for message in received(inbox))
    assert enter == {"device": "Zoë", "event": "enter", "zone": "Hall", "floor": None, "time": 1000, "id": None}
    assert leave == enter | {"event": "leave", "time": 1001, "dwell_s": 1}
    assert qos == [1]
    assert EVENT not in broker.retained()
    assert (folder / "visits.sqlite").exists() != replaying


def test_they_wait_for_the_broker_across_a_restart_and_the_oldest_give_way(folder, broker):
    with ScriptedBox(folder, absent()) as box:
        pace(box, MAX_WAITING // 2 + 10)
        box.until(lambda: len(box._recorder.outbox) == MAX_WAITING and box._recorder.outbox.dropped == 19)
    inbox = broker.subscribe(EVENT)
    with ScriptedBox(folder, broker.url) as box:
        box.until(lambda: len(inbox.messages) >= MAX_WAITING and not box._recorder.outbox)
    with ScriptedBox(folder, broker.url) as box:
        box.move("Küche", time_s=9000)  # where it was
        box.move(None, time_s=9001)
        box.until(lambda: received(inbox)[-1]["time"] == 9001)
    times = [message["time"] for message in received(inbox)]
    assert times == [1010 + number // 2 for number in range(MAX_WAITING)] + [9001]


def test_what_a_dying_broker_did_not_acknowledge_is_sent_again(folder, broker):
    with ScriptedBox(folder, broker.url) as box:
        box.until(lambda: box.mqtt.connected)
        box._recorder.note([position(zone=zone) for zone in ("Hall", "Küche", "Hall")], hearing=True)
        wait_until(lambda: len(box._recorder.outbox) == 5, 30)
        broker.freeze()
        box.mqtt.send_waiting()
        broker.restart()
        inbox = broker.subscribe(EVENT)  # in time, as the box sends only while it is given events
        box.until(lambda: len(inbox.messages) == 5)
    assert [message["event"] for message in received(inbox)] == ["enter", "leave"] * 2 + ["enter"]


def test_nobody_leaves_while_the_box_is_deaf(folder, broker):
    inbox = broker.subscribe()
    with ScriptedBox(folder, broker.url) as box:
        box.move("Hall")
        box.until(lambda: received(inbox))
    with ScriptedBox(folder, broker.url, offline_after_s=0.05) as box:
        for _ in range(20):
            box.publish([replace(health(), deaf=True)])
            time.sleep(0.01)
        assert len(received(inbox)) == 1
        box.until(lambda: received(inbox)[-1]["event"] == "leave")


def test_after_a_kill_the_zone_is_that_of_the_last_event(folder, broker):
    with ScriptedBox(folder, broker.url) as box:
        box.move("Hall")
    outdated = (folder / "published.json").read_text()
    with ScriptedBox(folder, broker.url) as box:
        box.move("Küche")
    (folder / "published.json").write_text(outdated)  # killed before that was written
    broker.restart()
    with ScriptedBox(folder, broker.url) as box:
        assert box.zones == {"Zoë": "Küche"}
        assert box.until(lambda: broker.retained().get(f"{ROOT}/zoe/zone")) == "Küche"


def test_a_removed_device_s_events_are_never_sent(folder, broker):
    with ScriptedBox(folder, absent()) as box:
        pace(box, 3)
        box.move("Hall", "bo")
    unenrol(State(folder), "Zoë")
    inbox = broker.subscribe()
    with ScriptedBox(folder, broker.url) as box:
        box.until(lambda: inbox.payloads(f"{ROOT}/bo/event"))
    assert not received(inbox)


def test_events_go_on_beside_a_damaged_file_which_is_named(folder, broker):
    (folder / "visits.sqlite").write_bytes(b"scrambled" * 999)
    inbox = broker.subscribe(EVENT)
    with ScriptedBox(folder, broker.url) as box:
        pace(box, 2)
        box.until(lambda: len(inbox.messages) == 3)
        assert "visits.sqlite: this file is damaged" in box.problems[0].cause
        (folder / "visits.sqlite").unlink()
        box.until(lambda: not box.problems)
