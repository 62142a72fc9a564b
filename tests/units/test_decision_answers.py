import numpy as np
from pytest import warns

from hiersim_nb import HierarchicalClassifier


def test_decision_answers():
    rng, y = np.random.default_rng(0), np.arange(180) % 3
    X = 3 * np.eye(8)[y] + rng.normal(size=(180, 8))
    model = HierarchicalClassifier().fit(X[:90], y[:90]).conformalize(X[90:], y[90:])
    assert model.report_.calibrated["accuracy"] == model.score(X[90:], y[90:])
    assert model.predict_unknown(X + 50).all() and set(model.predict_node(X, allow=[2])) == {2}
    with warns(UserWarning, match="Left out 90 of 180 images"):
        model.conformalize(X, y)
    assert model.report_.calibrated["n_images"] == 90
