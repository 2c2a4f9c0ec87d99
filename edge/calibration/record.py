"""How one receiver's antenna phases stand to the model's, and the one function that decides when they change.

They come up anew whenever a receiver restarts. Training, adapting, `edge locate` and the daemon all call `advance`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal

import numpy as np

from edge.arrays import Floats
from edge.fingerprint.anchor import SAME_ROOM, Anchors, Change, compare, rotate_signatures
from edge.model.model import Alignment

Source = Literal["stored", "anchor", "labels", "receivers"]

_LEAST_RESTART_RAD = 0.4  # smaller turns only fit the echoes at the few places at hand
# Of a change in the anchor's signature, a rotation leaves this share after a restart, and this if furniture moved too.
_LEFT_BY_A_RESTART, _LEFT_WITH_FURNITURE = 0.12, 0.5
# How much likelier [nats] other phases must make the samples: free parameters always gain a little.
_GAIN_TO_BELIEVE, _GAIN_TO_REFINE = 8.0, 2.0
_REFERENCE_RATE = 0.3


class PhaseState(Enum):
    ALIGNED = auto()
    AWAITING_ANCHOR = auto()  # it may have restarted, and nothing has told yet
    PROVISIONAL = auto()  # the phases are new, and only roughly right
    LOST = auto()  # its directions contradict the other receivers, and are left out


@dataclass(frozen=True)
class Calibration:
    """
    Attributes:
        phases_rad: (4,) to take out of what is heard.
        confirmed_rad: those of when it was last aligned.
        reference: (anchors, size) the anchors' signatures with the phases under which they were heard taken out, or
            NaN. It is taken only while aligned, and never corrected, so the phases that it gives are never a
            correction of a correction.
    """

    state: PhaseState
    phases_rad: Floats
    confirmed_rad: Floats
    source: Source
    reference: Floats


class Outage:
    """The receiver was not watched for a while."""


@dataclass(frozen=True)
class Beacons:
    """The anchors' signatures (anchors, size) as heard. `steady`: nobody walked by, and it did not restart halfway."""

    signatures: Floats
    steady: bool = True


@dataclass(frozen=True)
class Fit:
    """Other phases, which make the devices' samples likelier by `gain_nats`."""

    phases_rad: Floats
    gain_nats: float
    source: Source


@dataclass(frozen=True)
class Check:
    """Whether its directions agree with the other receivers, and whether that was seen at enough places."""

    agrees: bool
    enough: bool


def advance(calibration: Calibration, event: Outage | Beacons | Fit | Check) -> Calibration:
    """The calibration after an event. It is the same object if the event changes nothing."""
    match event:
        case Outage():
            return replace(calibration, state=PhaseState.AWAITING_ANCHOR)
        case Beacons():
            return _after_beacons(calibration, event)
        case Fit() if event.gain_nats > gain_needed(calibration, event.phases_rad):
            return replace(calibration, state=PhaseState.PROVISIONAL, phases_rad=event.phases_rad, source=event.source)
        case Check(agrees=False):
            return replace(calibration, state=PhaseState.LOST)
        case Check(enough=True):
            return _aligned(calibration, calibration.phases_rad, calibration.source)
        case Check() if calibration.state is PhaseState.LOST:
            return replace(calibration, state=PhaseState.PROVISIONAL)
    return calibration


def gain_needed(calibration: Calibration, phases_rad: Floats) -> float:
    """What a `Fit` of these phases must gain. It is infinite where no gain would do."""
    if calibration.state is PhaseState.PROVISIONAL:
        return _GAIN_TO_REFINE
    return _GAIN_TO_BELIEVE if is_restart(phases_rad - calibration.phases_rad) else np.inf


def _after_beacons(calibration: Calibration, beacons: Beacons) -> Calibration:
    state, phases_rad = calibration.state, calibration.phases_rad
    if not (beacons.steady or state is PhaseState.AWAITING_ANCHOR):
        return calibration
    heard, change = _against_reference(calibration, beacons)
    turned_rad, distance, left = phases_rad + change.phases_rad, float(change.distance), float(change.left)
    if np.isnan(distance) and state is not PhaseState.ALIGNED:
        return calibration  # no anchor was heard both times
    if distance > SAME_ROOM and left < min(_LEFT_BY_A_RESTART * distance, 2 * SAME_ROOM):
        return _aligned(calibration, turned_rad, "anchor")
    if state is PhaseState.ALIGNED:
        rate = _REFERENCE_RATE if left < SAME_ROOM else 1
        blended = calibration.reference + rate * (heard - calibration.reference)
        renewed = np.where(np.isnan(blended), np.fmax(heard, calibration.reference), blended)
        return replace(calibration, reference=renewed)
    if state is not PhaseState.AWAITING_ANCHOR:
        return _aligned(calibration, turned_rad, "anchor") if left < SAME_ROOM else calibration
    if distance < SAME_ROOM or not is_restart(change.phases_rad):
        return _aligned(calibration, phases_rad, calibration.source)
    if left < _LEFT_WITH_FURNITURE * distance:
        return replace(calibration, state=PhaseState.PROVISIONAL, phases_rad=turned_rad, source="anchor")
    return calibration


def _against_reference(calibration: Calibration, beacons: Beacons) -> tuple[Floats, Change]:
    """The signatures with the present phases taken out, and how they differ from the reference."""
    heard = rotate_signatures(beacons.signatures, calibration.phases_rad)
    return heard, compare(heard, calibration.reference)


def _aligned(calibration: Calibration, phases_rad: Floats, source: Source) -> Calibration:
    return Calibration(PhaseState.ALIGNED, phases_rad, phases_rad, source, calibration.reference)


def may_be_turned(calibration: Calibration, beacons: Beacons) -> bool:
    """New phases with no outage: to one anchor, a receiver that was turned looks much like one that restarted."""
    if calibration.state is not PhaseState.ALIGNED or not beacons.steady:
        return False
    _, change = _against_reference(calibration, beacons)
    return bool(change.distance > SAME_ROOM and change.left < _LEFT_WITH_FURNITURE * change.distance)


def is_restart(turn_rad: Floats) -> bool:
    return bool((np.cos(turn_rad) < np.cos(_LEAST_RESTART_RAD)).any())


def from_stored(alignment: Alignment, macs: tuple[int, ...]) -> list[Calibration]:
    """Each receiver's, with these anchors. Any of them may have restarted since it was stored."""
    pairs = zip(alignment.phases_rad, alignment.anchors.of(macs), strict=True)
    return [Calibration(PhaseState.AWAITING_ANCHOR, own, own, "stored", reference) for own, reference in pairs]


def to_stored(calibrations: Sequence[Calibration], macs: tuple[int, ...]) -> Alignment:
    return Alignment(phases_of(calibrations), Anchors(macs, np.array([each.reference for each in calibrations])))


def phases_of(calibrations: Sequence[Calibration]) -> Floats:
    """(receivers, 4)."""
    return np.array([each.phases_rad for each in calibrations])
