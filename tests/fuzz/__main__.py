"""Fuzzes one parser, guided by coverage: python -m tests.fuzz TARGET MINUTES

It needs `pip install atheris`. An input that crashes, takes 20 s or needs 1 GB is saved in the current folder.
"""

import logging
import multiprocessing
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edge", "zipfile"]):
    from tests.fuzz import files, targets


def fuzz_for_a_minute(target, corpus):
    logging.disable()
    warnings.simplefilter("ignore", RuntimeWarning)  # absurd numbers overflow
    longest = 32 if target is targets.bundle else 30_000
    limits = ["-max_total_time=60", f"-max_len={longest}", "-len_control=0", "-timeout=20", "-rss_limit_mb=1000"]
    atheris.Setup([sys.argv[0], corpus, *limits], target)
    atheris.Fuzz()


seeds = targets.SEEDS | files.SEEDS
target, minutes = {each.__name__: each for each in seeds}[sys.argv[1]], int(sys.argv[2])
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds[target]()):
        Path(corpus, str(number)).write_bytes(seed)
    # Atheris keeps the arrays that it has seen compared, so each minute gets a new process.
    for _ in range(minutes):
        process = multiprocessing.get_context("fork").Process(target=fuzz_for_a_minute, args=(target, corpus))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)
