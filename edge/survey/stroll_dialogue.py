"""`edge survey --stroll` as a conversation: Enter marks each corner, while another thread takes in the frames."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Iterator

from edge.capture.reader import CaptureReader
from edge.errors import UserError
from edge.model.state import State
from edge.site import Site, load_site
from edge.survey.asking import ask, confirmed, place_in_words, typed_place
from edge.survey.bookmark import Stretch
from edge.survey.listening import listening
from edge.survey.places import doubt_about, floor_named
from edge.survey.routes import suggested_route, walking_s
from edge.survey.stroller import Stroller, Unheard

_CHOICES = "u undoes a leg, X Y; X Y; ... is your own route, q quits."
_POLL_S = 0.02


def survey_stroll(state: State, stroller: Stroller, floor: str | None) -> bool:
    """The whole conversation. Returns whether anything is saved."""
    site = load_site(state.site_file)
    with listening(state, site, stroller.device) as reader:
        resumed = f"Resuming {stroller.folder.name}, of which {len(stroller.legs)} legs are saved. " * bool(
            stroller.legs
        )
        print(f"{resumed}Carry {stroller.device} at an even pace, and keep it transmitting.")
        _Guide(stroller, reader, site, floor_named(site, floor)).run()
    if stroller.legs:
        print(f"Survey: {stroller.folder} has {len(stroller.legs)} legs.", end=" ")
    else:
        print("No leg was recorded.")
    return bool(stroller.legs)


class _Guide:
    """`floor` is that of a typed route while no other is ahead or behind."""

    def __init__(self, stroller: Stroller, reader: CaptureReader, site: Site, floor: str | None) -> None:
        self._stroller, self._reader, self._site, self._floor = stroller, reader, site, floor
        self._lock = threading.Lock()
        self._lost: UserError | None = None

    def run(self) -> None:
        """Until the installer ends it. Ctrl-C loses only the leg being walked."""
        with contextlib.suppress(KeyboardInterrupt), self._hearing():
            while (answer := ask(self._question())) is not None and (answer or self._stroller.ahead):
                now_s = time.monotonic()
                with self._lock:
                    try:
                        self._follow(answer, now_s)
                    except UserError as error:
                        self._tell(error)

    @contextlib.contextmanager
    def _hearing(self) -> Iterator[None]:
        def hear() -> None:
            while not stop.is_set():
                with self._lock:
                    self._hear_some()
                stop.wait(_POLL_S)

        stop, thread = threading.Event(), threading.Thread(target=hear)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _hear_some(self) -> None:
        try:
            self._stroller.hear(self._reader.poll(0), time.monotonic())
        except UserError as error:
            self._lost = error
            print("\aThis leg is lost. Press Enter.", file=sys.stderr, flush=True)

    def _question(self) -> str:
        with self._lock:
            ahead, walking = self._stroller.ahead, self._stroller.take is not None
        if not ahead:
            covered = ", ".join(
                f"{each.share:.0%} of {each.floor or 'the floor'}" for each in self._stroller.coverages()
            )
            return (
                f"No corner is left{covered and f': {covered} is covered'}. Enter ends, t adds what is thin, {_CHOICES}"
            )
        (start_m, end_m, *_), floor = ahead[0].corners_m, ahead[0].floor
        way = f"{math.dist(start_m, end_m):.1f} m to {place_in_words(end_m)}"
        if walking:
            return f"Walk {way} ({walking_s(ahead):.0f} s to go). Enter marks the corner, p pauses."
        return f"Stand at {place_in_words(start_m, floor)}, to walk {way}. Enter starts, s skips the leg, {_CHOICES}"

    def _follow(self, answer: str, now_s: float) -> None:
        stroller, word = self._stroller, answer.lower()
        # An Enter that was meant for the corner must not start the leg again from there.
        lost, self._lost = self._lost, None
        if lost:
            raise lost
        if not answer and stroller.take is None:
            stroller.start(now_s)
        elif not answer:
            saved = stroller.reach_corner(now_s)
            print(
                f"Saved leg {len(stroller.legs)}." if saved else "Not counted: that was too soon to be at the corner."
            )
        elif word in ("p", "pause"):
            stroller.pause()
        elif word in ("u", "undo"):
            stroller.undo()
        elif word in ("s", "skip"):
            stroller.skip()
        elif word in ("t", "thin"):
            floors = [each.floor for each in stroller.coverages()]
            stroller.follow([each for floor in floors for each in suggested_route(self._site, floor, stroller.legs)])
        else:
            self._follow_typed(answer)

    def _follow_typed(self, answer: str) -> None:
        stroller, typed = self._stroller, [typed_place(part) for part in answer.split(";") if part.strip()]
        corners_m = tuple(filter(None, typed))
        if len(corners_m) < max(len(typed), 2):
            raise UserError(
                "the answer", f"{answer!r} is none of the choices", "Give a route as 1 1; 4 1; 4 2.5, in metres."
            )
        known = [*(each.floor for each in stroller.ahead[:1]), *(leg.floor for leg in stroller.legs[-1:]), self._floor]
        stroller.pause()
        if confirmed(
            next(filter(None, (doubt_about(self._site, xy_m, known[0], corners_m) for xy_m in corners_m)), None)
        ):
            stroller.reroute(known[0], [Stretch(corners_m=corners_m, floor=known[0])])

    def _tell(self, error: UserError) -> None:
        """A receiver that is down comes first, since the device is then not to blame."""
        links = {name: self._reader.link(name) for name in self._site.receivers if isinstance(error, Unheard)}
        down = [f"{name}: {link.problem}" for name, link in links.items() if link.state == "down"]
        print("Not saved:", *down, *([] if down and len(down) == len(links) else [f"{error.cause}. {error.fix}"]))
