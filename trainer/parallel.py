"""Independent numerical jobs on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

_MOST_THREADS = 8  # each needs memory of its own, and they take turns outside numpy


def in_parallel[Item, Result](job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. The matrices are too small for BLAS to gain from threads of its own."""
    with threadpool_limits(1, "blas"):
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            return list(pool.map(job, items))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for them all
