"""Kills a writer with SIGKILL at random moments of its work on the disk: python -m tests.live.kills KIND ARGUMENTS

A timer would mostly hit imports and arithmetic. So each writer is a fork of this warm process, and dies just before or
after a randomly chosen one of its calls to the file system. Every kill starts from what the last one left.
"""

import io
import json
import os
import random
import signal
import sys
import traceback
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import edge.model.model
from edge.model.bundle import bundle_bytes, read_bundle
from edge.model.state import State
from edge.nexmon import read_capture
from edge.site import PointRow, load_site, load_survey
from edge.survey import Attempt, open_survey
from tests.standins.traffic import frames_from

KILLS = 100
CHANGING_CALLS = {"open", "write", "flush", "fsync", "replace", "rename", "mkdir", "unlink", "rmdir"}


def killed(work, moment):
    """Whether `work` met its death at this moment, or ended before it."""
    if (pid := os.fork()) == 0:
        left = moment

        def count(frame, event, function):
            nonlocal left
            on_disk = event.startswith("c_") and (
                function.__module__ in ("posix", "io", "_io") or isinstance(function.__self__, io.BufferedWriter)
            )
            if on_disk and function.__name__ in CHANGING_CALLS and (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(count)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), "a writer could not go on from what the last one left"
    return code != 0


class Moments:
    """Every second one is near the end of the work, wherever that lies, since only there a change takes effect."""

    def __init__(self, rng):
        self._rng, self._end = rng, 1000

    def kill(self, work):
        earliest = self._rng.choice([0, max(self._end - 12, 0)])
        died = killed(work, moment := self._rng.randrange(earliest, self._end + 4))
        self._end = max(self._end, moment) if died else moment
        return died


def models(state_folder, bundle_file):
    state, rng, outcomes = State(state_folder), random.Random(0), Counter()
    moments = {"install": Moments(rng), "adapt": Moments(rng)}
    bundle, other = read_bundle(Path(bundle_file)), state.folder.parent / "other.bundle"
    spec = bundle.spec.model_copy(update={"held_out_error_m": 9.0})
    other.write_bytes(bundle_bytes(replace(bundle, spec=spec)))
    files = {bundle.name: Path(bundle_file), read_bundle(other).name: other}
    old, runtimes, open_runtime = state.model(), {}, edge.model.model.open_runtime
    # Compiling the same graphs again would take most of the time. They are still read and checked each time.
    edge.model.model.open_runtime = lambda bundle, kind: (
        runtimes.get(bundle.name) or runtimes.setdefault(bundle.name, open_runtime(bundle, kind))
    )
    for path in files.values():
        edge.model.model.Model(read_bundle(path))
    while outcomes.total() < KILLS:
        kind = rng.choice(["install", "adapt"])
        if kind == "install":
            name = next(name for name in files if name != old.bundle.name)
            died = moments[kind].kill(lambda: state.install(files[name]))  # noqa: B023
        else:  # the one step of `edge adapt` that writes
            name, adapted = old.bundle.name, old.adapted([each + np.float32(1e-3) for each in old.parameters])
            died = moments[kind].kill(lambda: state.save_adaptation(adapted))  # noqa: B023
        now = state.model()  # which checks every checksum
        is_new = now.name != old.name
        assert is_new or died
        expected = old.parameters if not is_new else adapted.parameters if kind == "adapt" else now.start(0)
        assert now.bundle.name == (name if is_new else old.bundle.name)
        np.testing.assert_equal(now.parameters, expected)
        outcomes[f"{kind}: {'new' if is_new else 'old'}"] += died
        old = now
    for entry in state.history():
        state.model(entry)
    return outcomes


def points(state_folder):
    state, rng, outcomes = State(state_folder), random.Random(0), Counter()
    site, plan = load_site(state.site_file), [PointRow(f"p{number}", (number / 2, 1.0)) for number in range(8)]
    moments = {kind: Moments(rng) for kind in ("first", "add", "redo")}
    mac, saved, number = site.devices["phone"].mac, {}, 0
    while outcomes.total() < KILLS:
        # Each attempt has a level of its own, by which its files are known again.
        number, name = number + 1, f"round{outcomes.total() // 20}"
        level_dbm, surveyor = -1 - number % 120, open_survey(state, "round", points=plan, name=name)
        point, before = rng.choice(plan), saved.setdefault(name, {})
        attempt = Attempt(point, site.channel, site.receivers, mac, (), needed=5, started_s=1.7e9, unix_offset_s=0)
        attempt.hear(dict.fromkeys(site.receivers, frames_from(mac, 5, rssi_dbm=level_dbm)), 1.7e9 + 2)
        kind = "redo" if point.name in before else "add"
        died = moments[kind if before else "first"].kill(lambda: surveyor.save(attempt))  # noqa: B023
        now = {}
        for each in load_survey(surveyor.folder, site).points if surveyor.folder.exists() else ():
            levels = np.concatenate([read_capture(path).rssi_dbm for path in each.captures.values()])
            assert len(levels) == 3 * 5 * 4 and len(set(levels)) == 1, f"{each.name} is not whole"
            now[each.name] = levels[0]
        is_new = now == before | {point.name: level_dbm}
        assert is_new or (died and now == before)
        outcomes[f"{kind}: {'new' if is_new else 'old'}"] += died
        saved[name] = now
    return outcomes


if __name__ == "__main__":
    print(json.dumps({"models": models, "points": points}[sys.argv[1]](*sys.argv[2:])))
