import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge.capture.commands import script_line
from edge.radio import Channel
from edge.site import Receiver
from tests.standins.radio import FIRMWARE_IN_PLACE, FIRMWARE_SCRIPTS, OPERATOR_FILES, Radio
from tests.standins.ssh import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("busybox"), reason="needs BusyBox")
SESSION = "192.0.2.7 50000 192.0.2.1 22"


@pytest.fixture(params=["router", "pi"])
def radio(request, tmp_path):
    with Radio(tmp_path / "root", request.param) as radio:
        yield radio


def only(kind):
    return pytest.mark.parametrize("radio", [kind], indirect=True)


def start(radio, *more, channel="157/80", **environment):
    return radio.run(*script_line("start", Receiver(kind=radio.kind), Channel.parse(channel))[1:], *more, **environment)


def failure(result):
    """(exit code, name) of a failure that also says what to do."""
    cause, fix = result.stderr.splitlines()
    assert fix.startswith("fix: ")
    return result.returncode, cause.split(": ")[1]


def reloads(radio):
    return sum(call.startswith(("insmod", "modprobe brcmfmac")) for call in radio.calls)


def test_start_arms_and_a_second_start_changes_nothing(radio):
    assert start(radio).stdout.startswith("changed: collecting")
    assert radio.armed == (0xE29B, [])
    assert radio.run("status").returncode == 0
    assert start(radio).stdout.startswith("unchanged")
    assert start(radio, channel="36/40").stdout.startswith("changed")
    assert radio.armed == (0xD826, [])
    assert reloads(radio) == 1


def test_collecting_and_stopping_both_outlive_a_reboot(radio):
    start(radio, "--country", "DE")
    radio.reboot(boot_hooks=False)
    assert radio.run("status").returncode != 0
    calls_before = len(radio.calls)
    radio.reboot()
    assert radio.armed == (0xE29B, [])
    assert any(call.endswith(" DE") for call in radio.calls[calls_before:])
    assert radio.run("stop").stdout == "changed: stopped\n"
    assert failure(radio.run("status")) == (14, "not_collecting")
    assert radio.run("stop").stdout == "unchanged: stopped\n"
    radio.reboot()
    assert radio.armed is None


def test_uninstall_goes_back_to_stock(radio):
    start(radio)
    assert radio.run("uninstall").stdout.startswith("changed")
    assert radio.run("uninstall").stdout.startswith("unchanged")
    radio.reboot()
    assert radio.armed is None
    assert not (radio.root / "etc/alternative").exists()
    assert not list(radio.root.glob("etc/systemd/**/*.service"))


@only("router")
def test_the_owners_boot_script_is_kept(radio):
    hook = radio.root / "jffs/scripts/services-start"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho mine\nexit 0\n")
    start(radio)
    assert hook.read_text().index("router.sh") < hook.read_text().index("exit 0")
    radio.run("uninstall")
    assert hook.read_text() == "#!/bin/sh\necho mine\nexit 0\n"


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("module_refused", (11, "stock_firmware")),
        ("driver_in_use", (22, "driver_failed")),
        ("dead", (12, "no_answer")),
        ("channel_not_allowed", (13, "wrong_channel")),
        ("ignores_parameters", (14, "not_collecting")),
    ],
)
def test_a_fault_is_named_although_nexutil_exits_zero(radio, fault, expected):
    radio.fault(fault)
    assert failure(start(radio)) == expected
    radio.fault(fault, None)
    radio.reboot()
    assert radio.armed is None, "a start that failed must not be repeated at boot"


def test_each_missing_file_is_named_before_the_radio_is_touched(radio):
    for name in OPERATOR_FILES[radio.kind].split():
        path = radio.root / name
        hidden = path.rename(path.with_name("hidden"))
        result = start(radio)
        assert failure(result) == (10, "missing_file")
        assert path.name in result.stderr
        hidden.rename(path)
    assert reloads(radio) == 0


def test_a_crash_is_named_and_start_mends_it(radio):
    start(radio)
    radio.crash()
    assert failure(radio.run("status")) == (15, "crashed")
    assert start(radio).returncode == 0
    assert radio.run("status").returncode == 0


@only("router")
@pytest.mark.parametrize("words", ["dhd_bus_rxctl: TRAP occurred", "dhdpcie_bus_process_mailbox_intr: trap detected"])
def test_a_routers_other_words_for_a_crash(radio, words):
    start(radio)
    radio.crash(words)
    assert failure(radio.run("status")) == (15, "crashed")


@only("pi")
@pytest.mark.parametrize("holder", ["brcmfmac_cyw", None])
def test_the_pis_driver_is_reloaded_whichever_module_holds_it(radio, holder):
    radio.hold_driver_by(holder)
    assert start(radio).returncode == 0
    assert radio.armed
    wait_for(lambda: not radio.hanging)


@only("pi")
def test_a_stock_pi_is_asked_and_left_without_hanging(radio):
    (radio.state / "up").touch()
    assert failure(radio.run("status")) == (11, "stock_firmware")
    assert radio.run("uninstall").stdout.startswith("unchanged")
    wait_for(lambda: not radio.hanging)


@pytest.mark.parametrize(("radio", "tool"), [("router", "insmod"), ("pi", "modprobe")], indirect=["radio"])
def test_no_tool_is_waited_for_without_limit(radio, tool):
    hasty_sleep = radio.root / "usr/bin/sleep"
    hasty_sleep.parent.mkdir(parents=True, exist_ok=True)
    hasty_sleep.write_text("#!/bin/sh\nexec sleep $(($1 < 2 ? $1 : 2))\n")
    hasty_sleep.chmod(0o755)
    radio.fault(f"hangs_{tool}")
    result = start(radio)
    assert failure(result) == (22, "driver_failed")
    assert f"{tool} did not end" in result.stderr
    wait_for(lambda: not radio.hanging)


