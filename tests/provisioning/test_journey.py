"""The installer's page, from an empty box to a position at a subscriber, and back to stock.

The box and one receiver are scratch machines under real systemd, the two routers are Dropbear with BusyBox, and the
room is simulated. The stages are fixtures, so any test can run alone; together they run in this order, on one site.
"""

import contextlib
import errno
import json
import math
import re
import shlex
import shutil
import socket
import subprocess
import time

import pytest
import tomlkit

from edge.model.bundle import read_bundle
from edge.radio import format_mac
from edge.site import load_site, load_survey
from tests.commands import command_line
from tests.provisioning.machine import Machine, PiReceiver, private_network
from tests.provisioning.workstation import PROJECT, Workstation, build_wheel, changes, repack_dependencies
from tests.standins.room import Room
from tests.standins.ssh import SshKeys, SshReceiver, wait_for
from tests.trained import Trained
from tests.web.browsing import request
from trainer.simulate.simulation import ANCHOR_MAC
from trainer.simulate.traffic import DEVICE_MAC

PAGE = (PROJECT / "docs/install.md").read_text()
STATES = "sudo systemctl is-active envcoloc-capture envcoloc-locator mosquitto"


def on_page(command):
    assert re.search(rf"^{re.escape(command)}( +#.*)?$", PAGE, re.MULTILINE), f"the page does not say: {command}"
    return command


class Installation(Room):
    """The simulated room, with bare receivers and an empty box."""

    broker_address = None  # if it is not the box's own

    def __init__(self, folder, simulation):
        contextlib.ExitStack.__init__(self)
        self.folder, self.simulation, self._playing = folder, simulation, None

    def plug_in_receivers(self, keys):
        """Returns the machines behind `routers`."""
        self.pi = self.enter_context(PiReceiver(self.folder / "pi", "127.0.0.3", keys))
        self.asus = [self.enter_context(SshReceiver(self.folder / name, keys, bare=True)) for name in ("ap1", "ap2")]
        self.routers = {"ap1": self.asus[0], "ap2": self.asus[1], "ap3": self.pi.radio}
        return (*self.asus, self.pi)

    def unpack(self):
        self.enter_context(private_network())
        keys = SshKeys(self.folder / "ssh")
        self.box = self.enter_context(Machine(self.folder / "box", "127.0.0.2", keys))
        devices = self.plug_in_receivers(keys)
        self.state = self.box.root / "var/lib/envcoloc"

        self.desk = Workstation(self.folder, keys)
        build_wheel(self.desk.files / "wheels")
        (self.desk.kit / "appliance.lock").write_text(repack_dependencies(self.desk.files / "wheels"))
        site = self.simulation.site().model_dump(mode="json", exclude_defaults=True, exclude={"devices", "anchors"})
        for receiver, device in zip(site["receivers"].values(), devices, strict=True):
            receiver |= {"host": device.host, "kind": "pi" if isinstance(device, PiReceiver) else "router"}
        (self.desk.site / "site.toml").write_text(tomlkit.dumps(site))

        self.go_on_air()
        self.stand((2, 2), rate_hz=50)

    def on_desk(self, command):
        line = command_line(*shlex.split(on_page(command)))
        result = subprocess.run(line, cwd=self.desk.kit, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    def playbook(self, command):
        return self.desk.play(*on_page(command).split()[1:])

    def survey(self, command):
        """Stand wherever `edge survey` asks."""
        line, pipe, said = self.box.ssh_line(f"{on_page(command)} --frames 12"), subprocess.PIPE, []
        with subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:
            for sentence in process.stdout:
                said.append(sentence)
                assert len(said) < 200, said
                if place := re.match(r"Next: .* x=(\S+) y=(\S+)", sentence):
                    self.stand((float(place[1]), float(place[2])), rate_hz=50)
                    time.sleep(0.2)  # for the last place's frames to arrive
                if sentence.startswith(("Next", "Keep", "No point is left")):
                    process.stdin.write("\n")
        assert said[-1].startswith("Survey: "), said

    def client(self, program, *options, login=True):
        """A client of Mosquitto on the workstation, over TLS."""
        secrets = self.desk.kit / "secrets/flat"
        line = [
            program,
            "-h",
            self.broker_address or self.box.address,
            "-p",
            "8883",
            "--cafile",
            secrets / "mqtt-authority.crt",
        ]
        line += ["-u", "subscriber", "-P", (secrets / "mqtt/subscriber").read_text().strip()] if login else []
        return subprocess.run([*line, *options], capture_output=True, text=True)

    def position(self):
        """The latest of the next ten that the subscriber gets."""
        command = on_page("XDG_CONFIG_HOME=secrets/flat mosquitto_sub -v -t 'envcoloc/+/+/position'")
        heard = subprocess.run(f"{command} -C 10 -W 40", shell=True, cwd=self.desk.kit, capture_output=True, text=True)
        assert heard.returncode == 0, heard.stderr + self.box.attempt("edge doctor; sudo journalctl -n 40").stdout
        return json.loads(heard.stdout.splitlines()[-1].partition(" ")[2])

    def link(self, *options):
        return self.box.run(shlex.join([*on_page("edge link").split(), "--host", self.box.address, *options])).split()[
            -1
        ]

    def opens(self, link):
        """Whether the page answers this link's token, for a phone that trusts the box's authority."""
        address, _, token = link.partition("?token=")
        try:
            authority = self.state / "tls/authority.crt"
            return request(f"{address}metrics", authority=authority, Authorization=f"Bearer {token}")[0] == 200
        except OSError:
            return False


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("journey"), Trained.simulation()) as site:
        site.unpack()
        yield site


