"""`trainer simulate`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.errors import UserError


def simulate(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    layout: Annotated[
        Literal["room", "flat", "house"], typer.Option(help="One room, a flat of three, or two storeys.")
    ] = "room",
    survey: Annotated[Literal["points", "stroll", "day"], typer.Option(help="What the rounds hold.")] = "points",
    lane: Annotated[float, typer.Option(min=0.3, help="Metres between a stroll's lanes.")] = 1.0,
    day: Annotated[
        Literal["even", "desk", "closed-room", "still"] | None, typer.Option(help="Write a day of this kind.")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0.1, max=120, help="The length of a day.")] = 10,
    radio: Annotated[Literal["router", "pi", "mixed"], typer.Option(help="Four antennas, one, or both.")] = "router",
    seed: Annotated[int, typer.Option(min=0, help="Also places the furniture and the receivers.")] = 0,
    frames: Annotated[int, typer.Option(min=5, max=10_000, help="Frames sent at each point.")] = 30,
    spacing: Annotated[float, typer.Option(help="Metres between survey points.")] = 0.6,
    channel: Annotated[str, typer.Option(help="Channel and width.")] = "157/80",
    power_cycle: Annotated[bool, typer.Option("--power-cycle", help="Restart all receivers between surveys.")] = False,
    replace_router: Annotated[bool, typer.Option("--replace-router", help="Replace ap2 after the rounds.")] = False,
    scan: Annotated[bool, typer.Option(help="Write a laser scan of each furniture layout.")] = True,
    rssi: Annotated[
        Literal["all", "some", "none"], typer.Option(help="Of the routers; some is two in three.")
    ] = "some",
) -> None:
    """Write a simulated site, to try everything without hardware.

    Example: trainer simulate my-site --layout flat
    """
    from edge.radio import Channel
    from trainer.simulate import Simulation, flat, house, room, write_site

    try:
        Channel.parse(channel)
    except ValueError as error:
        raise UserError("--channel", str(error), "Give a channel and its width, such as 157/80 or 6/20.") from None
    if not 0.05 <= spacing <= 10:
        raise UserError("--spacing", f"{spacing:g} is not between 0.05 and 10", "Give it in metres, such as 0.6.")
    if math.isnan(lane + minutes):
        raise UserError("--lane and --minutes", "nan is not a number", "Give numbers, such as 1 and 10.")
    scene = house(seed) if layout == "house" else flat(seed) if layout == "flat" else room(seed)
    simulation = Simulation(scene, radio=radio, channel=channel, seed=seed)
    write_site(
        out,
        simulation,
        seed=seed,
        frames=frames,
        spacing_m=spacing,
        power_cycle=power_cycle,
        replace_router=replace_router,
        scan=scan,
        rssi=rssi,
        surveyed_by=survey,
        lane_m=lane,
        day_kind=day,
        day_s=60 * minutes,
    )
    print(f"Wrote a simulated {layout} to {out}")
