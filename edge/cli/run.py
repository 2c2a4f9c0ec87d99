"""`edge run`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import StateOption
from edge.errors import UserError


def run(
    state: StateOption,
    replay: Annotated[Path | None, typer.Option(help="A folder of <receiver>.pcap to play instead.")] = None,
    speed: Annotated[float, typer.Option(min=0, help="Of a replay; 0 is as fast as possible.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Play the replay over and over, until interrupted.")] = False,
    broker: Annotated[
        str | None, typer.Option(help="mqtt://HOST[:PORT], instead of edge.toml's. A replay uses no other.")
    ] = None,
    web: Annotated[
        bool | None,
        typer.Option(help="Serve the page and the metrics.", show_default="as in edge.toml; no for a replay"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each position message as a line.")] = False,
) -> None:
    """Locate the enrolled devices from what `edge capture` hears, and publish their positions."""
    from edge.systemd import stop_on_signals

    if replay is None and (loop or speed != 1):
        raise UserError("--loop" if loop else "--speed", "this is for a replay", "Add --replay RECORDING.")
    stop = stop_on_signals()

    from edge.live.daemon import Daemon, Options
    from edge.model.state import State

    gc.freeze()  # a full collection would walk every module's objects, and hold up positions for as long
    Daemon(State(state), Options(replay, speed, loop, broker, web, as_json)).run(stop)
