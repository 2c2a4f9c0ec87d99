import ssl
import subprocess

import pytest

from edge.box.mqtt import Broker as Address
from edge.box.mqtt import MqttSettings
from edge.errors import UserError
from edge.mqtt.publisher import Publisher
from tests.broker import Broker
from tests.mqtt.events import STATUS, flat

PASSWORD = "correct hörse"


def connect(**settings):
    with Publisher(flat(), MqttSettings(**settings), lossless=True) as replay:
        return replay.connected


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    arguments = ["-subj", f"/CN={name}", "-out", paths[0], "-keyout", paths[1]]
    subprocess.run([*request.split(), *arguments], check=True, capture_output=True)
    return paths


def test_a_password_comes_from_a_file_or_a_credential_and_is_never_shown(tmp_path, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    users, wrong = tmp_path / "users", tmp_path / "wrong"
    users.write_text(f"box:{PASSWORD}\n")
    subprocess.run(["mosquitto_passwd", "-U", users], check=True)
    (tmp_path / "mqtt-password").write_text(f"{PASSWORD}\r\n")
    wrong.write_text(f"{PASSWORD}!")
    with Broker(tmp_path, [f"password_file {users}"]) as broker:
        url = f"mqtt://box@127.0.0.1:{broker.guarded_port}"
        with pytest.raises(UserError, match="refused the login") as refusal:
            connect(broker=url, password_file=wrong)
        with pytest.raises(UserError, match="password cannot be read"):
            connect(broker=url, password_file=tmp_path / "absent")
        assert broker.retained() == {}
        assert connect(broker=url, password_file=tmp_path / "mqtt-password")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        assert connect(broker=url)
    assert PASSWORD not in f"{refusal.value}{caplog.text}"


def test_tls_checks_the_broker_and_shows_the_box_s_certificate(tmp_path):
    (server, server_key), (box, box_key) = certificate(tmp_path, "server"), certificate(tmp_path, "box")
    guarded = [f"certfile {server}", f"keyfile {server_key}", f"cafile {box}", "require_certificate true"]
    with Broker(tmp_path, [*guarded, "allow_anonymous true"]) as broker:
        url = f"mqtts://127.0.0.1:{broker.guarded_port}"
        for settings, cause in (
            ({"broker": url}, "not trusted"),
            ({"broker": url, "ca_file": box}, "not trusted"),
            ({"broker": url.replace("127.0.0.1", "localhost"), "ca_file": server}, "not trusted"),
            ({"broker": url, "ca_file": server}, "client certificate"),
            ({"broker": url, "ca_file": server, "cert_file": box}, r"box\.crt: .* cannot be loaded"),
            ({"broker": url.replace("mqtts", "mqtt")}, "needs mqtts://"),
        ):
            with pytest.raises(UserError, match=cause):
                connect(**settings)
        assert connect(broker=url, ca_file=server, cert_file=box, key_file=box_key)
        assert broker.retained()[STATUS] == "offline"


def test_an_authority_made_as_mosquitto_s_manual_says_is_trusted(tmp_path, monkeypatch):
    def strict_as_from_python_3_13(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_as_from_python_3_13)
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for step in (
        "req -new -x509 -days 1 -extensions v3_ca -nodes -subj /CN=ca -keyout ca.key -out ca.crt",
        "req -new -nodes -subj /CN=broker -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -days 1 -extfile names -out server.crt",
    ):
        subprocess.run(["openssl", *step.split()], cwd=tmp_path, check=True, capture_output=True)
    guarded = [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key", "allow_anonymous true"]
    with Broker(tmp_path, guarded) as broker:
        assert connect(broker=f"mqtts://127.0.0.1:{broker.guarded_port}", ca_file=tmp_path / "ca.crt")


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("localhost", Address("localhost", 1883, False, None)),
        ("MQTTS://box@Broker.example/", Address("broker.example", 8883, True, "box")),
        ("tcp://[::1]:1884", Address("::1", 1884, False, None)),
    ],
)
def test_urls(url, address):
    assert Address.parse(url) == address


@pytest.mark.parametrize(
    "url",
    ["mqtt://box:s3cret@host", "box:s3cret/#@host", "mqtt://host?password=s3cret", "mqtt://box:s3cret", "ws://h", ""],
)
def test_a_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(UserError, match="--broker") as refusal:
        MqttSettings().with_broker(url)
    assert "s3cret" not in str(refusal.value)


def test_a_login_is_neither_sent_to_another_host_nor_stripped_of_tls(tmp_path):
    settings = MqttSettings(broker="mqtts://home", user="box", password_file=tmp_path, discovery=False)
    assert settings.with_broker("mqtts://home:9000").password_file == tmp_path
    assert settings.with_broker("mqtts://other") == MqttSettings(broker="mqtts://other", discovery=False)
    assert settings.with_broker("mqtt://home").login() == (None, None)


def test_a_password_does_not_cross_the_network_in_the_clear_unasked(tmp_path):
    (file := tmp_path / "password").write_text(PASSWORD)
    login = {"user": "box", "password_file": file}
    with pytest.raises(UserError, match="unencrypted"):
        MqttSettings(broker="mqtt://broker.invalid", **login).login()
    for settings in (
        MqttSettings(broker="mqtts://broker.invalid", **login),
        MqttSettings(broker="mqtt://localhost", **login),
        MqttSettings(broker="mqtt://broker.invalid", password_in_the_clear=True, **login),
    ):
        assert settings.login() == ("box", PASSWORD)
