"""Home Assistant: the configs that make it show a site, and the slow summaries that its entities read.

It stores every change of every entity, so they do not read the position and health topics themselves.
"""

from typing import Any, get_args

from edge.health.report import Health, ReceiverState
from edge.mqtt.messages import Topics, rounded, to_json
from edge.site.names import topic_name
from edge.site.settings import Site
from edge.tracking.events import Position

POSITION_INTERVAL_S = 10.0
HEALTH_INTERVAL_S = 60.0

Entities = dict[str, dict[str, Any]]


def config_topic(site: Site, prefix: str, thing: str) -> str:
    """The site has a node of its own, so that `thing` = "+" finds its configs and no others."""
    return f"{prefix}/device/envcoloc-{topic_name(site.name)}/{thing}/config"


def discovery_configs(site: Site, prefix: str) -> dict[str, str]:
    """Payload by topic: one Home Assistant device for the site, and for each tracked device, zone and receiver."""
    topics = Topics(site.name)
    things = [("site", site.name, "Locator", _site_entities(topics))]
    things += [(f"device-{topic_name(n)}", n, "Tracked device", _device_entities(site, n)) for n in site.devices]
    things += [(f"zone-{topic_name(n)}", n, "Zone", _zone_entities(topics, n)) for n in site.zones]
    things += [(f"receiver-{topic_name(n)}", n, "Receiver", _receiver_entities(topics, n)) for n in site.receivers]
    configs = {}
    for thing, name, model, entities in things:
        identifier = f"{topics.root}/{thing}"
        components = {
            key: {"platform": "sensor", "unique_id": f"{identifier}/{key}", "availability": [{"topic": topics.status}]}
            | entity
            for key, entity in entities.items()
        }
        device = {"identifiers": [identifier], "name": name, "manufacturer": "EnvCoLoc", "model": model}
        config = {"device": device, "origin": {"name": "EnvCoLoc"}, "components": components}
        configs[config_topic(site, prefix, thing)] = to_json(config)
    return configs


def position_summary(position: Position) -> str:
    """To a tenth of a metre, so that a device at rest changes little."""
    return to_json({key: rounded(getattr(position, key), 1) for key in ("x", "y", "accuracy_m")})


def health_summary(health: Health) -> str:
    """Receivers are by topic name here, which is safe inside a template."""
    receivers = {
        topic_name(name): {"state": each.state, "frame_rate_hz": rounded(each.frame_rate_hz, 0)}
        for name, each in health.receivers.items()
    }
    return to_json({"receivers": receivers, "model_fits": health.model_fits})


def _site_entities(topics: Topics) -> Entities:
    return {
        "needs_adapting": {
            "platform": "binary_sensor",
            "name": "Needs adapting",
            "device_class": "problem",
            "state_topic": topics.summary,
            "value_template": "{{ {true: 'OFF', false: 'ON'}.get(value_json.model_fits) }}",
        }
    }


def _device_entities(site: Site, name: str) -> Entities:
    topics = Topics(site.name)
    availability = topics.device(name, "availability")
    while_heard = {"availability": [{"topic": topics.status}, {"topic": availability}], "availability_mode": "all"}
    entities: Entities = {
        "presence": {
            "platform": "binary_sensor",
            "name": "Presence",
            "device_class": "presence",
            "state_topic": availability,
            "payload_on": "online",
            "payload_off": "offline",
        },
        "tracker": {
            "platform": "device_tracker",
            "name": None,  # the device's own
            "source_type": "router",
            "state_topic": availability,
            "payload_home": "online",
            "payload_not_home": "offline",
        },
    }
    for leaf, icon in [("zone", "mdi:floor-plan"), *([("floor", "mdi:stairs")] if site.floors else [])]:
        entities[leaf] = {
            "name": leaf.capitalize(),
            "icon": icon,
            "state_topic": topics.device(name, leaf),
            "value_template": "{{ value or None }}",
            **while_heard,
        }
    for key, label in (("x", "X"), ("y", "Y"), ("accuracy_m", "Accuracy")):
        entities[key] = {
            "name": label,
            "device_class": "distance",
            "unit_of_measurement": "m",
            "enabled_by_default": False,  # or Home Assistant would record where everyone was
            "suggested_display_precision": 1,
            "state_topic": topics.device(name, "summary"),
            "value_template": f"{{{{ value_json.{key} }}}}",
            **while_heard,
        }
    return entities


def _zone_entities(topics: Topics, name: str) -> Entities:
    # An empty payload takes the zone off the broker, and is no JSON.
    return {
        "occupancy": {
            "platform": "binary_sensor",
            "name": "Occupancy",
            "device_class": "occupancy",
            "state_topic": topics.occupancy(name),
            "value_template": "{{ ('ON' if value_json.count else 'OFF') if value else None }}",
        },
        "count": {
            "name": "Count",
            "icon": "mdi:account-group",
            "state_class": "measurement",
            "state_topic": topics.occupancy(name),
            "value_template": "{{ value_json.count if value else None }}",
        },
    }


def _receiver_entities(topics: Topics, name: str) -> Entities:
    def entity(key: str, **settings: Any) -> dict[str, Any]:
        template = f"{{{{ value_json.receivers.get('{topic_name(name)}', {{}}).get('{key}') }}}}"
        return {"state_topic": topics.summary, "value_template": template, "entity_category": "diagnostic", **settings}

    return {
        "state": entity("state", name="State", device_class="enum", options=list(get_args(ReceiverState))),
        "frame_rate": entity("frame_rate_hz", name="Frame rate", device_class="frequency", unit_of_measurement="Hz"),
    }