@pytest.fixture(scope="module")
def installed(unpacked):
    assert changes(unpacked.playbook("ansible-playbook site.yml")) > 0
    return unpacked


@pytest.fixture(scope="module")
def enrolled(installed):
    installed.box.run(f"{on_page('edge init')} --seconds 2 --spacing 1.2")
    installed.box.run(f"{on_page('edge enrol phone')} {format_mac(DEVICE_MAC)}")
    return installed


@pytest.fixture(scope="module")
def locating(enrolled):
    enrolled.survey("edge survey")
    enrolled.play()
    enrolled.playbook("ansible-playbook fetch.yml")
    enrolled.on_desk("trainer train sites/flat --out sites/flat/model")
    enrolled.on_desk("trainer export sites/flat/model --out sites/flat/site.bundle")
    enrolled.stand((2.2, 3.1))
    assert changes(enrolled.playbook("ansible-playbook deploy.yml")) > 0
    return enrolled


def test_a_wrong_checksum_or_a_missing_file_stops_before_any_device_is_touched(unpacked):
    module = unpacked.desk.files / "router/dhd.ko"
    original = module.read_bytes()
    try:
        module.write_bytes(original + b"\n")
        assert "router/dhd.ko: wrong checksum" in unpacked.desk.refusal("site.yml")
        module.unlink()
        assert "router/dhd.ko: this file is missing" in unpacked.desk.refusal("site.yml")
    finally:
        module.write_bytes(original)
    assert not [router for router in unpacked.asus if "Child connection" in (router.root / "dropbear.log").read_text()]
    assert not (unpacked.box.root / "etc/envcoloc").exists()


def test_the_first_run_leaves_a_healthy_site_with_no_devices_and_no_model(installed):
    assert installed.box.run(STATES).split() == ["active"] * 3
    assert all(radio.armed for radio in installed.routers.values())
    report = json.loads(installed.box.attempt(f"{on_page('edge doctor')} --json").stdout)
    assert report["ok"], report
    assert {"no_devices", "no_model"} <= {check["name"] for check in report["checks"]}
    # A router makes its authorized_keys anew from this at each boot.
    key = (installed.box.root / "etc/envcoloc/ssh_key.pub").read_text().strip()
    assert key in (installed.asus[0].root / "etc/nvram.sshd_authkeys").read_text()


