"""A receiver's file system under a scratch root, with stand-ins for its tools and a radio that streams pcap bytes.

with Radio(tmp_path / "ap1", "router") as radio:      # `bare=True`: no scripts and no operator's files yet
    radio.play(read_packets_of_your_choice, speed=2)  # heard in a loop, whenever the radio is armed for it
    radio.run("start", ...)                           # the firmware script, under BusyBox
"""

import contextlib
import os
import shutil
import struct
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

from edge.capture.commands import SCRIPTS
from edge.nexmon import NO_PACKETS, PCAP_HEADER, pcap_records

TOOLS = Path(__file__).with_name("radio_tools.sh")
FIRMWARE_SCRIPTS = Path(__file__).parents[2] / "firmware_scripts"
SCRIPT_LIMIT_S = 40
STOCK_TOOLS = {
    "router": "sbin/rmmod sbin/insmod sbin/ifconfig usr/sbin/wl bin/nvram bin/dmesg",
    "pi": "usr/sbin/modprobe usr/sbin/ip usr/sbin/iw usr/sbin/rfkill usr/bin/nmcli usr/bin/update-alternatives "
    "usr/bin/ss usr/bin/dmesg usr/bin/sudo usr/sbin/wpa_cli usr/bin/tcpdump",
}
OPERATOR_FILES = {
    "router": "jffs/dhd.ko jffs/nexutil jffs/tcpdump",
    "pi": "lib/firmware/nexmon/brcmfmac43455-sdio.bin usr/local/bin/nexutil",
}
FIRMWARE_IN_PLACE = "lib/firmware/brcm/brcmfmac43455-sdio.bin"
CRASH_WORDS = {
    "router": "dhdpcie_checkdied: FW trap has happened",
    "pi": "brcmfmac: brcmf_sdio_checkdied: firmware trap in dongle",
}
APPLETS = (
    "sh ash awk base64 cat chmod cp cut dirname echo grep head id kill ln ls md5sum mkdir mkfifo mv od printf rm rmdir "
    "sed sha256sum sleep sync test touch tr wc ["
)


