"""The one error that a user is meant to read, and how it is passed on from a child command."""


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


class Refusal:
    """Picks the UserError out of what one of our commands writes to standard error."""

    def __init__(self, command: str) -> None:
        self._command, self._lines = command, list[str]()

    def takes(self, line: str) -> bool:
        """Whether this next line is a part of it."""
        if self._lines or line.startswith("error: "):
            self._lines.append(line.removeprefix("error: ").strip())
        return bool(self._lines)

    def error(self, exit_code: int) -> UserError:
        died = f"it ended with code {exit_code}", "Check the free memory and disk space, and run it in a terminal."
        cause, *fix = self._lines or died
        return UserError(self._command, cause.rstrip("."), " ".join(fix))
