"""Makes a site from a user's own captures and a table of coordinates."""

import logging
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.errors import UserError
from edge.importing.layouts import sort_captures
from edge.importing.motion import MotionWatch
from edge.importing.transmitters import Transmitter, list_transmitters
from edge.nexmon import PCAP_HEADER, pcap_records, read_frames, read_packets
from edge.nexmon.anchor_choice import choose_anchor
from edge.nexmon.census import Census
from edge.radio import Channel, format_mac
from edge.settings import validate_settings
from edge.site.addresses import ANCHOR_NAME, as_address, device_name, parse_transmitter_options
from edge.site.names import match_key, natural_order
from edge.site.points import POINTS_FILE, PointRow, points_csv, read_points
from edge.site.settings import SITE_FILE, Site, site_toml
from edge.site.survey import SurveyNotes, write_notes

log = logging.getLogger(__name__)

FIRST_ROUND = "round1"
_MAX_TRANSMITTERS = 1000
# The carried device is heard at nearly every point, and sends this many times as much as any other that moves.
_MIN_SHARE_OF_POINTS = 0.8
_MIN_LEAD = 3

Captures = dict[str, dict[str, Path]]


@dataclass(frozen=True)
class _Hearing:
    channel: Channel
    transmitters: list[Transmitter]
    frames: dict[str, Counter[int]]  # by point, then by address


def draft_site(
    out: Path,
    captures_folder: Path,
    table: Path,
    *,
    name: str | None = None,
    devices: Sequence[str] = (),
    anchor: str | None = None,
) -> Site:
    """Write site.toml and a first round into `out`, with only the devices' and the anchor's frames.

    Args:
        devices: each "ADDRESS" or "NAME=ADDRESS". Without any, the transmitter that moved is taken.
        anchor: an address, or "none". By default the access point, unless it could be a neighbour's.
    """
    for taken in (out / SITE_FILE, out / "rounds"):
        if taken.exists():
            raise UserError(taken, "this is there already, and is never overwritten", "Name a new folder for the site.")
    rows = read_points(table)
    captures = sort_captures(captures_folder, (row.name for row in rows))
    receivers = sorted({receiver for files in captures.values() for receiver in files}, key=natural_order)
    named_macs, anchor_mac = parse_transmitter_options(devices, anchor)

    heard = _listen(captures)
    rows, macs = _assign_devices(rows, heard, named_macs, anchor_mac, table)
    if anchor is None:
        anchor_mac = _own_access_point(heard, macs.values())
    if anchor_mac is not None and anchor_mac not in {each.mac for each in heard.transmitters}:
        raise UserError("--anchor", f"{anchor} is in none of the captures", _list(heard))
    settings = {
        "name": name or out.resolve().name,
        "channel": heard.channel,
        "receivers": {receiver: {} for receiver in receivers},
        "devices": {device: {"mac": mac} for device, mac in macs.items()},
        "anchors": {} if anchor_mac is None else {ANCHOR_NAME: {"mac": anchor_mac}},
    }
    site = validate_settings(settings, Site, f"the site drafted from {captures_folder}")
    _write(out, site, rows, captures, dict(zip(receivers, site.receivers, strict=True)))
    return site


def _listen(captures: Captures) -> _Hearing:
    censuses, frames, chanspecs = [], defaultdict[str, Counter[int]](Counter), Counter[int]()
    for point, files in captures.items():
        for path in files.values():
            censuses.append(census := Census(_MAX_TRANSMITTERS))
            for packets in read_packets(path):
                census.add(packets)
                chanspecs.update(packets.chanspec.tolist())
            frames[point].update({mac: tally.frames for mac, tally in census.tallies.items()})
        if not frames[point]:
            cause = f"no receiver heard anything at point {point}"
            raise UserError(next(iter(files.values())), cause, "Record the point again, or take it out of the table.")
    try:
        channel = Channel.from_chanspec(chanspecs.most_common(1)[0][0])
    except ValueError as error:
        raise UserError("the captures", str(error), "Check the receivers' channel, and record again.") from None
    motion = MotionWatch(channel)
    for files in captures.values():
        for receiver, path in files.items():
            if first := next(read_frames(path, channel), None):  # which refuses a file from another channel
                motion.add(receiver, first)
    return _Hearing(channel, list_transmitters([each for each in censuses if each.tallies], motion.still), frames)


