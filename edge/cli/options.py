"""Options that several `edge` commands take."""

from pathlib import Path
from typing import Annotated

import typer

SERVICE_STATE = Path("/var/lib/envcoloc")


def default_state() -> Path:
    """The service's state folder on a provisioned box, else one in the user's home."""
    return SERVICE_STATE if SERVICE_STATE.is_dir() else Path.home() / ".local/state/envcoloc"


StateOption = Annotated[
    Path,
    typer.Option(
        "--state",
        envvar="ENVCOLOC_STATE",
        default_factory=default_state,
        show_default=f"{SERVICE_STATE} if it exists, else ~/.local/state/envcoloc",
        help="The box's state folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