def test_each_secret_is_for_its_one_user(installed):
    def reads(user, name):
        return installed.box.attempt(f"sudo -u {user} cat /etc/envcoloc/{name}").returncode == 0

    owners = {"ssh_key": "envcoloc-capture", "mqtt-password": "envcoloc", "mosquitto-tls/server.pem": None}
    for name, owner in owners.items():
        assert [user for user in ("envcoloc", "envcoloc-capture", "installer") if reads(user, name)] == (
            [owner] if owner else []
        )
    assert "not authorised" in installed.client("mosquitto_sub", "-t", "#", "-W", "5", login=False).stderr

    login = "sudo ssh -i /etc/envcoloc/ssh_key -oUserKnownHostsFile=/etc/envcoloc/known_hosts"
    assert "may only run pi.sh stream" in installed.box.attempt(f"{login} {installed.pi.host} id").stderr


def test_the_page_opens_over_tls_with_its_token_alone(installed):
    link = installed.link()
    assert link.startswith("https://127.0.0.2:8470/?token=")
    wait_for(lambda: installed.opens(link), 30)
    assert not installed.opens(link[:-1])
    assert request("https://127.0.0.1:8470/", authority=installed.state / "tls/authority.crt")[0] == 401
    assert link.partition("token=")[2] not in installed.box.run("sudo journalctl")


def test_the_broker_speaks_only_tls_to_the_network_and_subscribers_only_read(installed):
    def publish(topic):
        return installed.client("mosquitto_pub", "-V", "5", "-q", "1", "-t", topic, "-m", "online").stderr

    with socket.socket() as plain:
        assert plain.connect_ex((installed.box.address, 1883)) == errno.ECONNREFUSED
    for topic in ("envcoloc/room/phone/position", "homeassistant/device/envcoloc-room/site/config"):
        assert "Not authorized" in publish(topic)
    assert publish("homeassistant/status") == ""


def test_a_second_run_changes_nothing_and_keeps_what_was_enrolled_and_revoked(enrolled):
    before, revoked, link = (enrolled.state / "site.toml").read_text(), enrolled.link(), enrolled.link("--revoke")
    output = enrolled.desk.play("site.yml")
    assert changes(output) == 0, output
    assert (enrolled.state / "site.toml").read_text() == before
    assert load_site(enrolled.state).macs == {DEVICE_MAC, ANCHOR_MAC}
    assert (enrolled.opens(revoked), enrolled.opens(link)) == (False, True)


def test_the_journey_ends_with_a_position_at_a_subscriber(locating):
    assert len(load_survey(locating.desk.site / "rounds/round1", load_site(locating.desk.site)).points) >= 20
    position = locating.position()
    assert position["model"] == read_bundle(locating.desk.site / "site.bundle").name
    assert math.dist((position["x"], position["y"]), (2.2, 3.1)) < 1.2, position
    assert sorted(position["receivers"]) == ["ap1", "ap2", "ap3"]


def test_an_adaptation_takes_over(locating):
    locating.survey("edge survey --support")
    locating.box.run(on_page("edge adapt support/support1"))
    locating.stand((5.1, 2.0))
    wait_for(lambda: "+" in locating.position()["model"], 20)


def test_the_history_and_a_backup_work_inside_the_sandbox(locating):
    locating.box.run("edge history --on")
    wait_for(lambda: "phone," in locating.box.run("edge history"), 30)
    locating.box.run("edge backup - > site.zip")
    locating.box.run("edge restore - --state /var/lib/envcoloc/second < site.zip")
    assert (locating.state / "second/models.json").read_text() == (locating.state / "models.json").read_text()
    assert "phone," in locating.box.run("edge history --state /var/lib/envcoloc/second")


def test_positions_are_back_after_a_power_cut(locating):
    for machine in (locating.box, locating.pi):
        machine.power_off()
    for router in locating.asus:
        router.reboot()
    locating.pi.power_on()
    wait_for(lambda: all(radio.armed for radio in locating.routers.values()), 20)
    locating.box.power_on()
    wait_for(lambda: locating.box.attempt(STATES).stdout.split() == ["active"] * 3, 60)
    wait_for(lambda: len(locating.position()["receivers"]) == 3, 30)


