"""What happens to a running locator, played on the project's own simulator. The tests hold these to their limits.

    python -m benchmarks.scenarios STATE

STATE holds a model of `trainer simulate SITE`, adapted on SITE/support.
"""

import sys

import numpy as np

from edge.model.state import State
from tests.stage import Outcome, Stage


def main(folder: str) -> None:
    model = State(folder).model()
    site = State(folder).site(model)

    def show(label: str, *outcomes: Outcome, after_s: float = 0.0) -> None:
        errors = np.hstack([each.errors_m(after_s) for each in outcomes])
        radii = np.hstack([each.radii_m(after_s) for each in outcomes])
        print(f"| {label} | {errors.mean():.2f} | {np.median(radii):.2f} | {np.mean(errors <= radii):.0%} |")

    print("| A walk of 20 s | Mean error [m] | Median radius [m] | Within radius |\n| --- | --- | --- | --- |")
    show("As surveyed", Stage(model, site).walk(20))
    show("A phone 10 dB weaker", Stage(model, site).walk(20, power_dbm=2))
    show("Only 20 MHz frames", Stage(model, site).walk(20, narrow_share=1))
    stage = Stage(model, site)
    stage.simulation.silent = {"ap2"}
    show("One receiver silent", stage.walk(20))
    for label, anchors, receivers in (
        ("All receivers", site.anchors, ()),
        ("Without an anchor, one receiver", {}, ("ap2",)),
    ):
        stage = Stage(model, site.model_copy(update={"anchors": anchors}))
        stage.walk(3)
        stage.cut_power(*receivers)
        show(f"{label} restarted, from 5 s on", stage.walk(20), after_s=5)
    stage = Stage(model, site)
    places_m = np.array(stage.simulation.scene.route_m)
    single = []
    for place_m in np.linspace(places_m, np.roll(places_m, 1, axis=0), 6, endpoint=False).reshape(-1, 2):
        single.append(stage.stand(tuple(place_m), 0.5, rate_hz=2, narrow_share=1))
        stage.simulation.elapsed_s += 30
    show("One 20 MHz frame every 30 s", *single)


if __name__ == "__main__":
    main(sys.argv[1])
