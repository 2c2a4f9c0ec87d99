"""A fresh Debian machine with real systemd, OpenSSH and sudo, on a scratch root in namespaces of its own.

with private_network(), Machine(tmp_path / "box", "127.0.0.2", keys) as box:
    box.run("systemctl is-active ssh")
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.standins.radio import STOCK_TOOLS, Radio, copy_tool
from tests.standins.ssh import wait_for

USER = "installer"
BOOT = Path(__file__).with_name("boot.sh")
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
BORROWED = "alternatives ld.so.cache login.defs mosquitto/mosquitto.conf os-release pam.d/sudo security"
ACCOUNTS = {"root": 0, "sshd": 101, "mosquitto": 102, USER: 1000, "nobody": 65534}
UNITS = "/usr/lib/systemd/system"


def _own_cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    return next((Path(mount[1], own) for mount in mounts if mount[2] == "cgroup2"), None)


@contextlib.contextmanager
def private_network():
    """This thread, and all that it starts, get a loopback of their own and no other interface."""
    programs = ("/usr/lib/systemd/systemd", "/usr/sbin/sshd", "/usr/bin/sudo", "/usr/sbin/mosquitto")
    if missing := [program for program in programs if not Path(program).exists()]:
        pytest.skip(f"the scratch machines need {', '.join(missing)}")
    cgroup = _own_cgroup()
    with Path("/proc/thread-self/ns/net").open() as outside:
        try:
            if not cgroup or not os.access(cgroup, os.W_OK):
                raise PermissionError
            os.unshare(os.CLONE_NEWNET)
        except OSError:
            pytest.skip("the scratch machines need root, namespaces and cgroup2")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)


class Machine:
    """As Raspberry Pi Imager leaves one: a user with the installer's key and sudo. `root` is its disk."""

    def __init__(self, folder, address, keys):
        self.folder, self.root, self.address, self.keys = folder, folder / "root", address, keys
        self.host = f"{USER}@{address}"
        self._cgroup = _own_cgroup() / f"envcoloc-test-{os.getpid()}-{address}"
        self._make_disk()
        self._make_logins()

    def _write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def _make_disk(self):
        for folder in "usr proc sys dev run mnt tmp root opt/python faults var/tmp var/log var/lib/mosquitto".split():  # noqa: SIM905
            (self.root / folder).mkdir(parents=True)
        for folder in ("usr", "work", "local/bin", "root/etc/mosquitto/conf.d", "root/etc/pam.d", "root/etc/sudoers.d"):
            (self.folder / folder).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        (self.folder / "local/bin" / PYTHON).symlink_to(f"/opt/python/bin/{PYTHON}")
        (self.root / "var/run").symlink_to("/run")
        for name in ("tmp", "var/tmp"):
            (self.root / name).chmod(0o1777)
        for name in BORROWED.split():
            subprocess.run(["cp", "-a", f"/etc/{name}", self.root / "etc" / name], check=True)
        for kind in ("auth", "account", "session-noninteractive"):
            self._write(f"etc/pam.d/common-{kind}", f"{kind.partition('-')[0]} required pam_permit.so\n")
        self._write("etc/pam.d/other", "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "session")))
        self._write("etc/hosts", f"127.0.0.1 localhost {self.folder.name}\n")
        self._write("etc/hostname", self.folder.name)
        # Without an id this would be a first boot, which enables every unit that there is.
        self._write("etc/machine-id", f"{uuid.uuid4().hex}\n")
        wanted = self.root / "etc/systemd/system/multi-user.target.wants"
        wanted.mkdir(parents=True)
        for unit in ("ssh.service", "systemd-journald.service"):
            (wanted / unit).symlink_to(f"{UNITS}/{unit}")

    def _make_logins(self):
        rows = ACCOUNTS.items()
        self._write("etc/passwd", "".join(f"{name}:x:{n}:{n}::/home/{name}:/bin/sh\n" for name, n in rows))
        self._write("etc/shadow", "".join(f"{name}:*:20000:0:99999:7:::\n" for name in ACCOUNTS))
        self._write("etc/group", "".join(f"{name}:x:{n}:\n" for name, n in rows))
        path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
        sudoers = (
            f'Defaults secure_path="{path}"\nroot,{USER} ALL=(ALL:ALL) NOPASSWD: ALL\n@includedir /etc/sudoers.d\n'
        )
        self._write("etc/sudoers", sudoers)
        self._write(f"home/{USER}/.ssh/authorized_keys", self.keys.key_file.with_suffix(".pub").read_text())
        subprocess.run(["chown", "-R", "1000:1000", self.root / "home" / USER], check=True)
        os.chown(self.root / "var/lib/mosquitto", ACCOUNTS["mosquitto"], 0)
        self._write("etc/ssh/sshd_config", f"ListenAddress {self.address}\nSubsystem sftp internal-sftp\n")
        host_key = self.root / "etc/ssh/ssh_host_ed25519_key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host_key], check=True)
        with self.keys.known_hosts_file.open("a") as known_hosts:
            known_hosts.write(f"{self.address} {host_key.with_suffix('.pub').read_text()}")

    def ssh_line(self, command):
        options = ["-F", self.keys.config_file, "-i", self.keys.key_file, "-oBatchMode=yes"]
        return ["ssh", *options, f"-oUserKnownHostsFile={self.keys.known_hosts_file}", self.host, command]

    def attempt(self, command, typed=""):
        """Run a shell command as the installer."""
        return subprocess.run(self.ssh_line(command), input=typed, capture_output=True, text=True, timeout=240)

    def run(self, command, typed=""):
        """Standard output of a command that must succeed."""
        result = self.attempt(command, typed)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def power_on(self):
        # systemd sees only this cgroup, a child of the test's own.
        self._cgroup.mkdir()
        enter = 'echo $$ >"$0/cgroup.procs"; exec unshare --mount --pid --ipc --uts --cgroup --kill-child sh "$@"'
        log = self.folder / "console.log"
        with log.open("w") as console:
            line = ["sh", "-ec", enter, self._cgroup, BOOT, self.folder, sys.base_prefix]
            self._process = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        wait_for(lambda: self._process.poll() is not None or self.attempt("true").returncode == 0, 60)
        assert self._process.poll() is None, log.read_text()

    def power_off(self):
        """Every process ends at once."""
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
        wait_for(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), 30)
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            Path(folder).rmdir()

    def __enter__(self):
        try:
            self.power_on()
        except BaseException:
            self.power_off()
            raise
        return self

    def __exit__(self, *_):
        self.power_off()
        shutil.rmtree(self.root / "opt")


class PiReceiver(Machine):
    """A machine whose radio and its tools are stand-ins. It has none of the operator's files yet."""

    def __init__(self, folder, address, keys):
        super().__init__(folder, address, keys)
        self.radio = Radio(folder / "radio", "pi", bare=True)
        for name in {Path(tool).name for tool in STOCK_TOOLS["pi"].split()} - {"sudo"}:
            copy_tool(folder / "local/bin" / name)

    def power_off(self):
        super().power_off()
        self.radio.reboot(boot_hooks=False)

    def __exit__(self, *_):
        super().__exit__()
        self.radio.close()
