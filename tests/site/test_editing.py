"""The product's edits of a site.toml that a person has written."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import UserError
from edge.model.state import State
from edge.site import edit_site, load_site
from edge.survey import enrol, unenrol
from edge.toml_edit import edited_toml

HEAD = 'name = "flat"\nchannel = "36/80"  # fixed\n'
PHONE = '# Ann\'s\n[devices.phone]\nmac = "02:00:00:00:00:01"  # private\nip = "10.0.0.7"\n'
ZONE = "# By the window\n[zones.desk]  # oak\npolygon_m = [\n[0, 0],\n  [1, 0],  # the door\n[1, 1]\n]\n"
TAG = '# On the keys\n[devices.tag]\nmac = "02:00:00:00:00:02"\n'
HALL = "[zones.hall]\npolygon_m = [[0, 0], [2, 0], [2, 2]]\n"
SITE = "\n".join([HEAD, "[receivers.ap]\n", PHONE, ZONE, TAG, HALL])
CORNERS = [[0, 0], [3, 0], [3, 3]]


@pytest.fixture
def box(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    return State(tmp_path)


def test_tables_that_stand_apart_are_added_to(box):
    enrol(box, "Dora", 0x020000000003)
    edit_site(box.folder, lambda site: site["zones"].update({"Küche": {"polygon_m": CORNERS}}))
    dora, kitchen = '[devices.Dora]\nmac = "02:00:00:00:00:03"\n', f'[zones."Küche"]\npolygon_m = {CORNERS}\n'
    assert box.site_file.read_text() == SITE.replace(HALL, "\n".join([dora, HALL, kitchen]))


def test_a_removal_takes_only_its_own_lines(box):
    unenrol(box, "phone")
    assert box.site_file.read_text() == SITE.replace(f"{PHONE}\n", "")


def test_a_renamed_table_keeps_its_place_and_comments(box):
    edit_site(box.folder, lambda site: site["zones"].update({"a]b": site["zones"].pop("desk")}))
    assert box.site_file.read_text() == SITE.replace("zones.desk", 'zones."a]b"')


def test_an_edit_keeps_the_mode_a_link_and_foreign_bytes(box, tmp_path):
    real = box.site_file.rename(tmp_path / "kept-in-git.toml")
    real.write_bytes(b"# B\xfcro\n" + SITE.encode())
    real.chmod(0o640)
    box.site_file.symlink_to(real.name)
    enrol(box, "Dora", 0x020000000003)
    assert box.site_file.is_symlink()
    assert "Dora" in load_site(real).devices
    assert real.stat().st_mode & 0o777 == 0o640
    assert real.read_bytes().startswith(b"# B\xfcro\n")


def test_007_is_not_7(box):
    enrol(box, "7", 0x020000000007)
    with pytest.raises(UserError, match="'7' and '007'"):
        enrol(box, "007", 0x020000000008)
    with pytest.raises(UserError, match="none of the devices"):
        unenrol(box, "007")
    assert load_site(box.folder).devices["7"].mac == 0x020000000007


@pytest.mark.parametrize("mac", [0, 0xFFFFFFFFFFFF])
@pytest.mark.parametrize("anchor", [False, True])
def test_an_address_that_no_transmitter_has_is_refused(box, mac, anchor):
    with pytest.raises(UserError, match="no transmitter's own address"):
        enrol(box, "all", mac, anchor=anchor)
    assert box.site_file.read_text() == SITE


def test_a_new_address_drops_the_old_ip(box):
    assert enrol(box, "phone", 0x020000000001).devices["phone"].ip == "10.0.0.7"
    assert enrol(box, "Phone", 0x020000000009).devices["phone"].ip is None
    assert enrol(box, "phone", 0x02000000000A, ip="10.0.0.8").devices["phone"].ip == "10.0.0.8"


LAYOUTS = [
    'n = 1\n[t.a]\nv = 1\n# keep\n\n[u.a]\nv = 1\n[t."b"]\nv = 2',
    "n = 1\n# keep\n\n[t]\na = {v = 1}\nb.v = 2\n[u.a]\nv = 1\n",
    "n = 1\nt = {a = {v = 1}, b = {v = 2}}\nu.a.v = 1\n# keep\n",
    "t.a.v = 1\nn = 1\nt.b.v = 2\n# keep\n",
    "n = 1\n# keep\n\n[t.a]\nv = 1\n[t]\nb = {v = 2}\n",
    "n = 1\n# keep\n",
]
ENTRIES = st.dictionaries(st.sampled_from(["a", "b", "c d"]), st.dictionaries(st.sampled_from("vw"), st.integers(1, 2)))


@pytest.mark.parametrize("text", LAYOUTS)
@given(tables=st.dictionaries(st.sampled_from("tu"), ENTRIES), top=st.dictionaries(st.sampled_from("no"), st.just(3)))
def test_any_layout_takes_any_content(text, tables, top):
    after = edited_toml(text, top | tables)
    assert {key: value for key, value in tomllib.loads(after).items() if value} == {
        key: value for key, value in (top | tables).items() if value
    }
    assert "# keep" in after
