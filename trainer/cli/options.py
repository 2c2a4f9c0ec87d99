"""Options that several `trainer` commands take."""

from typing import Annotated, Any

import typer

DeviceOption = Annotated[str, typer.Option(help="cpu, cuda or cuda:N. auto takes a GPU if there is one.")]
ScanOption = Annotated[bool, typer.Option(help="Use the rounds' scans.")]


def listed(text: str) -> list[str]:
    """The items of an option that are separated by commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def without_unset(**options: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}
