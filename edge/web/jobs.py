"""`edge adapt`, `edge train` and `edge rollback` for the page.

Each runs as a process of lower priority, so that it takes neither the locator's time nor its memory.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
import time
from dataclasses import dataclass, field
from typing import Literal

from aiohttp import web

from edge.errors import ChildError, UserError
from edge.model.state import State
from edge.settings import Settings
from edge.survey.planning import survey_folder
from edge.web.messages import answer, mistake, read

Kind = Literal["adapt", "train", "rollback"]
_EDGE = ("nice", "-n", "5", sys.executable, "-P", "-c", "from edge.cli import main; main()")


@dataclass
class Job:
    """`result` is the summary of an adaptation, or the command's words. `progress` is the last line that it logged."""

    kind: Kind
    started: float = field(default_factory=time.time)
    state: Literal["running", "done", "failed"] = "running"
    progress: str = ""
    result: object = None


class _Adapt(Settings):
    survey: str


class _Rollback(Settings):
    """The model to give up, so that a second tap does not give up the next as well."""

    model: str


class Jobs:
    """One at a time. `latest` stays until it is dismissed, so that a phone which slept still gets its result."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.latest: Job | None = None
        self._task: asyncio.Task[None] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/adapt", self._adapt),
            web.post("/api/train", self._train),
            web.post("/api/rollback", self._rollback),
            web.delete("/api/job", self._dismiss),
        ]

    async def close(self, _: object = None) -> None:
        """Stop what runs. A change of model is atomic, so the old or the new one stays whole."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self.latest = None

    async def _adapt(self, request: web.Request) -> web.Response:
        folder = survey_folder(self._state, "support", (await read(request, _Adapt)).survey)
        return self._start("adapt", str(folder.absolute()), "--json")

    async def _train(self, _: web.Request) -> web.Response:
        return self._start("train")

    async def _rollback(self, request: web.Request) -> web.Response:
        if (await read(request, _Rollback)).model != (active := self._state.active().name):
            raise UserError("the model", f"the active model is {active} by now", "Look again before you roll back.")
        return self._start("rollback")

    async def _dismiss(self, _: web.Request) -> web.Response:
        await self.close()
        return answer()

    def _start(self, kind: Kind, *arguments: str) -> web.Response:
        if self.latest and self.latest.state == "running":
            raise UserError("the box", f"`edge {self.latest.kind}` is still running", "Wait for it, or stop it.")
        self.latest = job = Job(kind)
        self._task = asyncio.create_task(_run(job, *arguments, f"--state={self._state.folder}"))
        return answer(job)


async def _run(job: Job, *arguments: str) -> None:
    try:
        with ChildError() as child_error:
            printed = await _command(job, child_error, *arguments)
        job.state, job.result = "done", json.loads(printed) if job.kind == "adapt" else printed.strip()
    except (UserError, OSError) as error:
        job.state, job.result = "failed", mistake(error)


async def _command(job: Job, error: ChildError, *arguments: str) -> str:
    """Its standard output. Its refusal becomes ours."""
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    # A group of its own, as `edge train` has children to stop. A session of its own would undo `nice`.
    process = await asyncio.create_subprocess_exec(
        *_EDGE, job.kind, *arguments, stdin=nothing, stdout=pipe, stderr=pipe, process_group=0, **error.options
    )
    assert process.stdout and process.stderr
    try:
        async for line in process.stderr:
            job.progress = line.decode(errors="replace").strip()
        printed = await process.stdout.read()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        await process.wait()
    error.check(f"edge {job.kind}", process.returncode)
    return printed.decode()
