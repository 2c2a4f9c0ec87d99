"""Turns the locator's events into MQTT messages, and keeps the broker's retained state true."""

import math
import threading
import time
from collections.abc import Callable
from typing import Self

from edge.box.mqtt import MqttSettings
from edge.errors import UserError
from edge.mqtt import discovery
from edge.mqtt.connection import MAX_BACKLOG, Connection
from edge.mqtt.messages import Topics, health_json, position_json
from edge.site.settings import Site
from edge.tracking.events import Availability, Event, Health, Position, ZoneChange

# Long enough to hear a device that is transmitting, and for retained messages to arrive.
_SETTLE_S = 2.0
_REPLAY_TIMEOUT_S = 30.0
_STOP_TIMEOUT_S = 1.0


class Publisher:
    """Publishes one site while it is open as a context manager.

    Live, it connects in the background, `publish` never waits, and positions that the broker cannot take are dropped.
    Work that is due by the clock is done with each Health event.

    Args:
        lossless: for replays. Entering waits for the broker, `publish` waits for room, leaving waits for delivery,
            and each raises UserError instead of losing a message.
        offline_after_s: how long a device that the last run left online stays so without being heard.
        clock: monotonic seconds.
    """

    def __init__(
        self,
        site: Site,
        settings: MqttSettings,
        *,
        lossless: bool = False,
        offline_after_s: float = 300.0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._lossless, self.offline_after_s, self._clock = settings, lossless, offline_after_s, clock
        self._lock = threading.RLock()  # against the connection's callbacks
        self._start(site)

    def _start(self, site: Site) -> None:
        self._site, self._topics = site, Topics(site.name)
        self._configs = self._configs_of(site)
        self._states: dict[str, str] = {}  # retained payloads of devices, by topic
        self._offline_at_s: dict[str, float] = {}  # of devices with no Availability event yet
        self._old_zones: set[str] = set()  # devices whose retained zone is from an earlier run
        self._latest: dict[str, Position] = {}
        self._unsummarized: set[str] = set()
        self._summaries: dict[str, tuple[float, object]] = {}  # when each was last sent, and what mattered in it
        self._repeat_at_s = math.inf
        self._connection = Connection(self._settings, self._topics.status, self._announce, self._receive)

    def __enter__(self) -> Self:
        self._connection.open()
        if self._lossless:
            try:
                self._connection.wait_until_connected()
            except BaseException:
                self._connection.close(0)
                raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            for device in list(self._unsummarized):
                self._summarize(device, interval_s=0)
        patient = self._lossless and kind is None
        if not self._connection.close(_REPLAY_TIMEOUT_S if patient else _STOP_TIMEOUT_S) and patient:
            raise self._lost()

    @property
    def connected(self) -> bool:
        return self._connection.connected

    @property
    def error(self) -> UserError | None:
        """Why there is no connection, and what to do. None while connected, and before the first attempt ends."""
        return self._connection.error

    @property
    def dropped(self) -> int:
        """How many messages were not sent because the broker was away or too slow."""
        return self._connection.dropped

    def wait_until_connected(self) -> None:
        """Wait for the first attempt to connect, and raise UserError if it failed."""
        self._connection.wait_until_connected()

    def publish(self, event: Event) -> None:
        if self._lossless and (self.dropped or not self._connection.drain(MAX_BACKLOG // 4, _REPLAY_TIMEOUT_S)):
            raise self._lost()
        with self._lock:
            if isinstance(event, Health):
                self._connection.send(self._topics.health, health_json(event))
                self._do_what_is_due(event)
            elif event.device not in self._site.devices:
                return  # a late event must not bring back a device that was just removed
            elif isinstance(event, Position):
                self._connection.send(self._topics.device(event.device, "position"), position_json(event))
                self._replace_old_zone(event.device, event.zone)
                if self._settings.discovery:
                    self._latest[event.device] = event
                    self._summarize(event.device)
            elif isinstance(event, ZoneChange):
                self._retain(event.device, "zone", event.zone or "")
            else:
                self._set_availability(event)

    def update_site(self, site: Site) -> None:
        """Announce what is new in site.toml, and remove what is gone from the broker and from Home Assistant."""
        renamed = Topics(site.name).root != self._topics.root
        with self._lock:
            for device in [name for name in self._site.devices if renamed or name not in site.devices]:
                self._forget(device)
            configs = {} if renamed else self._configs_of(site)
            for topic in [*self._configs, *(topic for topic in configs if topic not in self._configs)]:
                if configs.get(topic) != self._configs.get(topic):
                    self._connection.send(topic, configs.get(topic, ""), retain=True)
            if not renamed:
                self._site, self._configs = site, configs
                self._expect_devices()
                return
        self._connection.close(_STOP_TIMEOUT_S)  # a connection's will cannot be changed
        self._start(site)
        self.__enter__()

    def _announce(self) -> None:
        """A broker that restarted may have forgotten everything."""
        with self._lock:
            for topic, payload in (self._configs | self._states | {self._topics.status: "online"}).items():
                self._connection.send(topic, payload, retain=True)
            self._expect_devices()
            prefix, root = self._settings.discovery_prefix, self._topics.root
            self._connection.subscribe(self._topics.status)
            if self._settings.discovery:
                self._connection.subscribe(f"{prefix}/status")
            if not self._lossless:  # a replay may know fewer devices than the service that owns these topics
                for topic in (f"{root}/+/availability", f"{root}/+/zone"):
                    self._connection.subscribe(topic)
                self._connection.subscribe(discovery.config_topic(self._site, prefix, "+"))

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        with self._lock:
            if topic == self._topics.status:
                if payload == b"offline":  # the late will of an earlier run, or the end of a replay
                    self._connection.send(topic, "online", retain=True)
            elif topic == f"{self._settings.discovery_prefix}/status":
                if payload == b"online" and not retained:
                    for config_topic, config in self._configs.items():
                        self._connection.send(config_topic, config, retain=True)
                    self._repeat_at_s = self._clock() + _SETTLE_S
            elif retained and topic not in self._configs:
                self._inherit(topic, payload)

    def _inherit(self, topic: str, payload: bytes) -> None:
        """Clear what an earlier run left of things that are gone, and give a sleeping device its time."""
        leaf = topic.rpartition("/")[2]
        device = next((name for name in self._site.devices if self._topics.device(name, leaf) == topic), None)
        if device is None:
            self._connection.send(topic, "", retain=True)
        elif (leaf, payload) == ("availability", b"online") and device in self._offline_at_s:
            self._offline_at_s[device] = self._clock() + self.offline_after_s
        elif leaf == "zone" and topic not in self._states:
            self._old_zones.add(device)

    def _replace_old_zone(self, device: str, zone: str | None) -> None:
        if device in self._old_zones and self._topics.device(device, "zone") not in self._states:
            self._retain(device, "zone", zone or "")

    def _expect_devices(self) -> None:
        """Start the wait for unheard devices, and have the summaries repeated once new entities listen."""
        self._repeat_at_s = settled_s = self._clock() + _SETTLE_S
        for device in self._site.devices:
            if self._topics.device(device, "availability") not in self._states:
                self._offline_at_s[device] = max(settled_s, self._offline_at_s.get(device, settled_s))

    def _do_what_is_due(self, health: Health) -> None:
        now_s = self._clock()
        if not self.connected:
            return
        for device in [name for name, due_s in self._offline_at_s.items() if due_s <= now_s and not self._lossless]:
            self._set_availability(Availability(device, online=False))
            self._replace_old_zone(device, None)
        if not self._settings.discovery:
            return
        if self._repeat_at_s <= now_s:
            self._repeat_at_s, self._summaries, self._unsummarized = math.inf, {}, set(self._latest)
        for device in list(self._unsummarized):
            self._summarize(device)
        states = health.model_fits, [(name, receiver.state) for name, receiver in health.receivers.items()]
        sent_s, sent = self._summaries.get(self._topics.summary, (-math.inf, None))
        if now_s - sent_s >= (discovery.HEALTH_INTERVAL_S if states == sent else discovery.POSITION_INTERVAL_S):
            self._summaries[self._topics.summary] = now_s, states
            self._connection.send(self._topics.summary, discovery.health_summary(health))

    def _summarize(self, device: str, interval_s: float = discovery.POSITION_INTERVAL_S) -> None:
        topic, now_s = self._topics.device(device, "summary"), self._clock()
        sent_s, sent = self._summaries.get(topic, (-math.inf, None))
        if now_s - sent_s < interval_s:
            self._unsummarized.add(device)
            return
        self._unsummarized.discard(device)
        if (summary := discovery.position_summary(self._latest[device])) != sent:
            self._summaries[topic] = now_s, summary
            self._connection.send(topic, summary)

    def _set_availability(self, event: Availability) -> None:
        self._offline_at_s.pop(event.device, None)
        self._retain(event.device, "availability", "online" if event.online else "offline")

    def _retain(self, device: str, leaf: str, payload: str) -> None:
        topic = self._topics.device(device, leaf)
        if self._states.get(topic) != payload:
            self._states[topic] = payload
            self._connection.send(topic, payload, retain=True)

    def _forget(self, device: str) -> None:
        for leaf in ("availability", "zone"):
            self._states.pop(self._topics.device(device, leaf), None)
            self._connection.send(self._topics.device(device, leaf), "", retain=True)
        self._summaries.pop(self._topics.device(device, "summary"), None)
        self._offline_at_s.pop(device, None)
        self._latest.pop(device, None)
        self._unsummarized.discard(device)
        self._old_zones.discard(device)

    def _configs_of(self, site: Site) -> dict[str, str]:
        return discovery.discovery_configs(site, self._settings.discovery_prefix) if self._settings.discovery else {}

    def _lost(self) -> UserError:
        cause = "the broker went away or stalled, so it did not get every message"
        return UserError(self._connection.broker, cause, "Check the broker, then run the command again.")
