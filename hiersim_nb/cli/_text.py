"""What the commands say."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from .._core.estimators import final_estimator
from .._io.output import shown_names
from ..decision._audit import ISSUES
from ..images import PretrainedFeatures
from ..tagging._base import Tagger
from ..tagging.auto import AutoTagger
from ..taxonomy.tree import Taxonomy
from ..workflow._run import parts_of, tree_of
from ..workflow.evaluating import Evaluation

_FROM_NAMES = (
    "The model knows only the names, and promises nothing. Measure it with hiersim evaluate; "
    "a classifier gives safe answers after hiersim calibrate."
)


def _quality(summary: dict[str, Any] | None, tree: Taxonomy | None, title: str) -> list[str]:
    def name(label: str) -> str:
        return str(shown_names([label], tree)[0])

    if not summary:
        return [f"{title}: nothing was measured. Use hiersim evaluate on other photographs."]
    names = {"accuracy": "accuracy", "hierarchical_loss": "hierarchical loss"}
    names |= {"pooled_f1": "pooled F1", "per_tag_f1": "per-tag F1"}
    figures = [f"{names[k]} {summary[k]:.3f}" for k in names if summary.get(k) is not None]
    if interval := summary.get("accuracy_interval"):
        figures[0] += " ({:.3f} to {:.3f})".format(*interval)
    lines = [f"{title}: {', '.join(figures)} ({summary['n_images']} images)"]
    if weakest := summary.get("weakest"):
        listed = (f"{name(x['label'])} {x['accuracy']:.0%} of {x['n_images']}" for x in weakest)
        lines.append(f"Weakest classes: {', '.join(listed)}")
    if pairs := summary.get("confusions"):
        listed = (f"{name(x['label'])} as {name(x['answer'])} ({x['n_images']})" for x in pairs)
        lines.append(f"Commonest confusions: {', '.join(listed)}")
    return lines


def _call(settings: dict[str, object]) -> str:
    options = ((k, v) for k, v in settings.items() if k != "name")
    shown = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in options)
    return f"{settings['name']}({', '.join(shown)})"


def audit_text(table: pd.DataFrame, out: Path) -> str:
    written = " and ".join(str(path) for path in [out, table.attrs["report"]] if path)
    counts = [f"{heading}: {sum(table['issue'] == issue)}" for issue, heading in ISSUES.items()]
    return "\n".join([f"Audited {table.attrs['n_images']} images; wrote {written}", *counts])


def training_text(model: Pipeline, method: str, out: Path) -> str:
    last, report = model[-1], model[-1].report_
    kind, notes = "classes", [last.bursts_, *_quality(report.held_out, tree_of(last), "Held out")]
    if not report.n_images:
        kind, notes = "tags" if isinstance(last, Tagger) else kind, [_FROM_NAMES]
    elif isinstance(last, AutoTagger):
        kind = f"tags ({last.cv_results_[0]['method']}, {last.best_estimator_.decoder})"
    elif isinstance(last, Tagger):
        kind = f"tags ({method} as set, {last.decoder})"
    for network in parts_of(model, PretrainedFeatures):
        if "_loaded" in vars(network):
            exact = "; --precision float32 is exact, and slower" if network._in_int8() else ""
            notes.append(f"The network ran with {network._title()}{exact}.")
    first = f"Trained on {report.n_images} images with {len(last.classes_)} {kind}; wrote {out}"
    return "\n".join(filter(None, [first, *notes]))


def calibration_text(model: Pipeline, out: Path) -> str:
    last = final_estimator(model)
    others = last.report_.calibrated["n_other"]
    n = last.report_.calibrated["n_images"] + others
    lines = [
        f"Calibrated on {n} images; wrote {out}",
        "With that many, if they are independent, a promise of 0.9 holds to about "
        f"± {1.96 * math.sqrt(0.9 * 0.1 / n):.2f}; "
        f"none can be made above {math.floor(1000 * n / (n + 1)) / 1000}.",
    ]
    if others:
        lines.append(f"With no class of the model: {others}. The promise covers such ones too.")
    return "\n".join(lines + _quality(last.report_.calibrated, last.taxonomy, "On these"))


def _figure(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_figure, value)) or "none"
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def measures_text(results: Evaluation) -> str:
    width, table = max(map(len, results)), results.by_class
    lines = [f"{k.replace('_', ' '):{width}}  {_figure(v)}" for k, v in results.items()]
    shown = table.filter(["name", "images"])
    for x in ["precision", "recall"]:
        ends = zip(table[x], table[f"{x}_low"], table[f"{x}_high"], strict=True)
        shown[x] = [
            f"{a:.2f} ({low:.2f} to {high:.2f})" if a >= 0 else "none" for a, low, high in ends
        ]
    return "\n".join([*lines[:3], "", *lines[3:], "", shown.rename_axis(None).to_string()])


def info_text(path: Path, info: dict[str, Any]) -> str:
    kind = "tags" if info["job"] == "tags" else "classes"
    lines = [f"{path}: a model of {len(info['classes'])} {kind}"]
    if info["job"] != "features":
        lines += [info["bursts"]] if info["bursts"] else []
        lines += _quality(info["held_out"], None, "Held out")
    if info["calibrated"]:
        lines += _quality(info["calibrated"], None, "Calibrated since")[:1]
    features = " + ".join(map(_call, info["features"])) or "it takes a matrix of them"
    lines.append(f"Features: {features}")
    lines += [f"Method: {_call(info['settings'])}", *(f"  {_call(m)}" for m in info["members"])]
    lines.append(f"Versions: {', '.join(f'{k} {v}' for k, v in info['versions'].items())}")
    lines.append(f"{kind.title()}: {', '.join(info['classes'])}")
    if tree := info["taxonomy"]:
        lines += [f"Tree, of height {tree['height']}:", tree["outline"]]
    return "\n".join(lines)
