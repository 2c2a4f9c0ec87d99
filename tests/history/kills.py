"""Kills a box with SIGKILL during events, history and restore: python -m tests.history.kills [KILLS]

Each victim is a fork of this warm process, which has no threads, and starts from what the last one left.
"""

import json
import logging
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
from collections import Counter
from itertools import count, pairwise
from pathlib import Path

from edge.backup.restoring import restore_backup
from edge.backup.writing import save_backup
from edge.history.store import History
from edge.model.state import State
from tests.broker import Broker, free_port, wait_until
from tests.history.box import ScriptedBox, new_state
from tests.live.kills import killed
from tests.mqtt.events import ROOT, flat, health

DEVICES, ZONES = ("a", "b", "c"), ("Hall", "Küche", "Loft")


def events_and_history(folder, kills):
    """Devices change zones 200 times a second. The broker is away in a third of the runs."""
    state, rng = new_state(folder / "state", flat(*DEVICES, zones=ZONES)), random.Random(0)
    History(state).switch_on()
    with Broker(folder) as broker, (folder / "received").open("w") as out:
        line = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-t", f"{ROOT}/+/event"]
        subscriber = subprocess.Popen(line, stdout=out)
        try:
            marker = ["mosquitto_pub", *line[1:-1], f"{ROOT}/marker/event", "-m", "null"]
            wait_until(lambda: subprocess.run(marker, check=True) and (folder / "received").stat().st_size, 30)
            runs = []
            for _ in range(kills):
                url = broker.url if rng.random() < 2 / 3 else f"mqtt://127.0.0.1:{free_port()}"
                runs.append(_moves_until_killed(state, url, rng))
            with ScriptedBox(state, broker.url) as box:
                for device in DEVICES:
                    box.move(None, device, round(time.time(), 3))
                box.move("Hall", "a", last_s := round(time.time() + 2))
                box.until(lambda: f'"time": {last_s}.0' in (folder / "received").read_text())
        finally:
            subscriber.kill()
            subscriber.wait()
    received = list(filter(None, map(json.loads, (folder / "received").read_text().splitlines())))
    events = list({event["id"]: event for event in received}.values())[:-1]
    assert all(event in events for event in received[:-1]), "a repeat differs"
    for device in DEVICES:
        own = [event for event in events if event["device"] == device]
        assert [event["event"] for event in own] == ["enter", "leave"] * (len(own) // 2), "one is lost or doubled"
        assert all(earlier["time"] <= later["time"] for earlier, later in pairwise(own)), "they are out of order"
        told = [(enter["zone"], enter["time"], leave["time"]) for enter, leave in zip(own[::2], own[1::2], strict=True)]
        kept = [(each.zone, each.start_s, each.end_s) for each in History(state).visits(device, to_s=last_s)]
        assert [visit for visit in kept if visit[0]] == told, "the history differs from the events"
    entered_s = {event["time"] for event in events if event["event"] == "enter"}
    unwritten_s = [0.0]
    for moves_s, killed_s in runs:
        # A device's first move in a run may be to where the last run had left it.
        missed_s = [time_s for time_s in moves_s[len(DEVICES) :] if time_s not in entered_s]
        assert missed_s == moves_s[len(moves_s) - len(missed_s) :], "a move is lost, and a later one is not"
        unwritten_s += [killed_s - time_s for time_s in missed_s[:1]]
    return {"events": len(events), "repeats": len(received) - 1 - len(events), "longest_unwritten_s": max(unwritten_s)}


def _moves_until_killed(state, url, rng):
    """When the box was told of each move, and when it died."""
    (reader, writer), zones = os.pipe(), {device: rng.randrange(len(ZONES)) for device in DEVICES}
    if (pid := os.fork()) == 0:
        try:
            with ScriptedBox(state, url) as box:
                for step in count():
                    device, time_s = DEVICES[step % len(DEVICES)], round(time.time(), 3)
                    os.write(writer, f"{time_s}\n".encode())
                    box.move(ZONES[(zones[device] + step // len(DEVICES)) % len(ZONES)], device, time_s)
                    box.publish([health()] if step % 5 == 0 else [])
                    time.sleep(0.005)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        first = pipe.readline()
        time.sleep(rng.uniform(0, 0.3))
        os.kill(pid, signal.SIGKILL)
        killed_s = time.time()
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
        return [float(line) for line in (first, *pipe)], killed_s


def restores(folder, kills):
    """Each is killed before or after one of its calls to the file system, and run again until it has finished."""
    with tarfile.open(Path(__file__).parents[1] / "packaging/format-1.tar.xz") as archive:
        archive.extractall(folder / "stored", filter="data")
    old, rng, outcomes = State(next(folder.glob("stored/**/models.json")).parent), random.Random(0), Counter()
    (old.folder / "rounds/round1").mkdir(parents=True)
    (old.folder / "rounds/round1/points.csv").write_text("point,x,y\n")
    History(old.folder).switch_on()
    with ScriptedBox(old.folder) as box:
        for second, zone in enumerate(ZONES):
            box.move(zone, next(iter(box.live.setup.site.devices)), time.time() + second)
    names = set(save_backup(old, folder / "site.zip").files) - {"history.jsonl"}
    new = State(folder / "new")
    while outcomes.total() < kills or new.folder.exists():
        moment = rng.randrange(330) if outcomes.total() < kills else 10**9
        died = killed(lambda: restore_backup(new, folder / "site.zip"), moment)
        assert died or new.models_file.exists()
        if new.models_file.exists():
            assert all((new.folder / name).read_bytes() == (old.folder / name).read_bytes() for name in names)
            assert History(new.folder).visits() == History(old.folder).visits() != []
            outcomes["whole"] += died
            shutil.rmtree(new.folder)
        else:
            outcomes["moving in" if (new.folder / ".restore").exists() else "unpacking"] += 1
            assert (new.folder / ".restore").exists() or not any(new.folder.glob("[!.]*"))
    return outcomes


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    kills = int(sys.argv[1]) if sys.argv[1:] else 100
    for trial in (events_and_history, restores):
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({"trial": trial.__name__, "kills": kills, **trial(Path(scratch), kills)}), flush=True)
