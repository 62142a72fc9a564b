"""Progress bars, lists in messages, and the report of a solver that stops short or fails."""

import logging
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from typing import NoReturn

import numpy as np
from tqdm import tqdm

from ..errors import InputError, SolverError

log = logging.getLogger("hiersim_nb")  # what the readers understood; the commands print it


def progress_bar(
    title: str, unit: str, verbose: bool, total: int | None = None, done: int = 0
) -> "tqdm[NoReturn]":
    """Return a progress bar, which shows only if `verbose`. In a log file it is updated rarely."""
    pause = 0.1 if verbose and sys.stderr.isatty() else 15.0
    return tqdm(
        desc=title,
        unit=f" {unit}",
        total=total,
        initial=done,
        disable=not verbose,
        mininterval=pause,
    )


class BarUpdater:
    """Advances a bar from any thread. Sent to another process, it does nothing."""

    def __init__(self, bar: "tqdm[NoReturn] | None" = None) -> None:
        self.bar = bar

    def __call__(self) -> None:
        if self.bar is not None:
            self.bar.update()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


def report_trained_on(count: int, total: int) -> None:
    """Say how many test images are left out as trained on, and refuse if that is all of them."""
    if count == total:
        raise InputError(f"The model was trained on all these {total} images. Give it other ones.")
    if count:
        warnings.warn(f"Left out {count} of {total} images, which were trained on.", stacklevel=1)


def quote_some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    quoted = [repr(text if len(text) <= 200 else f"{text[:200]}...") for text in map(str, items)]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def not_used(names: Collection[str]) -> str:
    """Return the end of a reader's line on what it understood."""
    return f". Not used: {quote_some(names, 20)}" if names else ""


def solver_failure(solver: str, cause: object) -> SolverError:
    return SolverError(
        f"{solver} failed numerically ({cause}). Scale the data to sizes near 1, and any costs to "
        "at most 1; or lower C, or try another solver or method."
    )


@contextmanager
def reporting_failure(solver: str) -> Iterator[None]:
    """Turn a breakdown of the linear algebra within the block into a `SolverError`."""
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise solver_failure(solver, error) from error


def warn_unconverged(
    solver: str, after: str, remedy: str, gap: float | str, measure: str = "gap"
) -> None:
    """Say that a solver stopped short, with its gap or in words; or that it failed."""
    from sklearn.exceptions import ConvergenceWarning  # late: the readers need none of it

    if not isinstance(gap, str) and not np.isfinite(gap):
        raise solver_failure(solver, "its numbers overflowed")
    state = gap if isinstance(gap, str) else f"at a {measure} of {gap:.2g}"
    callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    level = next(k for k, name in enumerate(callers, 1) if not name.startswith("hiersim_nb."))
    warnings.warn(f"{solver} stopped after {after} {state}. {remedy}", ConvergenceWarning, level)
