"""Learning from everyday movement: with no survey, by `edge adapt`, and by the box itself."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from edge import api
from edge.box import Box, LocatorSettings
from edge.errors import UserError
from edge.learning.diary import Diary
from edge.learning.log import last_lesson
from edge.live import learner
from edge.model.state import KEPT_MODELS, State
from edge.site import edit_site
from edge.view.handle import Setup
from tests.commands import run
from tests.stage import Stage, with_cabinet_before
from tests.standins.ssh import wait_for
from trainer.api import train
from trainer.simulate import Simulation, Transmitter, day, flat, room, write_day, write_site


@pytest.fixture
def state(strolled, tmp_path):
    return State(shutil.copytree(strolled / "state", tmp_path / "state"))


def day_alone(strolled, folder):
    shutil.copytree(strolled / "site/day", folder / "rounds/day")
    shutil.copy(strolled / "site/site.toml", folder)
    return folder


def test_a_day_alone_trains_a_model_that_says_so_and_whose_radius_holds(strolled, tmp_path):
    assert "unsurveyed" in run("trainer", "train", day_alone(strolled, tmp_path), "--out", tmp_path / "model")
    run("trainer", "export", tmp_path / "model", "--out", tmp_path / "site.bundle")
    api.install(tmp_path / "site.bundle", tmp_path / "state")
    located = api.locate(strolled / "site/check", tmp_path / "state")
    assert State(tmp_path / "state").model().spec.unsurveyed
    assert np.mean([each.error_m for each in located]) < 1.0
    assert np.mean([each.error_m <= each.accuracy_m for each in located]) > 0.5


def test_a_day_alone_needs_the_receivers_places_and_the_outline(strolled, tmp_path):
    edit_site(day_alone(strolled, tmp_path), lambda site: (site.pop("outline_m"), site["receivers"]["ap2"].clear()))
    with pytest.raises(UserError, match=r"(?s)needs `position_m` for ap2, `outline_m` for the floor.*one lap"):
        train(tmp_path, tmp_path / "model")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rssi": "none", "day_s": 30}, "must report an RSSI"),
        ({"day_s": 30}, r"moved for \d+ s"),
    ],
)
def test_a_day_that_cannot_stand_for_a_survey_asks_for_one_lap(tmp_path, options, cause):
    write_site(tmp_path / "site", Simulation(room(1), seed=1), seed=1, frames=5, surveyed_by="day", **options)
    with pytest.raises(UserError, match=f"(?s){cause}.*one lap"):
        train(tmp_path / "site", tmp_path / "model")


def test_a_day_that_keeps_to_a_desk_and_an_aisle_asks_for_one_lap(tmp_path):
    write_site(tmp_path, Simulation(flat(10), seed=10), seed=10, frames=5, surveyed_by="day", day_kind="desk")
    with pytest.raises(UserError, match=r"(?s)(kept to about \d+%|as much like other ways).*one lap"):
        train(tmp_path, tmp_path / "model")


def test_adapting_to_a_day_needs_no_torch_and_keeps_the_survey(strolled, state):
    surveyed = len(state.surveyed(state.active()))
    script = (
        "import sys; from edge import api; assert api.adapt(*sys.argv[1:]).better; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, strolled / "site/day", state.folder], check=True)
    assert np.bincount(state.surveyed(state.active()).session)[0] == surveyed
    errors_m = [
        np.mean([each.error_m for each in api.locate(strolled / "site/check", folder)])
        for folder in (state.folder, strolled / "state")
    ]
    assert errors_m[0] < errors_m[1]


def test_a_phone_that_lay_still_teaches_nothing(state, tmp_path):
    write_day(tmp_path / "day", Simulation(room(3), seed=3), np.random.default_rng(0), 90, "still")
    with pytest.raises(UserError, match="too little to learn from"):
        api.adapt(tmp_path / "day", state.folder)


def test_the_box_s_own_models_never_evict_one_that_a_person_made(state):
    model = state.model()
    for number in range(KEPT_MODELS - 1):
        state.save_adaptation(model.adapted([each + number for each in model.parameters]))
    made = state.history()
    for number in range(KEPT_MODELS + 1):
        model.bundle = replace(model.bundle, spec=model.spec.model_copy(update={"day_session": number}))
        latest = state.save_refit(model, state.active(), automatic=True)
    assert state.history() == (*made, latest)
    assert len(list(state.folder.glob("bundles/*"))) == 2
    assert state.rollback()[0] == made[-1]


def test_the_diary_is_bounded_and_knows_neither_who_nor_when():
    diary, features = Diary(), np.zeros((2, 3, 70), np.float32)
    for time_s in 1.7e9 + np.arange(0, 600, 0.17):
        for device in range(20):
            diary.note(100 + device, time_s, (time_s % 8, 0.0), features, 6, moved=True)
    assert 1000 < len(diary) <= 1500
    taken = diary.take()
    assert (taken.time_s.max() < 1e5, taken.mac.max() < 100, np.isnan(taken.xy_m).all(), len(diary)) == (True,) * 3 + (
        0,
    )


def test_a_phone_that_shakes_on_the_spot_fills_no_diary():
    diary, rng = Diary(), np.random.default_rng(0)
    for time_s in np.arange(0, 200, 0.17):
        diary.note(0, time_s, tuple(rng.normal(3, 0.3, 2)), np.zeros((2, 3, 70), np.float32), 6, moved=True)
    assert len(diary) == 0


class LearningBox:
    """A locator in the simulated room, with the daemon's learner."""

    def __init__(self, state):
        model = state.model()
        self.stage = Stage(model, state.site(model), Simulation(room(3), seed=3))
        with_cabinet_before(self.stage.simulation, "ap2")
        self.setup, self.learner = (
            Setup(self.stage.locator.site, model, Box()),
            learner.Learner(state, self.stage.locator),
        )
        self.learner.learn_if_due(self.setup, 0)

    def go_about(self, duration_s):
        path = day(self.stage.simulation.scene, duration_s, np.random.default_rng(1))
        self.stage.play([Transmitter(path, rate_hz=10)], duration_s)
        self.stage.play([], 4)
        self.stage.walk(0.5)
        return self.stage.locator.diary


def test_the_running_box_learns_by_itself_and_says_what_happened(state, monkeypatch):
    monkeypatch.setattr(learner, "ENOUGH_WINDOWS", 300)
    box = LearningBox(state)
    diary = box.go_about(200)
    box.learner.learn_if_due(box.setup, 1)
    lesson = wait_for(lambda: last_lesson(state.folder), 120)
    assert (lesson.activated, lesson.model, state.active().automatic) == (True, state.active().name, True)
    assert len(diary) == 0


@pytest.mark.parametrize("change", ["removed", "switched off"])
def test_removing_a_device_or_switching_off_empties_the_diary(state, change):
    box = LearningBox(state)
    assert len(diary := box.go_about(15))
    off, nobody = Box(locator=LocatorSettings(learn=False)), box.setup.site.model_copy(update={"devices": {}})
    box.learner.learn_if_due(replace(box.setup, site=nobody) if change == "removed" else replace(box.setup, box=off), 1)
    assert len(diary) == 0
    assert (box.stage.locator.diary is None) == (change == "switched off")
