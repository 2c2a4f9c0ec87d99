"""The certificates that a box makes, as OpenSSL judges them."""

import datetime
import json
import subprocess

import pytest

from edge.certificates import Certificate
from edge.errors import UserError


def is_trusted(certificate, authority, *options):
    line = ["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", authority, *options]
    return subprocess.run([*line, certificate.server_file], capture_output=True).returncode == 0


@pytest.fixture
def certificate(tmp_path):
    """Its authority is trusted as `trusted.crt`."""
    (certificate := Certificate(tmp_path / "tls", days=800)).issue(["box.example.org", "192.168.1.20", "fd00::2"])
    (tmp_path / "trusted.crt").write_bytes(certificate.authority_file.read_bytes())
    return certificate


def test_a_new_address_and_a_renewal_need_no_new_trust(certificate, tmp_path):
    assert not certificate.is_good_for(["10.0.0.5"])
    certificate.issue(["10.0.0.5", "pi.local"])
    for option in ("-verify_ip=10.0.0.5", "-verify_ip=fd00::2", "-verify_hostname=box.example.org"):
        assert is_trusted(certificate, tmp_path / "trusted.crt", option)
    record = json.loads((tmp_path / "tls/issued.json").read_text())
    assert record["renew_on"] == str(datetime.date.today() + datetime.timedelta(400))
    (tmp_path / "tls/issued.json").write_text(json.dumps(record | {"renew_on": str(datetime.date.today())}))
    assert not certificate.is_good_for(["10.0.0.5"])


@pytest.mark.parametrize("public", ["bank.example.com", "203.0.113.7"])
def test_a_trusted_authority_cannot_vouch_for_a_public_host(certificate, tmp_path, public, caplog):
    certificate.issue([public])
    assert not is_trusted(certificate, tmp_path / "trusted.crt")
    assert is_trusted(certificate, certificate.authority_file)
    assert "trust it anew" in caplog.text


def test_a_name_stays_one_name(certificate):
    with pytest.raises(UserError, match="no host's name"):
        certificate.issue(["box,DNS:bank.example.com"])
