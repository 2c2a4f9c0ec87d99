import subprocess

import pytest

from edge.errors import UserError
from edge.model.state import State
from edge.site import load_site
from edge.survey.enrol import enrol_from_table
from tests.commands import command_line
from tests.history.box import new_state


def test_a_table_adds_and_changes_devices_and_leaves_the_others(tmp_path):
    table = (
        "Device;MAC address;IP address;Ward\r\nzoë;02-00-00-00-00-0A;;\r\nMr O'Neil;02:00:00:00:00:0b;192.168.1.9;2\r\n"
    )
    line = command_line("edge", "enrol", "--table", "-", "--state", new_state(tmp_path))
    subprocess.run(line, input=table.encode("utf-8-sig"), check=True)
    devices = {name: (device.mac % 256, device.ip) for name, device in load_site(tmp_path).devices.items()}
    assert devices == {"Zoë": (10, None), "bo": (2, None), "Mr O'Neil": (11, "192.168.1.9")}
    assert b"standard input, line 2" in subprocess.run(line, input=b"name,mac\na,b\n", capture_output=True).stderr


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("b,2.00E+10,", "line 3: '2.00E\\+10' is not an address"),
        ("b,02:00:00:00:00:08,router", "line 3: 'router' is not an IP address"),
        ("a/b,02:00:00:00:00:08,", "line 3: the name"),
        ("A,02:00:00:00:00:08,", "line 3: the name of 'A' is that of line 2"),
        ("b,02:00:00:00:00:07,", "line 3: the address of 'b' is that of line 2"),
        ("b,00:00:00:00:00:02,", "`devices.bo` and `devices.b` have the same address"),
        ("\n".join(f"t{n},02:00:00:00:01:{n:02x}," for n in range(198)), "past the limit of 200"),
    ],
    ids=range(7),
)
def test_one_mistake_enrols_nobody(tmp_path, rows, cause):
    state = State(new_state(tmp_path))
    before = state.site_file.read_bytes()
    (tmp_path / "devices.csv").write_text(f"name,mac,ip\na,02:00:00:00:00:07,\n{rows}\n")
    with pytest.raises(UserError, match=cause):
        enrol_from_table(state, tmp_path / "devices.csv")
    assert state.site_file.read_bytes() == before
