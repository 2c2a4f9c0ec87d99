"""`edge run`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import StateOption

log = logging.getLogger(__name__)


def run(
    state: StateOption,
    replay: Annotated[Path, typer.Option(help="A folder of <receiver>.pcap to play instead of listening.")],
    speed: Annotated[float, typer.Option(min=0, help="Of a replay; 0 is as fast as possible.")] = 1.0,
    broker: Annotated[str | None, typer.Option(help="mqtt://HOST[:PORT], instead of the one in edge.toml.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each position message as a line.")] = False,
) -> None:
    """Locate the enrolled devices, and publish their positions."""
    from contextlib import nullcontext

    from edge.box import load_box
    from edge.model.state import State
    from edge.mqtt.messages import position_json
    from edge.mqtt.publisher import Publisher
    from edge.site import load_recording
    from edge.tracking.events import Position
    from edge.tracking.locator import Locator
    from edge.tracking.replay import errors_m, replay_events

    box, model = load_box(state), State(state).model()
    site = State(state).site(model)
    recording, positions = load_recording(replay, site), []
    with Publisher(site, box.mqtt.with_broker(broker), lossless=True) if broker else nullcontext() as publisher:
        for event in replay_events(Locator(model, site, box.locator), recording, speed):
            if publisher:
                publisher.publish(event)
            if isinstance(event, Position):
                positions.append(event)
                if as_json:
                    print(position_json(event), flush=True)
    if recording.truth is not None:
        log.info("Mean error %.2f m over %d positions.", errors_m(positions, recording.truth).mean(), len(positions))
