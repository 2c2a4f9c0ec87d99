"""`edge capture`, and the two commands that set it up: `edge keys` and `edge extraction`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption
from edge.errors import UserError


def capture(
    state: StateOption,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the site's own frames here, for `edge run --replay`.")
    ] = None,
) -> None:
    """Read the receivers, and serve the frames of the site's own transmitters over ZeroMQ."""
    from edge.systemd import stop_on_signals

    stop = stop_on_signals()

    from edge.box import load_box
    from edge.capture.daemon import Capture

    Capture(state / "site.toml", load_box(state).capture, record).run(stop)


def keys(stem: Annotated[Path, typer.Argument(help="The two files' path without its ending, as keys/box.")]) -> None:
    """Make a ZeroMQ key pair, STEM.key and STEM.key_secret, unless it is already there."""
    from edge.capture.keys import make_keys

    print(*make_keys(stem), sep="\n")


def extraction(
    receiver: Annotated[str, typer.Argument(help="The receiver's name in site.toml.")],
    state: StateOption,
    site: Annotated[Path | None, typer.Option(help="A site.toml or its folder, instead of the state's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print the command that starts CSI extraction, to be run on a receiver."""
    from edge.capture.commands import script_line
    from edge.site import load_site

    settings = load_site(site or state)
    if receiver not in settings.receivers:
        fix = f"Name one of: {', '.join(settings.receivers)}."
        raise UserError(site or state, f"there is no receiver {receiver!r}", fix)
    line = script_line("start", settings.receivers[receiver], settings.channel)
    print(json.dumps(line) if as_json else shlex.join(line))
