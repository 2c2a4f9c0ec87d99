"""On a large site, a tracked device is looked for only near its last place, and only by the receivers that tell most.

All cells and receivers are searched for a device that is new or fits badly, and for each of the others now and then.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.fingerprint.arrival import DIRECTIONS
from edge.model.model import Evidence, Model
from edge.model.near import Near
from edge.tracking.recent import Due, RecentFrames

_CUTTING_COSTS = 8  # times as much for each cell and receiver as a search of everything
_NEAR_RECEIVERS = 8
_SPARED_RECEIVERS = 2  # of those, under overload: that saves more than a lower rate does, and adds little error
_LOYALTY = 1.3  # a receiver that takes over has no frames yet
_DOWN_AFTER_S = 3.0
_HEARD_BY_ALL_AFTER_S = 0.4  # of silence at the near receivers: the device may be out of their range
_LOST_NATS, _USUAL_RATE = 2.2, 0.15  # by which the fit at each receiver falls short of the device's usual one
_OFTEN_S, _ASLEEP_S, _ODD_AGAIN_S = 0.5, 2.0, 3.0
_SEARCH_EVERY_S = 2.0
# Of all devices together, so that searches which can wait never crowd out positions.
_SEARCHES_HZ, _MOST_SAVED = 2.0, 8.0


@dataclass(slots=True)
class _Device:
    receivers: Ints
    near: Near | None = None
    cell: int = -1
    located_s: float = -math.inf
    searched_s: float = -math.inf
    usual_nats: dict[int, float] = field(default_factory=dict)  # by view
    odd_pair_s: float = -math.inf
    search_next: bool = False
    waited: bool = False  # it fitted badly, and its search was put off


class Focus:
    """
    Args:
        most_searches: in one step. Any more are put off, and devices that are met for the first time wait their turn.

    Attributes:
        wanted: (devices, receivers) whose frames are worth describing.
    """

    def __init__(self, model: Model, recent: RecentFrames, devices: int, most_searches: int | None) -> None:
        self._most_searches, self._unmet = most_searches or devices, set(range(devices))
        self._model, self._recent, self._all = model, recent, np.arange(len(model.receivers))
        self._telling, self._devices = model.telling, [_Device(self._all) for _ in range(devices)]
        self._most_values = len(model.floor.cells_m) * len(model.receivers) // _CUTTING_COSTS
        self.wanted: Bools = np.zeros((devices, len(model.receivers)), np.bool_)
        self._narrowed: set[int] = set()
        self._heard_near_s = np.full(devices, -np.inf)
        self._saved, self._saved_s = 0.0, -math.inf

    def needless(self, devices: Ints, receivers: Ints, now_s: float) -> Bools:
        """(n,) which of these devices' frames, just heard by these receivers, are not wanted."""
        self._plan_searches(now_s)
        wanted = self.wanted[devices, receivers]
        self._heard_near_s[devices[wanted]] = now_s
        if len(strayed := devices[self._heard_near_s.take(devices) < now_s - _HEARD_BY_ALL_AFTER_S]):
            unmet = [index for index in dict.fromkeys(strayed.tolist()) if index in self._unmet][: self._most_searches]
            self._unmet.difference_update(unmet)
            for index in set(strayed.tolist()) - self._unmet:
                self._listen(index, self._all)
                self.wanted[index], self._heard_near_s[index] = True, now_s
            wanted = self.wanted[devices, receivers]
        needless: Bools = ~wanted
        return needless

    def _plan_searches(self, now_s: float) -> None:
        """Each device gets its turn, while there is time to spare. All receivers listen to it beforehand."""
        if now_s - self._saved_s < 1 / _SEARCHES_HZ:
            return
        self._saved, self._saved_s = min(self._saved + _SEARCHES_HZ * (now_s - self._saved_s), _MOST_SAVED), now_s
        awake = [index for index, device in enumerate(self._devices) if now_s - device.located_s < _ASLEEP_S]
        if awake and self._saved > _MOST_SAVED / 2:
            device = self._devices[index := min(awake, key=lambda each: self._devices[each].searched_s)]
            if now_s - device.searched_s > _SEARCH_EVERY_S and self._may_search():
                device.searched_s, device.search_next = now_s, True
                self._listen(index, self._all)

    def _may_search(self) -> bool:
        """Whether there is time for a search that could wait. If so, it is counted."""
        allowed = self._saved >= 1
        self._saved -= allowed
        return allowed

    def evidence(
        self,
        due: Due,
        moved: Bools,
        reach: Sequence[Ints | None],
        evidence_of: Callable[[slice | list[int], Sequence[Near | None] | None], Evidence],
    ) -> tuple[Evidence, Bools]:
        """The evidence of these devices, and for which of them all receivers were asked about all cells.

        Args:
            reach: the cells that each may have got to, or None if it may be anywhere.
            evidence_of: gives that of some rows of `due`.
        """
        devices = [self._devices[index] for index in due.devices]
        near = [
            Near(cells, device.receivers)
            if cells is not None and len(cells) * len(device.receivers) < self._most_values
            else None
            for cells, device in zip(reach, devices, strict=True)
        ]
        evidence, searched, again = evidence_of(slice(None), near), np.zeros(len(devices), np.bool_), list[int]()
        fits_nats = evidence.fit_nats(due.frames).tolist()
        views = np.isfinite(due.features[..., DIRECTIONS]).sum(axis=2).argmax(axis=1).tolist()
        for row, (index, device, time_s) in enumerate(zip(due.devices, devices, due.time_s, strict=True)):
            since_s = time_s - device.located_s
            woke_elsewhere = moved[row] and since_s > _ASLEEP_S
            planned, device.search_next = device.search_next, False
            device.located_s, device.near = time_s, near[row]
            if device.near:
                lost = self._is_lost(device, views[row], fits_nats[row])
                # After the stairs, the next floor's receivers have taken over by now.
                planned, device.waited = planned and (lost or not device.waited), False
                if not (lost or planned or (woke_elsewhere and self._may_search())):
                    continue
                # One that is located often is soon searched for anyway, and by more receivers.
                can_wait = lost and not planned and since_s < _OFTEN_S and not self._may_search()
                if (can_wait or len(again) >= self._most_searches) and evidence.heard[row].any():
                    device.search_next, device.waited = True, can_wait
                    continue
                again.append(row)
                # Just after a jump the frames are of both places, and of few receivers, so it is searched for twice.
                device.search_next = lost and not planned
                if lost and planned:  # it fits no better anywhere
                    device.usual_nats.clear()
            searched[row], device.searched_s = index not in self._narrowed, time_s
        if again:
            evidence.put(again, evidence_of(again, None))
        return evidence, searched

    def is_worth_a_search(self, index: int, pair: Floats) -> bool:
        """Whether only one of two aligned frames (2, views, receivers, size) is from where the device just was."""
        device = self._devices[index]
        if near := device.near:
            first, second = self._model.evidence(pair, [1, 1], near=[near, near]).fit_nats([1, 1])
            if abs(first - second) < _LOST_NATS:
                return False
        again, device.odd_pair_s = device.located_s - device.odd_pair_s < _ODD_AGAIN_S, device.located_s
        return again and self._may_search()  # once may be a burst of noise

    def follow(self, devices: list[int], cells: list[int], silent_s: Floats, *, overloaded: bool) -> None:
        """Choose the receivers for the devices' new cells of the grid, given for how long each has brought nothing."""
        up = np.where(silent_s < _DOWN_AFTER_S, np.float32(1), np.float32(1e-3))
        count = _NEAR_RECEIVERS - _SPARED_RECEIVERS * overloaded
        for index, cell in zip(devices, cells, strict=True):
            device = self._devices[index]
            if len(self._all) > _NEAR_RECEIVERS and (cell != device.cell or index not in self._narrowed):
                worth = self._telling[cell] * up
                worth[device.receivers] *= _LOYALTY
                device.cell, device.receivers = cell, np.sort(worth.argsort()[-count:])
            self._listen(index, self._all if device.search_next else device.receivers)

    def _is_lost(self, device: _Device, view: int, fit_nats: float) -> bool:
        if math.isnan(fit_nats):
            return True  # only other receivers heard it
        usual_nats = device.usual_nats.get(view, fit_nats)
        device.usual_nats[view] = usual_nats + _USUAL_RATE * max(fit_nats - usual_nats, -2 * _LOST_NATS)
        return fit_nats < usual_nats - _LOST_NATS

    def _listen(self, index: int, receivers: Ints) -> None:
        if self._recent.listen(index, receivers.tolist()):
            self.wanted[index] = False
            self.wanted[index, receivers] = True
            (self._narrowed.discard if receivers is self._all else self._narrowed.add)(index)
