"""Each tag's figures, mean average precision, and intervals for the overall measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student

from .._core.arrays import Indices, Matrix, Vector
from .._core.tags import TagMatrix
from .tagging import tag_scores


def average_precisions(truth: TagMatrix, scores: Matrix) -> Vector:
    """NaN stands for a tag that no image has."""
    found = np.full(truth.shape[1], np.nan)
    for t in np.flatnonzero(truth.any(axis=0)):
        every, own = np.sort(-scores[:, t]), np.sort(-scores[truth[:, t], t])
        found[t] = np.mean(own.searchsorted(own, "right") / every.searchsorted(own, "right"))
    return found


def mean_average_precision(truth: TagMatrix, scores: Matrix) -> float:
    return float(np.nanmean(average_precisions(truth, scores))) if truth.any() else 0.0


def wilson_interval(right: Any, total: Any) -> tuple[Vector, Vector]:
    spread = 1.96 * np.sqrt(right * (total - right) / np.maximum(total, 1) + 0.96)
    low, high = ((right + 1.92 + sign * spread) / (total + 3.84) for sign in (-1, 1))
    return np.clip(low, 0, 1), np.clip(high, 0, 1)


def tag_table(
    truth: TagMatrix, answers: TagMatrix, scores: Matrix, tags: Sequence[Any]
) -> pd.DataFrame:
    right, given, wanted = (Y.sum(axis=0) for Y in (truth & answers, answers, truth))
    table = pd.DataFrame({"images": wanted, "answers": given}, pd.Index(tags, name="tag"))
    for name, total in {"precision": given, "recall": wanted}.items():
        table[name] = right / np.where(total, total, np.nan)
        table[f"{name}_low"], table[f"{name}_high"] = wilson_interval(right, total)
    return table.assign(average_precision=average_precisions(truth, scores))


def _measures(truth: TagMatrix, answers: TagMatrix, scores: Matrix) -> dict[str, float]:
    found = tag_scores(truth, answers)
    f1 = {name: found[name] for name in ["per_tag_f1", "pooled_f1"]}
    return f1 | {"mean_average_precision": mean_average_precision(truth, scores)}


def pseudo_values(
    truth: TagMatrix, answers: TagMatrix, scores: Matrix, groups: Indices | None
) -> pd.DataFrame:
    """Return a row for each part. Without groups, a part is a run of neighbouring images."""
    used = np.flatnonzero((truth | answers).any(axis=0)) if truth.any() else slice(None)
    arrays: list[Any] = [A[:, used] for A in (truth, answers, scores)]
    codes = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
    whole, part = pd.Series(_measures(*arrays)), codes * 20 // (codes.max() + 1)
    if not part.any():
        return pd.DataFrame([whole]).rename_axis("group")
    without = pd.DataFrame([_measures(*(A[part != k] for A in arrays)) for k in np.unique(part)])
    return (whole - (len(without) - 1) * (without - without.mean())).rename_axis("group")


def margins(values: pd.DataFrame) -> "pd.Series[float]":
    return pd.Series(student.ppf(0.975, len(values) - 1) * values.sem())
