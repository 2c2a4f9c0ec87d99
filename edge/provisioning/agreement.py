"""The site that a box and the workstation agree on, when each has edited its own site.toml."""

from edge.errors import UserError
from edge.site import Receiver, Site

# The page and the commands edit these on the box, from where they are fetched.
BOX_KEYS = ("devices", "anchors", "zones", "outline_m", "floors")


def agreed_site(on_box: Site, on_workstation: Site, *, surveyed: bool) -> Site:
    """The box's, with the channel and receivers by which the playbook arms the radios, and the floors that those need.

    Args:
        surveyed: whether the box has surveys, which a site's first floors would have to be told of.
    """
    if on_box.name != on_workstation.name:
        cause = f'this box serves the site "{on_box.name}", but its site.toml here is for "{on_workstation.name}"'
        raise UserError("the inventory", cause, "Check the box's address and its `envcoloc_site_dir`.")
    receivers = {name: _placed(each, on_box.receivers.get(name)) for name, each in on_workstation.receivers.items()}
    floors, outline_m = on_box.floors, on_box.outline_m
    if on_workstation.floors and not floors:
        if surveyed or on_box.zones:
            cause = "it has floors, but the box's surveys and zones do not know which is theirs"
            raise UserError("the workstation's site.toml", cause, "Add the floors on the page too, by the same names.")
        floors, outline_m = on_workstation.floors, None
    used = {receiver.floor for receiver in receivers.values()} - floors.keys()
    floors = floors | {name: floor for name, floor in on_workstation.floors.items() if name in used}
    merged = {"channel": on_workstation.channel, "receivers": receivers, "floors": floors, "outline_m": outline_m}
    return on_box.model_copy(update=merged)


def _placed(receiver: Receiver, on_box: Receiver | None) -> Receiver:
    """What the workstation leaves open of a receiver's place may have been given on the page."""
    if on_box is None:
        return receiver
    place = {"floor": receiver.floor or on_box.floor, "position_m": receiver.position_m or on_box.position_m}
    return receiver.model_copy(update=place)
