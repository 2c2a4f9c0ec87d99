"""A real Mosquitto on loopback, for any test that needs a broker.

with Broker(tmp_path) as broker:
    inbox = broker.subscribe("envcoloc/#")
    ...  # publish to broker.url
    assert inbox.wait_for("envcoloc/lab/status", "online")
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections import namedtuple

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

Message = namedtuple("Message", "topic payload retained time")


def wait_until(condition, timeout_s=10.0):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout_s} s"
        time.sleep(0.01)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Broker:
    """`url` admits anyone. With `guarded` lines of Mosquitto's settings, `guarded_port` is a listener under them.

    It keeps nothing on disk, so a restart forgets the retained messages.
    """

    def __init__(self, folder, guarded=None):
        self.port, self.guarded_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        self._process, self._inboxes = None, []
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 0"]
        lines += ["set_tcp_nodelay true"]
        if guarded:
            lines += [f"listener {self.guarded_port} 127.0.0.1", *guarded]
        self._config.write_text("\n".join([*lines, f"listener {self.port} 127.0.0.1", "allow_anonymous true", ""]))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        for inbox in self._inboxes:
            inbox.close()

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            pytest.skip("mosquitto is not installed")
        with self._log.open("a") as log:
            self._process = subprocess.Popen([program, "-c", self._config], stdout=log, stderr=log)
        wait_until(self._listens)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.kill()
        self.start()

    def freeze(self):
        """Keep the sockets open, and stop reading them."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def subscribe(self, topic="#"):
        """An inbox that is subscribed on return, and subscribes again after a restart."""
        self._inboxes.append(Inbox(self.port, topic))
        return self._inboxes[-1]

    def publish(self, topic, payload, retain=False):
        with Inbox(self.port, "unused") as inbox:
            inbox.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(10)

    def retained(self):
        """Payload by topic of what a new subscriber is given."""
        with Inbox(self.port, "#") as inbox:
            inbox.client.publish("end-of-retained", "", qos=1).wait_for_publish(10)
            inbox.wait_for("end-of-retained")
            return {message.topic: message.payload for message in inbox.messages if message.retained}

    def _listens(self):
        assert self._process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Inbox:
    """`messages` holds all that came, with the Unix time of each arrival."""

    def __init__(self, port, topic):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.on_connect = lambda client, *_: client.subscribe(topic)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(
            Message(message.topic, message.payload.decode(), message.retain, time.time())
        )
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def wait_for(self, topic, payload=None, count=1, timeout_s=10.0):
        """The payloads on a topic, once there are `count` of them (or of this `payload`)."""
        wait_until(lambda: sum(payload in (None, each) for each in self.payloads(topic)) >= count, timeout_s)
        return self.payloads(topic)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running
