"""What the product assumes of a radio, and only real hardware can confirm. Each finding is told, also a good one."""

import time
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from edge.capture.reader import CaptureReader
from edge.doctor.check import Check
from edge.doctor.hearing import ENOUGH_FRAMES, Hearing
from edge.fingerprint.anchor import SAME_ROOM, Change, compare, describe_anchors, may_be_beacons, pool_beacons
from edge.fingerprint.extractor import ANTENNAS
from edge.nexmon.census import BEACON_INTERVAL_S
from edge.nexmon.widths import WIDE_FRAMES_FIX
from edge.site import Site

_FEW_WIDE_SHARE = 0.25
_MANY_LOST_SHARE = 0.3
# A longer gap between two sequence numbers is a burst of traffic, or the numbers of two queues.
_LONGEST_GAP = 8
# Sequence numbers come round again after 4096.
_NUMBERS_AT_A_TIME = 256
_ARMING_S = 8.0
_AFTER_ARMING_S = 1.5
_LEAST_BEACONS = 3


def check_assumptions(reader: CaptureReader, site: Site, hearing: Hearing) -> Iterator[Check]:
    """Of each receiver that heard enough. This arms the routers again."""
    receivers = [name for name in site.receivers if _count(hearing, name, site.macs) >= ENOUGH_FRAMES]
    with_phases = [name for name in receivers if _shows_phases(hearing, name)]
    afterwards = _hear_after_arming(reader, site, with_phases) if with_phases else None
    for name in receivers:
        yield _check_rssi(name, site, hearing)
        yield from _check_widths(name, site, hearing)
        yield from _check_losses(name, site, hearing)
        if name in with_phases:
            yield _check_phases(name, _change(name, site, hearing, afterwards) if afterwards else None)


def _count(hearing: Hearing, receiver: str, macs: Collection[int]) -> int:
    return sum(hearing.frames[receiver, mac] for mac in macs)


def _check_rssi(name: str, site: Site, hearing: Hearing) -> Check:
    part, levels_dbm = f"receiver {name}", hearing.levels_dbm[name]
    fix = "Positions go without it, less well. Nexmon CSI sends it since December 2021; on a router it may not work."
    if not levels_dbm:
        return Check.warning(part, "no_rssi", "it reports no RSSI", fix)
    if len(levels_dbm) > 1:
        return Check.passed(part, f"its RSSI varies, from {min(levels_dbm):.0f} to {max(levels_dbm):.0f} dBm")
    if sum(hearing.frames[name, mac] > 0 for mac in site.macs) > 1:
        return Check.warning(part, "rssi_stuck", f"its RSSI is {min(levels_dbm):.0f} dBm whoever sends", fix)
    return Check.passed(part, f"its RSSI is {min(levels_dbm):.0f} dBm; carry a device about to see whether it varies")


def _check_widths(name: str, site: Site, hearing: Hearing) -> Iterator[Check]:
    part, devices = f"receiver {name}", [device.mac for device in site.devices.values()]
    if (frames := _count(hearing, name, devices)) >= ENOUGH_FRAMES and site.channel.width_mhz > 20:
        share = sum(hearing.wide[name, mac] for mac in devices) / frames
        seen = f"{share:.0%} of the devices' frames fill the {site.channel.width_mhz} MHz"
        few = share < _FEW_WIDE_SHARE
        yield Check.warning(part, "few_wide_frames", seen, WIDE_FRAMES_FIX) if few else Check.passed(part, seen)


def _check_losses(name: str, site: Site, hearing: Hearing) -> Iterator[Check]:
    """Reporting a frame deafens the radio for a moment, so a reply that follows the access point's may be lost.

    Nothing precedes a beacon, so the beacons show what distance alone costs.
    """
    steps = [step for device in site.devices.values() for step in _steps(hearing.sequences[name, device.mac])]
    if len(steps) < ENOUGH_FRAMES:
        return
    part, lost = f"receiver {name}", 1 - len(steps) / sum(steps)
    seen = f"it loses {lost:.0%} of the devices' numbered frames"
    fix = "Unless the devices are far from it, it is overloaded, or cannot hear frames of two streams or of 802.11ax."
    if site.anchors:
        most = max(hearing.frames[name, anchor.mac] for anchor in site.anchors.values())
        beacons_lost = max(1 - most / (hearing.seconds / BEACON_INTERVAL_S), 0.0)
        seen += f", beside about {beacons_lost:.0%} of the anchor's beacons"
        if beacons_lost < lost / 2:
            fix = f"It may be deaf just after the anchor's frames: take the anchor out for a test. {fix}"
    yield Check.warning(part, "frames_lost", seen, fix) if lost > _MANY_LOST_SHARE else Check.passed(part, seen)


def _steps(numbers: Sequence[int]) -> Iterator[int]:
    """From each sequence number that was heard to the next. Sorted, since frames without a number come between."""
    for first in range(0, len(numbers), _NUMBERS_AT_A_TIME):
        steps = np.diff(np.unique(numbers[first : first + _NUMBERS_AT_A_TIME]))
        yield from steps[steps <= _LONGEST_GAP].tolist()


def _shows_phases(hearing: Hearing, name: str) -> bool:
    frames = hearing.anchor_frames[name]
    return len(frames) >= _LEAST_BEACONS and int(frames.cores.any(axis=0).sum()) > 1


def _hear_after_arming(reader: CaptureReader, site: Site, receivers: Sequence[str]) -> Hearing | None:
    """None if they were not all armed again."""
    armings = {name: reader.link(name).armings for name in receivers}
    reader.arm_again(receivers)
    deadline_s = time.monotonic() + _ARMING_S
    while any(reader.link(name).armings == count for name, count in armings.items()):
        if time.monotonic() > deadline_s:
            return None
        reader.poll(0.05)
    return Hearing(reader, site, _AFTER_ARMING_S)


def _change(name: str, site: Site, before: Hearing, after: Hearing) -> Change:
    anchors = tuple(anchor.mac for anchor in site.anchors.values())
    cores = before.anchor_frames[name].with_cores(ANTENNAS).cores.mean(axis=0) > 0.5
    beacons = (may_be_beacons(each.anchor_frames[name], site.channel) for each in (before, after))
    then, now = (describe_anchors(each, anchors, site.channel, cores) for each in beacons)
    return compare(pool_beacons(now, then), pool_beacons(then, now))


def _check_phases(name: str, change: Change | None) -> Check:
    part = f"receiver {name}"
    if change and change.distance < SAME_ROOM:
        return Check.passed(part, "arming it again left its antennas' phases as they were")
    if change and change.left < change.distance / 2:
        turns_rad = np.angle(np.exp(1j * change.phases_rad))
        cause = f"arming it again turned its antennas' phases, by up to {np.degrees(abs(turns_rad).max()):.0f} degrees"
        fix = "Keep the anchor enrolled and in its range: that re-aligns it after each enrolment and reconnection."
        return Check.warning(part, "phases_change", cause, fix)
    cause = "whether arming it again turns its phases did not show: it was not armed, or the anchor's signal changed"
    return Check.warning(part, "phases_unknown", cause, "Try again with nobody walking about, and no download running.")
