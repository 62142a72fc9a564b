"""Where the experiments find their data, and where they keep features between runs."""

import hashlib
import os
import platform
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

import hiersim_nb

DATA = Path(os.environ.get("HIERSIM_DATA", Path(__file__).parents[3] / "shared" / "data"))
CACHE = Path(os.getenv("HIERSIM_CACHE") or Path.home() / ".cache/hiersim_nb") / "experiments"
NETWORK = "facebook/dinov2-small"


def machine() -> str:
    return f"{joblib.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def describer(network: str = NETWORK, precision: str = "auto") -> hiersim_nb.PretrainedFeatures:
    """Return the features that the command uses."""
    return hiersim_nb.PretrainedFeatures(
        network, pooling="layers", precision=precision, cache=CACHE
    )


def features(extractor: Any, train: list[Path], test: list[Path]) -> tuple[Any, Any]:
    """Fit `extractor` on `train` and describe both lists, or return the result of a past run."""
    files = [[(path.name, path.stat().st_size) for path in paths] for paths in (train, test)]
    settings = {name: value for name, value in extractor.get_params().items() if name != "cache"}
    key = repr((hiersim_nb.__version__, type(extractor).__name__, settings, files))
    entry = CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    if not entry.exists():
        fitted, draft = clone(extractor).fit(train), entry.with_suffix(".part.npz")
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(draft, train=fitted.transform(train), test=fitted.transform(test))
        draft.replace(entry)
    with np.load(entry) as stored:
        return stored["train"], stored["test"]
