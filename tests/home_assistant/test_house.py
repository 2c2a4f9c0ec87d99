"""The manual, followed for a house of two storeys: from an empty box, by a stroll, to Home Assistant.

The stroll is walked at its real pace, so this takes about ten minutes. Like the installer's journey, it needs root.
"""

import math
import os
import re
import subprocess
import time

from edge.radio import format_mac
from tests.home_assistant.running import HomeAssistant
from tests.provisioning.test_journey import Installation, on_page
from tests.standins.ssh import SshReceiver
from trainer.simulate import DEVICE_MAC, Simulation, Transmitter, house, walking

RATE_HZ = 10  # the box's pings
PLACE = r"x=(-?[\d.]+\d) y=(-?[\d.]+\d)"


class House(Installation):
    def plug_in_receivers(self, keys):
        receivers = {name: SshReceiver(self.folder / name, keys, bare=True) for name in self.simulation.radios}
        self.routers = {name: self.enter_context(receiver) for name, receiver in receivers.items()}
        return self.routers.values()

    def stroll(self):
        """Go wherever `edge survey --stroll` says. Returns all that it said."""
        line, pipe, said = self.box.ssh_line(on_page("edge survey --stroll")), subprocess.PIPE, []
        with subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:
            for sentence in process.stdout:
                said.append(sentence)
                assert "".join(said).count("Not saved") < 5, said[-5:]
                if found := re.match(rf"Stand at {PLACE} on (\w+)", sentence):
                    here = float(found[1]), float(found[2]), self.simulation.scene.floors[found[3]].elevation_m
                    self.stand(here, rate_hz=RATE_HZ)
                    time.sleep(0.5)
                elif found := re.match(rf"Walk .* to {PLACE}", sentence):
                    start, here = here, (float(found[1]), float(found[2]), here[2])
                    self.play([Transmitter(walking([start, here]), rate_hz=RATE_HZ)], math.dist(start, here) + 3)
                    time.sleep(math.dist(start, here) + 0.2)
                if sentence.startswith(("Stand", "Walk", "No corner is left")):
                    process.stdin.write("\n")
        return "".join(said)


def test_from_an_empty_box_to_home_assistant(tmp_path):
    with House(tmp_path, Simulation(house())) as site:
        site.unpack()
        site.stand((2, 2), rate_hz=RATE_HZ)
        site.playbook("ansible-playbook site.yml")
        assert "points to" in site.box.run(on_page("edge init"))
        site.box.run(f"{on_page('edge enrol phone')} {format_mac(DEVICE_MAC)}")
        site.box.run(on_page("edge doctor"))
        assert "100% of ground, 100% of upper is covered" in site.stroll()
        site.play()
        site.playbook("ansible-playbook fetch.yml")
        site.on_desk("trainer train sites/flat --out sites/flat/model")
        site.on_desk("trainer export sites/flat/model --out sites/flat/site.bundle")
        site.playbook("ansible-playbook deploy.yml")

        secrets = site.desk.kit / "secrets/flat"
        with HomeAssistant(os.environ["HASS_PROGRAM"], tmp_path / "hass") as hass:
            login = {"username": "subscriber", "password": (secrets / "mqtt/subscriber").read_text().strip()}
            hass.add_broker(secrets / "mqtt-authority.crt", broker=site.box.address, port=8883, **login)
            hass.add_person("Ada", "device_tracker.phone")
            scene = site.simulation.scene
            # The phone jumps from room to room, so now and then it passes for two until that doubt has faded.
            for floor, storey in scene.floors.items():
                for zone, xy_m in zip(storey.zones, [(4.1, 3.5), (2, 1.5), (1.7, 5.5), (7.3, 3)], strict=True):
                    site.stand((*xy_m, storey.elevation_m), rate_hz=RATE_HZ)
                    occupancy = {
                        f"binary_sensor.{name}_occupancy": "on" if name == zone else "off" for name in scene.zones
                    }
                    hass.wait_for(
                        occupancy | {"sensor.phone_floor": floor, "sensor.phone_zone": zone, "person.ada": "home"}
                    )
                    position = site.position()
                    assert position["z"] == storey.elevation_m + 1
                    assert math.dist((position["x"], position["y"]), xy_m) < 1
            floors = [state for entity, state in hass.changes if entity == "sensor.phone_floor"]
            assert [state for state in floors if state in scene.floors] == ["ground", "upper"]
