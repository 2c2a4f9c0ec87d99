"""What the `edge` and `trainer` commands share: how they are built, log and fail."""

import io
import logging
import sys

import typer

from edge.errors import UserError

# EX_CONFIG. The units do not restart on it, since only a person can mend the cause.
USER_ERROR_EXIT = 78


def new_app(summary: str) -> typer.Typer:
    """An app whose help is plain text: drawing it with rich doubles the start-up time."""
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def run_app(app: typer.Typer) -> None:
    """Run a command, with logs on standard error and one message for a user's mistake."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end a command
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("edge", "export", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(USER_ERROR_EXIT)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {where}{error.strerror or error}.", file=sys.stderr)
        print("Check the path, its permissions and the free space, then run the command again.", file=sys.stderr)
        sys.exit(1)
