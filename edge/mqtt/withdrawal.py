"""Clears what a box that is taken down has left on its broker, which would go on telling where people were."""

from contextlib import closing

from edge.box import load_box
from edge.errors import UserError
from edge.model.state import State
from edge.mqtt.connection import Connection
from edge.mqtt.discovery import discovery_configs
from edge.mqtt.memory import MEMORY_FILE, Memory
from edge.mqtt.messages import STATE_LEAVES, Topics
from edge.site import load_site

_TIMEOUT_S = 10.0


def withdraw_site(state: State) -> bool:
    """With the locator stopped. Only `status` stays, as `offline`. Returns whether there is a broker."""
    settings, site = load_box(state.folder).mqtt, load_site(state.site_file)
    if not settings.broker:
        return False
    topics = Topics(site.name)
    retained = {topics.device(name, leaf) for name in site.devices for leaf in STATE_LEAVES}
    retained |= {topics.occupancy(zone) for zone in site.zones}
    with closing(Memory(state.folder / MEMORY_FILE)) as memory:
        retained |= memory.published.topics | discovery_configs(site, settings.discovery_prefix).keys()
    connection = Connection(settings, topics.status, lambda: None, lambda *_: None)
    connection.open()
    try:
        connection.wait_until_connected()
        for topic in sorted(retained):
            connection.send(topic, "", retain=True)
    finally:
        delivered = connection.close(_TIMEOUT_S)
    if not delivered:
        raise UserError(connection.broker, "the broker went away, and may still retain zones", "Run it again.")
    (state.folder / MEMORY_FILE).unlink(missing_ok=True)
    return True