def test_the_boot_script_and_the_box_take_turns_at_the_driver(radio):
    radio.fault("slow_driver")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: start(radio), range(3)))
    assert [result.returncode for result in results] == [0, 0, 0]
    assert reloads(radio) == 1


@only("router")
def test_the_lock_of_a_script_that_was_killed_is_taken_over(radio):
    with subprocess.Popen(["true"]) as ended:
        (radio.root / "tmp/envcoloc-radio.lock").write_text(f"{ended.pid}\n")
    assert start(radio).returncode == 0


@only("pi")
def test_a_pi_on_which_nexmon_already_works_is_used_and_left_as_it_is(radio):
    radio.install_own_nexmon()
    assert start(radio).stdout.startswith("changed: collecting")
    assert (radio.armed, reloads(radio)) == ((0xE29B, []), 0)
    radio.reboot()
    assert radio.armed
    radio.crash()
    assert start(radio).returncode == 0
    assert radio.armed
    assert radio.run("uninstall").stdout.startswith("changed")
    assert not radio.armed
    assert not (radio.state / "mon0").exists()
    assert (radio.root / FIRMWARE_IN_PLACE).exists()


@only("router")
@pytest.mark.parametrize(
    ("firmware", "saved", "expected"),
    [
        ("", "ssh-rsa A a>ssh-rsa B b", "ssh-rsa A a>ssh-rsa B b>ssh-rsa K box"),
        ("merlin", "ssh-rsa A a", "ssh-rsa A a>ssh-rsa K box"),
        ("", "ssh-rsa A <a@home>", "ssh-rsa A <a@home>\nssh-rsa K box"),
        ("", "ssh-rsa A <a@home>\nssh-rsa B b", "ssh-rsa A <a@home>\nssh-rsa B b\nssh-rsa K box"),
    ],
)
def test_nvram_keeps_its_own_separator_between_keys(radio, firmware, saved, expected):
    def authorize(*key):
        script = FIRMWARE_SCRIPTS.parent / "ansible/roles/router/files/authorize.sh"
        environment = {"PATH": radio.root / "bin", "HOME": radio.root, "ENVCOLOC_ROOT": radio.root}
        output = subprocess.check_output([radio.root / "bin/ash", script, "box", *key], env=environment, text=True)
        return "changed" in output, keys.read_text().strip()

    keys = radio.root / "etc/nvram.sshd_authkeys"
    keys.write_text(saved)
    (radio.root / "etc/nvram.3rd-party").write_text(firmware)
    assert [authorize("ssh-rsa K"), authorize("ssh-rsa K"), authorize()] == [
        (True, expected),
        (False, expected),
        (True, saved),
    ]


@only("pi")
def test_rf_kill_and_mon0_are_named(radio):
    assert failure(start(radio, "--interface", "mon0")) == (18, "monitor_interface")
    switch = radio.root / "sys/class/net/wlan0/phy80211/rfkill0/state"
    switch.parent.mkdir(parents=True)
    switch.write_text("0\n")
    radio.fault("rf_kill")
    assert failure(start(radio)) == (16, "rf_kill")


def test_a_radio_that_will_not_stop_is_named(radio):
    start(radio)
    radio.fault("ignores_parameters")
    assert failure(radio.run("stop")) == (20, "still_collecting")


@only("router")
def test_a_router_managed_by_one_of_its_wifi_clients_is_left_alone(radio):
    with (radio.root / "proc/net/arp").open("a") as table:
        table.write("192.0.2.7 0x1 0x2 02:00:00:00:00:aa * br0\n")
    radio.fault("assoclist", "assoclist 02:00:00:00:00:AA\n")
    assert failure(start(radio, SSH_CONNECTION=SESSION)) == (17, "managed_over_wifi")
    assert reloads(radio) == 0
    radio.fault("assoclist", "assoclist 02:00:00:00:00:BB\n")
    assert start(radio, SSH_CONNECTION=SESSION).returncode == 0


@only("pi")
@pytest.mark.parametrize("under_sudo", [False, True])
@pytest.mark.parametrize(
    ("fault", "text"),
    [("route", "192.0.2.7 dev wlan0 src 192.0.2.9 uid 0\n"), ("wifi_addresses", "3: wlan0 inet 192.0.2.1/24 brd\n")],
)
def test_a_pi_managed_over_its_wifi_is_left_alone(radio, fault, text, under_sudo):
    environment = {} if under_sudo else {"SSH_CONNECTION": SESSION}
    radio.fault("sessions", "0 0 [::ffff:192.0.2.1]:22 [::ffff:192.0.2.7]:50000\n")
    radio.fault(fault, text)
    assert failure(start(radio, **environment)) == (17, "managed_over_wifi")
    assert not any(call.startswith(("nmcli", "modprobe")) for call in radio.calls)
    radio.fault(fault, text.replace("wlan0 src", "eth0 src").replace("2.1/", "2.100/"))
    assert start(radio, **environment).returncode == 0


@pytest.mark.parametrize("arguments", [[], ["begin"], ["start"], ["start", "--country", "D E'"], ["stop", "--x", "1"]])
def test_wrong_usage(radio, arguments):
    assert failure(radio.run(*arguments)) == (2, "usage")


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs ShellCheck")
def test_shellcheck():
    result = subprocess.run(["shellcheck", "-x", *FIRMWARE_SCRIPTS.glob("*.sh")], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
