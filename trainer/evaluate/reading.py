"""The same samples with the same labels, in the features of each extractor that a method needs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.calibration.surveys import follow_anchors, read_session
from edge.fingerprint.extractor import Extractor
from edge.fingerprint.recording import read_windows
from edge.fingerprint.survey import choose_extractor
from edge.importing.clocks import load_round
from edge.site import Recording, Survey
from trainer.evaluate.plan import Plan
from trainer.labels.walks import with_true_strolls
from trainer.rounds import Round, SiteData, read_site

_JUDGE = "arrival"  # the features that tell when a device moved, and which legs were walked the wrong way


def read_by_features(site: Path, plan: Plan, extractors: Collection[str]) -> dict[str, SiteData]:
    judged = with_true_strolls(read_site(site, _JUDGE, (*plan.rounds, plan.target), scans=plan.scan))
    data, found = {_JUDGE: judged}, [load_round(each.folder, judged.site) for each in judged.rounds]
    for name in sorted(set(extractors) - {_JUDGE}):
        extractor, receivers = choose_extractor(name, found, judged.site), tuple(judged.site.receivers)
        rounds = (_described(*each, receivers, extractor) for each in zip(judged.rounds, found, strict=True))
        data[name] = SiteData(judged.site, extractor, tuple(rounds))
    return data


def _described(judged: Round, found: Survey | Recording, receivers: tuple[str, ...], extractor: Extractor) -> Round:
    """A day's features stay unknown: its samples are timed by the way walked, and no baseline learns from it."""
    if isinstance(found, Survey):
        return replace(judged, **vars(read_session(found, receivers, extractor)))
    features = np.full((len(judged.samples), len(extractor.views), len(receivers), extractor.size), np.nan, np.float32)
    if judged.is_stroll:
        windows = read_windows(found, receivers, extractor)
        phases_rad, _ = follow_anchors(tuple(found.anchors.values()), windows.beacons)
        own = np.flatnonzero(windows.samples.mac == judged.samples.mac[0])
        _, rows, heard = np.intersect1d(judged.samples.time_s, windows.samples.time_s[own], return_indices=True)
        features[rows] = extractor.rotated(
            windows.samples.features[own[heard]], phases_rad[windows.block[own[heard]], None]
        )
    samples = replace(judged.samples, features=features)
    return replace(judged, samples=samples, windows=samples)
