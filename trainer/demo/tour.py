"""Runs the commands one after another, and shows what a subscriber receives."""

import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.box import BOX_FILE
from edge.site import load_recording, load_site, load_survey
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
        _command(work, "trainer", "simulate", "site")
    _command(work, "trainer", "train", "site", "--out", "model")
    scan = () if own_site else ("--scan", "site/support")
    _command(work, "trainer", "export", "model", "--out", "site.bundle", *scan)
    _command(work, "edge", "install", "site.bundle", *state)
    _command(work, "edge", "adapt", "site/support", *state)
    _command(work, "edge", "locate", "site/check", *state)

    with embedded_broker() as port, contextlib.suppress(KeyboardInterrupt):
        _walk(work, port)


def _walk(work: Path, broker_port: int) -> None:
    """Once for the subscriber, and then, for someone at a terminal, over and over for the page."""
    recording, truth = _recording(work / "site")
    watcher, page_port = _Watcher(truth), free_port()
    (work / "state" / BOX_FILE).write_text(f"[web]\nport = {page_port}\n")
    page = f"The live map is at http://{HOST}:{page_port}/"
    replay = "--replay", str(recording.relative_to(work))
    run = "run", *replay, "--broker", f"mqtt://{HOST}:{broker_port}", "--web", "--state", "state"
    print(f"\n{page} while the walk is replayed.")
    with subscriber(broker_port, "envcoloc/+/+/+", watcher.receive):
        _command(work, "edge", *run)
    kind = " (simulated)" if load_site(work / "site").simulated else ""
    errors = errors_m(watcher.positions, truth)
    print(f"\nThe subscriber received {len(errors)} positions, with a mean error of {errors.mean():.2f} m{kind}.")
    if sys.stdout.isatty() and sys.stdin.isatty():
        print(f"\n{page} and the walk goes on. Press Ctrl-C to end.")
        _command(work, "edge", *run, "--loop")


class _Watcher:
    def __init__(self, truth: Floats) -> None:
        self._truth, self._shown_s, self.positions = truth, -np.inf, list[Position]()

    def receive(self, topic: str, payload: str) -> None:
        if not topic.endswith("/position"):
            print(topic, payload, flush=True)
            return
        self.positions.append(position := Position(**json.loads(payload)))
        if abs(position.time - self._shown_s) >= _SHOWN_EVERY_S:
            self._shown_s = position.time
            print(topic, payload, f"\n    error: {errors_m([position], self._truth)[0]:.2f} m", flush=True)


def _recording(site_folder: Path) -> tuple[Path, Floats]:
    """The walk, or else the captures of a check point, with the truth (rows, 3): time, x, y."""
    site = load_site(site_folder)
    if (site_folder / "walk").is_dir() and (truth := load_recording(site_folder / "walk", site).truth) is not None:
        return site_folder / "walk", truth
    point = load_survey(site_folder / "check", site).points[0]
    return site_folder / "check/captures" / point.name, np.array([(0, *(point.xy_m or ()))])


def _command(work: Path, name: str, *arguments: str) -> None:
    print(f"\n$ {shlex.join([name, *arguments])}", flush=True)
    with subprocess.Popen([Path(sys.executable).with_name(name), *arguments], cwd=work) as process:
        try:
            process.wait()
        finally:
            # After Ctrl-C too, it ends before its broker and its folder do.
            process.terminate()
            process.wait()
    if process.returncode:
        raise SystemExit(process.returncode)  # the command has said why
