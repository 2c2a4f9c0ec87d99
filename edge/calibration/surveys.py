"""Follows the receivers' calibration through a survey, as the daemon would have while it was recorded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.arrays import Floats
from edge.calibration.phases import fit_phases
from edge.calibration.record import Beacons, Calibration, Outage, PhaseState, advance, from_stored
from edge.fingerprint.anchor import Anchors, rotate_signatures
from edge.fingerprint.extractor import ANTENNAS, Extractor, middle_mean
from edge.fingerprint.survey import Session, read_points_as_heard
from edge.model.model import Model
from edge.site import Survey

_MOST_PLACES = 64


def read_session(survey: Survey, receivers: Sequence[str], extractor: Extractor) -> Session:
    """A survey in the antenna phases of its first point. The anchors show the receivers that restarted on the way."""
    samples, windows, beacons = read_points_as_heard(survey, receivers, extractor)
    phases_rad, anchors = follow_anchors(tuple(survey.anchors.values()), beacons)
    of_windows = phases_rad.repeat(len(windows) // len(samples), axis=0)
    return Session(
        survey.folder,
        replace(samples, features=extractor.rotated(samples.features, phases_rad[:, None])),
        replace(windows, features=extractor.rotated(windows.features, of_windows[:, None])),
        anchors,
    )


def follow_anchors(macs: tuple[int, ...], beacons: Floats) -> tuple[Floats, Anchors]:
    """The phases (n, receivers, 4) since the first of these beacons (n, receivers, anchors, size), and their mean."""
    phases_rad, unturned = np.zeros((*beacons.shape[:2], ANTENNAS)), np.zeros(ANTENNAS)
    for receiver, signatures in enumerate(beacons.swapaxes(0, 1) if macs else ()):
        first = np.take_along_axis(signatures, np.isfinite(signatures).argmax(axis=0)[None], axis=0)[0]
        calibration = Calibration(PhaseState.ALIGNED, unturned, unturned, "stored", first)
        for row, heard in enumerate(signatures):
            after = advance(advance(calibration, Outage()), Beacons(heard))
            calibration = after if after.state is PhaseState.ALIGNED else calibration
            phases_rad[row, receiver] = calibration.phases_rad
    return phases_rad, Anchors(macs, middle_mean(np.moveaxis(rotate_signatures(beacons, phases_rad), 0, -2)))


def calibrate(model: Model, session: Session) -> list[Calibration]:
    """Each receiver's, by the anchor and else by the other receivers. The labels have no say."""
    stored = from_stored(model.alignment, session.anchors.macs)
    if not model.has_phases.any():
        return stored
    calibrations = [advance(own, Beacons(heard)) for own, heard in zip(stored, session.anchors.signatures, strict=True)]
    unsure = np.flatnonzero(model.has_phases & [each.state is not PhaseState.ALIGNED for each in calibrations])
    features = session.samples.features[:: len(session.samples) // _MOST_PLACES + 1]
    return fit_phases(model, features, calibrations, unsure.tolist())
