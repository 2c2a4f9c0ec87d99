"""`edge init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli.options import StateOption
from edge.cli.survey import ListenOption
from edge.errors import UserError

if TYPE_CHECKING:
    from edge.importing.draft import Draft


def init(
    state: StateOption,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[SITE]", help="The site's folder.", show_default="the state folder")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The site's name in topics.")] = None,
    device: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]ADDRESS", help="A device to locate; repeatable.")
    ] = None,
    anchor: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|none", help="A transmitter that never moves.", show_default="the access point"),
    ] = None,
    channel: Annotated[str | None, typer.Option(help="The access point's, as 157/80.")] = None,
    receiver: Annotated[list[str] | None, typer.Option(metavar="NAME=HOST", help="A router; repeatable.")] = None,
    pi: Annotated[list[str] | None, typer.Option(metavar="NAME[=HOST]", help="A Pi; with no host, this one.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WIDTHxDEPTH", help="Of a rectangular floor, in metres.")] = None,
    spacing: Annotated[float | None, typer.Option(help="Metres between the grid's points.", show_default="0.6")] = None,
    seconds: ListenOption = 10,
    captures: Annotated[Path | None, typer.Option(help="Instead of listening: a folder of your own captures.")] = None,
    points: Annotated[Path | None, typer.Option(help="Their table, with the columns point, x and y.")] = None,
    pattern: Annotated[
        str | None, typer.Option(help="Their names, with {point}, {receiver}, {device} and *.", show_default="guessed")
    ] = None,
    round_name: Annotated[str | None, typer.Option("--round", help="Their round.", show_default="the next")] = None,
) -> None:
    """Draft a site, from the transmitters heard or from your own captures and coordinates.

    Captures for a site that exists are added to it as a round.

    \b
    edge init --channel 157/80 --receiver hall=admin@192.168.1.21 --size 7x5
    edge init my-flat --captures pcaps --points points.csv
    """
    if not (captures or points or pattern or round_name):
        from edge.model.state import State
        from edge.site.addresses import parse_transmitter_options
        from edge.survey import new_site

        box, (devices, anchor_mac) = State(folder or state), parse_transmitter_options(device or (), anchor)
        outline_m = None if size is None else new_site.floor_of_size(size, spacing)
        new_site.write_site(box, name, channel, receiver or (), pi or ())
        new_site.lay_out_floor(box, outline_m, spacing)
        new_site.meet_transmitters(box, devices, anchor_mac, anchor is None, seconds)
    elif folder is None or captures is None or points is None or receiver or pi or size or spacing:
        cause = "a site from captures needs a folder and both of these, and takes its receivers from them"
        raise UserError("--captures and --points", cause, "Run: edge init SITE --captures DIR --points CSV")
    else:
        from edge.importing.draft import draft_site

        named = {"name": name, "anchor": anchor, "channel": channel, "pattern": pattern, "round_name": round_name}
        _describe(draft_site(folder, captures, points, devices=device or (), **named), folder)


def _describe(draft: Draft, folder: Path) -> None:
    from edge.radio import format_mac

    site = draft.site
    print(f"channel    {site.channel}")
    print(f"receivers  {', '.join(site.receivers)}")
    for device_name, each in site.devices.items():
        print(f"device     {device_name} {format_mac(each.mac)}")
    print(f"anchor     {', '.join(format_mac(each.mac) for each in site.anchors.values()) or 'none'}")
    done = f"Added {draft.round}" if draft.added else f"Wrote {folder}"
    print(f"{done}. Check the above, then run: trainer train {folder} --out model")