def _own_access_point(heard: _Hearing, devices: Collection[int]) -> int | None:
    mac = choose_anchor(heard.transmitters, devices)
    if mac is None and (access_points := [each for each in heard.transmitters if each.access_point]):
        log.warning(
            "No anchor is taken, since it could be a neighbour's. If one of these is yours, "
            "draft the site again with --anchor ADDRESS:%s",
            "".join(f"\n  {each}" for each in access_points[:10]),
        )
    return mac


def _assign_devices(
    rows: list[PointRow], heard: _Hearing, named_macs: dict[str, int], anchor_mac: int | None, table: Path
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
        choices = choices or _carried(points, heard, anchor_mac, several=not written)
        for mac in choices:
            if mac not in macs.values():
                unnamed = device_name(len(macs) + 1, max(len(choices), len(groups)))
                macs[written or unnamed] = mac
        for point in points:
            mac = max(choices, key=heard.frames[point].__getitem__)
            if not heard.frames[point][mac]:
                cause = f"no receiver heard {' or '.join(map(format_mac, choices))} at point {point}"
                raise UserError(table, cause, f"Take the point out of the table, or pass --device. {_list(heard)}")
            names[point] = next(name for name in macs if macs[name] == mac)
    return [replace(row, device=names[row.name]) for row in rows], macs


def _carried(points: list[str], heard: _Hearing, anchor_mac: int | None, *, several: bool) -> list[int]:
    """The transmitter that was carried to these points, or `several` that took turns. It refuses to guess."""
    movers = {each.mac for each in heard.transmitters if not each.still and not each.access_point} - {anchor_mac}
    if len(heard.transmitters) == 1 and not heard.transmitters[0].still:  # such as a travel router
        movers = {heard.transmitters[0].mac}
    at_points = [{mac: count for mac, count in heard.frames[point].items() if mac in movers} for point in points]
    visits = Counter(mac for frames in at_points for mac in frames)
    totals = {
        mac: sum(frames.get(mac, 0) for frames in at_points)
        for mac, count in visits.items()
        if count >= _MIN_SHARE_OF_POINTS * len(points)
    }
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    if ranked and all(totals[ranked[0]] >= _MIN_LEAD * totals[other] for other in ranked[1:]):
        return ranked[:1]
    if several and all(len(frames) == 1 for frames in at_points) and min(visits.values()) > 1:
        return list(visits)
    cause = "they do not show which transmitter was carried from point to point"
    raise UserError("the captures", cause, f"Name it with --device NAME=ADDRESS. {_list(heard)}")


def _write(out: Path, site: Site, rows: list[PointRow], captures: Captures, receivers: dict[str, str]) -> None:
    """All or nothing: the round is made beside its place, and site.toml comes last."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".draft-") as scratch:
        survey = Path(scratch, "rounds", FIRST_ROUND)
        for point, files in captures.items():
            (survey / "captures" / point).mkdir(parents=True)
            for receiver, path in files.items():
                with (survey / "captures" / point / f"{receivers[receiver]}.pcap").open("wb") as copy:
                    copy.write(PCAP_HEADER)
                    for packets in read_packets(path):
                        copy.write(pcap_records(packets.sent_by(site.macs)))
        listed = rows if len(site.devices) > 1 else [replace(row, device=None) for row in rows]
        (survey / POINTS_FILE).write_text(points_csv(listed), encoding="utf-8")
        write_notes(survey, SurveyNotes(channel=site.channel, devices=site.devices, anchors=site.anchors))
        survey.parent.rename(out / "rounds")
    with (out / SITE_FILE).open("x", encoding="utf-8") as file:
        file.write(site_toml(site))


def _list(heard: _Hearing) -> str:
    return "The busiest transmitters are:" + "".join(f"\n  {each}" for each in heard.transmitters[:10])
