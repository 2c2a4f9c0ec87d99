"""What can be wrong, in words for the page, the log and `edge doctor`."""

from edge.problems import Problem

NO_DEVICES = Problem(name="no_devices", cause="no device is enrolled", fix="Run `edge enrol NAME`.")
NO_MODEL = Problem(
    name="no_model",
    cause="there is no model yet, so there are no positions",
    fix="Survey on the page or with `edge survey --stroll`, then run `edge train`, or `edge install BUNDLE`.",
)
OVERLOADED = Problem(
    name="overloaded",
    cause="the box cannot keep up, and gives each device fewer positions",
    fix="Ping less often, enrol fewer devices, or use a faster box.",
)
SILENT = Problem(
    name="silent",
    cause="the receiver hears none of the site's transmitters",
    fix="Check its power, the access point's channel, and that the devices are awake and have kept their addresses.",
)
CONNECTING = Problem(name="connecting", cause="it is still being armed", fix="Wait a moment.")
ANCHOR_MOVED = Problem(
    name="anchor_moved",
    cause="the anchor, or something beside it, has moved: most receivers hear it differently",
    fix="Nothing needs doing. Its new signature is in use.",
)


def drifted(name: str) -> Problem:
    cause = f"what {name} hears no longer fits the model, so it counts for less: it or the furniture has moved"
    fix = "Run `edge survey --support`, then `edge adapt`. If it stays, survey a new round and train again."
    return Problem(name="drifted", cause=cause, fix=fix)


def restarted(name: str) -> Problem:
    cause = f"the antenna phases of {name} have changed, and are not re-aligned yet"
    return Problem(name="restarted", cause=cause, fix="Carry a device around. An anchor mends this at once.")


def antenna_lost(name: str) -> Problem:
    cause = f"{name} no longer reports one of the antennas that it was surveyed with, so it tells no direction"
    return Problem(name="antenna_lost", cause=cause, fix="Restart it. If that does not help, survey and train again.")


def anchor_missing(name: str) -> Problem:
    return Problem(
        name="anchor_missing",
        cause=f"no receiver hears the anchor {name}, so one that restarts cannot be re-aligned at once",
        fix="Check that it is on, and on the site's channel. If it was replaced, run `edge enrol NAME --anchor`.",
    )
