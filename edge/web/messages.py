"""Requests and answers as JSON. A mistake is answered with its cause and its fix."""

import re
import zlib

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic_core import from_json, to_json

from edge.errors import UserError
from edge.model.state import State
from edge.problems import Problem
from edge.settings import Settings, validate_settings


class Stale(UserError):
    """A change that was made against another version than the box has by now."""

    def __init__(self, what: str) -> None:
        super().__init__(what, f"{what} has changed meanwhile, so this was not done", "Look at it again first.")


class Question(UserError):
    """A change that may be a slip. The page asks the user, and sends it again as `sure`."""

    def __init__(self, cause: str, question: str) -> None:
        super().__init__("the request", cause, question)


class Change(Settings):
    """`version` is that of the thing which is changed, as the page last saw it. A new thing has none."""

    version: str | None = None
    sure: bool = False

    def check(self, what: str, version: str | None) -> None:
        if self.version != version:
            raise Stale(what)

    def ask(self, doubt: str | None, question: str) -> None:
        if doubt and not self.sure:
            raise Question(doubt, question)


def version_of(thing: object) -> str | None:
    return None if thing is None else f"{zlib.crc32(to_json(thing)):08x}"


def answer(content: object = None, status: int = 200) -> web.Response:
    return web.Response(body=to_json(content, inf_nan_mode="null"), status=status, content_type="application/json")


async def read[Model: Settings](request: web.Request, model: type[Model]) -> Model:
    try:
        table = from_json(await request.read())
    except ValueError as error:
        raise UserError("the request", f"this is not JSON: {error}", "Send one JSON object.") from None
    return validate_settings(table, model, "the request")


def read_query[Model: Settings](request: web.Request, model: type[Model]) -> Model:
    return validate_settings(dict(request.query), model, "the request")


def mistake(error: UserError | OSError, state: State) -> dict[str, object]:
    told = error if isinstance(error, UserError) else Problem.of("", error)
    cause = _plain(told.cause, state) if isinstance(error, UserError) else told.cause
    return {"cause": cause, "fix": told.fix, "question": isinstance(error, Question)}


def _plain(cause: str, state: State) -> str:
    """Without the command, path or key at its start, which say nothing on a phone. A survey's file goes by its name."""
    cause, folder = re.sub(r"^trainer \w+: ", "", cause), re.escape(str(state.folder.absolute()))
    cause = re.sub(rf"^{folder}/(?:rounds|support)/([^/:]+)[^:]*: ", r"in \1, ", cause)
    return re.sub(rf"^(?:{folder}[^:]*|`[^`]*`): ", "", cause)


def tell_mistakes(state: State) -> Middleware:
    @web.middleware
    async def tell(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (UserError, OSError) as error:
            status = 409 if isinstance(error, Stale | Question) else 400 if isinstance(error, UserError) else 500
            return answer(mistake(error, state), status)

    return tell
