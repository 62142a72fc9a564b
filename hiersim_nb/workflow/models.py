"""A model file: what it knows of itself, and a bundle that holds its network."""

import json
import zipfile
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from .._core.estimators import Model, configure, final_estimator
from .._core.options import RUN_OPTIONS
from .._core.trees import label_text
from .._core.types import FilePath, Report
from .._io.overwriting import check_replaceable
from ..decision import HierarchicalClassifier
from ..images import PretrainedFeatures
from ..images._base import ImageTransformer
from ..store import load, save
from ..tagging import AutoTagger
from ..tagging._base import Tagger
from ._run import ModelSource, Run, open_model, parts_of, tree_of


def _settings(estimator: BaseEstimator) -> dict[str, object]:
    """Return the simple parameters. Where the estimator chose one itself, give its choice."""
    given = estimator.get_params(deep=False)
    found: dict[str, object] = {"name": type(estimator).__name__}
    for key in sorted(given.keys() - RUN_OPTIONS):
        value = getattr(estimator, f"{key}_", given[key])
        if isinstance(value, str | int | float | tuple):
            found[key] = value
    if isinstance(estimator, PretrainedFeatures):
        found["revision"] = estimator.revision_
    return found


def _members(estimator: BaseEstimator) -> list[dict[str, object]]:
    """Return the settings of a blend's members, with their weights, or of a search's choice."""
    if isinstance(estimator, AutoTagger):
        return [_settings(estimator.best_estimator_)] if estimator.best_estimator_ else []
    if not isinstance(estimator, HierarchicalClassifier):
        return []
    pairs = zip(estimator.estimators_.values(), estimator.weights_, strict=False)
    return [_settings(final_estimator(member)) | {"weight": float(w)} for member, w in pairs]


def model_info(path: FilePath) -> dict[str, Any]:
    """Return what a model file knows of itself, as `hiersim info --json` prints it.

    The keys are `job`, `classes`, `taxonomy` (cut down to the classes), `features`, `settings`,
    `members`, `bursts`, `held_out`, `calibrated` and `versions`. What it does not know is None.
    """
    last = final_estimator(model := load(path))
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
    classes = [label_text(name) for name in last.classes_] if isinstance(last, Model) else []
    tree = tree_of(last)
    report = last.report_ if isinstance(last, Model) else Report()
    job = "classes" if is_classifier(last) else "features"
    return {
        "job": "tags" if isinstance(last, Tagger) else job,
        "classes": classes,
        "taxonomy": tree and {"height": tree.height, "outline": str(tree.subset(classes))},
        "features": [_settings(part) for part in parts_of(model, ImageTransformer)],
        "settings": _settings(last),
        "members": _members(last),
        "bursts": report.bursts and report.bursts.description,
        "held_out": report.held_out,
        "calibrated": report.calibrated,
        "versions": {"format": manifest["version"], **manifest.get("saved_by", {})},
    }


def bundle(
    model: ModelSource,
    *,
    precision: str | None = None,
    network: FilePath | None = None,
    out: FilePath | None = None,
) -> BaseEstimator:
    """Return a copy of a fitted model that holds its networks, and save it if `out` is given.

    Parameters
    ----------
    model : pipeline, transformer or path
        A fitted model, or its file. One without a network needs nothing more, and is only copied.
    precision : "auto", "float32" or "int8", optional
        By default the model's own. A graph in int8 has a quarter of the size.
    network : path, optional
        The folder to which the model's network has moved.
    """
    if out:
        check_replaceable(out, "a model")
    copy = configure(open_model(deepcopy(model), Run(precision=precision, network=network)))
    for part in parts_of(copy, PretrainedFeatures):
        part._bundle()
    if out:
        save(copy, out)
    return copy
