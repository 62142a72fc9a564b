"""The summary of held-out answers that a model keeps."""

from collections import Counter
from typing import Any

import numpy as np

from .._core.arrays import Indices, Labels
from .._core.trees import label_text
from ..taxonomy.tree import Taxonomy
from ._heights import prediction_heights


def summarise(
    y: Indices, answers: Indices, classes: Labels, tree: Taxonomy | None
) -> dict[str, Any]:
    """Return the measures, the five weakest classes and the five commonest confusions."""
    names, wrong = [label_text(name) for name in classes], y != answers
    sizes, errors = (np.bincount(labels, minlength=len(names)) for labels in (y, y[wrong]))
    weakest = [
        k for k in np.argsort(-errors / np.maximum(sizes, 1), kind="stable")[:5] if errors[k]
    ]
    confusions = Counter(zip(y[wrong].tolist(), answers[wrong].tolist(), strict=True)).most_common(
        5
    )
    return {
        "n_images": len(y),
        "accuracy": float(np.mean(~wrong)),
        "hierarchical_loss": float(
            np.mean(prediction_heights(classes[y], classes[answers], tree) if tree else wrong)
        ),
        "weakest": [
            {
                "label": names[k],
                "accuracy": float(1 - errors[k] / sizes[k]),
                "n_images": int(sizes[k]),
            }
            for k in weakest
        ],
        "confusions": [
            {"label": names[a], "answer": names[b], "n_images": n} for (a, b), n in confusions
        ],
    }
