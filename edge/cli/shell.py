"""What the `edge` and `trainer` commands share: how they are built, log and fail."""

import io
import logging
import sys

import typer

from edge.errors import UserError, report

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
        report(error)
        sys.exit(USER_ERROR_EXIT)
    except OSError as error:
        fix = "Check the path, its permissions and the free space, then run the command again."
        report(UserError(error.filename or "the system", str(error.strerror or error), fix))
        sys.exit(1)
