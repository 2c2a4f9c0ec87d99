import hashlib
import json
import shutil
import stat
import subprocess
import time
import zipfile

import pytest

from edge.backup.restoring import restore_backup
from edge.backup.writing import save_backup
from edge.errors import UserError
from edge.history.store import History
from edge.model.state import State
from edge.site import edit_site, load_site
from edge.survey import enrol, unenrol
from tests.commands import command_line, refusal, run
from tests.history.box import ScriptedBox, new_state
from tests.mqtt.events import flat


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def old(trained, tmp_path_factory):
    """A box with a model, a survey, secrets and a history. Its backup lies beside it."""
    folder = shutil.copytree(trained.adapted_state, tmp_path_factory.mktemp("old") / "state")
    shutil.copytree(trained.site / "support/captures/p001", folder / "rounds/Küche 1/captures/p001")
    (folder / "edge.toml").write_text('[mqtt]\nbroker = "mqtts://me@127.0.0.1"\npassword_file = "password"\n')
    for secret in ("password", "web-token"):
        (folder / secret).write_text("correct-horse")
    enrol(State(folder), "tag", 7)
    History(folder).switch_on(7)
    with ScriptedBox(folder) as box:
        for second, zone in enumerate(["west", "east", "east"]):
            box.move(zone, "phone", time.time() + second)
            box.move(zone, "tag", time.time() + second)
    run("edge", "backup", folder.parent / "site.zip", "--state", folder)
    return folder


def test_a_site_goes_through_pipes_to_an_empty_box_and_locates_as_before(old, trained, tmp_path):
    with subprocess.Popen(command_line("edge", "backup", "-", "--state", old), stdout=subprocess.PIPE) as sender:
        line = command_line("edge", "restore", "-", "--state", tmp_path / "new")
        said = subprocess.run(line, stdin=sender.stdout, check=True, capture_output=True, text=True).stdout
    assert f"Put these back: {tmp_path}/new/password." in said
    new, before = files(tmp_path / "new"), files(old)
    assert before.keys() - new.keys() == {"password", "web-token"}
    assert {name for name in new if new[name] != before[name]} <= {"visits.sqlite"}
    histories = History(old), History(tmp_path / "new")
    assert len({(each.keep_days, repr(each.visits()), repr(each.time_spent())) for each in histories}) == 1
    assert len(histories[1].visits()) == 4
    located = {
        run("edge", "locate", trained.site / "support", "--json", "--state", box) for box in (old, tmp_path / "new")
    }
    assert len(located) == 1
    assert stat.S_IMODE((old.parent / "site.zip").stat().st_mode) == 0o600
    assert b"correct-horse" not in (old.parent / "site.zip").read_bytes()


def test_a_provisioned_box_keeps_its_settings_and_its_removals_while_its_locator_runs(old, tmp_path):
    new = new_state(tmp_path / "new", flat("tag", "placeholder", name="room"))
    (tmp_path / "own.toml").write_text("")
    (new / "edge.toml").symlink_to(tmp_path / "own.toml")
    unenrol(State(new), "tag")
    History(new).switch_on()
    with ScriptedBox(new) as box:  # which has not yet noticed the new site.toml when it closes
        box.move("Hall", "placeholder")
        restore_backup(State(new), old.parent / "site.zip")
    assert (new / "edge.toml").read_text() == ""
    assert list(load_site(new).devices) == ["phone"]
    assert History(new).visits() == History(old).visits("phone") != []
    assert b"tag" not in (new / "visits.sqlite").read_bytes()
    assert "placeholder" in (new / "site.toml.before-restore").read_text()


def test_nothing_is_overwritten(old, tmp_path):
    before = files(old)
    assert "not empty: it has models.json, rounds" in refusal(
        "edge", "restore", old.parent / "site.zip", "--state", old
    )
    with pytest.raises(UserError, match="is no backup"):
        save_backup(State(old), old / "site.toml")
    assert files(old) == before
    with pytest.raises(UserError, match='serves "My Flat"'):
        restore_backup(State(new_state(tmp_path)), old.parent / "site.zip")


