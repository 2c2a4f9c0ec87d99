import pytest

from edge.box import load_box
from edge.errors import UserError
from edge.radio import Channel
from edge.site import Site, edit_site, load_site, site_toml, topic_name

SITE = """name = "Büro"  # second floor
channel = "157/80"
outline_m = [[0, 0], [8, 0], [8, 6], [0, 6]]

[receivers.west]
position_m = [0.5, 1, 2]
host = "admin@192.168.1.2"

[receivers.east]
kind = "pi"

[devices."Zoë"]
mac = "02:00:00:00:00:ab"

[zones."Kitchen/Dining"]
polygon_m = [[0, 0], [4, 0], [4, 6]]
"""


def load(folder, text=SITE):
    (folder / "site.toml").write_bytes(text.encode())
    return load_site(folder)


def test_a_site_keeps_its_order_and_survives_json_and_toml(tmp_path):
    site = load(tmp_path)
    assert (site.channel, list(site.receivers), site.macs) == (
        Channel.parse("157/80"),
        ["west", "east"],
        {0x0200000000AB},
    )
    assert Site.model_validate(site.model_dump(mode="json")) == site
    assert load(tmp_path, site_toml(site)) == site


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SITE.replace("\n", "\r\n"),
        SITE.replace("02:00:00:00:00:ab", " 02-00-00-00-00-AB"),
        SITE.replace("mac", "MAC").replace("[receivers", "[Receivers").replace('"pi"', '"Pi"'),
        SITE.replace("ë", "e\u0308").replace("157/80", " 157 / 80"),
    ],
    ids=["windows", "address", "capitals", "accents and spaces"],
)
def test_forms_that_people_save(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind", "knid", r"line 10: `receivers.east.knid`: unknown key.\nDid you mean `kind`"),
        ("157/80", "158/80", "line 2: `channel`"),
        ('channel = "157/80"', "", "`channel`: this key is missing"),
        ('"157/80"', "157/80", "not valid TOML.*line 2"),
        ('"Zoë"', "Zoë", r"line 12, column 12.*\n.*an accent, in straight quotes"),
        ('"Büro"', "“Büro”", r"line 1, column 8.*\n.*curly quotes"),
        ("kind =", "kind\N{NO-BREAK SPACE}=", r"line 10, column 5.*\n.*no-break spaces"),
        (":ab", "", "line 13: `devices.Zoë.mac`"),
        ('"02:00:00:00:00:ab"', "120000000001", "line 13: .* in quotes"),
        ("Zoë", "a/b", "line 12: .*would break a path or a topic"),
        ("Büro", "#1", "line 1: .*would break a path or a topic"),
        ("receivers.east", 'receivers.".."', "starts with a dot"),
        ("receivers.east", 'receivers."Wést"', "both become 'west'"),
        ("admin@", "-o ", "not the name of a host"),
        ("[0.5, 1, 2]", "[0,5, 1,5]", r"a position is \[x, y\]"),
        ("[0.5, 1, 2]", "[nan, 1]", "line 6: .*finite"),
        ("[0.5, 1, 2]", "[50, 310]", "centimetres"),
        ("[8, 6], [0, 6]", "[0, 6], [8, 6]", "crosses itself"),
        ("[8, 0], [8, 6], [0, 6]", "[80, 0], [80, 60], [0, 60]", "limit of 2000 m²"),
        ("[zones", '[anchors.ap]\nmac = "0200.0000.00ab"\n[zones', "have the same address"),
        pytest.param("[zones", "".join(f"[receivers.r{n}]\n" for n in range(31)) + "[zones", "limit of 32", id="33"),
    ],
)
def test_refusals_name_the_line_the_key_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, SITE.replace(old, new))


def test_an_edit_keeps_comments_and_a_bad_one_changes_nothing(tmp_path):
    def enrol(name, mac):
        return edit_site(tmp_path, lambda document: document.setdefault("devices", {}).update({name: {"mac": mac}}))

    load(tmp_path)
    assert list(enrol('the "tag"', "02:00:00:00:00:07").devices) == ["Zoë", 'the "tag"']
    saved = (tmp_path / "site.toml").read_text()
    assert "# second floor" in saved
    with pytest.raises(UserError, match="same address"):
        enrol("twin", "02:00:00:00:00:07")
    assert (tmp_path / "site.toml").read_text() == saved


def test_topic_names():
    names = ["Zoë's Phone", "access-point", "tag_1", "Straße", "手机", "手表"]
    expected = ["zoe-s-phone", "access-point", "tag_1", "strasse", "u624bu673a", "u624bu8868"]
    assert [topic_name(name) for name in names] == expected


def test_a_box_without_settings_stays_on_loopback(tmp_path):
    box = load_box(tmp_path)
    assert (box.mqtt.broker, box.web.listen, box.locator.offline_after_s) == (None, "127.0.0.1", 300)


def test_a_box_s_paths_start_at_its_state_folder(tmp_path):
    (tmp_path / "edge.toml").write_text('[mqtt]\nbroker = "mqtts://box@home"\npassword_file = "secret"\n')
    assert load_box(tmp_path).mqtt.password_file == tmp_path / "secret"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('password = "s3cret"', "line 2: `mqtt.password`: unknown key.\nDid you mean `password_file`"),
        ('broker = "mqtt://box:s3cret@home"', "line 2: .*a password in the URL"),
        ('broker = "mqtt://home"\nca_file = "ca.pem"', "without TLS"),
    ],
)
def test_a_box_refuses_unsafe_logins(tmp_path, line, message):
    (tmp_path / "edge.toml").write_text(f"[mqtt]\n{line}\n")
    with pytest.raises(UserError, match=message) as refusal:
        load_box(tmp_path)
    assert "s3cret" not in str(refusal.value)
