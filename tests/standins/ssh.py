"""A receiver behind a real Dropbear on loopback.

The server runs in a user and mount namespace with the scratch root as `/`. A session therefore finds /jffs, BusyBox
and the stand-in tools at their real paths, and no Python, no SFTP and none of this machine's tools.

    with SshReceiver(tmp_path / "ap1", SshKeys(tmp_path / "ssh")) as router:
        router.host  # "admin@127.0.0.1:PORT", for site.toml
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

from tests.standins.radio import Radio

USER = "admin"
DROPBEAR = shutil.which("dropbear", path="/usr/sbin:/usr/bin")
# Dropbear only logs in users of its own uid, unless it is root.
NAMESPACE = ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "--mount"]
LIBRARIES = [f"/lib/{sysconfig.get_config_var('MULTIARCH')}", "/lib64"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, timeout_s=10.0):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return value


class SshKeys:
    """A client's key, and the known hosts that each `SshReceiver` adds itself to."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.key_file, self.known_hosts_file, self.config_file = (folder / name for name in ("id", "hosts", "config"))
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key_file], check=True)
        self.known_hosts_file.touch()
        self.config_file.touch()

    @property
    def settings(self):
        """The keys of edge.toml's [capture] table that use them."""
        files = {"ssh_key_file": self.key_file, "known_hosts_file": self.known_hosts_file}
        return {key: str(path) for key, path in (files | {"ssh_config_file": self.config_file}).items()}


class SshReceiver(Radio):
    def __init__(self, root, keys, kind="router", *, bare=False):
        if not DROPBEAR or subprocess.run([*NAMESPACE, "true"]).returncode:
            pytest.skip("the stand-in receiver needs Dropbear and unprivileged user namespaces")
        super().__init__(root, kind, bare=bare)
        self.port, self._server = free_port(), None
        self.host = f"{USER}@127.0.0.1:{self.port}"
        for folder in ("dev", "home/.ssh", *(library.lstrip("/") for library in LIBRARIES)):
            (self.root / folder).mkdir(mode=0o755, parents=True, exist_ok=True)
        shutil.copy(DROPBEAR, self.root / "bin/dropbear")
        (self.root / "etc/passwd").write_text(f"{USER}:x:1000:1000::/home:/bin/sh\n")
        (self.root / "home/.ssh/authorized_keys").write_text(keys.key_file.with_suffix(".pub").read_text())
        (self.root / "home/.ssh/authorized_keys").chmod(0o600)
        made = subprocess.run(
            ["dropbearkey", "-t", "ed25519", "-f", self.root / "etc/host_key"], capture_output=True, text=True
        )
        self.host_key = next(line for line in made.stdout.splitlines() if line.startswith("ssh-ed25519"))
        with keys.known_hosts_file.open("a") as known_hosts:
            known_hosts.write(f"[127.0.0.1]:{self.port} {self.host_key}\n")
        self.power_on()

    def _inside(self, *command):
        mounts = "".join(f'mount --rbind {path} "$0{path}"; ' for path in ("/dev", *LIBRARIES) if Path(path).exists())
        return [*NAMESPACE, "sh", "-ec", mounts + 'exec /usr/sbin/chroot "$0" "$@"', self.root, *command]

    def power_on(self):
        line = self._inside("/bin/dropbear", "-FEs", "-r", "/etc/host_key", "-p", f"127.0.0.1:{self.port}")
        log = self.root / "dropbear.log"
        with log.open("w") as errors:
            self._server = subprocess.Popen(line, stderr=errors, env={"PATH": os.environ["PATH"]})
        wait_for(lambda: "Not backgrounding" in log.read_text() or self._server.poll() is not None)
        assert self._server.poll() is None, log.read_text()

    def signal_all(self, number):
        """Signal the server and its sessions: SIGSTOP is a hung device or a pulled cable, and SIGCONT ends that."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "root").samefile(self.root):
                    os.kill(int(process.name), number)

    def power_off(self):
        """Everything ends at once, and the radio forgets its state."""
        self._server.kill()
        self._server.wait()
        self.signal_all(signal.SIGKILL)
        super().reboot(boot_hooks=False)

    def reboot(self, *, boot_hooks=True):
        self.power_off()
        super().reboot(boot_hooks=boot_hooks)
        self.power_on()

    def boot_command(self, command):
        line = self._inside("/bin/sh", "-c", command.replace(str(self.root), ""))
        subprocess.run(line, env={"PATH": "/usr/bin:/bin"}, check=True, capture_output=True)

    def close(self):
        self._server.kill()
        self._server.wait()
        self.signal_all(signal.SIGKILL)
        super().close()
