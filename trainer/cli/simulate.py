"""`trainer simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.errors import UserError


def simulate(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    layout: Annotated[Literal["room", "flat"], typer.Option(help="One room, or an L-shaped flat of three.")] = "room",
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
    from trainer.simulate import Simulation, flat, room, write_site

    try:
        Channel.parse(channel)
    except ValueError as error:
        raise UserError("--channel", str(error), "Give a channel and its width, such as 157/80 or 6/20.") from None
    if not 0.05 <= spacing <= 10:
        raise UserError("--spacing", f"{spacing:g} is not between 0.05 and 10", "Give it in metres, such as 0.6.")
    simulation = Simulation(room(seed) if layout == "room" else flat(seed), radio=radio, channel=channel, seed=seed)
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
    )
    print(f"Wrote a simulated {layout} to {out}")
