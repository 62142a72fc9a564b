"""Clocks and gauges for the benchmarks."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """Return the result of `work`, and the median of the seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, median(seconds)


def peak_gb() -> float:
    """Return the most memory that this process has held, mapped files included. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of a module in a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def product_rate(dtype: Any) -> float:
    """Return the best rate of a large matrix product on all cores, in operations a second."""
    A, B = np.random.default_rng(0).random((2, 4000, 4000)).astype(dtype)
    return 2 * 4000**3 / min(timed(lambda: A @ B)[1] for _ in range(3))
