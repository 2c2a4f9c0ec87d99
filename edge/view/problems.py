"""The locator's own state, in words for the page, the log and `edge doctor`."""

from collections.abc import Iterator

from edge.problems import Problem
from edge.tracking.events import Health
from edge.view.handle import Setup

NO_DEVICES = Problem(name="no_devices", cause="no device is enrolled", fix="Run `edge enrol NAME`.")
NO_MODEL = Problem(
    name="no_model",
    cause="there is no model yet, so there are no positions",
    fix="Record a round with `edge survey`, then run `edge train`, or `edge install BUNDLE`.",
)
OVERLOADED = Problem(
    name="overloaded",
    cause="the box cannot keep up, and gives each device fewer positions",
    fix="Ping less often, enrol fewer devices, or use a faster box.",
)


def locator_problems(setup: Setup, health: Health | None) -> Iterator[Problem]:
    if not setup.site.devices:
        yield NO_DEVICES
    if setup.model is None and not any(problem.name == "bad_model" for problem in setup.problems):
        yield NO_MODEL
    for name, receiver in health.receivers.items() if health else ():
        if receiver.state == "drifted":
            cause = f"what {name} hears no longer fits the model: it or the furniture has moved"
            yield Problem(name="drifted", cause=cause, fix="Run `edge survey --support`, then `edge adapt`.")
        elif receiver.state == "restarted":
            cause = f"the antenna phases of {name} have changed, and are not re-aligned yet"
            yield Problem(name="restarted", cause=cause, fix="Carry a device around. An anchor mends this at once.")


def anchor_missing(name: str) -> Problem:
    return Problem(
        name="anchor_missing",
        cause=f"no receiver hears the anchor {name}, so one that restarts cannot be re-aligned at once",
        fix="Check that it is on, and on the site's channel. If it was replaced, run `edge enrol NAME --anchor`.",
    )
