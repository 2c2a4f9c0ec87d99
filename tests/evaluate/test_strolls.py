import shutil
from collections import Counter

import numpy as np
import pytest

from edge.errors import UserError
from tests.trained import made_once
from trainer import api
from trainer.evaluate.plan import divide, splits, trainings, with_rounds, with_splits
from trainer.evaluate.reading import read_by_features
from trainer.simulate import Simulation, room, write_day, write_site


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A day, a round of points and a stroll."""

    def make(folder):
        simulation = Simulation(room(0), seed=0)
        write_site(folder / "site", simulation, frames=6, surveyed_by="stroll", lane_m=1.5, scan=False)
        shutil.move(folder / "site/check", folder / "site/rounds/points")
        write_day(folder / "site/rounds/tuesday", simulation, np.random.default_rng(0), duration_s=15)

    return made_once(tmp_path_factory, "mixed-site", make) / "site"


def test_a_stroll_is_dealt_in_whole_stretches_and_every_method_gets_the_same_samples(mixed):
    plan = with_rounds(mixed, {"rounds": ["points", "stroll", "tuesday"]})
    data = read_by_features(mixed, plan, ["phase"])
    plan, tested = with_splits(plan, data["arrival"]), Counter()
    for training in trainings(plan):
        known, target, testable = divide(data["phase"], plan, training)
        trained = {each.name: set(each.samples.group) for each in known.rounds}
        (split,) = splits(plan, training, "whole-room", target, testable)
        assert not trained["stroll"] & set(target.samples.group[split.query])
        assert (len(trained["points"]), "tuesday" in trained) == (40, True)
        tested.update(split.query.tolist())
    assert (plan.target, tested) == ("stroll", Counter(range(len(target.samples))))
    assert len(set(target.samples.group)) < len(target.samples) / 5
    assert np.isfinite(target.samples.features).any(axis=(1, 2, 3)).mean() > 0.95


def test_a_stroll_alone_is_cross_validated_and_its_error_is_near_that_of_other_points(mixed, tmp_path):
    options = {"rounds": ["stroll"], "methods": ["default", "knn-phase", "centre"], "iterations": 5, "support": [0]}
    alone = api.evaluate(mixed, tmp_path / "alone", target="stroll", folds=3, export=True, **options)
    points = api.evaluate(mixed, tmp_path / "points", target="points", **options)
    assert (points.plan.folds, points.plan.seen_places) == (1, False)
    mean_m = {
        name: [each.scores[name, "whole-room", 0].mean_m for each in (alone, points)] for name in options["methods"]
    }
    assert all(ours < knn < centre for ours, knn, centre in zip(*mean_m.values(), strict=True))
    assert 0.5 < mean_m["default"][0] / mean_m["default"][1] < 2
    assert "each stretch is tested by a model that saw none of it" in (tmp_path / "alone/report.html").read_text()
    assert len(set(names := np.load(tmp_path / "alone/features.npz")["point"])) == len(names)


@pytest.mark.parametrize(
    ("options", "cause"), [({"target": "tuesday"}, "no places to test on"), ({"support": [3]}, "is a stroll")]
)
def test_what_cannot_be_tested_is_refused(mixed, tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        api.evaluate(mixed, tmp_path, rounds=["points"], **options)
