from edge.box.mqtt import MqttSettings
from edge.mqtt.publisher import Publisher
from edge.site import site_toml
from edge.tracking.events import Availability, ZoneChange
from tests.broker import Broker
from tests.commands import run
from tests.mqtt.events import STATUS, flat


def test_a_box_that_is_taken_down_leaves_no_zone_on_the_broker(tmp_path):
    site = flat()
    device = next(iter(site.devices))
    with Broker(tmp_path) as broker:
        with Publisher(site, MqttSettings(broker=broker.url), lossless=True) as publisher:
            publisher.publish(Availability(device, online=True))
            publisher.publish(ZoneChange(device, "kitchen"))
        assert "kitchen" in broker.retained().values()
        (tmp_path / "site.toml").write_text(site_toml(site))
        (tmp_path / "edge.toml").write_text(f'[mqtt]\nbroker = "{broker.url}"\n')
        run("edge", "provision", "withdraw", "--state", tmp_path)
        assert broker.retained() == {STATUS: "offline"}
