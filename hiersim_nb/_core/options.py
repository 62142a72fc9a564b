"""Checks of options, and of the memory that a job needs."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ..errors import InputError


class _WrongTypeError(InputError, TypeError):
    """An option of the wrong type, which scikit-learn's users catch as a `TypeError`."""


def check_option(name: str, value: Any, kind: Any, test: Callable[[Any], Any], wanted: str) -> None:
    """Refuse a `value` that is not of this `kind`, or fails the `test`."""
    value = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if not (right_kind := isinstance(value, kind)) or not test(value):
        error = InputError if right_kind else _WrongTypeError
        raise error(f"{name} must be {wanted}, not {value!r}.")


def check_integer(name: str, value: object, least: int = 1) -> None:
    check_option(name, value, Integral, lambda v: v >= least, f"a whole number, at least {least}")


def check_number(name: str, value: object, low: float = -np.inf, high: float = np.inf) -> None:
    bounds = f" from {low} to {high}" if high < np.inf else f", at least {low}" * (low > -np.inf)
    check_option(name, value, Real, lambda v: low <= v <= high, f"a number{bounds}")


def check_positive(**values: object) -> None:
    for name, value in values.items():
        check_option(name, value, Real, lambda v: 0 < v < np.inf, "a positive number")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    check_option(name, value, object, lambda v: v in list(choices), f"one of {list(choices)}")


def check_estimator_option(name: str, value: object) -> None:
    if value is not None and (isinstance(value, type) or not hasattr(value, "fit")):
        raise _WrongTypeError(f"{name} must be an estimator, not {value!r}.")


_HARMLESS = 2**28  # bytes; below this we do not even look
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def _memory() -> int:
    """Return the most bytes that this process can have."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def try_writing(folder: Path) -> None:
    """Raise an OSError if no file can be made there. On Windows, `tempfile` retries for hours."""
    (probe := folder / f".hiersim-{secrets.token_hex(6)}.part").touch(exist_ok=False)
    probe.unlink()


def check_memory(needed: float, job: str, remedy: str) -> None:
    if needed > _HARMLESS and needed > (there := _memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, but there are only "
            f"{there / 1e9:,.1f} GB. {remedy}"
        )
