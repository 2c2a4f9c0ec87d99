import csv
import json
import re
import shutil
from collections import defaultdict

import numpy as np
import pytest

from edge.errors import UserError
from tests.commands import run
from tests.paper.small_site import TINY_GENERATOR
from trainer import api
from trainer.evaluate import run as running
from trainer.evaluate import theory
from trainer.evaluate.intervals import intervals_m
from trainer.evaluate.methods import METHODS, Experiment
from trainer.evaluate.plan import divide, splits, trainings, with_rounds, with_splits
from trainer.paper import recipe as paper
from trainer.recipes import recipe_settings
from trainer.rounds import read_site

OPTIONS = {"methods": ["all"], "support": [1, 10], "seeds": [0, 1], "draws": 1, "iterations": 3, "folds": 1}


@pytest.fixture(scope="module")
def compared(small_site, tmp_path_factory):
    """The folder of an evaluation of every method, briefly trained."""
    out = tmp_path_factory.mktemp("compared")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper, "SETTINGS", recipe_settings("paper", generator=TINY_GENERATOR))
        patch.setattr(theory, "_TASKS_PER_HALF", 2)
        patch.setattr(theory, "_CURVE_TASKS", 1)
        api.evaluate(small_site, out, **OPTIONS)
    return out


def predictions(folder):
    by_method = defaultdict(list)
    for row in csv.DictReader((folder / "predictions.csv").read_text().splitlines()):
        by_method[row.pop("method")].append(row)
    return by_method


def positions_m(rows, prefix=""):
    return np.array([(row[f"{prefix}x"], row[f"{prefix}y"]) for row in rows], float)


def test_every_method_answers_the_saved_splits(compared):
    saved = json.loads((compared / "splits.json").read_text())
    assert len(saved) == 4
    assert not any({*split["support"]} & {*split["query"]} for split in saved)
    asked = [(str(split["seed"]), str(len(split["support"])), point) for split in saved for point in split["query"]]
    answered = predictions(compared)
    assert list(answered) == list(METHODS)
    assert all([(row["seed"], row["support"], row["point"]) for row in rows] == asked for rows in answered.values())


def test_the_scores_follow_from_the_saved_predictions(compared):
    answered = predictions(compared)
    for score in json.loads((compared / "results.json").read_text())["scores"]:
        rows = [row for row in answered[score["method"]] if int(row["support"]) == score["support"]]
        by_seed = np.linalg.norm(positions_m(rows) - positions_m(rows, "true_"), axis=1).reshape(2, -1)
        assert score["mean_m"] == pytest.approx(by_seed.mean(), abs=1e-3)
        assert score["p80_m"] == pytest.approx(np.percentile(by_seed, 80, axis=1).mean(), abs=1e-3)
        assert (score["points"], score["predictions"]) == (len({row["point"] for row in rows}), len(rows))
        assert score["spread_m"]["median_m"] == pytest.approx(np.median(by_seed, axis=1).std(ddof=1), abs=1e-3)


def test_the_methods_stand_to_each_other_as_they_must(compared):
    answered = {method: positions_m(rows) for method, rows in predictions(compared).items()}
    assert answered["knn"] == pytest.approx(answered["centroid"], abs=2e-3)
    assert np.median(np.linalg.norm(answered["envcoloc"] - answered["envcoloc-bundle"], axis=1)) < 0.15
    scores = json.loads((compared / "results.json").read_text())["scores"]
    mean_m = {score["method"]: score["mean_m"] for score in scores if score["support"] == 10}
    assert all(mean_m[method] < 0.9 * mean_m["centre"] for method in ("knn-tuned", "transloc", "confi"))
    assert mean_m["knn-phase"] < 0.7 * mean_m["knn-tuned"]
    assert mean_m["default"] < 0.5 * mean_m["centre"]


