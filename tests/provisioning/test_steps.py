"""What the playbooks ask of the product: the plan, the seed, the deploy and the fetch, and the kit in the wheel."""

import hashlib
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement

from edge.errors import UserError
from edge.model.state import State
from edge.provisioning.kit import write_kit
from edge.provisioning.plan import make_plan
from edge.provisioning.seed import seed_site
from edge.provisioning.transfer import fetched_stamps, pack, unpack
from edge.site import load_site
from edge.site.folders import is_left_out
from edge.survey import enrol
from edge.survey.catalogue import leave_out
from tests.commands import run
from tests.provisioning.workstation import PROJECT, build_wheel

SITE = 'name = "flat"\nchannel = "36/80"\n\n[receivers.hall]\nhost = "admin@127.0.0.1:2222"\n'
HOST_KEY = "[127.0.0.1]:2222 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def order(tmp_path):
    firmware = {f"router/{name}": name for name in ("dhd.ko", "nexutil", "tcpdump")}
    write(tmp_path, firmware | {"site.toml": SITE, "wheels/envcoloc-1-py3-none-any.whl": "", "lock": ""})
    write(tmp_path, {"hosts": HOST_KEY.replace("2222", "2223") + HOST_KEY})
    sums = {name: hashlib.sha256(text.encode()).hexdigest().upper() for name, text in firmware.items()}
    folders = {"site_dir": tmp_path, "files_dir": tmp_path}
    files = {"lock_file": tmp_path / "lock", "known_hosts_file": tmp_path / "hosts"}
    return folders | files | {"country": "DE", "sha256": sums, "extras": [], "settings": {"mqtt": {"broker": ""}}}


def test_the_plan_holds_the_logins_and_only_their_host_keys(order):
    plan = make_plan(order)
    assert [(each["user"], each["address"], each["port"]) for each in plan["receivers"]] == [
        ("admin", "127.0.0.1", 2222)
    ]
    assert plan["known_hosts"] == HOST_KEY
    assert tomllib.loads(plan["edge_toml"]) == {"mqtt": {}}
    assert make_plan(order | {"extras": ["torch"]})["release"] != plan["release"] == make_plan(order)["release"]


@pytest.mark.parametrize(
    ("keys", "files", "message"),
    [
        ({"country": ""}, {}, "envcoloc_country"),
        ({"country": False}, {}, "country"),  # Norway, without quotes
        ({"sha256": {}}, {}, "no checksum"),
        ({"extras": ["everything"]}, {}, "extras"),
        ({"settings": {"web": {"lisen": "x"}}}, {}, "Did you mean `listen`"),
        ({}, {"router/nexutil": "other"}, "nexutil: wrong checksum"),
        ({}, {"hosts": ""}, "ssh -p 2222 admin@127.0.0.1"),
        ({}, {"wheels/envcoloc-2-py3-none-any.whl": ""}, "2 wheels"),
        ({}, {"site.toml": SITE.replace("admin@", "")}, "USER@ADDRESS"),
        ({}, {"site.toml": SITE + 'kind = "pi"', "pi/nexutil": ""}, "brcmfmac43455-sdio.bin: this file is missing"),
    ],
)
def test_the_plan_names_a_mistake(order, tmp_path, keys, files, message):
    write(tmp_path, files)
    with pytest.raises(UserError, match=message):
        make_plan(order | keys)


def test_a_later_seed_changes_the_wiring_and_nothing_else(tmp_path):
    state, zone = State(tmp_path), "\n[zones.desk]\npolygon_m = [[0, 0], [1, 0], [1, 1]]\n"
    assert seed_site(state, SITE + '\n[devices.old]\nmac = "02:00:00:00:00:01"\n')
    state.site_file.write_text(f"# mine\n{SITE}{zone}")
    enrol(state, "phone", 0x020000000002)
    assert not seed_site(state, SITE + '\n[devices.old]\nmac = "02:00:00:00:00:01"\n')

    rewired = SITE.replace("36/80", "157/80").replace("2222", "22") + '[receivers.desk]\nhost = "admin@desk"\n'
    assert seed_site(state, rewired)
    assert not seed_site(state, rewired)
    site = load_site(tmp_path)
    assert (str(site.channel), list(site.devices), list(site.zones)) == ("157/80", ["phone"], ["desk"])
    assert [receiver.host for receiver in site.receivers.values()] == ["admin@127.0.0.1:22", "admin@desk"]
    assert state.site_file.read_text().startswith("# mine")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"room"', '"other"', "serves the site"), ("157/80", "36/80", "trained on channel"), ("ap3", "ap4", "needs ap3")],
)
def test_a_seed_that_would_break_the_box_is_refused(state, old, new, message):
    before = (state / "site.toml").read_text()
    with pytest.raises(UserError, match=message):
        seed_site(State(state), before.replace(old, new))
    assert (state / "site.toml").read_text() == before


