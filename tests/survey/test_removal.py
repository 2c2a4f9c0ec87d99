"""Whom a bundle enrols, and what is left of a device that is removed."""

import subprocess
import zipfile
from contextlib import closing

from edge.live.reloader import Reloader
from edge.model.state import State
from edge.provisioning.seed import seed_site
from edge.site import SurveyNotes, edit_site, load_site, write_notes
from edge.site.removed import REMOVED_FILE
from edge.survey import enrol, unenrol
from tests.commands import command_line, run
from tests.standins.ssh import wait_for


def install(bundle, state):
    """What it says on standard error."""
    line = command_line("edge", "install", bundle, "--state", state)
    return subprocess.run(line, capture_output=True, text=True, check=True).stderr


def test_a_bundle_says_whom_it_enrols_and_never_brings_back_a_removed_device(trained, tmp_path):
    assert "phone (02:00:00:00:00:01)" in install(trained.bundle, tmp_path)
    box, old_copy = State(tmp_path), (tmp_path / "site.toml").read_text()
    enrol(box, "phone", 0x020000000009)
    unenrol(box, "Phone")
    box.site_file.unlink()
    assert "removed them before" in install(trained.bundle, tmp_path)
    assert load_site(tmp_path).devices == {}
    box.site_file.unlink()
    seed_site(box, old_copy)
    assert load_site(tmp_path).devices == {}
    assert "phone" in enrol(box, "phone", 0x020000000001).devices


def test_a_device_that_was_removed_by_hand_is_not_brought_back_but_a_renamed_one_is(trained, tmp_path):
    install(trained.bundle, tmp_path)
    box = State(tmp_path)
    edit_site(tmp_path, lambda site: site["devices"].update(mobile=site["devices"].pop("phone")))
    enrol(box, "tag", 0x020000000002)
    box.site_file.unlink()
    install(trained.bundle, tmp_path)
    assert list(load_site(tmp_path).devices) == ["phone"]
    file = tmp_path / REMOVED_FILE
    removed = file.read_text() if file.exists() else ""
    with closing(Reloader(box, replaying=False)):
        edit_site(tmp_path, lambda site: site.pop("devices"))
        wait_for(lambda: file.exists() and file.read_text() != removed)
    box.site_file.unlink()
    install(trained.bundle, tmp_path)
    assert load_site(tmp_path).devices == {}


def test_a_bundle_without_devices_names_nobody(trained, tmp_path):
    run("trainer", "export", trained.model, "--out", tmp_path / "site.bundle", "--no-devices")
    with zipfile.ZipFile(tmp_path / "site.bundle") as bundle:
        content = b"".join(map(bundle.read, bundle.namelist()))
    assert b"phone" not in content
    assert b"02:00:00:00:00:01" not in content
    install(tmp_path / "site.bundle", tmp_path / "state")
    assert load_site(tmp_path / "state").devices == {}


def test_a_removal_says_what_still_holds_the_device(state):
    site = enrol(State(state), "tag", 0x020000000002)
    for survey, device in (("rounds/round1", "phone"), ("support/support1", "tag")):
        (state / survey).mkdir(parents=True)
        write_notes(state / survey, SurveyNotes.today(site, device))
    said = run("edge", "enrol", "phone", "--remove", "--state", state)
    assert "the surveys rounds/round1." in said
    assert f"bundles/{State(state).active().bundle}.bundle" in said
    assert ".bundle" not in run("edge", "enrol", "tag", "--remove", "--state", state)
