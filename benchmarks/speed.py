"""Every short speed figure in one run, with the peer's where there is one. See docs/speed.md.

    python -m benchmarks.speed STATE

STATE holds a model of `trainer simulate SITE`. Install csiread for the ratios of decoding.
"""

import json
import sys

from benchmarks import decode, locator
from benchmarks.scale import timed
from edge.model.state import State

if __name__ == "__main__":
    figures = {"edge --help [s]": min(timed("edge", "--help")[0] for _ in range(5))}
    print(json.dumps(figures | locator.measure(State(sys.argv[1])) | decode.measure(), indent=1, ensure_ascii=False))
