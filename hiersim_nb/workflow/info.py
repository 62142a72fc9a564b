"""Description of a model file: its job, tree, features, settings and held-out figures."""

import json
import zipfile
from typing import Any

from sklearn.base import is_classifier

from .._core.arrays import FilePath
from .._core.estimators import Model, final_estimator
from .._core.results import Report
from .._core.trees import label_text
from ..images._base import ImageTransformer
from ..store import load
from ..tagging._base import Tagger
from ._data import tree_of
from ._described import parts_of


def _settings(estimator: Any) -> dict[str, Any]:
    given = estimator.get_params(deep=False)
    found: dict[str, Any] = {"name": type(estimator).__name__}
    for key in sorted(given.keys() - {"n_jobs", "verbose", "device", "cache", "batch_size"}):
        value = getattr(estimator, f"{key}_", given[key])
        if isinstance(value, str | int | float | tuple):
            found[key] = value
    if hasattr(estimator, "revision_"):
        found["revision"] = estimator.revision_
    return found


def _members(estimator: Any) -> list[dict[str, Any]]:
    """Return the settings of a blend's members, with their weights, or of a search's choice."""
    if hasattr(estimator, "best_estimator_"):
        return [_settings(estimator.best_estimator_)]
    members = getattr(estimator, "estimators_", {}).values()
    pairs = zip(members, getattr(estimator, "weights_", []) if members else [], strict=False)
    return [
        _settings(final_estimator(member)) | {"weight": float(weight)} for member, weight in pairs
    ]


def model_info(path: FilePath) -> dict[str, Any]:
    """Return what a model file knows of itself, as `hiersim info --json` prints it.

    The keys are `job`, `classes`, `taxonomy` (cut down to the classes), `features`, `settings`,
    `members`, `bursts`, `held_out`, `calibrated` and `versions`. What it does not know is None.
    """
    last = final_estimator(model := load(path))
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
    classes = [label_text(name) for name in getattr(last, "classes_", [])]
    tree, parts = tree_of(last), parts_of(model)
    report = last.report_ if isinstance(last, Model) else Report()
    job = "classes" if is_classifier(last) else "features"
    return {
        "job": "tags" if isinstance(last, Tagger) else job,
        "classes": classes,
        "taxonomy": tree and {"height": tree.height, "outline": str(tree.subset(classes))},
        "features": [_settings(part) for part in parts if isinstance(part, ImageTransformer)],
        "settings": _settings(last),
        "members": _members(last),
        "bursts": getattr(last, "bursts_", None),
        "held_out": report.held_out,
        "calibrated": report.calibrated,
        "versions": {"format": manifest["version"], **manifest.get("saved_by", {})},
    }
