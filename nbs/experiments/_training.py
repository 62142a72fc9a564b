"""Trains the experiments' models side by side, and keeps them so that notebooks can share them.

`make experiments` empties the store first, unless it is told to resume.
"""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from _data import CACHE
from _problems import OVERLAP, TUNED_ONCE, Problem, draws_of, problem
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import hiersim_nb
from hiersim_nb.comparison import Comparison
from hiersim_nb.comparison.running import measure_images

# joblib replaces a worker whose memory has grown, as that of ours does with each problem.
warnings.filterwarnings("ignore", "A worker stopped while some jobs")
# The experiment on partial labels leaves some classes that small on purpose.
warnings.filterwarnings("ignore", "With only one or two examples")


def entry(estimator: Any, task: Problem) -> Path:
    settings = {k: v for k, v in estimator.get_params(deep=False).items() if k != "taxonomy"}
    if estimator.taxonomy is None:
        settings["taxonomy"] = None
    data = task.X.shape, task.X[::50].tobytes(), task.y.tobytes(), str(task.taxonomy)
    key = repr((hiersim_nb.__version__, settings)), data
    return CACHE / "models" / f"{type(estimator).__name__}-{joblib.hash(key)}.joblib"


def trained(make: Any, task: Problem) -> Any:
    """Return `make(taxonomy)`, fitted on one core."""
    estimator = make(task.taxonomy)
    path = entry(estimator, task)
    if not path.exists():
        if "n_jobs" in estimator.get_params():
            estimator.set_params(n_jobs=1)
        with threadpool_limits(1):
            estimator.fit(task.X, task.y)
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(estimator, path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return joblib.load(path)


def at_chosen_settings(model: Any) -> Any:
    """Return a maker of classifiers that take the settings of `model`, and tune nothing."""
    known = model.get_params(deep=False)
    keys = ["C", "mu", "steepness", "tree_weight", "block_weights", "shrinkage", "alpha"]
    tuned = [key for key in keys if known.get(key) == "auto"]
    settings = {key: getattr(model, key + "_") for key in tuned}
    if "rescale" in known:
        settings["rescale"] = True
    return lambda taxonomy: clone(model).set_params(
        taxonomy=model.taxonomy and taxonomy, **settings
    )


def for_draw(make: Any, name: str, draw: int) -> Any:
    if draw > 0 and name in TUNED_ONCE:
        return at_chosen_settings(model_for(make, name))
    return make


def model_for(make: Any, name: str, draw: int = 0) -> Any:
    return trained(for_draw(make, name, draw), problem(name, draw))


def train_all(makers: Collection[Any], name: str, n_draws: int | None = None) -> None:
    """Train each method on the first draws of a problem, by default all, a model on each core."""
    for draw in range(n_draws or len(draws_of(name))):
        task = problem(name, draw)  # here, so that two workers do not compute the same features
        unfitted = [for_draw(make, name, draw)(task.taxonomy) for make in makers]
        new = [m for m, u in zip(makers, unfitted, strict=True) if not entry(u, task).exists()]
        joblib.Parallel(-1)(joblib.delayed(model_for)(make, name, draw) for make in new)


def comparison(methods: Mapping[str, Any], name: str, n_draws: int | None = None) -> Comparison:
    """Do what `compare` does, on the draws of a problem. The first method is the reference."""
    train_all(methods.values(), name, n_draws)
    measures: dict[str, dict[int, pd.DataFrame]] = {method: {} for method in methods}
    for draw in range(n_draws or len(draws_of(name))):
        task = problem(name, draw)
        for method, make in methods.items():
            model = model_for(make, name, draw)
            measures[method][draw] = measure_images(model, task.X_test, task.y_test, task.taxonomy)
    joined = {method: pd.concat(parts, names=["split"]) for method, parts in measures.items()}
    ratio = OVERLAP.get(name, len(task.y_test) / len(task.y))
    return Comparison(joined, dict.fromkeys(methods, np.nan), ratio, next(iter(methods)))
