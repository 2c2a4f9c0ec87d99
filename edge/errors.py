"""The one error that a user is meant to read, and how it is passed on from a child command."""

import io
import json
import os
import sys
from typing import Any

_DESCRIPTOR_VARIABLE = "ENVCOLOC_ERROR_FD"
_MOST_CHARACTERS = 2500  # so that two such sentences fit into a pipe, which is read only afterwards


class UserError(Exception):
    """A mistake in the user's files or set-up. The commands print it without a traceback.

    Args:
        where: the file (with its line, if known), option or host at fault.
        cause: what is wrong, as a sentence without its full stop.
        fix: what to do about it, as a full sentence.
    """

    def __init__(self, where: object, cause: str, fix: str) -> None:
        super().__init__(where, cause, fix)
        self.where, self.cause, self.fix = where, cause, fix

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}.\n{self.fix}"


def report(error: UserError) -> None:
    """Tell the command that started this one, if it asked through a `ChildError`, and else the user."""
    if descriptor := os.environ.get(_DESCRIPTOR_VARIABLE):
        sentences = f"{error.where}: {error.cause}", error.fix
        os.write(int(descriptor), json.dumps([each[:_MOST_CHARACTERS] for each in sentences]).encode())
    else:
        print(f"error: {error}", file=sys.stderr)


class ChildError(io.FileIO):
    """Takes the error of one of our commands, started with `options`, as data. It needs no room on a disk."""

    def __init__(self) -> None:
        ours, theirs = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        super().__init__(ours)
        self._theirs = io.FileIO(theirs, "w")
        environment = os.environ | {_DESCRIPTOR_VARIABLE: str(theirs)}
        self.options: dict[str, Any] = {"env": environment, "pass_fds": [theirs]}

    def close(self) -> None:
        self._theirs.close()
        super().close()

    def check(self, command: str, exit_code: int | None) -> None:
        """Raise it, unless the command has ended well."""
        if exit_code:
            if reported := self.read():
                raise UserError(command, *json.loads(reported))
            fix = "Check the free memory and disk space, and run it in a terminal."
            raise UserError(command, f"it ended with code {exit_code}", fix)
