"""What users stored with format 1 must open in every later release. Never make the archive anew: add another.

It holds a model, a state with its bundle and an adaptation, a simulated survey, and where that was located.
"""

import json
import tarfile
from pathlib import Path

import pytest

from edge import api
from edge.errors import UserError
from edge.model.state import State
from trainer.deploy import deploy
from trainer.model import load_model


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def assert_as_then(stored, state):
    then = [json.loads(line) for line in (stored / "located.jsonl").read_text().splitlines()]
    for now, each in zip(api.locate(stored / "survey", state), then, strict=True):
        assert (now.x, now.y) == pytest.approx((each["x"], each["y"]), abs=0.02)


def test_a_state_locates_as_it_did_and_rolls_back(stored):
    assert_as_then(stored, stored / "state")
    assert "+" not in api.rollback(stored / "state")


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_a_bundle_installs_and_adapts_as_it_did(stored, runtime):
    api.install(next((stored / "state/bundles").iterdir()), stored / "new")
    api.adapt(stored / "survey", stored / "new", runtime)
    assert_as_then(stored, stored / "new")


def test_learning_from_a_day_asks_to_train_again(stored):
    with pytest.raises(UserError, match="Train again"):
        State(stored / "state").surveyed(State(stored / "state").active())


def test_a_model_can_still_be_deployed(stored):
    assert len(deploy(load_model(stored / "model")).spec.suggested_m) == 10
