"""The same rounds, with the features of each extractor that a method needs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from trainer.evaluate.plan import Plan
from trainer.rounds import SiteData, read_site


def read_by_features(site: Path, plan: Plan, extractors: Collection[str]) -> dict[str, SiteData]:
    """The scans are read once."""
    first, *others = sorted(extractors, key=lambda name: (name != "arrival", name)) or ["arrival"]
    names = (*plan.rounds, plan.target)
    data = {first: read_site(site, first, names, scans=plan.scan)}
    for extractor in others:
        read = read_site(site, extractor, names, scans=False)
        rounds = (replace(each, scan=other.scan) for each, other in zip(read.rounds, data[first].rounds, strict=True))
        data[extractor] = replace(read, rounds=tuple(rounds))
    return data
