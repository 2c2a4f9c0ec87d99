"""Which of the transmitters heard may be taken as the anchor without asking.

Nothing in a datagram says whose an access point is. So one is taken only when no other could be the site's own.
"""

from collections.abc import Collection, Sequence
from typing import Protocol

# The site's own access point stands among the receivers, so it is not both this faint and this far below another.
_FAINT_DBM, _CLEAR_LEAD_DB = -70.0, 20.0
# So many frames can drown the beacons' rhythm in a short capture.
_BUSY_HZ = 150.0


class Heard(Protocol):
    """A transmitter. `heard_by` counts the receivers, or the captures, that heard it."""

    @property
    def mac(self) -> int: ...

    @property
    def heard_by(self) -> int: ...

    @property
    def rate_hz(self) -> float: ...

    @property
    def rssi_dbm(self) -> float | None: ...

    @property
    def access_point(self) -> bool: ...


def choose_anchor(heard: Sequence[Heard], devices: Collection[int]) -> int | None:
    """The address of the site's own access point, or None if the user has to say. `devices` are known not to be it."""
    others = [each for each in heard if each.mac not in devices]
    most_heard_by = max((each.heard_by for each in heard), default=0)
    for candidate in others:
        plausible = candidate.access_point and not _is_faint(candidate) and 2 * candidate.heard_by >= most_heard_by
        if plausible and not any(_is_rival(other, candidate) for other in others if other is not candidate):
            return candidate.mac
    return None


def _is_rival(other: Heard, candidate: Heard) -> bool:
    """Whether `other` could be the site's access point instead of the candidate."""
    # Beside an idle candidate, a busy transmitter is another access point, or talks to one.
    hides_beacons = other.rate_hz > max(_BUSY_HZ, 4 * candidate.rate_hz)
    if not (other.access_point or hides_beacons):
        return False
    lead_db = 0.0 if other.rssi_dbm is None or candidate.rssi_dbm is None else candidate.rssi_dbm - other.rssi_dbm
    far_away = _is_faint(other) and lead_db >= _CLEAR_LEAD_DB
    return not far_away and 2 * other.heard_by >= candidate.heard_by


def _is_faint(heard: Heard) -> bool:
    return heard.rssi_dbm is not None and heard.rssi_dbm < _FAINT_DBM
