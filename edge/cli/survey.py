"""The installer's commands at the site: enrol, survey and train."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption, StateOption, as_file
from edge.errors import UserError

ListenOption = Annotated[float, typer.Option(min=0, max=55, help="How long to listen for transmitters.")]


def enrol(
    state: StateOption,
    name: Annotated[str | None, typer.Argument(help="The device's name. Without one, list who is heard.")] = None,
    address: Annotated[str | None, typer.Argument(help="Its address. Without one, choose from a list.")] = None,
    anchor: Annotated[bool, typer.Option("--anchor", help="It is a transmitter that never moves.")] = False,
    ip: Annotated[str | None, typer.Option(help="Its IP address, to ping it.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take it out of the site.")] = False,
    table: Annotated[
        Path | None, typer.Option(help="A CSV of name, mac and optionally ip; - is standard input.")
    ] = None,
    seconds: ListenOption = 10,
    as_json: JsonOption = False,
) -> None:
    """Add a device, or change its address. It is located at once, with no retraining.

    For example: edge enrol phone
    """
    from edge import survey
    from edge.model.state import State
    from edge.radio import format_mac
    from edge.site import load_site
    from edge.site.addresses import parse_address
    from edge.survey.choosing import ask_which, print_transmitters
    from edge.survey.enrol import enrol_from_table, unenrol_in_words
    from edge.survey.listening import hear_everyone, listening

    box = State(state)
    site = load_site(box.site_file)
    if table:
        if name or ip or remove:
            raise UserError("--table", "the table gives the names and addresses", "Run: edge enrol --table FILE")
        with as_file(table) as file:
            names = enrol_from_table(box, file, anchor=anchor)
        print(json.dumps({"names": names}) if as_json else f"Enrolled {len(names)}: {', '.join(names)}.")
        return
    if remove:
        if name is None:
            raise UserError("--remove", "no device is named", "Run: edge enrol NAME --remove")
        print(unenrol_in_words(box, name, anchor=anchor))
        return
    mac = None if address is None else parse_address("ADDRESS", address)
    if mac is None:
        with listening(box, site) as reader:
            heard = hear_everyone(reader, seconds)
        if as_json and name is None:
            print(json.dumps([each.model_dump() | {"mac": format_mac(each.mac)} for each in heard]))
            return
        print_transmitters(heard, site)
        mac = None if name is None else ask_which(heard, f"Which is {name}?")
    if name is not None:
        if mac is None:
            raise UserError(name, "no transmitter was chosen", f"Run: edge enrol {shlex.quote(name)} ADDRESS")
        survey.enrol(box, name, mac, anchor=anchor, ip=ip)
        print(json.dumps({"name": name, "mac": format_mac(mac)}) if as_json else f"Enrolled {name}: {format_mac(mac)}.")


def survey(
    state: StateOption,
    stroll: Annotated[bool, typer.Option("--stroll", help="Walk a route, and mark each corner with Enter.")] = False,
    support: Annotated[bool, typer.Option("--support", help="For `edge adapt`, and not a round.")] = False,
    points: Annotated[
        Path | None,
        typer.Option(help="A table of point, x and y: the points, or a stroll's corners.", show_default="suggested"),
    ] = None,
    floor: Annotated[str | None, typer.Option(help="The only floor to survey.", show_default="all")] = None,
    device: Annotated[str | None, typer.Option(help="The one you carry.", show_default="the site's first")] = None,
    name: Annotated[str | None, typer.Option(help="The survey to start or resume.", show_default="round1, ...")] = None,
    new: Annotated[bool, typer.Option("--new", help="Start afresh, though the last is unfinished.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the last, whatever its day.")] = False,
    frames: Annotated[int | None, typer.Option(help="For each point and receiver.", show_default="100")] = None,
) -> None:
    """Record a stroll, or points one after another. Today's unfinished survey is resumed; of an older one it asks.

    For example: edge survey --stroll
    """
    from edge.model.state import State
    from edge.site import load_site, read_points
    from edge.survey import Kind, latest_survey, open_stroll, open_survey
    from edge.survey.asking import wants_to_resume
    from edge.survey.dialogue import survey_points
    from edge.survey.planning import device_named_in, form_of, unfinished_survey
    from edge.survey.stroll_dialogue import survey_stroll
    from edge.survey.walking import route_through

    box, plan = State(state), None if points is None else read_points(points)
    site = load_site(box.site_file)
    kind: Kind = "support" if support else "round"
    device = device or device_named_in(plan or (), site)
    if resume and new:
        raise UserError("--resume", "it contradicts --new", "Give one of the two.")
    if resume and not name:
        if (latest := latest_survey(box, kind)) is None:
            raise UserError("--resume", "no such survey has been begun", "Leave it out to start one.")
        name, stroll = latest.name, stroll or form_of(latest) == "stroll"
    begun = None if name or new else unfinished_survey(box, kind, device, plan, "stroll" if stroll else "points")
    if begun and not begun.is_of_today and wants_to_resume(begun, "legs" if stroll else "points"):
        name = begun.name
    if stroll:
        route = route_through(plan, site, floor) if plan else None
        stroller = open_stroll(box, kind, device=device, route=route, name=name, new=new, floor=floor)
        folder, usable = stroller.folder, survey_stroll(box, stroller, floor)
    else:
        surveyor = open_survey(box, kind, device=device, points=plan, name=name, new=new, frames=frames, floor=floor)
        folder, usable = surveyor.folder, survey_points(box, surveyor, kind, floor)
    if usable:
        then = ["adapt", str(folder)] if support else ["train"]
        print(f"To use it, run: {shlex.join(['edge', *then, '--state', str(state)])}")


def train(state: StateOption) -> None:
    """Train on the rounds recorded on this box, and make the result the active model. Needs the `trainer` extra."""
    from edge.model.state import State
    from edge.survey.training import train_and_install

    print(f"Installed model {train_and_install(State(state))}.")
