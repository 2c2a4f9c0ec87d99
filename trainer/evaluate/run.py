"""Runs an evaluation: reads the site, trains each method, and keeps every prediction."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge.errors import UserError
from edge.files import write_atomically
from edge.progress import progress
from edge.site import Site, load_site
from edge.version import version
from trainer.evaluate.methods import METHODS, Experiment, Method, choose_methods, methods_that_can_run
from trainer.evaluate.own import FEATURES, Locate, features_npz, function_method, load_function, table_methods
from trainer.evaluate.plan import Plan, Split, divide, splits, trained_rows, trainings, with_rounds, with_splits
from trainer.evaluate.reading import read_by_features
from trainer.evaluate.results import Results, Run
from trainer.evaluate.saving import FEATURES_FILE, RUNS, check_folder, save_results
from trainer.meta.devices import choose_device
from trainer.rounds import SiteData

log = logging.getLogger(__name__)


def evaluate(
    site: Path | str,
    out: Path | str,
    *,
    methods: Sequence[str | Locate] = ("default", "centre"),
    predictions: Iterable[Path | str] = (),
    export: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Results:
    """Compare methods on a site, and write the results and a report into `out`. The other options are those of `Plan`.

    Args:
        methods: names, or functions of your own: see `trainer.evaluate.own.Locate`.
        predictions: tables of your own methods' answers.
        export: also write the features and labels.
        resume: take over what an earlier evaluation into `out` finished, where data, options and code are the same.
        overwrite: replace an earlier evaluation in `out`.
    """
    from trainer.evaluate.report import write_report  # matplotlib is slow to load

    plan, out = with_rounds(Path(site), options), Path(out)
    chosen = _choose(methods, map(Path, predictions), load_site(site))
    choose_device(plan.device)
    check_folder(out, may_replace=resume or overwrite)
    wanted = {name for method in chosen.values() for name in method.features} | set(FEATURES if export else ())
    data = read_by_features(Path(site), plan, wanted)
    any_data = next(iter(data.values()))
    plan = with_splits(plan, any_data)
    chosen = methods_that_can_run(chosen, any_data, plan)
    plan = plan.model_copy(update={"methods": tuple(chosen)})
    (out / RUNS).mkdir(parents=True, exist_ok=True)
    results = Results(plan, chosen, any_data, _run_all(data, plan, chosen, out / RUNS, resume=resume))
    save_results(results, out)
    write_report(results, out)
    if export:
        train = np.array([np.hstack(trained_rows(any_data, plan, training)) for training in trainings(plan)])
        write_atomically(out / FEATURES_FILE, features_npz(data, train))
    else:
        (out / FEATURES_FILE).unlink(missing_ok=True)  # an earlier run's would not fit these splits
    return results


def _choose(methods: Sequence[str | Locate], tables: Iterable[Path], site: Site) -> dict[str, Method]:
    """Ours in the order of the tables, and then the user's own."""
    ours = [each for each in methods if isinstance(each, str) and ":" not in each]
    functions = [load_function(each) if isinstance(each, str) else each for each in methods if each not in ours]
    own = [function_method(getattr(each, "__name__", type(each).__name__), each) for each in functions]
    chosen = choose_methods(ours)
    for method in (*own, *(each for path in tables for each in table_methods(path, site).values())):
        if method.label in METHODS | chosen:
            raise UserError("--methods", f"two methods are named {method.label}", "Rename your function or file.")
        chosen[method.label] = method
    if not chosen:
        raise UserError("--methods", "no method is named", f"Choose from all, {', '.join(METHODS)}.")
    return chosen


def _run_all(
    data: Mapping[str, SiteData], plan: Plan, methods: Mapping[str, Method], folder: Path, *, resume: bool
) -> list[Run]:
    described = plan.model_dump_json(exclude={"methods", "protocols", "device"})
    digests, runs = {features: each.digest(described) for features, each in data.items()}, []
    for training in trainings(plan):
        experiments: dict[str, Experiment] = {}
        for features, each in data.items():
            known, target, testable = divide(each, plan, training)
            experiments[features] = Experiment(known, target, plan, training.seed, experiments)
        for protocol in plan.protocols:
            drawn = list(splits(plan, training, protocol, target, testable))
            for name, method in methods.items():
                if not (own := [split for split in drawn if split.size >= method.least_support]):
                    continue
                features = next(iter((*method.features, *data)))
                path = folder / f"{name}_{protocol}_seed{training.seed}_fold{training.fold}.json"
                stamp = {"version": version(), "digest": digests[features]}
                if not (resume and method.kept and (saved := _saved(path, stamp))):
                    part = f", part {training.fold + 1} of {plan.folds}" if plan.folds != 1 else ""
                    log.info("%s (%s, seed %d%s)", method.label, protocol, training.seed, part)
                    saved = _run(method, experiments[features], own) | stamp
                    if method.kept:
                        write_atomically(path, json.dumps(saved).encode())
                runs.append(Run(name, protocol, own, saved["places"], saved["notes"]))
    return runs


def _run(method: Method, experiment: Experiment, drawn: list[Split]) -> dict[str, Any]:
    trained = method.train(experiment, drawn[0].protocol)
    places = [trained.locate(split).astype(float).round(3).tolist() for split in progress(drawn, "Testing")]
    return {"places": places, "notes": trained.notes}


def _saved(path: Path, stamp: dict[str, str]) -> dict[str, Any]:
    """What an earlier run left, or nothing if that was another run or is not there whole."""
    try:
        saved: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    if saved.get("version") != stamp["version"]:
        log.warning("%s is from another version, %s, and is run again", path, saved.get("version", "an earlier one"))
    elif saved.get("digest") != stamp["digest"]:
        log.warning("%s is from other data, options or code, and is run again", path)
    else:
        return saved
    return {}
