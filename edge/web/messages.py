"""Requests and answers as JSON. A mistake is answered with its cause and its fix."""

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import from_json, to_json

from edge.errors import UserError
from edge.problems import Problem
from edge.settings import Model, validate_settings


def answer(content: object = None, status: int = 200) -> web.Response:
    return web.Response(body=to_json(content, inf_nan_mode="null"), status=status, content_type="application/json")


async def read(request: web.Request, model: type[Model]) -> Model:
    try:
        table = from_json(await request.read())
    except ValueError as error:
        raise UserError("the request", f"this is not JSON: {error}", "Send one JSON object.") from None
    return validate_settings(table, model, "the request")


def read_query(request: web.Request, model: type[Model]) -> Model:
    return validate_settings(dict(request.query), model, "the request")


def mistake(error: UserError | OSError) -> dict[str, str]:
    """Without a UserError's path, which says nothing on a phone."""
    told = error if isinstance(error, UserError) else Problem.of("", error)
    return {"cause": told.cause, "fix": told.fix}


@web.middleware
async def tell_mistakes(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (UserError, OSError) as error:
        return answer(mistake(error), 400 if isinstance(error, UserError) else 500)
