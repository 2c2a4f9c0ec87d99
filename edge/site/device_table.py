"""A table of devices to enrol: name, mac and optionally ip."""

from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from edge.errors import UserError
from edge.site.addresses import as_address
from edge.site.limits import MAX_DEVICES
from edge.site.names import match_key, published_name, topic_name
from edge.site.settings import Device
from edge.site.tables import Row, read_table


def read_devices(path: Path) -> dict[str, Device]:
    rows = list(islice(read_table(path, ("name", "mac"), ["ip"]), MAX_DEVICES + 1))
    if not rows:
        raise UserError(path, "the table has no devices", "Add a row for each, such as phone,02:00:00:00:00:01.")
    if len(rows) > MAX_DEVICES:
        raise UserError(path, f"the table is past the limit of {MAX_DEVICES} devices", "Enrol fewer.")
    devices, first_lines = {}, dict[object, int]()
    for row in rows:
        name, device = _device(row)
        for what, key in (("name", match_key(name)), ("name", topic_name(name)), ("address", device.mac)):
            if (first := first_lines.setdefault(key, row.line)) != row.line:
                raise row.error(f"the {what} of {name!r} is that of line {first}", "Change or delete one of the two.")
        devices[name] = device
    return devices


def _device(row: Row) -> tuple[str, Device]:
    if (mac := as_address(row.text("mac"))) is None:
        fix = "Write it as 02:00:00:00:00:01. A spreadsheet may have made a number of it: format the column as text."
        raise row.error(f"{row.text('mac')[:40]!r} is not an address", fix)
    try:
        return published_name(row.text("name")), Device(mac=mac, ip=row.text("ip") or None)
    except ValidationError:
        raise row.error(f"{row.text('ip')[:40]!r} is not an IP address", "Correct it, or leave it empty.") from None
    except ValueError as error:
        raise row.error(str(error), "Correct the name.") from None
