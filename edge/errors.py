"""The one error that a user is meant to read."""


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


def missing_extra(needed_by: str, extra: str) -> UserError:
    """The error for a feature whose optional packages are not installed."""
    return UserError(
        needed_by,
        f"this needs the `{extra}` extra, which is not installed",
        f'In the project\'s folder, run: pip install torch==2.13.0 ".[{extra}]"'
        if extra in ("torch", "trainer", "demo")
        else f'In the project\'s folder, run: pip install ".[{extra}]"',
    )
