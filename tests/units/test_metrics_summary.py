import numpy as np

from hiersim_nb.metrics._summary import summarise
from hiersim_nb.taxonomy.tree import Taxonomy


def test_metrics_summary():
    things = Taxonomy.from_dict({"pet": ["cat", "dog"], "car": []})
    summary = summarise(
        np.array([0, 1, 2, 2]), np.array([0, 1, 2, 0]), np.array(["car", "cat", "dog"]), things
    )
    assert (summary["accuracy"], summary["hierarchical_loss"]) == (3 / 4, 2 / 4)
