"""Rounds of labelling and repeated counts, with the true labels standing in for a person."""

import warnings
from typing import Any

import numpy as np
from _problems import Problem
from ppi_py import ppi_mean_ci

from hiersim_nb import HierarchicalClassifier
from hiersim_nb._core.arrays import sketch
from hiersim_nb.decision._counting import draw_counts, stratum_weights
from hiersim_nb.decision._picking import pick_informative
from hiersim_nb.metrics import node_accuracy
from hiersim_nb.metrics.tagging import wilson_interval


def rounds(task: Problem, step: int, seed: int) -> list[dict[str, Any]]:
    """Label three rounds of `step` photographs in each way, as `hiersim review` would pick them."""
    order, Z, models, found = (
        np.random.default_rng(seed).permutation(len(task.y)),
        sketch(task.X),
        {},
        [],
    )
    for way in ["informative", "random", "least confidence"]:
        rows, doubt = order[:0], None
        for _ in range(3):
            rest = order[~np.isin(order, rows)]
            if way == "informative":
                new = pick_informative(Z[rest], step, None if doubt is None else doubt[rest], seed)
            else:
                new = (
                    np.arange(step)
                    if way == "random" or doubt is None
                    else np.argsort(-doubt[rest])[:step]
                )
            rows = np.sort(np.concatenate([rows, rest[new]]))
            with warnings.catch_warnings(action="ignore"):  # about classes of one photograph
                if (key := rows.tobytes()) not in models:
                    models[key] = HierarchicalClassifier(task.taxonomy, n_jobs=1).fit(
                        task.X[rows], task.y[rows]
                    )
                model, safe = models[key], models[key].predict_node(task.X_test, 0.9)
            doubt = 1 - model.predict_proba(task.X).max(axis=1)
            found.append(
                {"way": way, "labels": len(rows), "seed": seed}
                | {"accuracy": model.score(task.X_test, task.y_test)}
                | {"held out": (model.held_out_ or {}).get("accuracy", np.nan)}
                | {"safe at 0.9: right": node_accuracy(task.y_test, safe, task.taxonomy)}
                | {"safe at 0.9: classes": np.isin(safe, model.classes_).mean()}
            )
    return found


def intervals(p: Any, answers: Any, y: Any, n: int) -> dict[str, dict[str, float]]:
    """Return how each method's intervals fare over 200 samples of `n`. `y` is the truth."""
    rng, N, c = np.random.default_rng(1), len(y), p.shape[1]
    found: dict[str, list[Any]] = {"the sample alone": [], "ppi-python": [], "ours": []}
    for _ in range(200):
        checked = rng.permutation(N) < n
        truth, known = np.where(checked, y, -1), np.bincount(y[checked], minlength=c)
        shares = np.array(wilson_interval(known, np.array(n)))
        found["the sample alone"].append(
            N * (known / n + (shares - known / n) * (1 - n / N) ** 0.5)
        )
        with warnings.catch_warnings(action="ignore"):  # it divides by zero for an absent class
            each = [
                ppi_mean_ci((y == k)[checked] * 1.0, p[checked, k], p[~checked, k], 0.05)
                for k in range(c)
            ]
        found["ppi-python"].append(N * np.nan_to_num(np.array(each)[..., 0].T).clip(0, 1))
        draws = draw_counts(stratum_weights(p, answers, truth), answers, truth)
        found["ours"].append(np.quantile(draws, [0.025, 0.975], axis=0, method="nearest"))
    true, table = np.bincount(y, minlength=c), {}
    for name, own in found.items():
        low, high = np.transpose(own, (1, 0, 2))
        held = ((low <= true) & (true <= high))[:, true > 0]
        table[name] = {
            "hold the truth": held.mean(),
            "for the worst class": held.mean(axis=0).min(),
        }
        table[name]["width"] = (
            np.mean(high - low) / np.diff(found["the sample alone"], axis=1).mean()
        )
    return table
