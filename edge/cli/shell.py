"""What the `edge` and `trainer` commands share: how they are built, log and fail."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from edge.errors import UserError, report
from edge.version import version

# EX_CONFIG. The units do not restart on it, since only a person can mend the cause.
USER_ERROR_EXIT = 78


def new_app(summary: str, *commands: Callable[..., None]) -> typer.Typer:
    """An app whose help is plain text: drawing it with rich doubles the start-up time."""
    app = typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )

    @app.callback()
    def options(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release.")
        ] = False,
    ) -> None:
        pass

    for command in commands:
        # Left to itself, the list of commands cuts each summary short.
        app.command(short_help=(command.__doc__ or "").partition("\n")[0].partition(". ")[0].rstrip(".") + ".")(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"envcoloc {version()}")
        raise typer.Exit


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
