"""`edge init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="SITE", help="The folder for the new site.")],
    captures: Annotated[Path, typer.Option(help="A folder of <point>/<receiver>.pcap or <point>_<receiver>.pcap.")],
    points: Annotated[Path, typer.Option(help="A table with the columns point, x and y, in metres.")],
    name: Annotated[str | None, typer.Option(help="The site's name in topics.", show_default="the folder's")] = None,
    device: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]ADDRESS", help="A surveyed device; repeatable.", show_default="the one that moved"
        ),
    ] = None,
    anchor: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|none", help="A transmitter that never moves.", show_default="the access point"),
    ] = None,
) -> None:
    """Draft a site from your own captures and coordinates.

    For example: edge init my-flat --captures pcaps --points points.csv
    """
    from edge.nexmon import format_mac
    from edge.site.draft import draft_site

    site = draft_site(folder, captures, points, name=name, devices=device or (), anchor=anchor)
    print(f"channel    {site.channel}")
    print(f"receivers  {', '.join(site.receivers)}")
    for device_name, each in site.devices.items():
        print(f"device     {device_name} {format_mac(each.mac)}")
    print(f"anchor     {', '.join(format_mac(each.mac) for each in site.anchors.values()) or 'none'}")
    print(f"Wrote {folder}. Check the above, then run: trainer train {folder} --out model")
