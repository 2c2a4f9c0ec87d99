"""Runs an evaluation: reads the site, trains each method, and keeps every prediction."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge.errors import UserError
from edge.files import write_atomically
from edge.progress import progress
from trainer.evaluate.methods import METHODS, Experiment, Method, choose_methods
from trainer.evaluate.plan import Plan, Split, divide, splits, trainings, with_rounds, with_support
from trainer.evaluate.results import FILES, Results, Run, save_results
from trainer.meta.devices import choose_device
from trainer.rounds import SiteData, read_site

log = logging.getLogger(__name__)

_RUNS = "runs"


def evaluate(site: Path | str, out: Path | str, *, resume: bool = False, **options: Any) -> Results:
    """Compare methods on a site, and write the results and a report into `out`. The options are those of `Plan`.

    Args:
        resume: take over what an earlier evaluation into `out` finished, where the data and the options are the same.
    """
    from trainer.evaluate.report import write_report  # matplotlib is slow to load

    plan, out = with_rounds(Path(site), options), Path(out)
    plan = plan.model_copy(update={"methods": choose_methods(plan.methods)})
    choose_device(plan.device)
    if out.exists() and (not out.is_dir() or (any(out.glob("[!.]*")) and not _is_evaluation(out))):
        raise UserError(out, "this exists already, and is not an evaluation", "Name a new folder as --out.")
    data = _read(Path(site), plan)
    any_data = next(iter(data.values()))
    target = next(each for each in any_data.rounds if each.name == plan.target)
    plan = with_support(plan, target)
    if all(METHODS[name].least_support > plan.support[-1] for name in plan.methods):
        raise UserError("--support", "these methods need support points", "Give a number above 0, such as 10.")
    if not all(each.scan for each in any_data.rounds) and {"nodiff", "envcoloc"} & set(plan.methods):
        log.warning("Not every round has a scan: where there is none, the generators run unconditioned")
    (out / _RUNS).mkdir(parents=True, exist_ok=True)
    results = Results(plan, any_data.site, target, _run_all(data, plan, out / _RUNS, resume=resume))
    save_results(results, out)
    write_report(results, out / "report.html")
    return results


def _is_evaluation(folder: Path) -> bool:
    return (folder / _RUNS).is_dir() and {path.name for path in folder.glob("[!.]*")} <= {_RUNS, "report.html", *FILES}


def _read(site: Path, plan: Plan) -> dict[str, SiteData]:
    """The rounds, by each extractor that a method needs. The scans are read once."""
    first, *others = sorted({METHODS[name].extractor or "" for name in plan.methods} - {""}) or ["arrival"]
    names = (*plan.rounds, plan.target)
    data = {first: read_site(site, first, names, scans=plan.scan)}
    for extractor in others:
        read = read_site(site, extractor, names, scans=False)
        rounds = (replace(each, scan=other.scan) for each, other in zip(read.rounds, data[first].rounds, strict=True))
        data[extractor] = replace(read, rounds=tuple(rounds))
    return data


def _run_all(data: dict[str, SiteData], plan: Plan, folder: Path, *, resume: bool) -> list[Run]:
    described = plan.model_dump_json(exclude={"methods", "protocols", "device"})
    digests, runs = {extractor: each.digest(described) for extractor, each in data.items()}, []
    for training in trainings(plan):
        experiments = {}
        for extractor, each in data.items():
            known, target, testable = divide(each, plan, training)
            experiments[extractor] = Experiment(known, target, plan, training.seed)
        for protocol in plan.protocols:
            drawn = list(splits(plan, training, protocol, target, testable))
            for name in plan.methods:
                method, path = METHODS[name], folder / f"{name}_{protocol}_seed{training.seed}_fold{training.fold}.json"
                if not (own := [split for split in drawn if len(split.support) >= method.least_support]):
                    continue
                extractor = method.extractor or next(iter(data))
                digest = digests[extractor] if method.extractor else ""  # those without features are never kept
                if not (resume and digest and (saved := _saved(path, digest))):
                    part = f", part {training.fold + 1} of {plan.folds}" if plan.folds != 1 else ""
                    log.info("%s (%s, seed %d%s)", method.label, protocol, training.seed, part)
                    saved = _run(method, experiments[extractor], own) | {"digest": digest}
                    write_atomically(path, json.dumps(saved).encode())
                runs.append(Run(name, protocol, own, saved["xy_m"], saved["notes"]))
    return runs


def _run(method: Method, experiment: Experiment, drawn: list[Split]) -> dict[str, Any]:
    trained = method.train(experiment, drawn[0].protocol)
    xy_m = [trained.locate(split).astype(float).round(3).tolist() for split in progress(drawn, "Testing")]
    return {"xy_m": xy_m, "notes": trained.notes}


def _saved(path: Path, digest: str) -> dict[str, Any]:
    """What an earlier run left, or nothing if that was another run or is not there whole."""
    try:
        saved: dict[str, Any] = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return saved if saved.get("digest") == digest else {}
