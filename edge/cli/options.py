"""Options that several `edge` commands take."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import UserError

STREAM = Path("-")
SERVICE_STATE = Path("/var/lib/envcoloc")


def default_state() -> Path:
    """The service's state folder on a provisioned box, else one in the user's home."""
    return SERVICE_STATE if SERVICE_STATE.is_dir() else Path.home() / ".local/state/envcoloc"


@contextmanager
def as_file(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """The path, or for - a copy of standard input. On a box, that is how the user's own files reach a command."""
    if path != STREAM:
        yield path
        return
    import tempfile

    with tempfile.TemporaryFile(dir=scratch) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        try:
            yield (name := Path(f"/proc/self/fd/{copy.fileno()}"))
        except UserError as error:
            raise UserError(str(error.where).replace(str(name), "standard input"), error.cause, error.fix) from None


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
