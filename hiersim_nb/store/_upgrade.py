"""The upgrade of an estimator from format 1, in which every name that ends in `_` was saved."""

from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.estimators import Model
from .._core.types import Bursts, Report
from ..decision._distances import plain_trials
from ..metrics.classification import summarise

# The first files of format 1 lack these attributes. Each value gives the answers of that time.
_MISSING: dict[str, Any] = {
    **dict.fromkeys(["reference_", "novelties_", "calibration_", "decoding_", "whitening_"]),
    **dict.fromkeys(["revision_", "weights_hash_", "bundle_"]),
    "edges_": np.empty((0, 2), np.intp),
    "int8_cosine_": 0.0,
    "trust_": 0.0,
    "exclusive_": [],
    "names_": None,
}


def upgrade(model: Any, old: dict[str, Any], saved: set[str]) -> None:
    """Give a new `model` the attributes that its class has `saved`, from its `old` ones."""
    if not any(key.endswith("_") for key in old):  # unfitted, or one of scikit-learn's containers
        vars(model).update({key: old[key] for key in saved & old.keys()})
        return
    new = _MISSING | old
    new["nonconformity_"], new["mixing_"] = old.get("traps_"), 1 - old.get("cost_", 1)
    if "best_estimator_" in old:
        new["frequency_"] = old["best_estimator_"].frequency_
    if "traps_" in old:
        new["trials_"] = plain_trials(len(old["traps_"]))
        if held_out := new["calibration_"]:
            new["calibration_"] = (*held_out, np.arange(len(held_out[0])))
    new["first_token_"] = "weights_hash_" not in old
    vars(model).update({key: new[key] for key in saved & new.keys()})
    if "fingerprint_" in old:
        model.framing = "crop"
    if isinstance(model, Model):
        said = old.get("bursts_")
        model.report_ = Report(
            bursts=Bursts(said.startswith("Found bursts"), said) if said else None,
            held_out=old.get("held_out_", _held_out(model, old.get("traps_", ()))),
            calibrated=old.get("calibrated_"),
            taxonomy=old.get("reference_taxonomy_"),
        )
    if "traps_" in old and len(model.classes_) == 2:
        _mend_two_classes(model)


def _held_out(model: Any, nonconformity: Any) -> dict[str, Any] | None:
    """Return the held-out figures that follow from a model's nonconformity scores."""
    if not len(nonconformity):
        return None
    by_tree = model.taxonomy is not None and model.decision == "least_cost" and model.cv_results_
    loss = min(model.cv_results_.values()) * model.taxonomy_.height if by_tree else None
    accuracy = float(np.mean(np.less(nonconformity, 0)))
    return {"n_images": len(nonconformity), "accuracy": accuracy, "hierarchical_loss": loss}


def _mend_two_classes(model: Any) -> None:
    """Format 1 took a margin d for the scores -d and d. Halve what was fitted to those."""
    # Rows whose class was guessed are in the reference, but were not held out.
    rows = len(model.reference_) if model.partial_labels and model.reference_ is not None else 0
    guessed = len(model.cv_results_) and rows and model.held_out_["n_images"] < rows
    if model.estimator is not None or guessed:
        model.weights_[:-1] *= 2
    elif model.report_.calibrated:
        p, y, _ = model.calibration_
        logits = np.log(p.astype(float) + 1e-45) + model.weights_[-1] * model.log_prior_
        p = softmax(logits / 2, axis=1)
        model._set_thresholds(p, model.class_nodes_[y], plain_trials(len(y)))
        answers = model._negative_cost(p).argmax(axis=1)
        model.report_.calibrated = summarise(y, answers, model.classes_, model.taxonomy)
