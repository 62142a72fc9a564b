"""The cross-validation loop, and the search along one setting."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .arrays import Indices, Matrix, in_batches
from .messages import progress_bar
from .parallel import in_parallel


class CrossValidation:
    """Runs `model(train, held_out, setting)` on each of the `folds`, for the targets `y`."""

    def __init__(
        self,
        model: Callable[..., Any],
        folds: Sequence[tuple[Any, Indices]],
        y: Any,
        n_jobs: int | Literal["serial"] | None = -1,
        progress: Callable[[int], object] = int,
    ) -> None:
        self.model, self.folds, self.n_jobs, self.progress = model, folds, n_jobs, progress
        self.truth = np.concatenate([y[rows] for _, rows in folds])
        self.scores: dict[Any, Matrix] = {}

    def task(self, fold: int, setting: Any) -> tuple[Any, ...]:
        return (*self.folds[fold], setting)

    def run(self, settings: Sequence[Any]) -> list[list[Any]]:
        """Return for each setting what the model returns on each fold."""
        tasks = [self.task(k, setting) for setting in settings for k in range(len(self.folds))]
        if self.n_jobs == "serial":
            results = list(starmap(self.model, tasks))
        else:
            results = in_parallel(self.model, tasks, self.n_jobs)
        self.progress(len(settings))
        return in_batches(results, len(self.folds))

    def held_out(self, *settings: Any) -> list[Matrix]:
        """Return each setting's scores for the rows of `truth`, computing only what is new."""
        if new := [setting for setting in settings if setting not in self.scores]:
            self.scores.update(zip(new, map(np.concatenate, self.run(new)), strict=True))
        return [self.scores[setting] for setting in settings]

    def losses(self, loss: Callable[[Any, Matrix], float], settings: Sequence[Any]) -> list[float]:
        return [loss(self.truth, scores) for scores in self.held_out(*settings)]


@contextmanager
def searching(title: str, verbose: bool) -> Iterator[Callable[[int], object]]:
    """Count the settings tried. A poor one may not converge; only the final model has to."""
    with progress_bar(title, "settings", verbose) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield bar.update


def search_scale(
    losses: Callable[[list[float]], list[float]], start: float, step: float = 2.0, reach: int = 10
) -> dict[float, float]:
    """Return the values tried with their losses, best first, within `reach` steps of `start`."""
    tried: dict[int, float] = {}

    def ranked() -> list[int]:
        return sorted(tried, key=lambda power: (tried[power], abs(power)))

    def visit(*powers: int) -> bool:
        if new := [power for power in powers if power not in tried and abs(power) <= reach]:
            tried.update(zip(new, losses([start * step**power for power in new]), strict=True))
        return bool(new)

    visit(2, 0, -2)
    while visit(ranked()[0] + 2, ranked()[0] - 2):
        pass
    visit(ranked()[0] + 1, ranked()[0] - 1)
    return {start * step**power: tried[power] for power in ranked()}
