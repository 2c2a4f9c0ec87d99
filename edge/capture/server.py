"""The socket on which `edge capture` serves its readers."""

import contextlib
import errno
import logging
import secrets
import time

import zmq
from zmq.auth.thread import ThreadAuthenticator

from edge.box.capture import CaptureSettings
from edge.capture.keys import AllowedKeys, load_pair
from edge.capture.status import CaptureStatus, Request
from edge.capture.wire import DATAGRAMS, REQUEST, STATUS, Envelope, new_socket
from edge.errors import UserError
from edge.nexmon import Packets, pcap_records

log = logging.getLogger(__name__)

_REQUESTS_AT_A_TIME = 100
# At boot, the LAN's address, interface or name may come after the service has started.
_NOT_THERE_YET = (errno.EADDRNOTAVAIL, errno.ENODEV)


class Server:
    """Publishes to any number of readers and never waits for one."""

    def __init__(self, settings: CaptureSettings) -> None:
        self._run = secrets.randbits(64)
        self._endpoint, self._listening = settings.listen, False
        self._authenticator: ThreadAuthenticator | None = None
        self._context = zmq.Context()
        self.socket = new_socket(self._context, zmq.XPUB, settings.listen)
        self.socket.xpub_verbose = True
        try:
            self._bind(settings)
        except BaseException:
            self.close()
            raise

    def _bind(self, settings: CaptureSettings) -> None:
        if settings.secret_key_file and settings.allowed_keys_dir:
            self.socket.curve_publickey, self.socket.curve_secretkey = load_pair(settings.secret_key_file)
            self.socket.curve_server = True
            # CURVE alone would admit anyone who knows our public key.
            allowed = AllowedKeys(settings.allowed_keys_dir)
            self._authenticator = ThreadAuthenticator(self._context, log=logging.getLogger("zmq.auth"))
            self._authenticator.start()
            self._authenticator.configure_curve_callback(credentials_provider=allowed)
        if not self.listen_if_possible():
            fix = "If it never will, change `listen` under [capture] in edge.toml."
            log.warning("%s: this box does not have the address yet, and waits for it. %s", self._endpoint, fix)

    def listen_if_possible(self) -> bool:
        """Whether it listens. Call it again and again, for an address that comes late."""
        try:
            if not self._listening:
                self.socket.bind(self._endpoint)
                self._listening = True
        except zmq.ZMQError as error:
            if error.errno not in _NOT_THERE_YET:
                cause = f"cannot listen here: {zmq.strerror(error.errno or 0)}"
                fix = "Stop the other `edge capture`, or change `listen` under [capture] in edge.toml."
                raise UserError(self._endpoint, cause, fix) from error
        return self._listening

    def send_packets(self, receiver: str, packets: Packets) -> None:
        """Publish exactly these rows."""
        self._send(DATAGRAMS, len(packets), receiver, pcap_records(packets))

    def send_status(self, status: CaptureStatus) -> None:
        """Publish the status."""
        self._send(STATUS, 0, "", status.model_dump_json().encode())

    def _send(self, kind: bytes, rows: int, receiver: str, body: bytes) -> None:
        self.socket.send(bytes(Envelope(kind, self._run, time.monotonic_ns(), rows, receiver, body)), zmq.NOBLOCK)

    def requests(self) -> list[Request]:
        """What readers have asked. A new reader counts as an empty request, so that it is sent the status at once."""
        requests = []
        with contextlib.suppress(zmq.Again):
            for _ in range(_REQUESTS_AT_A_TIME):
                message = self.socket.recv(zmq.NOBLOCK)
                with contextlib.suppress(ValueError):
                    requests.append(Request.model_validate_json(message[1:]) if message[:1] == REQUEST else Request())
        return requests

    def close(self) -> None:
        """Free the port."""
        self.socket.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()
