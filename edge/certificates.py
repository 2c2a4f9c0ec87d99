"""A server's TLS certificate under an authority of its own, made with `openssl`.

Clients trust the authority once, and the certificate is then renewed and given new addresses without them. The
authority can vouch only for private addresses, local names and the hosts that it was made for, so trusting it does not
let this box pose as a public site.
"""

import datetime
import hashlib
import ipaddress
import logging
import secrets
import ssl
import subprocess
from collections.abc import Collection
from pathlib import Path

from edge.errors import UserError
from edge.files import write_atomically
from edge.hosts import is_address, is_host
from edge.problems import Message

log = logging.getLogger(__name__)

AUTHORITY_DAYS = 36500
_PRIVATE_NETWORKS = ("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16")
_LOCAL_DOMAINS = ("localhost", "local", "lan", "internal", "home.arpa")
# Without its own settings, openssl would add the system's extensions to ours.
_NEW_CERTIFICATE = "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"


class _Issued(Message):
    hosts: frozenset[str]
    since: datetime.date
    renew_on: datetime.date


class Certificate:
    """`server_file` holds the certificate and its key. `authority_file` is public, and what clients are to trust."""

    def __init__(self, folder: Path, days: int) -> None:
        self.server_file, self.authority_file = folder / "server.pem", folder / "authority.crt"
        self._signer_file, self._issued_file = folder / "authority.pem", folder / "issued.json"
        self._folder, self._days = folder, days

    def is_good_for(self, hosts: Collection[str]) -> bool:
        issued = self._issued()
        return bool(issued and issued.hosts >= set(hosts) and issued.since <= datetime.date.today() < issued.renew_on)

    def issue(self, hosts: Collection[str]) -> None:
        """For these and all earlier hosts. Issuers must take turns."""
        if odd := [host for host in hosts if not is_host(host)]:
            raise UserError(repr(odd[0]), "this is no host's name or address", "Give it without a scheme or a port.")
        every_host = sorted({*hosts, *(issued.hosts if (issued := self._issued()) else ())})
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if not (self._signer_file.exists() and self.authority_file.exists()):
            self._make_authority(every_host)
        if not self._vouches_for(pem := self._sign(every_host)):
            log.warning("%s is new, for a host that the old could not vouch for: trust it anew.", self.authority_file)
            self._make_authority(every_host)
            pem = self._sign(every_host)
        write_atomically(self.server_file, pem, secret=True)
        today = datetime.date.today()
        record = _Issued(hosts=frozenset(every_host), since=today, renew_on=today + datetime.timedelta(self._days // 2))
        write_atomically(self._issued_file, record.model_dump_json().encode())

    def fingerprint(self) -> str:
        """The authority's, as a phone shows it."""
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.authority_file.read_text())).digest().hex(":").upper()

    def _issued(self) -> _Issued | None:
        try:
            return _Issued.model_validate_json(self._issued_file.read_bytes()) if self.server_file.exists() else None
        except FileNotFoundError, ValueError:
            return None

    def _make_authority(self, hosts: Collection[str]) -> None:
        networks = map(ipaddress.ip_network, [*_PRIVATE_NETWORKS, *filter(is_address, hosts)])
        permitted = [f"IP:{network.network_address}/{network.netmask}" for network in networks]
        permitted += [f"DNS:{name}" for name in (*_LOCAL_DOMAINS, *hosts) if not is_address(name)]
        extensions = [
            "basicConstraints=critical,CA:TRUE,pathlen:0",
            "keyUsage=critical,keyCertSign",
            f"nameConstraints=critical,{','.join(f'permitted;{each}' for each in permitted)}",
        ]
        pem = _new_certificate(f"EnvCoLoc authority {secrets.token_hex(4)}", AUTHORITY_DAYS, extensions)
        self._issued_file.unlink(missing_ok=True)
        self.authority_file.unlink(missing_ok=True)  # so that a power cut leaves no files that disagree
        write_atomically(self._signer_file, pem, secret=True)
        write_atomically(self.authority_file, _openssl("x509", "-in", self._signer_file))

    def _sign(self, hosts: Collection[str]) -> bytes:
        extensions = [
            "basicConstraints=critical,CA:FALSE",
            "keyUsage=critical,digitalSignature",
            "extendedKeyUsage=serverAuth",
            "authorityKeyIdentifier=keyid",
            f"subjectAltName={','.join(f'IP:{host}' if is_address(host) else f'DNS:{host}' for host in hosts)}",
        ]
        return _new_certificate("EnvCoLoc box", self._days, extensions, "-CA", self._signer_file)

    def _vouches_for(self, pem: bytes) -> bool:
        line = ["openssl", "verify", "-no_check_time", "-CAfile", str(self.authority_file)]
        return subprocess.run(line, input=pem, capture_output=True).returncode == 0


def _new_certificate(name: str, days: int, extensions: list[str], *options: object) -> bytes:
    """A new key, followed by its certificate."""
    added = [word for extension in ("subjectKeyIdentifier=hash", *extensions) for word in ("-addext", extension)]
    return _openssl(*_NEW_CERTIFICATE.split(), "-subj", f"/CN={name}", "-days", days, *added, *options)


def _openssl(*arguments: object) -> bytes:
    result = subprocess.run(["openssl", *map(str, arguments)], stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        cause = f"it could not make a certificate: {result.stderr.decode(errors='replace').strip()[-200:]}"
        raise UserError("openssl", cause, "It must be of version 3 or later.")
    return result.stdout
