"""CPU time to load a scan and describe its links: python -m benchmarks.fresnel [--points N] [--fill surfaces|volume]"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.sites import write_dense_scan
from trainer.scan import load_scan
from trainer.simulate import Simulation, random_points, room

SIZE_M = (12.0, 8.0)


def measure(points: int = 10_000_000, fill: str = "surfaces") -> dict[str, float]:
    """On a simulated room's surfaces, or, as the worst case, with points all through its air."""
    scene, rng = room(size_m=SIZE_M), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_dense_scan(folder, scene, points, fill)
        start = time.process_time()
        scan = load_scan(folder, Simulation(scene).site())
        results = {"points": points, "load_s": time.process_time() - start}
    assert scan is not None
    for links in (300, 10_002):
        xy_m = random_points(scene, links // len(scene.mounts), rng)
        start = time.process_time()
        zones = scan.zones(xy_m)
        results[f"{links}_links_s"] = time.process_time() - start
    results["share_of_zones_with_points"] = float(zones.proportions.any(axis=2).mean())
    results["peak_memory_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000_000)
    parser.add_argument("--fill", choices=["surfaces", "volume"], default="surfaces")
    for key, value in measure(**vars(parser.parse_args())).items():
        print(f"{key:28}{value:.4g}")
