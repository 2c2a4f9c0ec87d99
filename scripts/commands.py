"""Writes docs/commands.md from the commands' own help: python scripts/commands.py"""

import re
from pathlib import Path
from typing import Any

from typer.main import get_command

import edge.cli
import trainer.cli

PAGE = Path(__file__).parents[1] / "docs/commands.md"
_INTRODUCTION = """# Commands

This page is generated from `--help` by `scripts/commands.py`. Defaults are in brackets. Both commands take `--version`.

`--state` or `ENVCOLOC_STATE` names the state folder. By default it is `/var/lib/envcoloc` on a provisioned box,
and `~/.local/state/envcoloc` elsewhere. Most commands that print results take `--json`. A mistake in a file or an
option gives one message with its cause and fix, exits with 78, and changes nothing.
"""
_EXPLAINED_ABOVE = ("--state", "--json")


def page() -> str:
    groups = {"edge": get_command(edge.cli.app), "trainer": get_command(trainer.cli.app)}
    commands = {f"{top} {name}": each for top, group in groups.items() for name, each in group.commands.items()}
    return _INTRODUCTION + "".join(_section(name, each) for name, each in commands.items() if not each.hidden)


def _section(name: str, command: Any) -> str:
    context, usage, options = command.context_class(command), [name], []
    for each in command.params:
        if each.param_type_name == "argument":
            word = (each.metavar or each.name.upper()).strip("[]")
            usage.append(word if each.required else f"[{word}]")
        elif each.opts[0] not in _EXPLAINED_ABOVE and (record := each.get_help_record(context)):
            options.append(f"- `{_plain(record[0])}`: {_plain(record[1])}\n")
    summary = " ".join(command.help.split("\n\n")[0].split())
    return f"\n## `{' '.join(usage)}`\n\n{summary}\n" + "\n" * bool(options) + "".join(options)


def _plain(text: str) -> str:
    """Without the names of types and their ranges, which `--help` has."""
    text = re.sub(r" <[^|>]+>$|; [\d.]*(<=)?x[<>]=?[\d.]+(?=])", "", " ".join(text.split()))
    return re.sub(r"\[default: \(?(.*?)\)?]$", r"[\1]", text).replace(" / ", "/").replace("<receiver>", "RECEIVER")


if __name__ == "__main__":
    PAGE.write_text(page())
