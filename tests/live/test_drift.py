"""Drift, from a recording of a simulated room to a subscriber's health messages."""

import json

import pytest

from tests.broker import Broker
from tests.commands import run
from tests.stage import with_cabinet_before
from trainer.simulate import Transmitter, walking


@pytest.mark.parametrize("receiver", ["ap1", "ap3"])
def test_drift_is_quiet_until_the_room_changes_and_then_names_the_receiver(trained, state, tmp_path, receiver):
    simulation, quiet_s = trained.simulation(), 36
    route = simulation.scene.route_m[:: 1 if receiver == "ap1" else -1]
    walker = Transmitter(walking(route * 3), rate_hz=8)
    simulation.record(tmp_path / "days", [walker], quiet_s, truth=False)
    with_cabinet_before(simulation, receiver)
    simulation.record(tmp_path / "days", [walker], 28, truth=False)
    with Broker(tmp_path) as broker:
        inbox = broker.subscribe("envcoloc/room/#")
        run("edge", "run", "--state", state, "--replay", tmp_path / "days", "--speed", 0, "--broker", broker.url)
        inbox.wait_for("envcoloc/room/status", "offline")
    health = [json.loads(payload) for payload in inbox.payloads("envcoloc/room/health")]
    drifted = [[name for name, each in report["receivers"].items() if each["state"] == "drifted"] for report in health]
    unchanged = quiet_s - 1
    assert not any(drifted[:unchanged])
    assert health[unchanged]["model_fits"] is True
    assert (health[-1]["model_fits"], drifted[-1]) == (False, [receiver])
