"""Sentences on a model's quality and its contents."""

import json
from pathlib import Path
from typing import Any

from .._io.output import shown_names
from ..taxonomy.tree import Taxonomy
from ..workflow.info import model_info


def quality_lines(summary: dict[str, Any] | None, tree: Taxonomy | None, title: str) -> list[str]:
    def name(label: str) -> str:
        return str(shown_names([label], tree)[0])

    if not summary:
        return [f"{title}: nothing was measured. Use hiersim evaluate on other photographs."]
    measures = [key for key in ["accuracy", "hierarchical_loss"] if summary[key] is not None]
    figures = ", ".join(f"{key.replace('_', ' ')} {summary[key]:.3f}" for key in measures)
    lines = [f"{title}: {figures} ({summary['n_images']} images)"]
    if weakest := summary.get("weakest"):
        listed = (
            f"{name(row['label'])} {row['accuracy']:.0%} of {row['n_images']}" for row in weakest
        )
        lines.append(f"Weakest classes: {', '.join(listed)}")
    if confusions := summary.get("confusions"):
        listed = (
            f"{name(row['label'])} as {name(row['answer'])} ({row['n_images']})"
            for row in confusions
        )
        lines.append(f"Commonest confusions: {', '.join(listed)}")
    return lines


def _call(settings: dict[str, Any]) -> str:
    shown = {
        k: f"{v:.3g}" if isinstance(v, float) else v for k, v in settings.items() if k != "name"
    }
    return f"{settings['name']}({', '.join(f'{key}={value}' for key, value in shown.items())})"


def info_text(path: Path, as_json: bool) -> str:
    info = model_info(path)
    if as_json:
        return json.dumps(info)
    kind = "tags" if info["job"] == "tags" else "classes"
    lines = [f"{path}: a model of {len(info['classes'])} {kind}"]
    if info["job"] == "classes":
        unsaid = ["The file does not say whether validation kept bursts together."]
        lines += [info["bursts"]] if info["bursts"] else unsaid
        lines += quality_lines(info["held_out"], None, "Held out")
    if info["calibrated"]:
        lines += quality_lines(info["calibrated"], None, "Calibrated since")[:1]
    features = " + ".join(map(_call, info["features"])) or "it takes a matrix of them"
    lines.append(f"Features: {features}")
    lines += [f"Method: {_call(info['settings'])}", *(f"  {_call(m)}" for m in info["members"])]
    lines.append(f"Versions: {', '.join(f'{k} {v}' for k, v in info['versions'].items())}")
    lines.append(f"{kind.title()}: {', '.join(info['classes'])}")
    if tree := info["taxonomy"]:
        lines += [f"Tree, of height {tree['height']}:", tree["outline"]]
    return "\n".join(lines)