def test_a_deploy_to_an_unhealthy_box_is_rolled_back_and_goes_no_further(locating, trained):
    models, desk = (locating.state / "models.json").read_text(), locating.desk
    desk.boxes["next"] = {"ansible_host": locating.pi.address, "ansible_user": "installer"}
    locating.box.run("sudo systemctl stop envcoloc-locator")
    try:
        output = desk.refusal("deploy.yml", "-e", f"envcoloc_bundle={trained.bundle} envcoloc_health_tries=1")
    finally:
        del desk.boxes["next"]
        locating.box.run("sudo systemctl start envcoloc-locator")
    assert "The box is not healthy with this bundle" in output
    assert f"Returned from model {read_bundle(trained.bundle).name}" in output
    assert "[next]" not in output
    assert (locating.state / "models.json").read_text() == models


def test_mosquitto_waits_for_an_address_that_comes_late(installed):
    def address(verb):
        subprocess.run(["ip", "address", verb, "10.9.0.2/32", "dev", "lo"], check=True)

    def restarts():
        return int(installed.box.run("sudo systemctl show --value -p NRestarts mosquitto"))

    address("add")
    installed.desk.play("site.yml", "--tags", "box", "-e", "envcoloc_mosquitto_listen=10.9.0.2")
    installed.box.power_off()
    address("del")
    installed.box.power_on()
    wait_for(lambda: restarts() > 5, 60)  # where systemd would give up
    address("add")
    installed.broker_address = "10.9.0.2"
    status = "-t", "envcoloc/room/status", "-C", "1", "-W", "5"
    wait_for(lambda: installed.client("mosquitto_sub", *status).returncode == 0, 60)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("dead", "the radio does not answer on eth6"), ("assoclist", "is managed over its own WiFi")],
)
def test_a_radio_that_cannot_be_armed_stops_the_run_with_its_cause(installed, fault, message):
    router, client = installed.asus[0], "02:00:00:00:00:99"
    installed.box.run("sudo systemctl stop envcoloc-capture")
    router.reboot(boot_hooks=False)
    (router.root / "proc/net/arp").write_text(f"127.0.0.1 0x1 0x2 {client} * br0\n")
    router.fault(fault, f"assoclist {client}")
    try:
        output = installed.desk.refusal("site.yml", "--skip-tags", "box", "--limit", "flat")
    finally:
        router.fault(fault, None)
    assert re.search(f"Receiver ap1: error: .*{message}.* fix: ", output), output
    assert not router.armed


def test_the_way_back_to_stock_keeps_the_surveys(installed):
    installed.box.run("sudo systemctl start envcoloc-capture")
    wait_for(lambda: all(radio.armed for radio in installed.routers.values()), 20)
    kept = sorted(installed.state.rglob("*.pcap")), load_site(installed.state)
    installed.playbook("ansible-playbook stock.yml")

    retained = installed.client("mosquitto_sub", "-t", "#", "-v", "--retained-only", "-W", "2").stdout
    assert retained.split() == ["envcoloc/room/status", "offline"]
    assert not any(radio.armed for radio in installed.routers.values())
    assert installed.box.attempt(STATES).stdout.split() == ["inactive", "inactive", "active"]
    for router in installed.asus:
        assert [path.name for path in (router.root / "jffs").iterdir()] == ["scripts"]
        texts = ("jffs/scripts/services-start", "etc/nvram.sshd_authkeys", "home/.ssh/authorized_keys")
        assert not [name for name in texts if "envcoloc" in (router.root / name).read_text()]
    left = "sudo grep -rl envcoloc /etc/sudoers.d /etc/systemd ~/.ssh /usr/local; sudo cat /etc/alternative; id -un"
    assert installed.pi.run(left) == "installer\n"
    assert (sorted(installed.state.rglob("*.pcap")), load_site(installed.state)) == kept
    assert shutil.which("edge", path=installed.box.folder / "local/bin") is None
