import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score

from hiersim_nb.metrics._tag_intervals import (
    _measures,
    margins,
    mean_average_precision,
    pseudo_values,
)


def test_metrics_tag_intervals():
    rng = np.random.default_rng(0)
    truth = rng.random((400, 3)) < [0.5, 0.2, 0.03]
    scores = np.round(2 * truth + rng.normal(size=truth.shape))  # with ties
    assert_allclose(mean_average_precision(truth, scores), average_precision_score(truth, scores))

    def drawn(n):
        truth = rng.random((n, 3)) < [0.5, 0.2, 0.1]
        return truth, (scores := 2 * truth + rng.normal(size=truth.shape)) > 1, scores

    true_f1 = _measures(*drawn(200_000))["pooled_f1"]
    tests = [pseudo_values(*drawn(200), None) for _ in range(150)]
    covered = np.mean(
        [abs(v.mean() - true_f1)["pooled_f1"] < margins(v)["pooled_f1"] for v in tests]
    )
    assert 0.9 < covered < 0.995
