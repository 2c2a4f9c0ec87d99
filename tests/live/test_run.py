"""How `edge run` starts and replays, and how it slows down."""

import json
import re
import subprocess

import numpy as np

from edge.live.pace import Governor
from edge.model.state import State
from tests.broker import Broker, free_port
from tests.commands import command_line, refusal
from tests.standins.capture import write_capture_settings
from tests.standins.room import LocatorProcess


def test_a_replay_ends_by_itself_tells_its_error_publishes_only_where_it_is_told_and_writes_nothing(
    trained, state, tmp_path
):
    with Broker(tmp_path) as broker:
        (state / "edge.toml").write_text(f'[mqtt]\nbroker = "{broker.url}"\n[web]\nport = {free_port()}\n')
        inbox, files = broker.subscribe("envcoloc/#"), set(state.rglob("*"))
        line = command_line("edge", "run", "--state", state, "--replay", trained.site / "walk", "--speed", 0, "--json")
        subprocess.run(line, capture_output=True, check=True)
        assert broker.retained() == {}
        result = subprocess.run([*line, "--broker", broker.url], capture_output=True, text=True, check=True)
        inbox.wait_for("envcoloc/room/status", "offline")
    assert inbox.payloads("envcoloc/room/phone/position") == result.stdout.splitlines()
    error_m, count = re.search(r"Mean error ([\d.]+) m over (\d+) positions", result.stderr).groups()
    assert float(error_m) < 0.6
    assert int(count) == len(result.stdout.splitlines()) > 100
    assert "http" not in result.stderr
    assert set(state.rglob("*")) == files


def test_a_looped_replay_goes_on_in_time_until_it_is_stopped(trained, state):
    point = next((trained.site / "check/captures").iterdir())
    line = command_line("edge", "run", "--state", state, "--replay", point, "--speed", 0, "--loop", "--json")
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        times_s = [json.loads(process.stdout.readline())["time"] for _ in range(100)]
        process.terminate()
        process.communicate()
    assert process.returncode == 0
    assert 0 < np.diff(times_s).min() < np.diff(times_s).max() < 1.5


def test_a_replay_needs_a_model_and_a_device(trained, state, tmp_path):
    walk = trained.site / "walk"
    assert "no model is installed" in refusal("edge", "run", "--state", tmp_path, "--replay", walk)
    (state / "site.toml").write_text((state / "site.toml").read_text().replace("00:00:00:01", "00:00:00:77"))
    assert "no receiver heard" in refusal("edge", "run", "--state", state, "--replay", walk, "--speed", 0)


def test_the_service_starts_with_the_previous_model_if_the_card_lost_the_active_one(state):
    write_capture_settings(state)
    previous = State(state).history()[-2].name
    next((state / "adaptations").iterdir()).write_bytes(b"")
    locator = LocatorProcess(state, "--no-web")
    try:
        assert (locator.status().model, locator.problems()) == (previous, {"bad_model"})
    finally:
        locator.kill()


def test_the_pace_falls_until_ticks_are_short_and_recovers():
    governor, now_s = Governor(), 1000.0

    def work(full_share, seconds, fixed_s=0.002):
        """Ticks of a loop whose work is this share of the time at the full pace, and some besides."""
        nonlocal now_s
        tick_s, until_s = 0.01, now_s + seconds
        while now_s < until_s:
            work_s = min(fixed_s + tick_s * full_share * governor.pace, 0.1)
            now_s += (tick_s := max(work_s, 0.01))
            governor.note(work_s, now_s)
        return tick_s

    work(0.6, 5)
    governor.note(0.5, now_s := now_s + 0.5)  # one stall is no overload
    assert governor.pace == 1
    assert work(2.0, 15) < 0.06
    assert 0.3 < governor.pace < 0.5
    assert governor.overloaded
    work(0.3, 10)
    assert (governor.pace, governor.overloaded) == (1, False)
    work(0.3, 10, fixed_s=0.02)  # as with many receivers, or on a slow box
    assert governor.pace == 1
