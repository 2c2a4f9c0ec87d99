"""A stroll in the making: the route ahead, the leg being walked, and the legs that are saved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.nexmon import Packets
from edge.site import Site, Tap, read_notes, read_route, route_csv
from edge.site.limits import MAX_CORNERS
from edge.site.points import check_places
from edge.site.route import ROUTE_FILE
from edge.survey.bookmark import Stretch, write_bookmark
from edge.survey.growing import GrowingCaptures
from edge.survey.routes import Coverage, Leg, coverage
from edge.survey.take import Take

_FASTEST_M_PER_S, _SHORTEST_S = 3.0, 0.4  # a tap that comes sooner is a doubled one
_SLOWEST_M_PER_S, _TURNING_S = 0.25, 5.0  # one that comes later has missed its corner
_LONGEST_S = 90.0  # a leg is held in memory
_LEAST_RATE_HZ = 3.0  # a frame for each stretch over which the locator pools


class Unheard(UserError):
    """A leg is lost for want of frames. A caller that knows of a fault in the receivers should tell that instead."""


class Stroller:
    """Made by `open_stroll`. Times are `time.monotonic`. The folder appears with its first leg.

    Attributes:
        ahead: what is left of the route. Its first corner is where the next leg starts.
        legs: those that are saved.
        take: of the leg that is being walked. None during a pause.
    """

    def __init__(self, state: State, folder: Path, site: Site, device: str, ahead: Sequence[Stretch]) -> None:
        self.folder, self.device, self._site = folder, device, site
        self._captures = GrowingCaptures(state, folder, site, device)
        self.legs = saved_legs(folder, site)
        usual_floor = read_notes(folder).floor or site.floor_names[0]
        self.ahead = [each.model_copy(update={"floor": each.floor or usual_floor}) for each in ahead]
        self.take: Take | None = None

    def coverages(self) -> list[Coverage]:
        """Of the floors that it has been on, or is going to."""
        floors = {each.floor for each in self.legs} | {each.floor for each in self.ahead} or self._site.floor_names
        return [
            each
            for name in self._site.floor_names
            if name in floors and (each := coverage(self._site, name, self.legs))
        ]

    def start(self, now_s: float) -> None:
        """The surveyor sets off from the first corner ahead."""
        if not self.ahead:
            raise UserError(self.folder, "no corner is left", "Add to the route, or finish.")
        if sum(1 for _ in _taps(self.legs)) + len(self.ahead[0].corners_m) >= MAX_CORNERS:
            raise UserError(self.folder, f"it would pass the limit of {MAX_CORNERS} corners", "Start another stroll.")
        self.take = self._captures.new_take(now_s)

    def hear(self, batch: Mapping[str, Packets], now_s: float) -> None:
        """Take in packets by receiver, and none to notice silence. A leg that cannot be right raises, and pauses."""
        if (take := self.take) is None:
            return
        take.hear(batch, now_s)
        if take.fell_silent:
            raise self._unheard()
        if now_s - take.started_s > min(_LONGEST_S, _TURNING_S + self._next_leg_m() / _SLOWEST_M_PER_S):
            self.pause()
            cause = "this leg took too long for an even pace, so it was not saved"
            raise UserError(self.folder, cause, "Go back to its first corner, and mark each corner as you reach it.")

    def reach_corner(self, now_s: float) -> bool:
        """Save the leg, and go on with the next unless its stretch ends. False if nobody could have got there yet."""
        if (take := self.take) is None:
            return False
        if (lasted_s := now_s - take.started_s) < max(_SHORTEST_S, self._next_leg_m() / _FASTEST_M_PER_S):
            return False
        if max(take.frames.values()) < _LEAST_RATE_HZ * lasted_s:
            raise self._unheard()
        stretch, offset_s = self.ahead[0], self._captures.unix_offset_s
        leg = Leg(
            stretch.corners_m[0], stretch.corners_m[1], stretch.floor, take.started_s + offset_s, now_s + offset_s
        )
        self.pause()
        self._save([*self.legs, leg], self._after_next_leg(), take)
        if len(stretch.corners_m) > 2:
            self.start(now_s)
        return True

    def pause(self) -> None:
        """The leg that was being walked is lost."""
        self.take = None

    def undo(self) -> None:
        """Take the last leg back, and put it ahead again."""
        if not self.legs:
            raise UserError(self.folder, "no leg has been saved", "Walk one first.")
        self.pause()
        *legs, leg = self.legs
        joins = bool(self.ahead) and (self.ahead[0].corners_m[0], self.ahead[0].floor) == (leg.end_m, leg.floor)
        again = Stretch(corners_m=(leg.start_m, *(self.ahead[0].corners_m if joins else [leg.end_m])), floor=leg.floor)
        self._save(legs, [again, *self.ahead[joins:]])

    def skip(self) -> None:
        """Leave the next leg out, as where furniture stands."""
        self.follow(self._after_next_leg())

    def follow(self, route: Sequence[Stretch]) -> None:
        """Go on along this route instead."""
        check_places("the route", [*(xy for each in route for xy in each.corners_m), *self._site.landmarks_m])
        self.pause()
        self._save(self.legs, list(route))

    def reroute(self, floor: str | None, route: Sequence[Stretch]) -> None:
        """Go on along this route on its floor, and then over the others as planned."""
        self.follow([*route, *(stretch for stretch in self.ahead if stretch.floor != floor)])

    def _next_leg_m(self) -> float:
        return math.dist(*self.ahead[0].corners_m[:2])

    def _after_next_leg(self) -> list[Stretch]:
        rest = [
            Stretch(corners_m=each.corners_m[1:], floor=each.floor) for each in self.ahead[:1] if each.corners_m[2:]
        ]
        return [*rest, *self.ahead[1:]]

    def _unheard(self) -> Unheard:
        self.pause()
        cause = f"the receivers heard too little of {self.device}, so this leg was not saved"
        return Unheard(
            self.folder, cause, "Keep it awake and transmitting, on the site's WiFi, and walk the leg again."
        )

    def _save(self, legs: list[Leg], ahead: list[Stretch], take: Take | None = None) -> None:
        if legs:
            with self._captures.changing(take) as folder:
                write_atomically(folder / ROUTE_FILE, route_csv(_taps(legs)).encode())
                write_bookmark(folder, ahead=ahead, heard_s=round(sum(leg.end_s - leg.start_s for leg in legs), 2))
        elif self.legs:
            self._captures.remove()
        self.legs, self.ahead = legs, ahead


def saved_legs(folder: Path, site: Site) -> list[Leg]:
    if not (folder / ROUTE_FILE).exists():
        return []
    route = read_route(folder / ROUTE_FILE, site, read_notes(folder).floor if site.floors else None)
    xy_m, time_s = [(x, y) for x, y in route.xy_m.tolist()], route.time_s.tolist()
    return [
        Leg(xy_m[row], xy_m[row + 1], site.floor_names[route.floor[row]], time_s[row], time_s[row + 1])
        for row in route.is_leg.nonzero()[0].tolist()
    ]


def _taps(legs: Sequence[Leg]) -> Iterator[Tap]:
    for before, leg in zip([None, *legs], legs, strict=False):
        if before and before.end_s != leg.start_s:
            yield Tap((before.end_s + leg.start_s) / 2, None)
        if not before or before.end_s != leg.start_s:
            yield Tap(leg.start_s, leg.start_m, leg.floor)
        yield Tap(leg.end_s, leg.end_m, leg.floor)
