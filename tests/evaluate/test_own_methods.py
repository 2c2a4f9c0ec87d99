import csv
import json

import numpy as np
import pytest

from edge.errors import UserError
from trainer import api
from trainer.evaluate import report

OPTIONS = {"support": [0, 4], "seeds": [0], "draws": 2, "folds": 2, "scan": False}
NEAREST = """
import numpy as np

def nearest(train, support, query):
    assert np.isnan(query.xy_m).all()
    known, xy_m = np.vstack([train.phase, support.phase]), np.vstack([train.xy_m, support.xy_m])
    return xy_m[[np.nansum((known - each) ** 2, axis=(1, 2)).argmin() for each in query.phase]]
"""


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda *_: None)


def test_a_function_and_a_table_made_from_the_exported_features_score_alike(small_site, tmp_path):
    (tmp_path / "mine.py").write_text(NEAREST)
    first = api.evaluate(small_site, tmp_path / "out", methods=[f"{tmp_path}/mine.py:nearest"], export=True, **OPTIONS)
    data = dict(np.load(tmp_path / "out/features.npz"))
    with (tmp_path / "theirs.csv").open("w") as file:
        (table := csv.writer(file, delimiter=";")).writerow(["Fold", "Draw", "Support", "Point", "X", "Y"])
        for task in json.loads((tmp_path / "out/splits.json").read_text()):
            tested = data["round"] == task["round"]
            known = data["train"][task["training"]] | (tested & np.isin(data["point"], task["support"]))
            for row in np.flatnonzero(tested & np.isin(data["point"], task["query"])):
                nearest = np.nansum((data["phase"][known] - data["phase"][row]) ** 2, axis=(1, 2)).argmin()
                table.writerow(
                    [task["fold"], task["draw"], task["size"], data["point"][row], *data["xy_m"][known][nearest]]
                )
    tables = [tmp_path / "theirs.csv", tmp_path / "out/predictions.csv"]
    second = api.evaluate(
        small_site, tmp_path / "out", methods=["centre"], predictions=tables, overwrite=True, **OPTIONS
    )
    for size in (0, 4):
        own_m = first.scores["nearest", "whole-room", size].mean_m
        assert 0.9 < own_m < second.scores["centre", "whole-room", size].mean_m  # the grid is 1 m, and no place is seen
        assert [second.scores[name, "whole-room", size].mean_m for name in ("theirs", "predictions: nearest")] == [
            own_m
        ] * 2
    with pytest.raises(UserError, match="has no answer for"):
        api.evaluate(small_site, tmp_path / "more", methods=[], predictions=tables[:1], **OPTIONS | {"draws": 3})


@pytest.mark.parametrize(
    ("method", "cause"),
    [("nowhere.py:locate", "no file"), ("json:locate", "no function"), (lambda *_: [0, 0], "returned the shape")],
)
def test_a_method_that_cannot_be_scored_is_refused(small_site, tmp_path, method, cause):
    with pytest.raises(UserError, match=cause):
        api.evaluate(small_site, tmp_path, methods=[method], **OPTIONS)
