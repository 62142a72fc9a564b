"""A tagger's answers as lists, its measures, and its report."""

import warnings
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import Matrix
from .._core.folds import group_codes
from .._core.messages import quote_some
from .._core.tags import TagMatrix, indicator_matrix
from .._io.images import image_list
from .._io.output import shown_names
from ..datasets.reading import Dataset
from ..metrics._tag_intervals import (
    margins,
    mean_average_precision,
    pseudo_values,
    tag_table,
)
from ..metrics.tagging import tag_scores
from ..tagging._tree import implied_tags
from ._data import respell_tags, split_by_known
from ._pages import (
    figure,
    gallery,
    html_page,
    inline_plot,
    measures_table,
    write_page,
)


def _answers(tagger: Any, X: Any, top: int | None) -> tuple[list[list[str]], Matrix]:
    """Return each image's tags as text, whichever form was trained on, and the scores."""
    answers = tagger.answers(X, top)
    return answers.tags, answers.scores


def tag_columns(tagger: Any, X: Any, top: int | None, probabilities: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {"tags": _answers(tagger, X, top)[0]}
    if probabilities:
        place = {str(tag): t for t, tag in enumerate(tagger.classes_)}
        rows = list(zip(columns["tags"], tagger.predict_proba(X), strict=True))
        for tags, p in rows:
            tags[:] = [tags[k] for k in np.argsort([-p[place[t]] for t in tags], kind="stable")]
        columns["probabilities"] = [[float(p[place[tag]]) for tag in tags] for tags, p in rows]
    if (tree := tagger.taxonomy) and tree.readable_names:
        columns["names"] = [tree.readable(tags) for tags in columns["tags"]]
    return columns


def _worst(truth: TagMatrix, answers: TagMatrix, names: Any, images: Sequence[Any]) -> str:
    errors, figures = np.sum(truth != answers, axis=1), []
    for i in np.argsort(-errors, kind="stable")[: min(24, np.count_nonzero(errors))]:
        kinds = {
            "right": truth[i] & answers[i],
            "wrong": answers[i] > truth[i],
            "missed": truth[i] > answers[i],
        }
        lines = [
            f"<b>{k}:</b> {escape(', '.join(names[own]))}" for k, own in kinds.items() if own.any()
        ]
        figures.append(figure(images, i, "<br>".join(lines)))
    return gallery(figures)


def _each_tag(table: pd.DataFrame) -> str:
    used = table["images"] + table["answers"] > 0
    shown = table[used].sort_values("images", ascending=False, kind="stable")
    for name in ["precision", "recall"]:
        rows = zip(shown[name], shown.pop(f"{name}_low"), shown.pop(f"{name}_high"), strict=True)
        shown[name] = ["" if np.isnan(x) else f"{x:.2f} ({a:.2f} to {b:.2f})" for x, a, b in rows]
    shown = shown.reset_index().rename(columns={"average_precision": "average precision"})
    return shown.to_html(
        index=False, border=0, na_rep="", float_format="{:.2f}".format, justify="left"
    )


def _page(
    results: dict[str, Any], arrays: Any, p: Any, names: Any, images: Any, groups: Any
) -> str:
    from ..plots import plot_reliability  # late: it loads matplotlib

    truth, answers, scores = arrays
    margin = margins(pseudo_values(truth, answers, scores, groups)).dropna().map(" ± {:.4f}".format)
    parts = [
        "<p><i>Per tag</i> weighs all tags alike, and <i>pooled</i> counts all answers together. "
        f"Intervals are at 95%.</p>{measures_table(results, margin.to_dict())}"
    ]
    if p is not None:
        picture = inline_plot(plot_reliability(truth, p), "Reliability")
        parts += ["<h2>Probabilities</h2><p>True ones lie on the diagonal.</p>", picture]
    parts += ["<h2>The worst photographs</h2>", _worst(truth, answers, names, images)]
    parts += ["<h2>Each tag</h2>", _each_tag(tag_table(truth, answers, scores, names))]
    return html_page(f"{len(truth)} photographs, {len(names)} tags", parts)


def tag_results(
    tagger: Any, photos: Dataset, batches: Any, top: int | None, report: Any
) -> dict[str, Any]:
    known, tree = list(map(str, tagger.classes_)), tagger.taxonomy
    labels = split_by_known(photos.labels, known)
    labels = implied_tags(labels, tree) if tree else respell_tags(labels, known)
    if unseen := sorted({tag for tags in labels for tag in tags} - set(known)):
        message = f"Tags not seen in training, and so never found: {quote_some(unseen)}."
        warnings.warn(message, stacklevel=3)
    answers, rows, scores, p = dict[int, list[str]](), list[int](), [], []
    every, more = 1 + len(photos) * len(known) // 20_000_000, ((0, 0), (0, len(unseen)))
    for batch, X in batches:
        lists, F = _answers(tagger, X, top)
        answers |= dict(zip(batch, lists, strict=True))
        rows += batch[::every]
        scores.append(np.pad(F[::every].astype(np.float32), more))
        if report and hasattr(tagger, "predict_proba"):
            p.append(np.pad(tagger.predict_proba(X)[::every].astype(np.float32), more))
    results: dict[str, Any] = {**tag_scores([labels[i] for i in answers], list(answers.values()))}
    truth, given = (
        indicator_matrix([own[i] for i in rows], known + unseen) for own in (labels, answers)
    )
    results |= {"unseen_tags": unseen, "n_images": len(answers)}
    F = np.concatenate(scores)
    results["mean_average_precision"] = mean_average_precision(truth, F)
    if tree:
        results["hierarchical_f1"] = results["pooled_f1"]
    if report:
        names, images = np.array([*shown_names(known, tree), *unseen]), image_list(photos.paths)
        groups = group_codes(photos.groups, len(photos))[rows] if photos.groups else None
        all_p = np.concatenate(p) if p else None
        page = _page(results, (truth, given, F), all_p, names, [images[i] for i in rows], groups)
        write_page(Path(report, "index.html"), page)
    return results
