"""The commands that change the active model: install, adapt and rollback."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption


class RuntimeChoice(StrEnum):
    onnx = "onnx"
    torch = "torch"


def install(bundle: Annotated[Path, typer.Argument(help="A file from `trainer export`.")], state: StateOption) -> None:
    """Verify a bundle and make it the active model, which locates at once."""
    from edge.model.state import State

    entry, superseded = State(state).install(bundle)
    print(f"Installed model {entry.name}.")
    if superseded and superseded.adaptation:
        print(f"It supersedes the adaptation {superseded.name}: run `edge adapt` again, or `edge rollback` to return.")
    elif superseded:
        print(f"It supersedes {superseded.name}, to which `edge rollback` returns.")


def adapt(
    survey: Annotated[Path, typer.Argument(help="A stroll, a day's recording, or a survey of about ten points.")],
    state: StateOption,
    runtime: Annotated[RuntimeChoice, typer.Option(help="torch needs the `torch` extra.")] = RuntimeChoice.onnx,
    as_json: JsonOption = False,
) -> None:
    """Bring the active model up to date, and judge it on stretches or points left out."""
    import json

    from edge import api

    result = api.adapt(survey, state, "torch" if runtime is RuntimeChoice.torch else "onnx")
    print(json.dumps(result.summary()) if as_json else result.in_words())


def rollback(state: StateOption) -> None:
    """Return to the previous model."""
    from edge.model.state import State

    entry, given_up = State(state).rollback()
    print(f"Returned from model {given_up.name} to {entry.name}.")
