"""The radio side of the chain, judged by listening for a few seconds. No stranger is listened to."""

from collections.abc import Iterator

import numpy as np

from edge.capture.reader import CaptureReader, no_capture
from edge.doctor.assumptions import check_assumptions
from edge.doctor.check import Check
from edge.doctor.hearing import ENOUGH_FRAMES, Hearing
from edge.health.problems import CONNECTING, SILENT, anchor_missing
from edge.nexmon.widths import WIDE_FRAMES_FIX
from edge.radio import format_mac
from edge.site import Site

# A receiver that gets less than this share of the frames that another gets is losing them.
_LOSING_SHARE = 0.3
# An echo lifts a tone by a few times the usual at most.
_SPIKE = 30.0


def check_radios(reader: CaptureReader, site: Site, seconds: float) -> Iterator[Check]:
    reader.macs = reader.hurried = site.macs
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
        yield from check_assumptions(reader, site, hearing)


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
    if len(spectra := hearing.spectra[name]) >= ENOUGH_FRAMES:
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
            narrow = sum(count - hearing.wide[receiver, each.mac] for receiver, count in counts.items())
            losing = [receiver for receiver, count in counts.items() if count < _LOSING_SHARE * most]
            if not most and kind == "anchor":
                yield Check.of(part, anchor_missing(name))
            elif not most:
                cause = f"{format_mac(each.mac)} is not heard: it is idle, away, on another band, or has a new address"
                fix = "Wake it, or set `ping_rate_hz`. If it has a new private address, enrol it again."
                yield Check.warning(part, "device_silent", cause, fix)
            elif most >= ENOUGH_FRAMES and losing:
                cause = f"most of its frames do not reach {', '.join(losing)}"
                fix = "Unless it is far from there, the router is overloaded: use a quieter or narrower channel."
                yield Check.warning(part, "losing_frames", cause, fix)
            elif kind == "device" and narrow > max(0.9 * sum(counts.values()), ENOUGH_FRAMES):
                cause = f"its frames do not fill the {site.channel.width_mhz} MHz, so its positions are coarser"
                yield Check.warning(part, "narrow_frames", cause, WIDE_FRAMES_FIX)
            else:
                yield Check.passed(part, f"heard, {most / hearing.seconds:.0f} frames a second")
