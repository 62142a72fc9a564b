"""Where the experiments find their data, and where they keep features between runs."""

import hashlib
import os
import platform
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone

import hiersim_nb
from hiersim_nb import Taxonomy, read_dataset

DATA = Path(os.environ.get("HIERSIM_DATA", Path(__file__).parents[3] / "shared" / "data"))
CACHE = Path(os.environ.get("HIERSIM_CACHE", Path.home() / ".cache" / "hiersim_nb"))


class Problem(NamedTuple):
    """Features and labels for training and for testing, and the tree that counts."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any
    taxonomy: Taxonomy


def machine() -> str:
    return f"{joblib.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def features(describer: Any, train: list[Path], test: list[Path]) -> tuple[Any, Any]:
    """Fit `describer` on `train` and describe both lists, or return the result of a past run."""
    files = [[(path.name, path.stat().st_size) for path in paths] for paths in (train, test)]
    key = repr((hiersim_nb.__version__, type(describer).__name__, describer.get_params(), files))
    entry = CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    if not entry.exists():
        fitted, draft = clone(describer).fit(train), entry.with_suffix(".part.npz")
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(draft, train=fitted.transform(train), test=fitted.transform(test))
        draft.replace(entry)
    with np.load(entry) as stored:
        return stored["train"], stored["test"]


def problem(name: str, describer: Any) -> Problem:
    """Read `name`/train and `name`/test; the tree is `name`/taxonomy.csv, or else the folders."""
    train, test = read_dataset(DATA / name / "train"), read_dataset(DATA / name / "test")
    table = DATA / name / "taxonomy.csv"
    taxonomy = Taxonomy.read(table if table.exists() else DATA / name / "train")
    X, X_test = features(describer, train.paths, test.paths)
    return Problem(X, np.array(train.labels), X_test, np.array(test.labels), taxonomy)


def paired_interval(ours: Any, theirs: Any) -> str:
    """Return the mean difference over the test images, with its 95% interval."""
    difference = np.asarray(ours, dtype=float) - np.asarray(theirs, dtype=float)
    half = 1.96 * difference.std(ddof=1) / np.sqrt(len(difference))
    return f"{difference.mean():+.4f} ± {half:.4f}"


def heights(predicted: Any, task: Problem) -> Any:
    """Return the height of each test image's mistake."""
    names, codes = np.unique(np.concatenate([task.y_test, predicted]), return_inverse=True)
    truth, answer = codes.reshape(2, -1)
    return task.taxonomy.cost_matrix(names)[truth, answer] * task.taxonomy.height
