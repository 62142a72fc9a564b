"""The HTML report on a classifier's mistakes."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.arrays import Labels
from .._io.output import shown_names
from ..metrics._heights import prediction_heights
from ..plots import plot_back_off, plot_confusion
from ..taxonomy.tree import Taxonomy
from ._pages import (
    figure,
    gallery,
    html_page,
    inline_plot,
    measures_table,
)


class Outcome(NamedTuple):
    images: Sequence[Any]
    truth: Sequence[Any]
    answers: Labels
    margins: Any
    taxonomy: Taxonomy


def _gallery(outcome: Outcome) -> str:
    heights = prediction_heights(outcome.truth, outcome.answers, outcome.taxonomy)
    worst = np.lexsort((-outcome.margins, -heights))[: min(24, np.count_nonzero(heights))]
    figures = []
    for i in worst:
        names = shown_names([outcome.truth[i], outcome.answers[i]], outcome.taxonomy)
        truth, answer = (escape(str(name)) for name in names)
        caption = f"<b>{truth}</b> taken for <b>{answer}</b>, height {heights[i]}"
        figures.append(figure(outcome.images, i, caption))
    return gallery(figures)


def report_page(
    title: str, figures: Mapping[str, Any], outcome: Outcome, curve: pd.DataFrame | None
) -> str:
    """Return the whole page. `curve` is None for a model without probabilities."""
    levels = {f"level {k}": value for k, value in enumerate(figures["accuracy_by_level"], start=1)}
    parts = [
        "<p>The <i>height</i> of a mistake is that of the lowest node above both answer and truth; "
        f"this tree has height {outcome.taxonomy.height}. Losses, heights and distances are means "
        "of it, and lower is better. The other measures are fractions, and higher is better.</p>",
        measures_table(figures),
        "<h2>Accuracy by level</h2><p>With the tree cut off this far below its root.</p>",
        measures_table(levels),
    ]
    if curve is not None:
        parts += [
            "<h2>Backing off</h2><p>Coarser answers are right more often.</p>",
            inline_plot(plot_back_off(curve), "Correctness against specificity"),
        ]
    confusion = plot_confusion(outcome.truth, outcome.answers, outcome.taxonomy)
    parts += [
        "<h2>Confusion</h2><p>In tree order, so mild mistakes lie near the diagonal.</p>",
        inline_plot(confusion, "Confusion matrix"),
        "<h2>The costliest mistakes</h2>",
        _gallery(outcome),
    ]
    return html_page(title, parts)
