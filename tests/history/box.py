"""The daemon's sinks on a state folder, fed with scripted events in place of a locator's."""

import time

from edge.box import Box
from edge.live.sinks import Sinks
from edge.model.state import State
from edge.site import load_site, site_toml
from edge.tracking.events import Availability, ZoneChange
from edge.view.handle import Live, Setup
from tests.broker import wait_until
from tests.mqtt.events import flat, health, position


def new_state(folder, site=None):
    folder.mkdir(exist_ok=True)
    (folder / "site.toml").write_text(site_toml(site or flat("Zoë", "bo")))
    return folder


class ScriptedBox(Sinks):
    def __init__(self, state, url=None, offline_after_s=300, replaying=False):
        self.box = Box(mqtt={"broker": url}, locator={"offline_after_s": offline_after_s})
        self.live = Live(State(state), Setup(load_site(state), None, self.box), replaying=replaying)
        super().__init__(self.live, url if replaying else None)

    def move(self, zone, device="Zoë", time_s=None, **more):
        found = position(device=device, zone=zone, time_s=time_s or time.time(), **more)
        self.publish([Availability(device, online=True), found, ZoneChange(device, zone)])

    def until(self, condition):
        """Go on reporting health, as a locator does."""
        return wait_until(lambda: (self.publish([health()]), condition())[1], 30)

    def reload(self):
        self.live.reconfigure(Setup(load_site(self.live.state.folder), None, self.box))
        self.reconfigure()
