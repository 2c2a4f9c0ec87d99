"""One running box, from stand-in routers to a real Mosquitto, meets one fault and one change after another."""

import json
import math
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge import api
from edge.model.state import State
from edge.radio import format_mac
from edge.site import edit_site
from edge.survey import enrol, unenrol
from tests.broker import Broker
from tests.commands import refusal
from tests.standins.room import LocatorProcess, Room
from tests.standins.ssh import wait_for
from trainer.simulate import Transmitter, still
from trainer.simulate.simulation import STRANGER_MAC
from trainer.simulate.traffic import DEVICE_MAC

PLACE = (2.0, 1.4)
TAG = 0x020000000002
PASSWORD = "correct-horse-battery"
# Lets a test set the wall clock of the processes that it starts, without setting the machine's.
JUMPING_CLOCK = """
import pathlib, time
real, offset = time.time, pathlib.Path(__file__).with_name("offset_s")
time.time = lambda: real() + (float(offset.readlink().name) if offset.is_symlink() else 0)
time.time_ns = lambda: int(time.time() * 1e9)
"""


@pytest.fixture(scope="module")
def room(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    state = shutil.copytree(trained.adapted_state, folder / "state")
    (folder / "sitecustomize.py").write_text(JUMPING_CLOCK)
    (folder / "mqtt-password").write_text(PASSWORD)
    (folder / "passwords").write_text(f"box:{PASSWORD}\n")
    subprocess.run(["mosquitto_passwd", "-U", folder / "passwords"], check=True)
    with (
        Broker(folder, guarded=[f"password_file {folder / 'passwords'}"]) as broker,
        Room(folder, state, trained.simulation()) as room,
    ):
        room.folder, room.broker, room.inbox = folder, broker, broker.subscribe("#")
        room.broker_url = f"mqtt://box@127.0.0.1:{broker.guarded_port}"
        room.configure(mqtt={"broker": room.broker_url})
        room.stand(PLACE)
        path = os.pathsep.join([str(folder), str(Path(__file__).parents[2])])
        room.start_capture("--record", state / "recording", PYTHONPATH=path)
        room.start_locator(PYTHONPATH=path, CREDENTIALS_DIRECTORY=str(folder))
        yield room


@pytest.fixture(autouse=True)
def at_work(room):
    published(room)


def published(room, condition=lambda position: True, timeout_s=30.0, inbox=None, device="phone"):
    """The next position at the subscriber that rests on every receiver and is right."""
    inbox, topic = inbox or room.inbox, f"envcoloc/room/{device}/position"
    known = len(inbox.payloads(topic))
    return wait_for(
        lambda: next((p for p in map(json.loads, inbox.payloads(topic)[known:]) if right(p) and condition(p)), None),
        timeout_s,
    )


def right(position):
    return len(position["receivers"]) == 3 and math.dist((position["x"], position["y"]), PLACE) < 0.6


def health(room):
    return json.loads(room.inbox.wait_for("envcoloc/room/health")[-1])


def metrics(room):
    def fetch():
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{room.url}/metrics") as answer:
                return answer.read().decode()
        except OSError:
            return None

    return wait_for(fetch)


def test_a_killed_broker_is_survived(room):
    room.broker.kill()
    wait_for(lambda: "no_broker" in room.locator.problems())
    room.locator.next_position()
    room.broker.start()
    published(room)
    assert room.broker.retained()["envcoloc/room/phone/zone"] == "west"


def test_a_deaf_box_is_offline_and_nobody_leaves_or_comes_home_whatever_restarts(room):
    def states():
        return {topic: payload for topic, payload in room.broker.retained().items() if topic.startswith("envcoloc/")}

    def outlast_offline_after_s():
        reports = room.inbox.payloads("envcoloc/room/health")
        room.inbox.wait_for("envcoloc/room/health", count=len(reports) + 5, timeout_s=30)

    room.configure(locator={"offline_after_s": 2})
    enrol(State(room.state), "away", TAG)
    wait_for(lambda: states().get("envcoloc/room/away/availability") == "offline")
    published(room)
    deaf, since = states() | {"envcoloc/room/status": "offline"}, len(room.inbox.messages)
    assert deaf["envcoloc/room/phone/availability"] == "online"
    room.capture.process.kill()
    try:
        wait_for(lambda: states() == deaf, 30)
        wait_for(lambda: (health(room)["deaf"], health(room)["receivers"]["ap1"]["problem"]) == (True, "no_capture"))
        for restarts in ([room.locator], [room.broker], [room.locator, room.broker]):
            for service in restarts:
                service.kill()
            for service in reversed(restarts):
                service.start()
            room.broker.publish("homeassistant/status", "online")
            outlast_offline_after_s()
            assert states() == deaf
        said = {(each.topic, each.payload) for each in room.inbox.messages[since:] if each.topic in deaf}
        assert said <= set(deaf.items()), "not for a moment either"
    finally:
        room.configure(locator={"offline_after_s": 300})
        room.capture.start()
    wait_for(lambda: states() == deaf | {"envcoloc/room/status": "online"}, 30)
    unenrol(State(room.state), "away")


def test_a_sleeping_device_follows_a_zone_that_is_renamed_or_deleted(room):
    def zone():
        return room.broker.retained().get("envcoloc/room/phone/zone")

    site = (room.state / "site.toml").read_text()
    room.play()
    try:
        wait_for(lambda: health(room)["receivers"]["ap1"]["frame_rate_hz"] < 12, 30)  # the anchor's alone
        edit_site(room.state, lambda site: site["zones"].update(lounge=site["zones"].pop("west")))
        wait_for(lambda: zone() == "lounge")
        edit_site(room.state, lambda site: site["zones"].pop("lounge"))
        wait_for(lambda: zone() is None)
        assert room.broker.retained()["envcoloc/room/phone/availability"] == "online"
    finally:
        (room.state / "site.toml").write_text(site)
        room.stand(PLACE)


def test_a_killed_locator_comes_back_with_the_phases_of_a_receiver_that_restarted(room):
    before_rad = State(room.state).model().alignment.phases_rad
    wait_for(lambda: health(room)["receivers"]["ap2"]["state"] == "ok")  # and not still the last test's report
    room.routers["ap2"].power_off()
    wait_for(lambda: health(room)["receivers"]["ap2"]["state"] == "silent")
    assert room.locator.next_position()["receivers"] == ["ap1", "ap3"]
    room.simulation.restart("ap2")
    room.stand(PLACE)
    room.routers["ap2"].power_on()
    published(room)

    def turned():
        return np.abs(np.exp(1j * State(room.state).model().alignment.phases_rad) - np.exp(1j * before_rad)).max(axis=1)

    wait_for(lambda: turned()[1] > 0.5, 20)
    assert turned()[[0, 2]].max() < 0.2
    room.locator.kill()
    wait_for(lambda: room.inbox.payloads("envcoloc/room/status")[-1] == "offline")
    count = len(room.locator.positions)
    room.locator.start()
    published(room)
    assert all(right(each) for each in room.locator.positions[count:] if len(each["receivers"]) == 3)


def test_a_receiver_that_crashes_or_sends_garbage_is_survived(room):
    for fault in (room.routers["ap1"].crash, lambda: room.routers["ap1"].send_bytes(bytes(range(256)) * 20)):
        restarts = room.locator.status().reception.links["ap1"].restarts
        fault()
        wait_for(lambda: room.locator.status().reception.links["ap1"].restarts > restarts)  # noqa: B023
        published(room)


@pytest.mark.parametrize("jump_s", [-3e8, 4e7])
def test_a_jump_of_the_wall_clock_changes_only_the_time_that_is_told(room, jump_s):
    availability = room.inbox.payloads("envcoloc/room/phone/availability")
    (room.folder / "offset_s").symlink_to(str(jump_s))
    published(room, lambda position: abs(position["time"] - time.time() - jump_s) < 60)
    (room.folder / "offset_s").unlink()
    published(room, lambda position: abs(position["time"] - time.time()) < 60)
    assert room.inbox.payloads("envcoloc/room/phone/availability") == availability


def test_a_full_disk_stops_no_position(room, trained, tmp_path):
    """A second box on a real file system with no room left, where the anchor's signature is still to be saved."""
    source, small = tmp_path / "source", tmp_path / "small"
    api.install(trained.bundle, source)
    shutil.copy(room.state / "edge.toml", source)
    small.mkdir()
    script = (
        f'mount -t tmpfs -o size=32m none {small} && cp -r {source}/. {small}; cat /dev/zero >{small}/filler; exec "$@"'
    )
    before = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    locator = LocatorProcess(small, "--no-web", "--broker", f"mqtt://localhost:{room.broker.port}", before=before)
    try:
        locator.state = inside = Path(f"/proc/{locator.process.pid}/root{small}")
        wait_for(lambda: "cannot_save" in locator.problems(), 20)
        locator.next_position()
        assert "No space left" in locator.log
        (inside / "filler").unlink()
        wait_for(lambda: (inside / "alignment.npz").exists() and "cannot_save" not in locator.problems(), 20)
    finally:
        locator.kill()


def test_a_new_model_and_a_rollback_take_over_while_the_device_stays_online(room, trained):
    old, pid = published(room)["model"], room.locator.process.pid
    availability = room.inbox.payloads("envcoloc/room/phone/availability")
    plain = api.install(trained.bundle, room.state)
    assert plain != old
    room.locator.next_position(lambda position: position["model"] == plain)
    assert api.rollback(room.state) == old
    published(room, lambda position: position["model"] == old)
    assert room.inbox.payloads("envcoloc/room/phone/availability") == availability
    assert room.locator.process.pid == pid


def test_devices_and_zones_change_while_it_runs_and_a_sleeping_device_keeps_its_zone_for_a_while(room):
    room.configure(locator={"offline_after_s": 3})
    room.play([Transmitter(still(PLACE)), Transmitter(still(PLACE), mac=TAG)])
    enrol(State(room.state), "tag", TAG)
    edit_site(
        room.state, lambda site: site["zones"].update(desk={"polygon_m": [[1, 0.5], [3, 0.5], [3, 2.5], [1, 2.5]]})
    )
    published(room, lambda position: position["zone"] == "desk", device="tag")
    room.stand(PLACE)
    asleep_s = time.time()
    room.inbox.wait_for("envcoloc/room/tag/zone", "")
    changes = [each for each in room.inbox.messages if each.topic == "envcoloc/room/tag/zone"]
    assert [each.payload for each in changes][-2:] == ["desk", ""]
    assert changes[-1].time - asleep_s > 2.5
    wait_for(lambda: room.broker.retained()["envcoloc/room/tag/availability"] == "offline")
    unenrol(State(room.state), "tag")
    edit_site(room.state, lambda site: site["zones"].pop("desk"))
    room.configure(locator={"offline_after_s": 300})
    wait_for(lambda: not any("tag" in topic for topic in room.broker.retained()))
    published(room, lambda position: position["zone"] == "west")


def test_the_broker_changes_while_it_runs(room, tmp_path):
    with Broker(tmp_path) as other:
        inbox = other.subscribe("envcoloc/#")
        room.configure(mqtt={"broker": other.url})
        published(room, inbox=inbox)
        assert other.retained()["envcoloc/room/phone/zone"] == "west"
        assert other.retained()["envcoloc/room/phone/availability"] == "online"
        wait_for(lambda: room.broker.retained()["envcoloc/room/status"] == "offline")
        assert "envcoloc/room/phone/zone" not in room.broker.retained()
        room.configure(mqtt={"broker": room.broker_url})
        published(room)


def test_a_deleted_receiver_leaves_home_assistant(room):
    config, site = "homeassistant/device/envcoloc-room/receiver-ap3/config", (room.state / "site.toml").read_text()
    assert config in room.broker.retained()
    edit_site(room.state, lambda site: site["receivers"].pop("ap3"))
    try:
        wait_for(lambda: config not in room.broker.retained())
    finally:
        (room.state / "site.toml").write_text(site)


def test_the_discovery_prefix_changes_while_it_runs(room):
    for new in ("ha", "homeassistant"):
        room.configure(mqtt={"discovery_prefix": new})
        wait_for(lambda: {topic.split("/")[0] for topic in room.broker.retained()} == {"envcoloc", new})  # noqa: B023


@pytest.mark.parametrize(
    ("name", "problem"), [("site.toml", "bad_site"), ("edge.toml", "bad_settings"), ("models.json", "bad_model")]
)
def test_a_bad_file_is_reported_and_the_old_settings_stay(room, name, problem):
    good = (room.state / name).read_text()
    (room.state / name).write_text("nonsense = [\n")
    try:
        wait_for(lambda: problem in room.locator.problems() and name in room.locator.log)
        published(room)
    finally:
        (room.state / name).write_text(good)
    wait_for(lambda: problem not in room.locator.problems())


def test_metrics_tell_the_health(room):
    wait_for(lambda: all(each["state"] == "ok" for each in health(room)["receivers"].values()))
    families = text_string_to_metric_families(metrics(room))
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["envcoloc_positions_total",] > 0
    assert samples["envcoloc_devices_online",] == samples["envcoloc_broker_connected",] == 1
    assert samples["envcoloc_receiver_state", "ap3", "ok"] == 1
    assert 15 < samples["envcoloc_receiver_frame_rate_hertz", "ap3"] < 45


def test_nothing_of_a_stranger_and_no_secret_gets_anywhere(room):
    with room.capture.reader(datagrams=False) as reader:
        reader.open_enrolment(5)
        wait_for(lambda: (reader.poll(0.05), any(each.mac == STRANGER_MAC for each in reader.heard()))[1])
        published(room)
        during = metrics(room) + room.locator.status().model_dump_json()
        reader.open_enrolment(0)
    processes = (room.locator.process, room.capture.process)
    places = [
        *(path.read_bytes() for path in room.state.rglob("*") if path.is_file()),
        *(f"{each.topic} {each.payload}".encode() for each in room.inbox.messages),
        *(Path(f"/proc/{each.pid}/{part}").read_bytes() for each in processes for part in ("cmdline", "environ")),
        (during + room.locator.log).encode(),
    ]
    assert any(DEVICE_MAC.to_bytes(6, "big") in place for place in places), "the phone's own frames are recorded"
    spellings = (format_mac(STRANGER_MAC), f"{STRANGER_MAC:012x}", str(STRANGER_MAC), PASSWORD)
    for secret in (STRANGER_MAC.to_bytes(6, "big"), *(text.encode() for text in spellings)):
        assert not any(secret in place for place in places), secret


def test_a_second_locator_on_one_state_is_refused(room):
    assert "another `edge run`" in refusal("edge", "run", "--state", room.state)


def test_it_tells_systemd_and_stops_cleanly(room, tmp_path):
    room.locator.process.terminate()
    assert room.locator.process.wait(5) == 0
    assert room.broker.retained()["envcoloc/room/status"] == "offline"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(5)
        other = LocatorProcess(room.state, NOTIFY_SOCKET=f"@{tmp_path}", WATCHDOG_USEC="200000")
        try:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            other.process.terminate()
            wait_for(lambda: systemd.recv(99) == b"STOPPING=1")
            assert other.process.wait(5) == 0
        finally:
            other.kill()
            room.locator.start()
    assert "Traceback" not in room.locator.log + other.log
