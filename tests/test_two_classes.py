"""Probabilities and promises hold for any number of classes, also in files of two classes."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from hiersim_nb import HierarchicalClassifier, load, save

OLD = Path(__file__).parent / "models/two-classes"


def gaussians(n, n_classes, seed):
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    return 1.2 * np.eye(max(8, n_classes))[y] + rng.normal(size=(n, max(8, n_classes))), y


SEARCH = GridSearchCV(LinearSVC(), {"C": [1e-4, 1e-2, 1]}, cv=3)  # its scale varies with the fold


@pytest.mark.parametrize(
    "estimator", [None, LogisticRegression(), SEARCH], ids=["own", "given", "search"]
)
@pytest.mark.parametrize("n_classes", [2, 3, 10])
@pytest.mark.slow
def test_the_promise_and_the_probabilities(n_classes, estimator):
    (X, y), rates = gaussians(6000, n_classes, 1), []
    for seed in [0, 2, 4]:
        model = HierarchicalClassifier(estimator=estimator).fit(*gaussians(600, n_classes, seed))
        p, nodes = model.predict_proba(X), model.predict_node(X, 0.95)
        assert abs(p.max(axis=1).mean() - np.mean(p.argmax(axis=1) == y)) < 0.04
        rates.append(np.mean((nodes == y) | (nodes == "root")))
    assert 0.93 < np.mean(rates) < 0.97  # one model's rate varies by about 0.01


@pytest.mark.parametrize("name", ["default", "calibrated", "given", "partial"])
def test_a_file_in_format_1_keeps_its_promise(name, tmp_path):
    """These were trained on `gaussians(600, 2, 0)`, and calibrated on `gaussians(600, 2, 2)`."""
    model, (X, y) = load(OLD / f"{name}.model"), gaussians(6000, 2, 1)
    p, nodes = model.predict_proba(X), model.predict_node(X, 0.95)
    assert abs(p.max(axis=1).mean() - np.mean(p.argmax(axis=1) == y)) < 0.04
    assert 0.925 < np.mean((nodes == model.classes_[y]) | (nodes == "root")) < 0.98
    if name in ("given", "partial"):  # they were right, and must not change
        assert_allclose(p[:3], json.loads((OLD / "answers.json").read_text())[name])
    save(model, tmp_path / "m")
    assert_allclose(load(tmp_path / "m").predict_proba(X), p)
    if name == "calibrated":
        stored = model.nonconformity_.copy()
        anew = model.conformalize(*gaussians(600, 2, 2)).nonconformity_
        assert np.isclose(anew[:, None], stored, atol=1e-5).any(axis=1).all()
