"""Makes a site, or another round of one, from a user's own captures and a table of coordinates."""

import filecmp
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from edge.errors import UserError
from edge.importing.carriers import assign_devices
from edge.importing.hearing import Hearing, Sources, listen
from edge.importing.layouts import sort_captures
from edge.importing.sources import Source
from edge.nexmon import PCAP_HEADER, pcap_records
from edge.nexmon.arrays import NO_ADDRESS
from edge.radio import Channel
from edge.settings import validate_settings
from edge.site.addresses import ANCHOR_NAME, parse_transmitter_options
from edge.site.folders import subfolders
from edge.site.names import folder_name, match_key, natural_order
from edge.site.points import POINTS_FILE, PointRow, points_csv, read_points
from edge.site.settings import SITE_FILE, Site, load_site, site_toml
from edge.site.survey import SurveyNotes, load_survey, write_notes


@dataclass(frozen=True)
class Draft:
    """`site` has the devices and the anchor of the new `round`. With `added`, site.toml was there and is unchanged."""

    site: Site
    round: Path
    added: bool


def draft_site(
    out: Path,
    captures_folder: Path,
    table: Path,
    *,
    name: str | None = None,
    devices: Sequence[str] = (),
    anchor: str | None = None,
    channel: str | None = None,
    pattern: str | None = None,
    round_name: str | None = None,
) -> Draft:
    """Write a round into `out`, with only the devices' and the anchor's frames, and a site.toml unless it has one.

    Args:
        devices: each "ADDRESS" or "NAME=ADDRESS". Without any, the site's are taken, or the transmitter that moved.
        anchor: an address, or "none". By default the site's, or the access point unless it could be a neighbour's.
        channel: of captures that do not name theirs.
        pattern: of the files' names, such as "{device}_{receiver}_{point}.pcap".
    """
    existing = load_site(out) if (out / SITE_FILE).exists() else None
    if (existing and name not in (None, existing.name)) or (not existing and (out / "rounds").exists()):
        taken = out / (SITE_FILE if existing else "rounds")
        raise UserError(taken, "this is there already, and is never overwritten", "Name a new folder for the site.")
    folder, known_channel = _new_round(out / "rounds", round_name), _channel(channel, existing)
    named_macs, anchor_mac = parse_transmitter_options(devices, anchor)
    rows = read_points(table, per_device=pattern is not None and "{device}" in pattern)
    files = sort_captures(captures_folder, (row.name for row in rows), pattern)
    rows = [replace(row, device=row.device or files.devices.get(row.name)) for row in rows]
    written = sorted({receiver for each in files.captures.values() for receiver in each}, key=natural_order)
    receivers = {each: _receiver(each, existing, captures_folder) for each in written}
    sources = {
        point: {receiver: Source.open(path) for receiver, path in each.items()}
        for point, each in files.captures.items()
    }

    heard = listen(sources, known_channel)
    rows, macs = assign_devices(rows, heard, named_macs or _enrolled(existing, heard), anchor_mac, table)
    if anchor is None and not existing:
        anchor_mac = heard.own_access_point(macs.values())
    if anchor_mac is not None and anchor_mac not in {each.mac for each in heard.transmitters}:
        raise UserError("--anchor", f"{anchor} is in none of the captures", heard.listed())
    new = {"name": name or out.resolve().name, "channel": heard.channel, "receivers": {each: {} for each in written}}
    settings = (existing.model_dump(mode="json") if existing else new) | {
        "devices": {device: {"mac": mac} for device, mac in macs.items()}
    }
    if anchor is not None or not existing:
        settings["anchors"] = {} if anchor_mac is None else {ANCHOR_NAME: {"mac": anchor_mac}}
    site = validate_settings(settings, Site, f"the site drafted from {captures_folder}")
    _write_round(
        folder, site, rows, sources, receivers if existing else dict(zip(written, site.receivers, strict=True))
    )
    if not existing:
        with (out / SITE_FILE).open("x", encoding="utf-8") as file:
            file.write(site_toml(site))
    return Draft(site, folder, added=existing is not None)


def _new_round(rounds: Path, name: str | None) -> Path:
    taken = {match_key(path.name) for path in rounds.glob("[!.]*")}
    try:
        name = folder_name(name or next(f"round{n}" for n in count(len(taken) + 1) if f"round{n}" not in taken))
    except ValueError as error:
        raise UserError("--round", str(error), "A round's name is also that of its folder.") from None
    if match_key(name) in taken:
        raise UserError(rounds / name, "this is there already, and is never overwritten", "Name another --round.")
    return rounds / name


def _channel(option: str | None, existing: Site | None) -> Channel | None:
    try:
        channel = Channel.parse(option) if option else None
    except ValueError as error:
        raise UserError("--channel", str(error), "Give the channel that the captures were taken on.") from None
    if existing and channel not in (None, existing.channel):
        fix = "Make a new site: fingerprints do not carry across channels."
        raise UserError("--channel", f"the site's channel is {existing.channel}", fix)
    return existing.channel if existing else channel


def _receiver(written: str, existing: Site | None, captures_folder: Path) -> str:
    """Its name in the site, in which it must be if there is one."""
    for name in existing.receivers if existing else [written]:
        if match_key(name) == match_key(written):
            return name
    fix = f"Add it to {SITE_FILE}, or describe the files' names with --pattern."
    raise UserError(captures_folder, f"the site has no receiver {written}, after which captures are named", fix)


def _enrolled(existing: Site | None, heard: Hearing) -> dict[str, int]:
    """The site's devices that can have been carried."""
    macs = {mac for frames in heard.frames.values() for mac in frames}
    devices = existing.devices if existing else {}
    return {name: device.mac for name, device in devices.items() if macs & {device.mac, NO_ADDRESS}}


def _write_round(folder: Path, site: Site, rows: list[PointRow], sources: Sources, receivers: dict[str, str]) -> None:
    """All or nothing: the round is made beside its place, and moved there once it has been read back."""
    out = folder.parents[1]
    with tempfile.TemporaryDirectory(dir=next(filter(Path.is_dir, (out, *out.parents))), prefix=".draft-") as scratch:
        (survey := Path(scratch, folder.name)).mkdir()
        for row in rows:
            (survey / "captures" / row.name).mkdir(parents=True)
            for receiver, source in sources[row.name].items():
                with (survey / "captures" / row.name / f"{receivers[receiver]}.pcap").open("wb") as copy:
                    copy.write(PCAP_HEADER)
                    for packets in source.packets(site.channel, site.devices[row.device or ""].mac):
                        copy.write(pcap_records(packets.sent_by(site.macs)))
        listed = rows if len(site.devices) > 1 else [replace(row, device=None) for row in rows]
        (survey / POINTS_FILE).write_text(points_csv(listed), encoding="utf-8")
        write_notes(survey, SurveyNotes.today(site).model_copy(update={"date": None}))
        try:
            points = load_survey(survey, site).points
        except UserError as error:
            raise UserError(f"the round drafted for {out}", error.cause, error.fix) from None
        copies = [str(path.relative_to(survey)) for point in points for path in point.captures.values()]
        for other in subfolders(folder.parent) if folder.parent.is_dir() else ():
            if filecmp.cmpfiles(survey, other, copies, shallow=False)[0] == copies:
                cause = "this round holds these captures already, and is never overwritten"
                raise UserError(other, cause, "To import them again, delete it first.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        survey.rename(folder)
