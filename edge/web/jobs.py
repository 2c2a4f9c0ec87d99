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
from pydantic import TypeAdapter

from edge.errors import ChildError, UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.survey.training import has_trainer
from edge.web.messages import Change, answer, mistake, read
from edge.web.shelf import Shelf, SurveyChange

Kind = Literal["adapt", "train", "rollback"]
# It dies with the daemon, so that no model changes behind the back of the next one.
_EDGE = (
    "setpriv",
    "--pdeathsig",
    "KILL",
    "nice",
    "-n",
    "5",
    sys.executable,
    "-P",
    "-c",
    "from edge.cli import main; main()",
)
_JOB_FILE = "job.json"


@dataclass
class Job:
    """It does not say which model is active: that may have changed since, and the page is told by the daemon.

    Attributes:
        before, after: the active model when it began, and when it was done.
        state: `stopped` is by the user, by a signal, or by a restart.
        progress: the last line that it logged.
        result: the summary of an adaptation, or the mistake for which it `failed`.
    """

    kind: Kind
    before: str | None
    after: str | None = None
    version: str = field(default_factory=lambda: f"{time.time():.6f}")
    state: Literal["running", "done", "failed", "stopped"] = "running"
    progress: str = ""
    result: object = None


class Jobs:
    """One at a time. `latest` stays until it is dismissed, so that a phone which slept still gets its result."""

    def __init__(self, state: State, shelf: Shelf) -> None:
        self._state, self._shelf, self._file = state, shelf, state.folder / _JOB_FILE
        self._task: asyncio.Task[None] | None = None
        self.latest: Job | None = None
        with contextlib.suppress(OSError, ValueError):
            self.latest = job = TypeAdapter(Job).validate_json(self._file.read_bytes())
            job.state = "stopped" if job.state == "running" else job.state

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/adapt", self._adapt),
            web.post("/api/train", self._train),
            web.post("/api/rollback", self._rollback),
            web.post("/api/job/stop", self._stop),
            web.delete("/api/job", self._dismiss),
        ]

    async def close(self, _: object = None) -> None:
        """Stop what runs. A change of model is atomic, so the old or the new one stays whole."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self.latest and self.latest.state == "running":
            self.latest.state = "stopped"

    async def train_if_able(self) -> None:
        if await asyncio.to_thread(has_trainer):
            self._start("train")

    async def _adapt(self, request: web.Request) -> web.Response:
        folder = self._shelf.folder(await read(request, SurveyChange))
        return self._start("adapt", str(folder.absolute()), "--json")

    async def _train(self, request: web.Request) -> web.Response:
        (await read(request, Change)).check("the list of surveys", self._shelf.rounds_version())
        return self._start("train")

    async def _rollback(self, request: web.Request) -> web.Response:
        """Its version is the model to give up, so that a second tap does not give up the next as well."""
        (await read(request, Change)).check("the active model", self._state.active().name)
        return self._start("rollback")

    async def _stop(self, request: web.Request) -> web.Response:
        (await read(request, Change)).check("the job", self.latest.version if self.latest else None)
        await self.close()
        return answer()

    async def _dismiss(self, request: web.Request) -> web.Response:
        (await read(request, Change)).check("the job", self.latest.version if self.latest else None)
        self._check_idle()
        self.latest = None
        self._file.unlink(missing_ok=True)
        return answer()

    def _check_idle(self) -> None:
        if self.latest and self.latest.state == "running":
            doing = {"adapt": "adapting", "train": "training", "rollback": "rolling back"}[self.latest.kind]
            raise UserError("the box", f"the box is still {doing}", "Wait for it, or stop it.")

    def _start(self, kind: Kind, *arguments: str) -> web.Response:
        self._check_idle()
        self.latest = job = Job(kind, self._active())
        self._task = asyncio.create_task(self._run(job, *arguments, f"--state={self._state.folder.absolute()}"))
        return answer(job)

    async def _run(self, job: Job, *arguments: str) -> None:
        await self._store(job)
        try:
            with ChildError() as child_error:
                printed = await _command(job, child_error, *arguments)
            if printed is not None:
                job.after, job.result = self._active(), json.loads(printed) if job.kind == "adapt" else None
            job.state = "stopped" if printed is None else "done"
        except (UserError, OSError) as error:
            job.state, job.result = "failed", mistake(error, self._state)
        finally:
            if job.state == "running":  # it was cancelled, or met a fault of ours
                job.state = "stopped"
        await self._store(job)

    async def _store(self, job: Job) -> None:
        """For after a restart. On a full disk the job's own failure says more."""

        def write() -> None:
            with contextlib.suppress(OSError), self._state.lock():
                if self.latest is job:
                    write_atomically(self._file, TypeAdapter(Job).dump_json(job))

        await asyncio.to_thread(write)

    def _active(self) -> str | None:
        try:
            return self._state.active().name
        except UserError:
            return None


async def _command(job: Job, error: ChildError, *arguments: str) -> str | None:
    """Its standard output, or None if it was killed. Its refusal becomes ours."""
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
        code = await process.wait()
    if code < 0:
        return None
    error.check(f"edge {job.kind}", code)
    return printed.decode()