def test_a_backup_that_fails_leaves_the_last_one(old, tmp_path):
    state = State(shutil.copytree(old, tmp_path / "state"))
    assert "history.jsonl" not in save_backup(state, tmp_path / "site.zip", with_history=False).files
    before = (tmp_path / "site.zip").read_bytes()
    next(state.folder.glob("adaptations/*")).write_bytes(b"worn out")
    with pytest.raises(UserError, match="adaptation is damaged"):
        save_backup(state, tmp_path / "site.zip")
    assert {path.name: path.read_bytes() for path in tmp_path.glob("*.*")} == {"site.zip": before}


def repacked(source, target, changes, listed=True):
    """With these members added, replaced or, for None, left out. If `listed`, the checksums agree with that."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("backup.json"))
    members = {name: content for name, content in (members | changes).items() if content is not None}
    if listed:
        manifest["files"] = {getattr(n, "filename", n): hashlib.sha256(c).hexdigest() for n, c in members.items()}
    with zipfile.ZipFile(
        target,
        "w",
    ) as archive:
        for name, content in ({"backup.json": json.dumps(manifest)} | members).items():
            archive.writestr(name, content)
    return target


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def assert_refused(archive, tmp_path, cause):
    new = new_state(tmp_path / "new", flat(name="room"))
    before = files(new)
    with pytest.raises(UserError, match=cause):
        restore_backup(State(new), archive)
    assert files(new) == before
    assert {path.name for path in (*tmp_path.iterdir(), *new.iterdir())} <= {"new", archive.name, "site.toml"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"../escaped": b""}, "does not belong"),
        ({"rounds/../../escaped": b""}, "does not belong"),
        ({"/escaped": b""}, "does not belong"),
        ({"web-token": b"known"}, "does not belong"),
        ({"visits.sqlite": b""}, "does not belong"),
        ({link("rounds/link"): b".."}, "does not belong"),
        ({"rounds/a": b"", "rounds/a/b": b""}, "does not belong"),
        ({"site.toml": None}, "site.toml: there is no such file"),
        ({"site.toml": b"name = "}, "site.toml: this is not valid TOML"),
        ({"edge.toml": b'[capture]\nssh_config_file = "rounds/x"'}, "among the files that a backup holds"),
        ({"models.json": b'{"format": 2, "models": [{"bundle": "00000000"}]}'}, "00000000.bundle"),
        ({"alignment.npz": b"", "history.jsonl": b'["visits", [["phone", {}, null, 0, 1]]]'}, "history.jsonl"),
        ({"history.jsonl": b'["visits", [["phone", "west", null, 0, 1e99]]]'}, "history.jsonl"),
        ({"backup.json": b'{"format": 9}'}, "format 9"),
        ({"backup.json": b"[" * 100_000}, "damaged"),
    ],
)
def test_an_archive_that_is_not_ours_changes_nothing(old, tmp_path, changes, cause):
    assert_refused(repacked(old.parent / "site.zip", tmp_path / "other.zip", changes), tmp_path, cause)


def test_an_archive_that_would_fill_the_disk_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("backup.json", "{}")
        archive.writestr("rounds/zeros", bytes(5 << 20))
    assert_refused(tmp_path / "large.zip", tmp_path, "far more than its own size")


@pytest.mark.parametrize("changes", [{"rounds/Küche 1/captures/p001/ap1.pcap": b"other"}, {"edge.toml": None}])
def test_a_member_that_was_changed_or_lost_is_noticed(old, tmp_path, changes):
    archive = repacked(old.parent / "site.zip", tmp_path / "other.zip", changes, listed=False)
    assert_refused(archive, tmp_path, "wrong checksum|not those that it lists")


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    source = new_state(tmp_path / "source")
    edit_site(source, lambda site: site.update(name="room"))
    save_backup(State(source), tmp_path / "site.zip")
    whole, refused = (tmp_path / "site.zip").read_bytes(), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in range(0, len(whole), 7)]
    for number, content in enumerate([b"", whole[:-30], *flipped]):
        (tmp_path / "damaged.zip").write_bytes(content)
        try:
            restore_backup(new := State(tmp_path / f"new{number}"), tmp_path / "damaged.zip")
            assert new.site_file.read_bytes() == (source / "site.toml").read_bytes()
        except UserError:
            refused += 1
            assert not new.folder.exists()
    assert refused > 0.8 * len(flipped)