def copy_tool(path):
    """Write the stand-in tool that `path` names. It serves as a firmware file too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(TOOLS, path)
    path.chmod(0o755)


class Radio:
    def __init__(self, root, kind="router", *, bare=False):
        self.root, self.kind = Path(root), kind
        self.state, self.script = self.root / "run/radio", self.root / SCRIPTS[kind].lstrip("/")
        for folder in ("run/radio", "faults", "etc", "bin", "jffs", "tmp", "proc/net"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / "proc/net/arp").write_text("IP address HW type Flags HW address Mask Device\n")
        shutil.copy(shutil.which("busybox"), self.root / "bin/busybox")
        for applet in APPLETS.split():
            (self.root / "bin" / applet).symlink_to("busybox")
        for tool in STOCK_TOOLS[kind].split() + ([] if bare else OPERATOR_FILES[kind].split()):
            copy_tool(self.root / tool)
        if kind == "pi":
            self.hold_driver_by("brcmfmac_wcc")
        if not bare:
            shutil.copytree(FIRMWARE_SCRIPTS, self.script.parent)
        self._playing = self._packets_of = self._armings = None
        self._taps, self._lock = {}, threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._thread.start()

    def hold_driver_by(self, module):
        """The module that holds a Pi's driver on this kernel, or None."""
        holders = self.root / "sys/module/brcmfmac/holders"
        shutil.rmtree(holders, ignore_errors=True)
        (holders / (module or "")).mkdir(parents=True)

    def install_own_nexmon(self):
        """Make this a Pi with an old kernel, on which its owner has installed Nexmon's ready-made binaries."""
        (self.root / OPERATOR_FILES["pi"].split()[0]).unlink(missing_ok=True)
        for name in ("nmcli", "update-alternatives"):
            (self.root / "usr/bin" / name).unlink()
        for name in (FIRMWARE_IN_PLACE, "usr/local/bin/nexutil"):
            copy_tool(self.root / name)
        self.hold_driver_by(None)

    def run(self, *arguments, **environment):
        """Run the firmware script under BusyBox, with nothing of this machine on PATH."""
        return self._shell([self.script, *arguments], environment)

    def _shell(self, arguments, environment):
        environment = {"PATH": str(self.root / "bin"), "ENVCOLOC_ROOT": str(self.root), **environment}
        line = [self.root / "bin/ash", *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(line, env=environment, timeout=SCRIPT_LIMIT_S, **pipes)

    def fault(self, name, content=""):
        """Switch on one of the faults that radio_tools.sh looks for; None switches it off."""
        path = self.root / "faults" / name
        path.unlink() if content is None else path.write_text(content)

    def crash(self, words=None):
        """The firmware traps: the radio falls silent while tcpdump stays alive."""
        (self.state / "crashed").touch()
        with (self.state / "dmesg").open("a") as log:
            log.write(f"{words or CRASH_WORDS[self.kind]}\n")

    def reboot(self, *, boot_hooks=True):
        """Forget all but the files, then run what the device would at boot."""
        with self._lock:
            self._drop_taps()
            for path in (*self.state.iterdir(), *self.root.glob("*/envcoloc-radio.lock")):
                path.unlink(missing_ok=True)
        hook = self.root / "jffs/scripts/services-start"
        if boot_hooks and hook.exists() and (self.root / "etc/nvram.jffs2_scripts").read_text() == "1\n":
            self.boot_command(f". {hook}; wait")
        for unit in self.root.glob("etc/systemd/system/multi-user.target.wants/*") if boot_hooks else ():
            self.boot_command(unit.read_text().partition("ExecStart=")[2].splitlines()[0])

    def boot_command(self, command):
        self._shell(["-c", command], {})

    @property
    def calls(self):
        """Every tool's command line so far."""
        log = self.root / "calls.log"
        return log.read_text().splitlines() if log.exists() else []

    @property
    def hanging(self):
        """How many tools hang still."""
        log = self.root / "hung.log"
        return sum(Path("/proc", pid, "exe").exists() for pid in log.read_text().split()) if log.exists() else 0

    @property
    def armed(self):
        """(chanspec, filtered addresses) while CSI is being extracted, else None."""
        try:
            chanspec, enabled, count, addresses = struct.unpack("<HB3xH24s2x", (self.state / "parameters").read_bytes())
            monitoring = (self.state / "monitor").read_text() != "0\n"
        except FileNotFoundError:
            return None
        macs = [int.from_bytes(addresses[6 * i : 6 * i + 6], "big") for i in range(count)]
        return (chanspec, macs) if enabled and monitoring and not (self.state / "crashed").exists() else None

    @property
    def listeners(self):
        """How many tcpdumps are running."""
        return sum(Path("/proc", name.removeprefix("tap.")).exists() for name in list(self._taps))

    def play(self, packets=NO_PACKETS, speed=1.0):
        """Put these `Packets` on the air in a loop, at `speed` times their own pace. With none, the air is quiet."""
        if not len(packets):
            self._playing = None
            return
        offsets_s = np.maximum.accumulate(packets.time_s - packets.time_s[0]) / speed
        period_s = offsets_s[-1] + max(np.diff(offsets_s).max(initial=0), 0.001)
        self._playing = {"packets": packets, "offsets_s": offsets_s, "period_s": period_s, "row": 0}
        self._playing["start_s"] = time.monotonic()

    def play_anew_when_armed(self, packets_of):
        """Play `packets_of(armings)`, as a radio whose antennas' phases change each time that it is armed."""
        self._packets_of = packets_of

    def _follow_armings(self):
        if self._packets_of and (armings := sum(" -s500 " in call for call in self.calls)) != self._armings:
            self._armings = armings
            self.play(self._packets_of(armings))

    def transmit(self, packets):
        """Put these `Packets` on the air now. Only an armed radio on their channel reports them."""
        if armed := self.armed:
            packets = packets.where(packets.chanspec == armed[0])
            self.send_bytes(pcap_records(packets.sent_by(armed[1]) if armed[1] else packets))

    def send_bytes(self, data):
        """Write into every tcpdump's output, whatever the radio's state."""
        with self._lock:
            for name, tap in list(self._taps.items()):
                with contextlib.suppress(BrokenPipeError, ValueError):  # or a reboot has just closed it
                    tap.write(data)
                    tap.flush()
                    continue
                self._drop_taps([name])

    def _pump(self):
        while not self._closing.wait(0.005):
            self._open_taps()
            self._follow_armings()
            if (playing := self._playing) and "start_s" in playing:
                end = playing["offsets_s"].searchsorted(time.monotonic() - playing["start_s"])
                if end > playing["row"]:
                    rows = slice(playing["row"], end)
                    # The receiver's clock is years off, as a router's is.
                    stamps_s = 1.5e9 + playing["start_s"] + playing["offsets_s"][rows]
                    self.transmit(playing["packets"][rows].stamped(stamps_s))
                playing["row"] = end % len(playing["packets"])
                playing["start_s"] += playing["period_s"] * (end == len(playing["packets"]))

    def _open_taps(self):
        with self._lock:
            for path in self.state.glob("tap.*"):
                with contextlib.suppress(OSError):  # until tcpdump has opened its end
                    descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
                    path.unlink()
                    os.set_blocking(descriptor, True)
                    self._taps[path.name] = os.fdopen(descriptor, "wb")
                    os.write(descriptor, PCAP_HEADER)

    def _drop_taps(self, names=None):
        for name in names or list(self._taps):
            with contextlib.suppress(BrokenPipeError, KeyError):  # or another thread was first
                self._taps.pop(name).close()

    def close(self):
        self._closing.set()
        self._thread.join(5)
        self._drop_taps()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
