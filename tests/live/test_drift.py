"""Drift, from a recording of a simulated room to a subscriber's health messages."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.broker import Broker
from tests.commands import run
from trainer.simulate import Transmitter, walking
from trainer.simulate.scene import Box


def with_cabinet_before(simulation, receiver):
    """Put a metal cabinet half a metre into the room from a receiver."""
    scene = simulation.scene
    mount_m = np.array(scene.mounts[receiver].position_m[:2])
    inwards = np.mean(scene.outline_m, axis=0) - mount_m
    x, y = mount_m + 0.55 * inwards / np.linalg.norm(inwards)
    cabinet = Box((x - 0.25, y - 0.25, 0), (x + 0.25, y + 0.25, 2), "metal")
    simulation.scene = replace(scene, layouts=(*scene.layouts, (*scene.layouts[simulation.layout], cabinet)))
    simulation.layout = len(scene.layouts)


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
