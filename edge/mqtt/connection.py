"""A connection to the broker that comes back by itself, and never holds more than a bounded backlog."""

import logging
import secrets
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge.box.mqtt import MqttSettings
from edge.errors import UserError

log = logging.getLogger(__name__)

KEEPALIVE_S = 5
CONNECT_TIMEOUT_S = 2.0
RETRY_S = 0.5
RETRY_REFUSED_S = 5.0  # a wrong password does not mend itself, and each try fills the broker's log
# Two seconds of positions at the largest site. Beyond that they are stale before they are sent.
MAX_BACKLOG = 2000

_CHECK_BROKER = "Check that the broker runs there and accepts connections from this machine."


@dataclass
class _Session:
    """One attempt to connect. Each has a new client, as paho would resend old states after the fresh ones."""

    client: Client
    ended: threading.Event = field(default_factory=threading.Event)
    backlog: deque[MQTTMessageInfo] = field(default_factory=deque)
    accepted: bool = False
    refusal: str | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    """For a message at QoS 1: the broker has `taken` it, or else it is `lost` when its connection ends."""

    session: _Session
    info: MQTTMessageInfo

    @property
    def taken(self) -> bool:
        return not self.info.rc and self.info.is_published()

    @property
    def lost(self) -> bool:
        return self.session.ended.is_set()


