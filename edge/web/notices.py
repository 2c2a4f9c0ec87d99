"""What the page says is wrong, the gravest first. It only arranges what the daemon's health has judged."""

from collections import defaultdict

from edge.health.problems import CONNECTING, SILENT
from edge.problems import Problem
from edge.view.status import Status


def deafness(status: Status) -> Problem | None:
    """Why no device at all can be heard, if that is so. Nothing is to be blamed on a device then."""
    if status.health is None:
        return None
    faults = _link_faults(status)
    if not status.health.deaf and sum(map(len, faults.values())) < len(status.health.receivers):
        return None
    if not faults:
        return Problem(name="deaf", cause="no receiver hears any of the site's transmitters", fix=SILENT.fix)
    commonest = max(faults, key=lambda fault: len(faults[fault]))
    if commonest == CONNECTING:
        return Problem(name="deaf", cause="the receivers are still being started", fix=commonest.fix)
    which = "" if len(faults[commonest]) == len(status.health.receivers) else f"{', '.join(faults[commonest])}: "
    return Problem(name="deaf", cause=f"no receiver is working. {which}{sentence(commonest.cause)}", fix=commonest.fix)


def notices(status: Status) -> list[Problem]:
    if deaf := deafness(status):
        return [deaf, *status.problems]
    return [*receiver_faults(status), *status.problems]


def receiver_faults(status: Status) -> list[Problem]:
    """One for each reason why frames cannot come, with the receivers that it holds for."""
    return [
        Problem(
            name="receiver_down",
            cause=f"nothing comes from {', '.join(names)}. {sentence(fault.cause)}",
            fix=fault.fix,
        )
        for fault, names in _link_faults(status).items()
        if fault != CONNECTING
    ]


def _link_faults(status: Status) -> dict[Problem, list[str]]:
    """A receiver that only hears nothing has none: its devices may all be away."""
    faults = defaultdict(list)
    for name, receiver in status.health.receivers.items() if status.health else ():
        if receiver.state == "silent" and receiver.problem and receiver.problem != SILENT:
            faults[receiver.problem].append(name)
    return faults


def sentence(cause: str) -> str:
    """Only a plain first word gets a capital."""
    return cause[0].upper() + cause[1:] if cause.split(" ")[0].isalpha() else cause
