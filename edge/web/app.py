"""Puts the routes together, behind the guard."""

import asyncio
import logging
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from edge.box import WebSettings
from edge.metrics import CONTENT_TYPE, Metrics
from edge.view.handle import Live
from edge.web.desk import Desk
from edge.web.drawing import DrawingRoutes
from edge.web.editor import Editor
from edge.web.enrolling import EnrolmentRoutes
from edge.web.guard import AUTHORITY_PATH, add_headers, guard
from edge.web.jobs import Jobs
from edge.web.messages import tell_mistakes
from edge.web.past import Past
from edge.web.plan import FloorPlans
from edge.web.recording import Recordings
from edge.web.shelf import Shelf
from edge.web.surveying import SurveyRoutes
from edge.web.tls import box_certificate
from edge.web.views import Views

_STATIC = Path(__file__).with_name("static")
_MAX_REQUEST_BYTES = 64 * 1024

log = logging.getLogger(__name__)
# The report of a malformed request quotes it, and so perhaps the token.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def new_runner(live: Live, settings: WebSettings) -> web.AppRunner:
    state, metrics, editor, plans, desk = live.state, Metrics(live), Editor(live), FloorPlans(live), Desk(live)
    jobs = Jobs(state, shelf := Shelf(live, desk))
    recordings, past = Recordings(live, desk, jobs), Past(state)

    async def get_page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def get_metrics(_: web.Request) -> web.Response:
        return web.Response(body=metrics.text(), headers={"Content-Type": CONTENT_TYPE})

    async def get_authority(_: web.Request) -> web.Response:
        if (certificate := await asyncio.to_thread(box_certificate, settings, state)) is None:
            raise web.HTTPNotFound
        return web.Response(body=certificate.authority_file.read_bytes(), content_type="application/x-x509-ca-cert")

    app = web.Application(
        middlewares=[guard(settings, state), tell_mistakes(state)], client_max_size=_MAX_REQUEST_BYTES
    )
    app.on_response_prepare.append(add_headers)
    app.on_cleanup.append(jobs.close)
    app.add_routes([web.get("/", get_page), web.static("/static", _STATIC), web.get("/metrics", get_metrics)])
    app.add_routes([web.get(AUTHORITY_PATH, get_authority)])
    for part in (
        Views(live, plans, desk, shelf, jobs, recordings, past),
        EnrolmentRoutes(live, editor),
        DrawingRoutes(state, editor, plans),
        SurveyRoutes(live, desk),
        recordings,
        shelf,
        jobs,
        plans,
        past,
    ):
        app.add_routes(part.routes())
    return web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.5)
