"""`edge doctor`."""

from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption


def doctor(
    state: StateOption,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|active", help="Also fail unless the locator runs this model.")
    ] = None,
    only_locator: Annotated[bool, typer.Option("--only-locator", help="Leave out radios and broker.")] = False,
    seconds: Annotated[float, typer.Option(min=0.5, max=600, help="How long to listen.")] = 3.0,
    as_json: JsonOption = False,
) -> None:
    """Check the chain from the receivers to the broker, and say what to fix. Exits with 1 if a check fails."""
    from edge.doctor import examine
    from edge.model.state import State

    report = examine(State(state), model=model, only_locator=only_locator, seconds=seconds)
    print(report.model_dump_json() if as_json else report.in_words())
    raise typer.Exit(0 if report.ok else 1)
