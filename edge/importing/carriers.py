"""Which device was carried to each point of an imported survey."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count
from pathlib import Path

from edge.errors import UserError
from edge.importing.hearing import Hearing
from edge.nexmon.arrays import NO_ADDRESS
from edge.radio import format_mac
from edge.site.addresses import as_address, device_name
from edge.site.names import match_key
from edge.site.points import PointRow

# The carried device is heard at nearly every point, and sends this many times as much as any other that moves.
_MIN_SHARE_OF_POINTS = 0.8
_MIN_LEAD = 3
_FIRST_MADE_UP_MAC = 0x020000000001  # a locally administered address, for a device that no capture names


def assign_devices(
    rows: list[PointRow], heard: Hearing, named_macs: dict[str, int], anchor_mac: int | None, table: Path
) -> tuple[list[PointRow], dict[str, int]]:
    """The rows with the name of each one's device, and the devices' addresses by name."""
    macs, names = dict(named_macs), {}
    groups: dict[str, list[PointRow]] = defaultdict(list)
    for row in rows:
        groups[match_key(row.device or "")].append(row)
    for key, group in sorted(groups.items(), key=lambda item: not item[0]):  # those without a device come last
        written, points = group[0].device, [row.name for row in group]
        choices = [mac for name, mac in macs.items() if key in ("", match_key(name))]
        if written and not choices and (address := as_address(written)) is not None:
            choices, written = [address], None
        if not choices and all(heard.frames[point].keys() == {NO_ADDRESS} for point in points):
            taken = {*macs.values(), *(each.mac for each in heard.transmitters)}
            choices = [next(mac for mac in count(_FIRST_MADE_UP_MAC) if mac not in taken)]
        choices = choices or _carried(points, heard, anchor_mac, several=not written)
        for mac in choices:
            if mac not in macs.values():
                unnamed = device_name(len(macs) + 1, max(len(choices), len(groups)))
                macs[written or unnamed] = mac
        for point in points:
            mac = max(choices, key=heard.frames[point].__getitem__)
            if not (heard.frames[point][mac] or heard.frames[point][NO_ADDRESS]):
                cause = f"no receiver heard {' or '.join(map(format_mac, choices))} at point {point}"
                raise UserError(table, cause, f"Take the point out of the table, or pass --device. {heard.listed()}")
            names[point] = next(name for name in macs if macs[name] == mac)
    return [replace(row, device=names[row.name]) for row in rows], macs


def _carried(points: list[str], heard: Hearing, anchor_mac: int | None, *, several: bool) -> list[int]:
    """The transmitter that was carried to these points, or `several` that took turns. It refuses to guess."""
    movers = {each.mac for each in heard.transmitters if not each.still and not each.access_point} - {anchor_mac}
    if len(heard.transmitters) == 1 and not heard.transmitters[0].still:  # such as a travel router
        movers = {heard.transmitters[0].mac}
    at_points = [{mac: count for mac, count in heard.frames[point].items() if mac in movers} for point in points]
    visits = Counter(mac for frames in at_points for mac in frames)
    # A new address at every point is a phone that hides, or passers-by.
    if several and all(len(frames) == 1 for frames in at_points) and len(visits) < len(points):
        return list(visits)
    totals = {
        mac: sum(frames.get(mac, 0) for frames in at_points)
        for mac, count in visits.items()
        if count >= _MIN_SHARE_OF_POINTS * len(points)
    }
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    if ranked and all(totals[ranked[0]] >= _MIN_LEAD * totals[other] for other in ranked[1:]):
        return ranked[:1]
    cause = "they do not show which transmitter was carried from point to point"
    raise UserError("the captures", cause, f"Name it with --device NAME=ADDRESS. {heard.listed()}")