def test_the_report_holds_every_figure_and_fetches_nothing(compared):
    page = (compared / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^,"]*)', page)
    assert sources == ["data:image/svg+xml;base64"] * 8
    assert all(text in page for text in ("Table I.", "Table II.", "R(Y)", "simulated", "arXiv:"))
    assert [len(list(compared.glob(f"figures/*.{ending}"))) for ending in ("svg", "pdf")] == [8, 8]
    assert len(list(compared.glob("tables/*.csv"))) == page.count("<table>")


def test_resume_trains_nothing_again_unless_an_option_changed(small_site, compared, tmp_path, monkeypatch, caplog):
    out = shutil.copytree(compared, tmp_path / "again")
    monkeypatch.setattr(Experiment, "once", lambda *_: 1 / 0)
    options = OPTIONS | {"methods": ["transloc"], "resume": True}
    api.evaluate(small_site, out, **options)
    assert predictions(out)["transloc"] == predictions(compared)["transloc"]
    with pytest.raises(ZeroDivisionError):
        api.evaluate(small_site, out, **options | {"iterations": 4})
    assert not (out / "figures/ablation.svg").exists()
    monkeypatch.setattr(running, "version", lambda: "99")
    with pytest.raises(ZeroDivisionError):
        api.evaluate(small_site, out, **options)
    assert "from another version" in caplog.text


def test_a_report_is_replaced_only_on_request(small_site, compared):
    with pytest.raises(UserError, match="--overwrite"):
        api.evaluate(small_site, compared, methods=["centre"])


def test_an_interval_counts_a_point_once_however_often_it_is_answered():
    errors_m = np.random.default_rng(0).normal(1, 0.2, 100)
    once, often = intervals_m(errors_m, np.arange(100)), intervals_m(errors_m.repeat(30), np.arange(100).repeat(30))
    assert once == pytest.approx(often)
    assert once[0] == pytest.approx(errors_m.mean() + np.array([-1.96, 1.96]) * errors_m.std() / 10, abs=0.006)


@pytest.mark.parametrize("options", [{}, {"folds": 1}, {"folds": 3}, {"rounds": ["round2"], "target": "round2"}])
def test_no_query_was_trained_on(small_site, options):
    data, plan = read_site(small_site, "arrival", scans=False), with_rounds(small_site, options | {"support": [0, 10]})
    plan, tested = with_splits(plan, data), set()
    for training in trainings(plan):
        known, target, testable = divide(data, plan, training)
        trained = {(each.name, name) for each in known.rounds for name in each.samples.group.tolist()}
        for protocol in ("whole-room", "sub-region"):
            for split in splits(plan, training, protocol, target, testable):
                assert len(split.query)
                assert not {*split.query} & {*split.support}
                assert not trained & {(target.name, target.samples.group.tolist()[row]) for row in split.query}
                seen = {tuple(xy_m) for xy_m in known.places.xy_m} & {
                    tuple(xy_m) for xy_m in target.samples.xy_m[split.query].round(2)
                }
                assert bool(seen) == plan.seen_places == (options == {"folds": 1})
                tested |= {*split.query}
    assert len(tested) == len(target.samples)


def test_one_round_without_a_scan_is_cross_validated_and_names_stay_text(small_site, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(
        small_site / "rounds/round1", site / "rounds/<b>day", ignore=shutil.ignore_patterns("scan.*", "mark*")
    )
    (site / "site.toml").write_text((small_site / "site.toml").read_text())
    options = "--methods", "knn-tuned,nodiff,envcoloc", "--iterations", 0, "--folds", 2
    text = run("trainer", "evaluate", site, "--out", tmp_path / "out", *options)
    assert all(words in text for words in ("NoEnv, not adapted", "in 2 parts", "Weakest points", "Zone"))
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["options"]["methods"], results["options"]["scan"]) == (["knn-tuned", "noenv"], False)
    assert results["headline"]["predictions"] == len(list(site.glob("rounds/*/captures/*")))
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;day" in page
    assert "<b>" not in page
    assert "the scan" not in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": ["magic"]}, "no method 'magic'"),
        ({"target": "round9"}, "no round round9"),
        ({"support": ["ten"]}, "`support`"),
        ({"support": [500]}, "leave none to test"),
        ({"methods": ["knn"], "support": [0]}, "needs support points"),
        ({"rounds": ["round1"], "target": "round1", "folds": 1}, "both trained and tested on"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(small_site, tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        api.evaluate(small_site, tmp_path / "out", scan=False, **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_not_written_into(small_site, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="not an evaluation"):
        api.evaluate(small_site, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
