"""The whole examination, and the box's side of it: its files, its locator and its broker."""

import shutil
import time
from collections.abc import Iterator

from edge.box import Box, load_box
from edge.capture.reader import CaptureReader
from edge.capture.recorder import RESERVE_BYTES
from edge.doctor.check import Check, Report
from edge.doctor.radio import check_radios
from edge.errors import UserError
from edge.health.problems import NO_DEVICES, NO_MODEL
from edge.model.state import State
from edge.mqtt.connection import Connection
from edge.mqtt.messages import Topics
from edge.problems import Problem
from edge.site import Site, load_site
from edge.view.mismatches import mismatches
from edge.view.status import Status, ask_status

# A locator that has just started, or has just been given a model, gets this long.
_PATIENCE_S = 5.0
_FAILURES = ("bad_site", "bad_model", "bad_settings", "receivers_renamed")
_NOT_RUNNING = Problem(
    name="no_locator",
    cause="`edge run` does not answer for this state folder",
    fix="Start its service, and read its log. Check --state too.",
)


def examine(state: State, *, model: str | None = None, only_locator: bool = False, seconds: float = 3.0) -> Report:
    """
    Args:
        model: one that the locator must have. A bundle's name stands for its adaptations too, and "active" for any.
        only_locator: leave out the radios and the broker.
    """
    name = "bad_site"
    try:
        site, name = load_site(state.site_file), "bad_settings"
        box = load_box(state.folder)
    except (UserError, OSError) as error:
        return Report(model=None, checks=(Check.of("settings", Problem.of(name, error)),))
    checks = [] if only_locator else [*_radios(site, box, seconds)]
    active, model_checks = _active_model(state, site)
    checks += model_checks
    status = _settled_status(state, active, wait_for_broker=not only_locator)
    checks.append(_locator(status, active, model))
    if not only_locator:
        checks.append(_broker(site, box, status))
    if shutil.disk_usage(state.folder).free < RESERVE_BYTES:
        cause = f"less than {RESERVE_BYTES / 1e6:.0f} MB are free, so surveys and models may not fit"
        checks.append(Check.warning("disk", "disk_full", cause, "Free some space."))
    told = {check.name for check in checks} | {"no_broker"}
    for problem in status.problems if status else ():
        if problem.name not in told:
            checks.append(_graded("locator", problem))
    links = status.reception.links.values() if status and not only_locator and "no_capture" not in told else ()
    if cut_off := next((link.problem for link in links if link.problem and link.problem.name == "no_capture"), None):
        checks.append(Check.of("locator", cut_off))
    return Report(model=status.model if status else None, checks=tuple(checks))


def _radios(site: Site, box: Box, seconds: float) -> Iterator[Check]:
    try:
        with CaptureReader(box.capture, clock=time.monotonic) as reader:
            yield from check_radios(reader, site, seconds)
    except (UserError, OSError) as error:
        yield Check.of("capture", Problem.of("bad_settings", error))
    if not site.devices:
        yield Check.of("devices", NO_DEVICES, "warning")


def _graded(part: str, problem: Problem) -> Check:
    return Check.of(part, problem, "failed" if problem.name in _FAILURES else "warning")


def _active_model(state: State, site: Site) -> tuple[str | None, list[Check]]:
    """Its name, and whether it is whole and fits the site."""
    try:
        if not state.history():
            return None, [_graded("model", NO_MODEL)]
        state.site(model := state.model())
    except (UserError, OSError) as error:
        return None, [_graded("model", Problem.of("bad_model", error))]
    unfit = [_graded("site", problem) for problem in mismatches(site, model)]
    return model.name, [Check.passed("model", f"{model.name} is whole"), *unfit]


def _settled_status(state: State, active: str | None, *, wait_for_broker: bool) -> Status | None:
    deadline_s = time.monotonic() + _PATIENCE_S
    while True:
        if status := ask_status(state.folder):
            connecting = status.broker_connected is False and all(each.name != "no_broker" for each in status.problems)
            if active in (status.model, None) and not (connecting and wait_for_broker):
                return status
        if time.monotonic() > deadline_s:
            return status
        time.sleep(0.1)


def _locator(status: Status | None, active: str | None, wanted: str | None) -> Check:
    if status is None:
        return Check.of("locator", _NOT_RUNNING)
    running = status.model or "no model"
    answers_to = (status.model, status.model.partition("+")[0], "active") if status.model else ()
    for expected, names in ((active, (status.model,)), (wanted, answers_to)):
        if expected and expected not in names:
            cause = f"it runs {running}, where {'one' if expected == 'active' else expected} is expected"
            fix = "Read its log. Install that bundle, or run `edge rollback`."
            return Check.of("locator", Problem(name="wrong_model", cause=cause, fix=fix))
    return Check.passed("locator", f"runs {running}; devices online: {status.devices_online}; load {status.load:.0%}")


def _broker(site: Site, box: Box, status: Status | None) -> Check:
    """The locator's word counts, since only it may have the password."""
    connected, problem = None, None
    if status:
        connected, problem = status.broker_connected, next((p for p in status.problems if p.name == "no_broker"), None)
    elif box.mqtt.broker:
        # All that this publishes is the status `offline`, which is true.
        connection = Connection(box.mqtt, Topics(site.name).status, lambda: None, lambda *_: None)
        connection.open()
        try:
            connection.wait_until_connected()
            connected = True
        except UserError as error:
            connected, problem = False, Problem.of("no_broker", error)
        connection.close(1.0)
    if connected is None:
        return Check.warning("broker", "broker_unset", "none is set, so nothing is published", "Set it in edge.toml.")
    problem = problem or Problem(name="no_broker", cause="the broker does not answer", fix="Check that it runs.")
    return Check.passed("broker", "connected") if connected else Check.of("broker", problem)
