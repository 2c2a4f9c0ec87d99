"""Runs the commands one after another, and shows what a subscriber receives."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.box import BOX_FILE
from edge.site import list_rounds, load_recording, load_site, load_survey
from edge.tracking.events import Position
from edge.tracking.replay import errors_m
from trainer.demo.broker import HOST, embedded_broker, free_port, subscriber
from trainer.demo.holdout import hold_out

_SHOWN_EVERY_S = 2.0


def tour(work: Path, own_site: Path | None) -> None:
    """The demo, with its files in the empty folder `work`."""
    site, state = work / "site", ("--state", "state")
    if own_site:
        hold_out(own_site, site)
    else:
        _command(work, "trainer", "simulate", "site", "--survey", "stroll")
    _command(work, "trainer", "train", "site", "--out", "model")
    _command(work, "trainer", "export", "model", "--out", "site.bundle")
    _command(work, "edge", "install", "site.bundle", *state)
    if (site / "check").is_dir():
        _command(work, "edge", "adapt", "site/support", *state)
        _command(work, "edge", "locate", "site/check", *state)

    show_walk(work)


def show_walk(work: Path) -> None:
    """The demo's last part, for a folder with `site` and `state`. Ctrl-C ends it."""
    with embedded_broker() as port, contextlib.suppress(KeyboardInterrupt):
        _walk(work, port)


def _walk(work: Path, broker_port: int) -> None:
    """Once for the subscriber. For someone at a terminal it then goes on, and the page is never away."""
    recording, truth = _recording(work / "site")
    site, page_port = load_site(work / "site"), free_port()
    *_, (end_s, _) = load_recording(recording, site).ticks(1.0)
    watcher, page = _Watcher(truth, end_s), f"The live map is at http://{HOST}:{page_port}/"
    (work / "state" / BOX_FILE).write_text(f"[web]\nport = {page_port}\n")
    run = "run", "--replay", str(recording.relative_to(work)), "--loop", "--broker", f"mqtt://{HOST}:{broker_port}"
    with (
        subscriber(broker_port, "envcoloc/+/+/+", watcher.receive),
        _running(work, "edge", *run, "--web", "--state", "state") as process,
    ):
        _wait(process, lambda: _is_served(page_port))
        print(f"\n{page} while the walk is replayed.", flush=True)
        _wait(process, watcher.has_seen_all.is_set)
        score = "" if truth is None else f", with a mean error of {errors_m(watcher.positions, truth).mean():.2f} m"
        print(f"\nThe subscriber received {len(watcher.positions)} positions{score}{' (simulated)' * site.simulated}.")
        if sys.stdout.isatty() and sys.stdin.isatty():
            print(f"\n{page} and the walk goes on. Press Ctrl-C to end.", flush=True)
            _wait(process, lambda: False)


def _is_served(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _wait(process: subprocess.Popen[bytes], condition: Callable[[], bool]) -> None:
    while not condition():
        if process.poll() is not None:
            raise SystemExit(process.returncode)  # the command has said why
        time.sleep(0.05)


class _Watcher:
    """Of the recording's first pass, which is over by `end_s`."""

    def __init__(self, truth: Floats | None, end_s: float) -> None:
        self._truth, self._end_s, self._shown_s, self.positions = truth, end_s, -np.inf, list[Position]()
        self.has_seen_all = threading.Event()

    def receive(self, topic: str, payload: str) -> None:
        position = Position(**json.loads(payload)) if topic.endswith("/position") else None
        if self.has_seen_all.is_set() or (position and position.time > self._end_s):
            self.has_seen_all.set()
        elif position is None:
            print(topic, payload, flush=True)
        else:
            self.positions.append(position)
            if abs(position.time - self._shown_s) >= _SHOWN_EVERY_S:
                self._shown_s = position.time
                error = "" if self._truth is None else f"\n    error: {errors_m([position], self._truth)[0]:.2f} m"
                print(topic, payload, error, flush=True)


def _recording(site_folder: Path) -> tuple[Path, Floats | None]:
    """The walk, or else the captures of a check point, with the truth (rows, 3): time, x, y.

    A site that has neither shows its last round, on which the model would be flattered by a score.
    """
    site = load_site(site_folder)
    if (site_folder / "walk").is_dir() and (truth := load_recording(site_folder / "walk", site).truth) is not None:
        return site_folder / "walk", truth
    if not (site_folder / "check").is_dir():
        return list(list_rounds(site_folder).values())[-1], None
    point = load_survey(site_folder / "check", site).points[0]
    return site_folder / "check/captures" / point.name, np.array([(0, *(point.xy_m or ()))])


def _command(work: Path, name: str, *arguments: str) -> None:
    with _running(work, name, *arguments) as process:
        if process.wait():
            raise SystemExit(process.returncode)  # the command has said why


@contextlib.contextmanager
def _running(work: Path, name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    print(f"\n$ {shlex.join([name, *arguments])}", flush=True)
    with subprocess.Popen([Path(sys.executable).with_name(name), *arguments], cwd=work) as process:
        try:
            yield process
        finally:
            # After Ctrl-C too, it ends before its broker and its folder do.
            process.terminate()
            process.wait()
