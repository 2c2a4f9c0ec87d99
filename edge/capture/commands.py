"""The command lines that arm a receiver and stream from it, and what their failures mean."""

import os
import re
import shlex
from collections.abc import Collection

from edge.box.capture import CaptureSettings
from edge.nexmon.extraction import extraction_parameters, stop_parameters
from edge.problems import Problem
from edge.radio import Channel
from edge.site import Receiver, Site

SCRIPTS = {"router": "/jffs/envcoloc/router.sh", "pi": "/usr/local/lib/envcoloc/pi.sh"}
_SSH_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "ControlPath=none",
    "ConnectTimeout=3",
    "ServerAliveInterval=1",
    "ServerAliveCountMax=2",
    "LogLevel=ERROR",
)
# By what ssh or the receiver's shell printed: the problem's name, its cause and its fix.
_KNOWN_FAILURES = {
    r"Host key verification failed": (
        "host_key",
        "the receiver's host key is unknown or has changed",
        "Compare its fingerprint with the receiver's own, then add it to the `known_hosts_file` of edge.toml.",
    ),
    r"Unable to negotiate": (
        "old_ssh",
        "the receiver offers only ssh algorithms that are switched off here",
        "Allow them for this host alone in the `ssh_config_file` of edge.toml.",
    ),
    r"Permission denied \(|sudo: ": (
        "login_refused",
        "the receiver refuses this box's ssh key, or its use of sudo",
        "Check the user in `host`, and authorize the public half of `ssh_key_file` on the receiver.",
    ),
    r"(router|pi)\.sh.*(not found|No such file|Permission denied)": (
        "not_installed",
        "the firmware scripts are not on the receiver, or cannot be run",
        "Run the playbook, or copy them as docs/receivers.md shows.",
    ),
}


def parameters_for(receiver: Receiver, channel: Channel, macs: Collection[int]) -> str:
    """Every core, the first stream only, and any type of frame, since an idle anchor sends nothing but beacons."""
    return extraction_parameters(channel, core_mask=0xF if receiver.kind == "router" else 1, macs=sorted(macs))


def script_line(action: str, receiver: Receiver, channel: Channel) -> list[str]:
    """A firmware script's command line, without a filter on addresses."""
    usual_interface = "wlan0" if receiver.kind == "pi" else "eth6" if channel.is_5ghz else "eth5"
    return [
        *(SCRIPTS[receiver.kind], action),
        *("--interface", receiver.interface or usual_interface),
        *("--chanspec", f"{channel.chanspec:#06x}"),
        *("--parameters", parameters_for(receiver, channel, ())),
        *("--stop-parameters", stop_parameters(channel)),
    ]


def stream_commands(site: Site, settings: CaptureSettings) -> dict[str, list[str]]:
    """By receiver, for those that this box captures."""
    hostless = [name for name, receiver in site.receivers.items() if receiver.interface and not receiver.host]
    local = settings.local_receiver or (hostless[0] if len(hostless) == 1 else None)
    commands = {}
    for name, receiver in site.receivers.items():
        script, *arguments = line = script_line("stream", receiver, site.channel)
        if name == local and receiver.kind == "pi":
            commands[name] = [os.environ.get("ENVCOLOC_ROOT", "") + script, *arguments]
        elif receiver.host and (settings.receivers is None or name in settings.receivers):
            as_root = '[ "$(id -u)" = 0 ] || set -- sudo -n; exec "$@" ' if receiver.kind == "pi" else "exec "
            commands[name] = [*_ssh(receiver.host, settings), as_root + shlex.join(line)]
    return commands


def _ssh(host: str, settings: CaptureSettings) -> list[str]:
    line = ["ssh", "-T", *(f"-o{option}" for option in _SSH_OPTIONS)]
    if settings.ssh_config_file:
        line += ["-F", str(settings.ssh_config_file)]
    if settings.ssh_key_file:
        line += ["-oIdentitiesOnly=yes", "-i", str(settings.ssh_key_file)]
    if settings.known_hosts_file:
        line.append(f'-oUserKnownHostsFile="{settings.known_hosts_file}"')
    has_port = re.fullmatch(r"([^:]+|.*\]):[0-9]+", host)
    return [*line, "--", f"ssh://{host}" if has_port else host]


def explain(lines: Collection[str], exit_code: int) -> Problem:
    """Why a stream command ended, from the last lines of its standard error."""
    text = "\n".join(lines)
    if told := re.search(r"^error: (\w+): (.*)\.\nfix: (.*)", text, re.MULTILINE):
        return Problem(name=told[1], cause=told[2], fix=told[3])
    for pattern, (name, cause, fix) in _KNOWN_FAILURES.items():
        if re.search(pattern, text):
            return Problem(name=name, cause=cause, fix=fix)
    detail = text.rpartition("\n")[2].rstrip(".") or f"exit code {exit_code}"
    fix = "Check its power, its cable and its `host` in site.toml."
    return Problem(name="unreachable", cause=f"the receiver cannot be reached ({detail})", fix=fix)
