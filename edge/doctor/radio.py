"""The radio side of the chain, judged by listening for a few seconds. No stranger is listened to."""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from edge.arrays import Floats
from edge.capture.reader import CaptureReader, no_capture
from edge.capture.status import link_faults
from edge.doctor.check import Check
from edge.health.monitor import HealthMonitor
from edge.health.problems import CONNECTING, SILENT, anchor_missing
from edge.nexmon import FrameAssembler
from edge.problems import Problem
from edge.radio import ByReceiver, Frames, format_mac
from edge.site import Site

_CONNECT_S = 10.0
_ENOUGH_FRAMES = 10
# A receiver that gets less than this share of the frames that another gets is losing them.
_LOSING_SHARE = 0.3
# An echo lifts a tone by a few times the usual at most.
_SPIKE = 30.0
_SPECTRA = 50


class Hearing:
    """Counts by receiver and address, and the problems that each receiver's link had on the way."""

    def __init__(self, reader: CaptureReader, site: Site, seconds: float) -> None:
        self.frames, self.narrow = Counter[tuple[str, int]](), Counter[int]()
        self.spectra: dict[str, list[Floats]] = {name: [] for name in site.receivers}
        self.problems: dict[str, Problem] = {}
        monitor = HealthMonitor()
        monitor.configure(site, None)
        self.seconds = seconds
        assemblers = {name: FrameAssembler(site.channel) for name in site.receivers}
        deadline_s = time.monotonic() + _CONNECT_S
        while any(reader.link(name).state == "connecting" for name in assemblers) and time.monotonic() < deadline_s:
            reader.poll(0.05)
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            batch = reader.poll(0.05)
            heard = {name: assembler.push(batch[name]) for name, assembler in assemblers.items() if name in batch}
            for name, frames in heard.items():
                self._count(name, frames)
            monitor.hear(ByReceiver.of(heard, Frames), time.monotonic())
            monitor.link_faults = link_faults({name: reader.link(name) for name in site.receivers})
            self.problems |= monitor.link_faults
            time.sleep(0.02)
        self.health = monitor.report(time.monotonic())

    def _count(self, receiver: str, frames: Frames) -> None:
        self.frames.update((receiver, mac) for mac in frames.mac.tolist())
        self.narrow.update(frames.mac[~frames.full_width].tolist())
        self.spectra[receiver] += list(
            np.abs(frames.csi[: _SPECTRA - len(self.spectra[receiver])]).max(axis=1, initial=0)
        )


def check_radios(reader: CaptureReader, site: Site, seconds: float) -> Iterator[Check]:
    reader.macs = site.macs
    reader.wait_for_status()
    statuses = reader.statuses()
    for endpoint, status in statuses.items():
        if status is None:
            yield Check.of("capture", no_capture([endpoint]))
        else:
            yield Check.passed("capture", f"answers at {endpoint}")
            yield from (Check.of("capture", problem, "warning") for problem in status.problems)
    if not any(statuses.values()):
        return
    hearing = Hearing(reader, site, seconds)
    for name in site.receivers:
        yield from _check_receiver(name, site, hearing)
    if working := [name for name in site.receivers if reader.link(name).state != "down"]:
        yield from _check_transmitters(site, working, hearing)


def _check_receiver(name: str, site: Site, hearing: Hearing) -> Iterator[Check]:
    part = f"receiver {name}"
    if problem := hearing.health.receivers[name].problem:
        # With no anchor and every device asleep, a sound receiver is silent too.
        idle = problem is SILENT and not site.anchors and not hearing.frames
        yield Check.of(part, problem, "warning" if idle or problem is CONNECTING else "failed")
    elif earlier := hearing.problems.get(name):
        yield Check.warning(part, earlier.name, f"it is back, but just now {earlier.cause}", earlier.fix)
    else:
        count = sum(hearing.frames[name, mac] for mac in site.macs)
        yield Check.passed(part, f"streaming, {count / hearing.seconds:.0f} frames a second of the site's own")
    if len(spectra := hearing.spectra[name]) >= _ENOUGH_FRAMES:
        usual = np.median([spectrum / np.median(spectrum[spectrum > 0]) for spectrum in spectra], axis=0)
        if tones := (np.flatnonzero(usual > _SPIKE) - len(usual) // 2).tolist():
            cause = f"its firmware writes over tones that are in use: {', '.join(map(str, tones[:8]))}"
            yield Check.warning(part, "spikes", cause, "Use a build of Nexmon CSI's own source.")


def _check_transmitters(site: Site, working: list[str], hearing: Hearing) -> Iterator[Check]:
    if not site.anchors:
        cause = "there is none, so a receiver that restarts gives poor positions until devices have moved about"
        yield Check.warning("anchor", "no_anchor", cause, "Run `edge enrol access-point --anchor`.")
    for kind, table in (("anchor", site.anchors), ("device", site.devices)):
        for name, each in table.items():
            part, counts = f"{kind} {name}", {receiver: hearing.frames[receiver, each.mac] for receiver in working}
            most = max(counts.values())
            losing = [receiver for receiver, count in counts.items() if count < _LOSING_SHARE * most]
            if not most and kind == "anchor":
                yield Check.of(part, anchor_missing(name))
            elif not most:
                cause = f"{format_mac(each.mac)} is not heard: it is idle, away, on another band, or has a new address"
                fix = "Wake it, or set `ping_rate_hz`. If it has a new private address, enrol it again."
                yield Check.warning(part, "device_silent", cause, fix)
            elif most >= _ENOUGH_FRAMES and losing:
                cause = f"most of its frames do not reach {', '.join(losing)}"
                fix = "Unless it is far from there, the router is overloaded: use a quieter or narrower channel."
                yield Check.warning(part, "losing_frames", cause, fix)
            elif kind == "device" and hearing.narrow[each.mac] > max(0.9 * sum(counts.values()), _ENOUGH_FRAMES):
                cause = f"its frames do not fill the {site.channel.width_mhz} MHz, so its positions are coarser"
                fix = "Check the access point's width. An idle device sends narrow frames: set `ping_rate_hz`."
                yield Check.warning(part, "narrow_frames", cause, fix)
            else:
                yield Check.passed(part, f"heard, {most / hearing.seconds:.0f} frames a second")