def test_deploying_the_active_bundle_again_keeps_its_adaptation(state, trained):
    adapted = State(state).active()
    assert run("edge", "provision", "deploy", trained.bundle, "--state", state) == f"unchanged {adapted.bundle}\n"
    assert adapted.adaptation
    assert State(state).active() == adapted


@pytest.fixture
def fetch(tmp_path):
    survey = {"survey.toml": "date = 2027-01-01", "points.csv": "p1", "captures/p1/hall.pcap": "one", ".lock": ""}
    write(tmp_path / "box/rounds/round1", survey)
    write(tmp_path, {"box/site.toml": f'{SITE}[devices.phone]\nmac = "02:00:00:00:00:01"\n', "desk/site.toml": SITE})

    def fetch():
        with (tmp_path / "surveys.zip").open("wb") as archive:
            pack(State(tmp_path / "box"), fetched_stamps(tmp_path / "desk"), archive)
        return unpack(tmp_path / "surveys.zip", tmp_path / "desk")

    return fetch


def test_a_fetch_brings_only_what_changed_and_keeps_a_scan(fetch, tmp_path):
    on_box, on_desk = tmp_path / "box/rounds/round1", tmp_path / "desk/rounds/round1"
    assert fetch() == ["rounds/round1", "site.toml (devices)"]
    assert (tmp_path / "desk/site.toml.before-fetch").read_text() == SITE
    assert fetch() == []

    write(on_desk, {"scan.ply": "mine"})
    (on_box / "captures/p1/hall.pcap").rename(on_box / "captures/p1/desk.pcap")
    assert fetch() == ["rounds/round1"]
    assert set(contents(on_desk)) == {".fetched", "survey.toml", "points.csv", "scan.ply", "captures/p1/desk.pcap"}


def test_a_fetch_keeps_what_was_corrected_on_the_workstation(fetch, tmp_path):
    corrected = f"device_height_m = 1.1\n{SITE}position_m = [1, 2]  # measured again\n"
    write(tmp_path, {"desk/site.toml": f'{corrected}\n[anchors.removed]\nmac = "02:00:00:00:00:a0"\n'})
    assert fetch()[-1] == "site.toml (devices, anchors)"
    assert (tmp_path / "desk/site.toml").read_text() == f'{corrected}\n[devices.phone]\nmac = "02:00:00:00:00:01"\n'


@pytest.mark.parametrize("table", ["points.csv", "route.csv"])
def test_a_fetch_brings_the_box_s_corrections_and_never_undoes_one_made_here(fetch, tmp_path, table):
    on_box, on_desk = tmp_path / "box/rounds/round1", tmp_path / "desk/rounds/round1"
    for rows in ("p1", "p1\np2", "p1 moved\np2"):
        write(on_box, {table: rows})
        assert "rounds/round1" in fetch()
        assert (on_desk / table).read_text() == rows
    write(on_desk, {table: "p1 moved\np2 corrected"})
    write(on_box, {"captures/p2/hall.pcap": "redone"})
    assert fetch() == ["rounds/round1"]
    write(on_box, {table: "p1 moved\np2\np3"})
    with pytest.raises(UserError, match="has been corrected"):
        fetch()
    assert (on_desk / table).read_text() == "p1 moved\np2 corrected"
    (on_desk / table).unlink()
    fetch()
    assert (on_desk / table).read_text() == "p1 moved\np2\np3"


def test_a_survey_is_left_out_and_taken_back_in_on_either_side(fetch, tmp_path):
    on_box, on_desk = tmp_path / "box/rounds/round1", tmp_path / "desk/rounds/round1"
    for left_out in (True, False):
        leave_out(on_box, left_out)
        fetch()
        assert is_left_out(on_desk) == left_out
    leave_out(on_desk)
    write(on_box, {"points.csv": "p1\np2"})
    assert fetch() == ["rounds/round1"]
    assert is_left_out(on_desk)


def test_a_fetch_never_overwrites_another_survey_of_the_same_name(fetch, tmp_path):
    fetch()
    before = contents(tmp_path / "desk")
    write(tmp_path / "box/rounds/round1", {"survey.toml": "date = 2027-06-30\n", "captures/p1/hall.pcap": "new"})
    with pytest.raises(UserError, match="another survey of this name"):
        fetch()
    assert contents(tmp_path / "desk") == before


