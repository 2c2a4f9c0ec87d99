"""Fuzzes one parser, guided by coverage: python -m tests.fuzz capture|message|archive|bundle SECONDS

It needs `pip install atheris`. An input that crashes, takes 20 s or needs 1 GB is saved in the current folder.
"""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edge", "zipfile"]):
    from tests.fuzz import targets

name, seconds = sys.argv[1:]
target = getattr(targets, name)
logging.disable()
warnings.simplefilter("ignore", RuntimeWarning)  # absurd numbers overflow
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(targets.SEEDS[target]()):
        Path(corpus, str(number)).write_bytes(seed)
    longest = 32 if target is targets.bundle else 30_000
    limits = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20", "-rss_limit_mb=1000"]
    atheris.Setup([sys.argv[0], corpus, *limits], target)
    atheris.Fuzz()
