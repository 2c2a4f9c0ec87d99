"""What is wrong with a running box, as data that can cross a socket."""

from pydantic import BaseModel, ConfigDict

from edge.errors import UserError


class Message(BaseModel):
    """Data that crosses a socket, and so is checked on arrival."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Problem(Message):
    """`name` is for programs, and listed in docs/problems.md. `cause` and `fix` are as in `UserError`."""

    name: str
    cause: str
    fix: str

    @staticmethod
    def of(name: str, error: UserError | OSError) -> Problem:
        """An error that a daemon lives on with."""
        if isinstance(error, UserError):
            return Problem(name=name, cause=f"{error.where}: {error.cause}", fix=error.fix)
        return Problem(name=name, cause=f"{error.filename}: {error.strerror}", fix="Check it and its permissions.")

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"
