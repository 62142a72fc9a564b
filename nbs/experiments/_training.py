"""Trains the experiments' models side by side, and keeps them so that notebooks can share them.

`make experiments` empties the store first. Without that, an interrupted run resumes.
"""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib
from _data import CACHE
from _problems import PROBLEMS, Problem, problem
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import hiersim_nb


def entry(estimator: Any, task: Problem) -> Path:
    settings = {k: v for k, v in estimator.get_params(deep=False).items() if k != "taxonomy"}
    data = task.X.shape, task.X[::50].tobytes(), task.y.tobytes(), str(task.taxonomy)
    key = repr((hiersim_nb.__version__, settings)), data
    return CACHE / "models" / f"{type(estimator).__name__}-{joblib.hash(key)}.joblib"


def trained(make: Any, task: Problem) -> tuple[Any, float]:
    """Return `make(taxonomy)` fitted on one core, and the seconds that took."""
    estimator = make(task.taxonomy)
    path = entry(estimator, task)
    if not path.exists():
        one_core = {"n_jobs": 1} if "n_jobs" in estimator.get_params() else {}
        model, start = clone(estimator).set_params(**one_core), time.perf_counter()
        with threadpool_limits(1):
            model.fit(task.X, task.y)
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump((model, time.perf_counter() - start), path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return joblib.load(path)


def train_all(makers: Iterable[Any], names: Iterable[str]) -> None:
    """Train each method on each draw of the named problems, a model on each core."""
    draws = [(name, draw) for name in names for draw in range(len(PROBLEMS[name]))]
    for name, draw in draws:
        problem(name, draw)  # so that two workers do not compute the same features

    def train(make: Any, name: str, draw: int) -> None:
        trained(make, problem(name, draw))

    joblib.Parallel(-1)(joblib.delayed(train)(make, *draw) for make in makers for draw in draws)