GROUND, UPPER = "[floors.ground]\nelevation_m = 0\n", "[floors.upper]\nelevation_m = 3\n"
HALL = 'floor = "ground"\nposition_m = [1, 2]\n'
LANDING = '[receivers.landing]\nfloor = "upper"\nposition_m = [3, 4]\n'


@pytest.mark.parametrize("on_desk", [SITE, f"{SITE}position_m = [1, 2]\n"])
@pytest.mark.parametrize("first", ["seed", "fetch"])
def test_floors_and_places_from_the_page_outlast_the_playbooks(fetch, tmp_path, on_desk, first):
    write(tmp_path, {"desk/site.toml": on_desk})
    fetch()
    drawn = f"{SITE}{HALL}{GROUND}{UPPER}"
    write(tmp_path / "box", {"site.toml": drawn, "rounds/round1/survey.toml": 'floor = "ground"\ndate = 2027-01-01'})
    assert first == "fetch" or not seed_site(State(tmp_path / "box"), on_desk)
    fetch()
    assert (tmp_path / "box/site.toml").read_text() == drawn
    assert load_site(tmp_path / "desk") == load_site(tmp_path / "box")
    assert "ground" in (tmp_path / "desk/rounds/round1/survey.toml").read_text()


def test_a_floor_that_is_added_on_the_workstation_goes_to_the_box_with_its_receivers(fetch, tmp_path):
    house, box = f"{SITE}{HALL}{LANDING}{GROUND}{UPPER}", State(tmp_path / "box")
    with pytest.raises(UserError, match="Add the floors on the page too"):
        seed_site(box, house)
    write(tmp_path, {"box/site.toml": f"{SITE}{HALL}{GROUND}", "desk/site.toml": house})
    fetch()
    assert (tmp_path / "desk/site.toml").read_text() == house
    assert seed_site(box, house)
    assert load_site(box.folder) == load_site(tmp_path / "desk")

    seed_site(unused := State(tmp_path / "unused"), f"outline_m = [[0, 0], [7, 0], [7, 5]]\n{SITE}")
    assert seed_site(unused, house)
    assert load_site(unused.folder) == load_site(tmp_path / "desk")


def test_updating_a_kit_keeps_the_installers_files_and_other_folders_are_refused(tmp_path):
    write_kit(tmp_path / "kit")
    assert list(load_site(tmp_path / "kit/sites/flat").receivers) == ["hall", "desk", "sofa"]
    write(tmp_path / "kit", {"inventory.yml": "mine", "sites/flat/site.toml": "mine"})
    before = contents(tmp_path / "kit")
    write(tmp_path / "kit", {"site.yml": "old"})
    write_kit(tmp_path / "kit")
    assert contents(tmp_path / "kit") == before
    with pytest.raises(UserError, match="holds other files"):
        write_kit(tmp_path)


def test_the_wheel_has_three_packages_the_page_and_the_same_kit(tmp_path):
    installed = tmp_path / "installed"
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        wheel.extractall(installed)
    assert {path.name for path in installed.iterdir() if path.suffix != ".dist-info"} == {"edge", "export", "trainer"}
    assert set(contents(installed / "edge/web")) == set(contents(PROJECT / "edge/web"))

    subprocess.run([sys.executable, "-c", "from edge.cli import main; main()", "playbooks", "../kit"], cwd=installed)
    write_kit(tmp_path / "from-checkout")
    assert contents(tmp_path / "kit") == contents(tmp_path / "from-checkout")
    assert (installed / "edge/provisioning/kit_files/systemd/hardening.conf").exists()


def test_the_lock_pins_every_dependency_and_names_no_index():
    lines = (PROJECT / "ansible/appliance.lock").read_text().splitlines()[1:]
    pins = dict(re.fullmatch(r"([a-z0-9-]+)==([0-9.]+(?:\.post\d+)?)", line).groups() for line in lines)
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for wanted in map(Requirement, project["dependencies"] + extras["torch"] + extras["trainer"]):
        assert wanted.name == "envcoloc" or pins[wanted.name] in wanted.specifier


def test_every_variable_is_documented():
    variables = yaml.safe_load((PROJECT / "ansible/roles/envcoloc/defaults/main.yml").read_text())
    assert set(re.findall(r"`(envcoloc_\w+)`", (PROJECT / "docs/provisioning.md").read_text())) == set(variables)
