"""Turns the locator's events into MQTT messages, and keeps the broker's retained state true."""

import math
import threading
import time
from collections.abc import Callable, Collection
from typing import Self

from edge.box.mqtt import MqttSettings
from edge.errors import UserError
from edge.health.report import Health
from edge.mqtt import discovery
from edge.mqtt.connection import MAX_BACKLOG, Connection
from edge.mqtt.courier import Courier
from edge.mqtt.memory import Memory, Published
from edge.mqtt.messages import STATE_LEAVES, Topics, health_json, occupancy_json, position_json
from edge.site.settings import Site
from edge.tracking.events import Event, Position, ZoneChange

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
        memory: of earlier publishers. What it knows of a device counts before what the broker retains.
        hearing: whether the box can hear devices at all. `set_hearing` changes it.
        clock: monotonic seconds.
    """

    def __init__(
        self,
        site: Site,
        settings: MqttSettings,
        *,
        lossless: bool = False,
        offline_after_s: float = 300.0,
        memory: Memory | None = None,
        hearing: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._lossless, self.offline_after_s, self._clock = settings, lossless, offline_after_s, clock
        self._memory, self._hearing = memory or Memory(), hearing
        self._lock = threading.RLock()  # against the connection's callbacks
        self._start(site)

    def _start(self, site: Site) -> None:
        self._site, self._topics = site, Topics(site.name)
        self._configs = self._configs_of(site)
        known = self._memory.published.devices
        self._states = {name: dict(known.get(name, {})) for name in site.devices}  # retained payloads, by leaf
        for states in self._states.values():
            self._clear_unknown_places(states)
        # Until something is known of every device, a count would call rooms empty that are not.
        self._counting = self._lossless or all("availability" in states for states in self._states.values())
        self._left_over = self._memory.published.topics - self._retained().keys() - self._occupancy().keys()
        self._overwritten: dict[str, str] = {}  # the latest payloads that came on our retained topics
        self._awaited_s = dict.fromkeys(site.devices, self._clock())  # since when, for devices with no event yet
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
                if self._awaited_s.pop(event.device, None) is not None and "zone" in self._states[event.device]:
                    self._set_state(event.device, "zone", event.zone or "")
                if (event.floor or "") != self._states[event.device].get("floor", ""):
                    self._set_state(event.device, "floor", event.floor or "")
                if self._settings.discovery:
                    self._latest[event.device] = event
                    self._summarize(event.device)
            elif isinstance(event, ZoneChange):
                self._set_state(event.device, "zone", event.zone or "")
            else:
                self._awaited_s.pop(event.device, None)
                self._set_availability(event.device, event.online)

    def send_waiting(self, courier: Courier) -> None:
        courier.send(self._connection, self._topics)

    def set_hearing(self, hearing: bool) -> None:
        """While the box is deaf, its status is `offline`, and silence says nothing about a device."""
        with self._lock:
            if hearing != self._hearing:
                self._hearing = hearing
                self._await_devices()
                self._retain(self._topics.status, self._status())

    def update_site(self, site: Site) -> None:
        """Announce what is new in site.toml, and remove what is gone from the broker and from Home Assistant."""
        if Topics(site.name).root != self._topics.root:
            self._connection.close(_STOP_TIMEOUT_S)  # a connection's will cannot be changed
            self.remember()
            self._start(site)
            self.__enter__()
            return
        with self._lock:
            before, old_zones, counted = self._retained(), self._site.zones, self._occupancy()
            self._site, self._configs = site, self._configs_of(site)
            for device in self._states.keys() - site.devices.keys():
                self._forget(device)
            for device in site.devices.keys() - self._states.keys():
                self._states[device], self._awaited_s[device] = {}, self._clock()
            for states in self._states.values():
                if (zone := states.get("zone", "")) in old_zones and zone not in site.zones:
                    states["zone"] = next((new for new, same in site.zones.items() if same == old_zones[zone]), "")
                self._clear_unknown_places(states)
            after = self._retained()
            before |= {topic: counted[topic] for topic in counted.keys() - self._occupancy().keys()}
            for topic in before | after:
                if after.get(topic) != before.get(topic):
                    self._retain(topic, after.get(topic, ""))
            self._repeat_at_s = self._clock() + _SETTLE_S  # once new entities listen

    def remember(self) -> None:
        """Bring the memory up to date."""
        with self._lock:
            zones = map(self._topics.occupancy, self._site.zones)
            topics = frozenset({*self._configs, *self._device_topics(), *zones, self._topics.status, *self._left_over})
            self._memory.published = Published(devices=self._states, topics=topics)

    def withdraw(self) -> None:
        """Before leaving this broker for good: it is not to go on telling where people were."""
        with self._lock:
            for topic in self._device_topics() | self._occupancy():
                self._retain(topic, "")

    def _status(self) -> str:
        return "online" if self._hearing else "offline"

    def _device_topics(self) -> dict[str, str]:
        topic = self._topics.device
        return {topic(name, leaf): value for name, states in self._states.items() for leaf, value in states.items()}

    def _occupancy(self, *zones: str) -> dict[str, str]:
        """Of these zones, or else of all."""
        present: dict[str, list[str]] = {zone: [] for zone in zones or self._site.zones}
        for name, states in self._states.items():
            if (devices := present.get(states.get("zone", ""))) is not None:
                devices.append(name)
        return {self._topics.occupancy(zone): occupancy_json(sorted(devices)) for zone, devices in present.items()}

    def _retained(self) -> dict[str, str]:
        """All that the broker should retain. The status is last, as it vouches for the rest."""
        occupancy = self._occupancy() if self._counting else {}
        return self._configs | self._device_topics() | occupancy | {self._topics.status: self._status()}

    def _announce(self) -> None:
        """A broker that restarted may have forgotten everything."""
        with self._lock:
            for topic, payload in (dict.fromkeys(self._left_over, "") | self._retained()).items():
                self._retain(topic, payload)
            self._left_over = frozenset()
            self._await_devices()
            prefix, root = self._settings.discovery_prefix, self._topics.root
            self._connection.subscribe(self._topics.status)
            if self._settings.discovery:
                self._connection.subscribe(f"{prefix}/status")
            if not self._lossless:  # a replay may know fewer devices than the service that owns these topics
                for topic in (*(f"{root}/+/{leaf}" for leaf in STATE_LEAVES), f"{root}/zones/+/occupancy"):
                    self._connection.subscribe(topic)
                self._connection.subscribe(discovery.config_topic(self._site, prefix, "+"))

    def _receive(self, topic: str, content: bytes, retained: bool) -> None:
        payload = content.decode(errors="replace")
        with self._lock:
            if topic == f"{self._settings.discovery_prefix}/status":
                if payload == "online" and not retained:
                    for config_topic, config in self._configs.items():
                        self._retain(config_topic, config)
                    self._repeat_at_s = self._clock() + _SETTLE_S
            elif topic == self._topics.status and payload == "offline" and self._hearing:
                self._retain(topic, "online")  # the late will of an earlier run, or the end of a replay
            elif retained:
                self._inherit(topic, payload)
            else:
                self._overwritten[topic] = payload

    def _inherit(self, topic: str, payload: str) -> None:
        """Take over what only the broker knows of a device, and clear what is left of things that are gone."""
        leaf = topic.rpartition("/")[2]
        device = next((name for name in self._awaited_s if self._topics.device(name, leaf) == topic), None)
        if device and payload in self._possible(leaf) and leaf not in self._states[device]:
            self._states[device][leaf] = payload
            self._recount(payload if leaf == "zone" else "")
        self._overwritten[topic] = payload

    def _possible(self, leaf: str) -> Collection[str]:
        return self._site.zones if leaf == "zone" else self._site.floors if leaf == "floor" else ("online", "offline")

    def _clear_unknown_places(self, states: dict[str, str]) -> None:
        states |= {leaf: "" for leaf, payload in states.items() if payload not in self._possible(leaf)}

    def _mend(self, found: dict[str, str]) -> None:
        wanted, undecided = self._retained(), {} if self._counting else self._occupancy()
        for topic, payload in found.items():
            if payload != wanted.get(topic, "") and topic not in undecided:
                self._retain(topic, wanted.get(topic, ""))

    def _await_devices(self) -> None:
        """Start the wait for unheard devices anew, and have the summaries repeated once new entities listen."""
        self._awaited_s = dict.fromkeys(self._awaited_s, self._clock())
        self._repeat_at_s = self._clock() + _SETTLE_S

    def _give_up_on_the_unheard(self, now_s: float) -> None:
        for device, since_s in list(self._awaited_s.items()):
            states = self._states[device]
            if now_s - since_s >= (self.offline_after_s if states.get("availability") == "online" else _SETTLE_S):
                del self._awaited_s[device]
                self._set_availability(device, online=False)

    def _do_what_is_due(self, health: Health) -> None:
        now_s = self._clock()
        if not self.connected:
            return
        if self._overwritten:  # not at once, or two locators of one site would flood the broker
            found, self._overwritten = self._overwritten, {}
            self._mend(found)
        if self._hearing and not self._lossless:
            self._give_up_on_the_unheard(now_s)
        if not self._counting and all("availability" in states for states in self._states.values()):
            self._counting = True
            self._recount(*self._site.zones)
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

    def _set_state(self, device: str, leaf: str, payload: str) -> None:
        if (before := self._states[device].get(leaf)) != payload:
            self._states[device][leaf] = payload
            self._retain(self._topics.device(device, leaf), payload)
            if leaf == "zone":
                self._recount(payload, before or "")  # the new zone first, so that nobody is nowhere in between

    def _set_availability(self, device: str, online: bool) -> None:
        self._set_state(device, "availability", "online" if online else "offline")
        for leaf in () if online else self._states[device].keys() - {"availability"}:
            self._set_state(device, leaf, "")

    def _recount(self, *zones: str) -> None:
        if self._counting and (drawn := [zone for zone in zones if zone in self._site.zones]):
            for topic, payload in self._occupancy(*drawn).items():
                self._retain(topic, payload)

    def _retain(self, topic: str, payload: str) -> None:
        self._overwritten.pop(topic, None)
        self._connection.send(topic, payload, retain=True)

    def _forget(self, device: str) -> None:
        del self._states[device]
        self._summaries.pop(self._topics.device(device, "summary"), None)
        self._awaited_s.pop(device, None)
        self._latest.pop(device, None)
        self._unsummarized.discard(device)

    def _configs_of(self, site: Site) -> dict[str, str]:
        return discovery.discovery_configs(site, self._settings.discovery_prefix) if self._settings.discovery else {}

    def _lost(self) -> UserError:
        cause = "the broker went away or stalled, so it did not get every message"
        return UserError(self._connection.broker, cause, "Check the broker, then run the command again.")
