"""Checks of options, sizes and memory. `hiersim --help` imports them, so they need no NumPy."""

import math
import secrets
import sys
from collections.abc import Callable, Hashable, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import psutil

from ..errors import InputError

LIMITS = {  # a slip of the hand should get a message at once, and not exhaust the memory later
    "bytes in a table": 500_000_000,
    "characters in a cell": 10_000_000,
    "nodes in a tree": 2_000_000,
    "levels in a tree": 10_000,
    "classes": 10_000,
    "SIFT words": 20_000,
    "LLC words": 5_000,
    "splits": 1_000,
}
RUN_OPTIONS = {"n_jobs", "verbose", "device", "cache", "batch_size"}  # they belong to a machine
_HARMLESS = 2**28  # bytes; below this we do not even look
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def check_option(name: str, value: Any, kind: Any, test: Callable[[Any], Any], wanted: str) -> None:
    """Refuse a `value` that is not of this `kind`, or fails the `test`."""
    if not isinstance(value, kind) or not test(value):
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def check_integer(name: str, value: object, least: int = 1) -> None:
    check_option(name, value, Integral, lambda v: v >= least, f"a whole number, at least {least}")


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    wanted = f"a number, at least {low}" if low > -math.inf else "a number"
    if high < math.inf:
        wanted = f"a number from {low} to {high}"
    check_option(name, value, Real, lambda v: low <= v <= high, wanted)


def check_positive(**values: object) -> None:
    for name, value in values.items():
        check_option(name, value, Real, lambda v: 0 < v < math.inf, "a positive number")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    check_option(name, value, object, lambda v: v in list(choices), f"one of {list(choices)}")


def check_estimator_option(name: str, value: object) -> None:
    if value is not None and (isinstance(value, type) or not hasattr(value, "fit")):
        raise InputError(f"{name} must be an estimator, not {value!r}.")


def check_limit(what: str, count: int, remedy: str = "") -> None:
    if count > LIMITS[what]:
        message = f"Too many {what}: {count:,}, and the limit is {LIMITS[what]:,}. {remedy}"
        raise InputError(message.strip())


def check_classes(labels: Iterable[Hashable]) -> None:
    check_limit("classes", count := len(set(labels)), "Do the labels come from the right column?")
    check_memory(100 * count**2, f"Learning {count:,} classes", "Merge or drop some.")


def _memory() -> int:
    """Return the most bytes that this process can have. Other programs' use is not counted."""
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    limits = [psutil.virtual_memory().total, *(int(text) for text in texts if text != "max")]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: float, job: str, remedy: str) -> None:
    if needed > _HARMLESS and needed > (there := _memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, but there are only "
            f"{there / 1e9:,.1f} GB. {remedy}"
        )


def try_writing(folder: Path) -> None:
    """Raise an OSError if no file can be made there. On Windows, `tempfile` retries for hours."""
    (probe := folder / f".hiersim-{secrets.token_hex(6)}.part").touch(exist_ok=False)
    probe.unlink()
