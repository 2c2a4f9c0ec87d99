"""Two kinds of Pi that the installer's page does not set up, each on a scratch machine under real systemd."""

import shutil

import pytest

from edge.capture.commands import script_line
from edge.radio import Channel
from edge.site import Receiver
from tests.provisioning.machine import PiReceiver, private_network
from tests.provisioning.workstation import PROJECT, Workstation, changes
from tests.standins.radio import FIRMWARE_IN_PLACE, FIRMWARE_SCRIPTS, OPERATOR_FILES, TOOLS
from tests.standins.ssh import SshKeys, wait_for


@pytest.fixture
def pi(tmp_path):
    with private_network(), PiReceiver(tmp_path / "pi", "127.0.0.2", SshKeys(tmp_path / "ssh")) as pi:
        yield pi


def put(pi, path, text):
    pi.run(f"sudo mkdir -p $(dirname /{path}) && sudo tee /{path} >/dev/null && sudo chmod 755 /{path}", text)


def test_the_playbooks_use_and_leave_the_nexmon_that_a_pi_has(pi, tmp_path):
    owners = f"{TOOLS.read_text()}# the owner's build\n"
    for path in (FIRMWARE_IN_PLACE, "usr/bin/nexutil"):
        put(pi, path, owners)
    put(pi, "etc/envcoloc/ssh_key.pub", "ssh-rsa AAAA")
    desk = Workstation(tmp_path, pi.keys)
    shutil.rmtree(desk.files / "pi")
    desk.variables["envcoloc_sha256"] = {}
    (desk.files / "wheels/envcoloc-1-py3-none-any.whl").touch()
    site = f'name = "flat"\nchannel = "36/80"\n[receivers.old]\nkind = "pi"\nhost = "{pi.host}"\n'
    (desk.site / "site.toml").write_text(site)
    desk.variables["envcoloc_settings"] = {"capture": {"local_receiver": "old"}}
    pi.run("sudo mkdir /etc/systemd/system/envcoloc-capture.service.d")
    logins = pi.run("cat .ssh/authorized_keys")

    assert changes(desk.play("site.yml", "--skip-tags", "box")) > 0
    assert pi.radio.armed
    assert "AF_PACKET" in pi.run("cat /etc/systemd/system/envcoloc-capture.service.d/local-receiver.conf")
    assert 'stream.sh" ssh-rsa AAAA' in pi.run("cat .ssh/authorized_keys")
    assert changes(desk.play("site.yml", "--skip-tags", "box")) == 0
    desk.play("stock.yml")
    assert not pi.radio.armed
    assert pi.run(f"cat /{FIRMWARE_IN_PLACE} /usr/bin/nexutil .ssh/authorized_keys") == owners * 2 + logins
    assert pi.attempt("ls /usr/local/lib/envcoloc /etc/sudoers.d/envcoloc /lib/firmware/nexmon").stdout == ""
    assert pi.run("sudo find /etc/systemd -name 'envcoloc*'") == ""


def test_the_captures_unit_reads_the_pis_own_radio_and_has_it_reloaded(pi):
    if not shutil.which("tcpdump"):
        pytest.skip("needs tcpdump")
    for path in OPERATOR_FILES["pi"].split():
        put(pi, path, TOOLS.read_text())
    for name in ("pi.sh", "common.sh"):
        put(pi, f"usr/local/lib/envcoloc/{name}", (FIRMWARE_SCRIPTS / name).read_text())
    start, stream = (" ".join(script_line(a, Receiver(kind="pi"), Channel.parse("36/80"))) for a in ("start", "stream"))
    pi.run(f"sudo useradd envcoloc-capture && sudo groupadd envcoloc && sudo {start}")

    # In the daemon's place: what it needs of the real kernel, and then its stream. The stand-in tools keep files.
    checks = "while sleep 0.5; do echo check; done"
    put(pi, "opt/capture", f"#!/bin/sh -e\n/usr/bin/tcpdump -i lo -L\n/usr/bin/ip link set lo up\n{checks} | {stream}")
    pi.run("sudo sh -c 'touch /calls.log /hung.log; chmod -R a+rwX /calls.log /hung.log /run/radio'")
    own = (
        "Type=simple\nWatchdogSec=0\nExecStart=\nExecStart=/opt/capture\nReadWritePaths=/run/radio /calls.log /hung.log"
    )
    put(pi, "etc/systemd/system/envcoloc-capture.service.d/test.conf", f"[Service]\n{own}\n")

    def install(*paths):
        for path in paths:
            put(pi, f"etc/systemd/system/{path}", (PROJECT / "systemd" / path.rpartition("/")[2]).read_text())
        pi.run("sudo systemctl daemon-reload && sudo systemctl restart envcoloc-capture")

    install("envcoloc-capture.service", "envcoloc-capture.service.d/hardening.conf")
    wait_for(lambda: "Address family not supported" in pi.run("sudo journalctl -u envcoloc-capture"))
    install("envcoloc-receiver.path", "envcoloc-capture.service.d/local-receiver.conf")
    wait_for(lambda: "listening on the stand-in" in pi.run("sudo journalctl -u envcoloc-capture"), 20)
    pi.radio.crash()
    wait_for(lambda: pi.radio.armed, 30)
    assert "Started envcoloc-receiver.service" in pi.run("sudo journalctl -u envcoloc-receiver")
