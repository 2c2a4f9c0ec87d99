"""`edge backup` and `edge restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import STREAM, StateOption, as_file
from edge.errors import UserError


def backup(
    file: Annotated[Path, typer.Argument(help="The zip archive to write, or - for standard output.")],
    state: StateOption,
    history: Annotated[bool, typer.Option(help="Include the history, if one is kept.")] = True,
) -> None:
    """Save the site with its rounds, support surveys, models and history. The locator may go on running.

    For example, on a provisioned box: edge backup - > site.zip
    """
    from edge.backup.contents import HISTORY
    from edge.backup.writing import save_backup, write_backup
    from edge.model.state import State

    if file != STREAM:
        manifest = save_backup(State(state), file, with_history=history)
    elif sys.stdout.isatty():
        raise UserError("-", "an archive is not for a terminal", "Run: edge backup - > site.zip")
    else:
        manifest = write_backup(State(state), sys.stdout.buffer, with_history=history)
    included = "It holds the history of who was where" if HISTORY in manifest.files else "It names the devices"
    where = "" if file == STREAM else f" to {file.absolute()}"
    print(
        f"Saved {len(manifest.files)} files{where}. {included}: keep it private.",
        file=sys.stdout if where else sys.stderr,
    )


def restore(
    file: Annotated[Path, typer.Argument(help="From `edge backup`, or - for standard input.")], state: StateOption
) -> None:
    """Put a backup onto a box that has no model and no surveys. A damaged archive changes nothing.

    For example, on a provisioned box: edge restore - < site.zip
    """
    from edge.backup.restoring import restore_backup
    from edge.model.state import State

    with as_file(file, state if state.is_dir() else None) as path:  # a box's /tmp may be its memory
        restored = restore_backup(State(state), path)
    mqtt = restored.box.mqtt
    print(f"Restored {restored.site.name} as it was on {restored.made}.", end=" ")
    print(f"It publishes to {mqtt.address}." if mqtt.broker else "No MQTT broker is set.")
    if restored.missing:
        print(f"edge.toml names files that no backup holds. Put these back: {', '.join(map(str, restored.missing))}.")
