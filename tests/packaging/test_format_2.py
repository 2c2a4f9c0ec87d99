"""What users stored with format 2 must open in every later release. Never make the archive anew: add another.

It holds a model of a simulated house, a backup with its bundle, an adaptation and a history, that box's visits.sqlite
with waiting events, a survey, and where that was located.
"""

import json
import shutil
import tarfile
import time
from pathlib import Path

import pytest

from edge import api
from edge.backup.restoring import restore_backup
from edge.history.journal import Journal
from edge.history.outbox import Outbox
from edge.history.store import History
from edge.model.state import State
from edge.site import load_site
from trainer.deploy import deploy
from trainer.model import load_model

THEN_S = 1_799_000_000


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    restore_backup(State(tmp_path / "state"), tmp_path / "site.zip")
    return tmp_path


def test_a_restored_state_locates_as_it_did(stored):
    then = [json.loads(line) for line in (stored / "located.jsonl").read_text().splitlines()]
    for now, each in zip(api.locate(stored / "survey", stored / "state"), then, strict=True):
        assert (now.x, now.y) == pytest.approx((each["x"], each["y"]), abs=0.02)
        assert now.floor == each["floor"]


def test_the_history_and_the_waiting_events_are_whole(stored, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: THEN_S + 60)
    (stored / "box").mkdir()
    for path in (stored / "state/site.toml", stored / "visits.sqlite"):
        shutil.copy(path, stored / "box")
    for history in (History(stored / "state"), History(stored / "box")):
        assert [(each.zone, each.dwell_s) for each in history.visits()] == [("living", 10), ("bedroom", 20)]
        assert {each.floor: each.seconds for each in history.time_spent()} == {"ground": 10, "upper": 20}
    Journal(stored / "box", outbox := Outbox()).resume(load_site(stored / "box"))
    assert [each.crossing.event for each in outbox.after(0, 9)] == ["enter", "leave", "enter"]


def test_a_model_can_still_be_deployed(stored):
    assert list(deploy(load_model(stored / "model")).spec.site.floors) == ["ground", "upper"]