class Connection:
    """Connects in the background until closed. The callbacks run on its own thread.

    Args:
        will: the topic that holds a retained `offline` once this connection is gone.
        on_connect: called after each successful login.
        on_message: called with the topic, the payload and whether it is a retained one from before.
    """

    def __init__(
        self,
        settings: MqttSettings,
        will: str,
        on_connect: Callable[[], None],
        on_message: Callable[[str, bytes, bool], None],
    ) -> None:
        self.broker = settings.address
        self.error: UserError | None = None
        self.dropped = 0
        self._settings, self._will, self._on_connect, self._on_message = settings, will, on_connect, on_message
        self._session: _Session | None = None
        self._closing, self._tried = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._keep_connected, name="mqtt", daemon=True)

    @property
    def connected(self) -> bool:
        return self._live_session() is not None

    def open(self) -> None:
        self._thread.start()

    def wait_until_connected(self) -> None:
        """Wait for the first attempt, and raise what went wrong as a UserError."""
        self._tried.wait(CONNECT_TIMEOUT_S + 2 * KEEPALIVE_S)
        if not self.connected:
            raise self.error or UserError(self.broker, "the broker does not answer", _CHECK_BROKER)

    def subscribe(self, topic: str) -> None:
        if session := self._live_session():
            session.client.subscribe(topic)

    def send(self, topic: str, payload: str, *, retain: bool = False) -> None:
        """Queue a message without waiting: retained ones at QoS 1, others at QoS 0 unless the backlog is full."""
        session = self._live_session()
        if session is None or (not retain and self._backlog(session) >= MAX_BACKLOG):
            self.dropped += not retain
            return
        self._publish(session, topic, payload, qos=int(retain), retain=retain)

    def send_in_order(self, topic: str, payload: str, after: Receipt | None) -> Receipt | None:
        """Queue a message at QoS 1, unless there is no connection, or the one before it went by another."""
        session = self._live_session()
        if session is None or (after and after.session is not session):
            return None
        return Receipt(session, self._publish(session, topic, payload, qos=1, retain=False))

    @property
    def room(self) -> int:
        """For messages that can wait elsewhere. Half of the backlog is left to the positions."""
        session = self._live_session()
        return max(MAX_BACKLOG // 2 - self._backlog(session), 0) if session else 0

    def drain(self, to: int, timeout_s: float) -> bool:
        """Wait until at most `to` messages are unsent or unacknowledged. False if the broker is gone or too slow."""
        deadline_s = time.monotonic() + timeout_s
        while (session := self._live_session()) and self._backlog(session) > to and time.monotonic() < deadline_s:
            time.sleep(0.002)
        return session is not None and self._backlog(session) <= to

    def close(self, timeout_s: float) -> bool:
        """Say `offline`, as a clean disconnection discards the will. True if the broker took everything sent."""
        self._closing.set()
        self.send(self._will, "offline", retain=True)
        delivered = self.drain(0, timeout_s)
        if session := self._session:
            session.ended.set()
        self._thread.join(1.0)
        return delivered

    def _publish(self, session: _Session, topic: str, payload: str, *, qos: int, retain: bool) -> MQTTMessageInfo:
        info = session.client.publish(topic, payload, qos=qos, retain=retain)
        if info.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
            session.backlog.append(info)
        else:
            session.ended.set()  # the next connection starts with the whole retained state
        return info

    def _live_session(self) -> _Session | None:
        session = self._session
        return session if session and session.accepted and not session.ended.is_set() else None

    def _backlog(self, session: _Session) -> int:
        with self._lock:
            while session.backlog and (session.backlog[0].rc or session.backlog[0].is_published()):
                session.backlog.popleft()
            return len(session.backlog)

    def _keep_connected(self) -> None:
        logged = None
        while not self._closing.is_set():
            # An id of its own, so that a replay does not evict the running service.
            client_id = f"envcoloc-{secrets.token_hex(6)}"
            self._session = session = _Session(
                Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
            )
            error = self._serve(session)
            if self._closing.is_set():
                return
            # A cause is logged once, and not at the first attempt, whose error a replay raises.
            if self._tried.is_set() and (session.accepted or str(error) != logged):
                log.warning("%s", logged := str(error))
            self.error = error
            self._tried.set()
            self._closing.wait(RETRY_REFUSED_S if session.refusal else RETRY_S)

    def _serve(self, session: _Session) -> UserError:
        """Connect, wait for the connection's end, and say why it ended."""
        client = session.client
        try:
            self._configure(session)
            client.connect(self.broker.host, self.broker.port, KEEPALIVE_S)
            if isinstance(stream := client.socket(), socket.socket):
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a position can wait 40 ms
        except UserError as error:
            return error
        except ssl.SSLCertVerificationError as error:
            fix = "Set ca_file in [mqtt], use the host name on the certificate, and check this machine's date."
            return UserError(self.broker, f"its certificate is not trusted: {error.verify_message.rstrip('.')}", fix)
        except OSError as error:
            fix = f"{_CHECK_BROKER} Check that this port speaks TLS." if self.broker.tls else _CHECK_BROKER
            return UserError(self.broker, f"the broker cannot be reached: {error.strerror or error}", fix)
        client.loop_start()
        # paho's keepalive does not cover a peer that accepts the socket and never answers the login.
        if not session.ended.wait(KEEPALIVE_S) and session.accepted:
            session.ended.wait()
        client.disconnect()
        client.loop_stop()
        if session.refusal:
            fix = "Check user and password_file in the [mqtt] table of edge.toml."
            return UserError(self.broker, f"the broker refused the login: {session.refusal}", fix)
        if session.accepted:
            return UserError(self.broker, "the connection to the broker was lost", _CHECK_BROKER)
        fix = "Check the port, whether it needs mqtts://, and whether it needs a client certificate."
        return UserError(self.broker, "the broker did not answer the login", fix)

    def _configure(self, session: _Session) -> None:
        def answered(client: Client, userdata: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
            if reason.is_failure:
                session.refusal = str(reason).lower()
                session.ended.set()
            elif self._closing.is_set():
                session.ended.set()
            else:
                session.accepted, self.error = True, None
                log.info("Publishing to %s", self.broker)
                self._on_connect()
                self._tried.set()

        def received(client: Client, userdata: Any, message: MQTTMessage) -> None:
            if not self._closing.is_set():
                self._on_message(message.topic, bytes(message.payload), bool(message.retain))

        client = session.client
        client.on_connect, client.on_message = answered, received
        client.on_disconnect = lambda *_: session.ended.set()
        client.suppress_exceptions = True  # one in a callback would end paho's thread unnoticed
        client.connect_timeout = CONNECT_TIMEOUT_S
        client.max_inflight_messages_set(0)  # no window, so that messages leave in the order given
        client.max_queued_messages_set(2 * MAX_BACKLOG)
        client.will_set(self._will, "offline", qos=1, retain=True)
        client.username_pw_set(*self._settings.login())
        if self.broker.tls:
            client.tls_set_context(self._settings.tls_context())
