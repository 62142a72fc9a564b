"""The forms in which features, labels and costs arrive, for every main estimator."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hiersim_nb import (
    HierarchicalClassifier,
    InputError,
    JointSVM,
    SimilarityClassifier,
    TreeSoftmaxClassifier,
)

CLASSIFIERS = [  # on one thread, as starting more takes longer than these fits
    partial(kind, n_jobs=1)
    for kind in [SimilarityClassifier, TreeSoftmaxClassifier, HierarchicalClassifier]
]
ALL = [*CLASSIFIERS, lambda tree: JointSVM()]


def shuffled_frame(X):
    return pd.DataFrame(X, index=np.random.default_rng(0).permutation(len(X)), columns=list("abc"))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize("make", ALL)
def test_the_form_and_unit_of_the_features_do_not_matter(blobs, make):
    X, y, tree = blobs
    plain = make(tree).fit(X, y).predict(X)
    assert np.mean(plain == y) > 0.85
    for convert in [
        shuffled_frame,
        csr_matrix,
        np.float32,
        read_only,
        lambda X: 1e3 * X + 7,
        lambda X: X / 1e3,
    ]:
        other = convert(X)
        model = make(tree).fit(other, pd.Series(y, getattr(other, "index", None)))
        assert np.mean(model.predict(other) == plain) > 0.97
        assert_array_equal(model.predict(other[:1]), model.predict(other)[:1])


@pytest.mark.parametrize("make", ALL)
def test_two_classes_in_a_pickled_search_over_a_pipeline(blobs, make):
    X, y, tree = blobs
    X, y = X[np.isin(y, ["cat", "car"])], y[np.isin(y, ["cat", "car"])]
    pipeline = make_pipeline(StandardScaler(), make(tree))
    search = GridSearchCV(
        clone(pipeline), {"standardscaler__with_std": [True]}, cv=2, error_score="raise"
    )
    assert np.mean(pickle.loads(pickle.dumps(search.fit(X, y))).predict(X) == y) > 0.95


@pytest.mark.filterwarnings("ignore:With only one or two")
@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_class_that_is_missing_from_a_fold(blobs, make):
    X, y, tree = blobs
    kept = (y != "bus") | (np.arange(len(y)) < 4)
    model = make(tree).fit(X[kept], y[kept], groups=np.arange(kept.sum()) // 5)
    assert model.decision_function(X[:1]).shape == (1, 4) and model.score(X[kept], y[kept]) > 0.85


@pytest.mark.parametrize("make", ALL)
def test_nan_and_a_wrong_width_are_refused(blobs, make):
    X, y, tree = blobs
    model, holed = make(tree).fit(X[:24], y[:24]), np.where(X > 4, np.nan, X)
    for use, message in [
        (lambda: make(tree).fit(holed, y), "NaN"),
        (lambda: model.predict(holed), "NaN"),
        (lambda: model.predict(X[:, :2]), "2 features.*expecting 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            use()


def wrapped(tree):
    return HierarchicalClassifier(tree, LogisticRegression())


@pytest.mark.parametrize("make", [*CLASSIFIERS, wrapped])
def test_stray_spellings_are_one_class(blobs, make):
    X, y, tree = blobs
    sloppy = y.astype(object)
    sloppy[[0, 1, 4]] = " cat", "DOG", "\uff43at"
    model = make(tree).fit(X, sloppy)
    assert list(model.classes_) == ["bus", "car", "cat", "dog"]
    assert_array_equal(model.decision_function(X), make(tree).fit(X, y).decision_function(X))


def test_other_spellings_calibrate_a_fitted_model(blobs):
    X, y, tree = blobs
    model = HierarchicalClassifier(tree, FrozenEstimator(LogisticRegression().fit(X, y)))
    assert len(model.fit(X, np.char.upper(y)).conformalize(X, np.char.title(y)).classes_) == 4


@pytest.mark.parametrize("make", [*CLASSIFIERS, wrapped])
@pytest.mark.parametrize(
    ("label", "message"),
    [("Dogg", "'Dogg'.*'dog'"), (None, "position 5"), (pd.NA, "position 5"), (3, "mixture")],
)
def test_a_bad_label_is_named(blobs, make, label, message):
    X, y, tree = blobs
    y = y.astype(object)
    y[5] = label
    with pytest.raises(InputError, match=message):
        make(tree).fit(X, y)


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("dtype", [np.int16, float, str])
def test_predictions_keep_the_labels_type(blobs, make, dtype):
    y, tree = (
        (np.arange(40) % 4).astype(dtype),
        blobs[2].from_dict({"a": ["0", "1"], "b": ["2", "3"]}),
    )
    assert make(tree).fit(blobs[0][:40], y).predict(blobs[0][:1]).dtype == y.dtype


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ([[0, -1], [1, 0]], "negative"),
        ([[1, 1], [1, 0]], "diagonal"),
        ([[0, "x"], [1, 0]], "number"),
    ],
)
def test_a_bad_cost_is_refused(make, cost, message):
    with pytest.raises(InputError, match=message):
        make(cost=pd.DataFrame(cost)).fit(np.eye(6), np.arange(6) % 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_cost_from_no_tree_works(blobs, make):
    X, y, tree = blobs
    cost = np.array([[0, 1, 1, 9], [1, 0, 9, 1], [2, 9, 0, 1], [5, 1, 1, 0]])
    assert np.linalg.eigvalsh(1 - (cost + cost.T) / 18).min() < 0
    table = pd.DataFrame(cost, tree.leaves, [name.upper() for name in tree.leaves])
    model = make(cost=table).fit(X, y)
    assert model.score(X, y) > 0.8 and model.cost_[1, 2] == 5 / 9


def test_an_asymmetric_cost_moves_the_answers(blobs):
    X, y = blobs[0][np.isin(blobs[1], ["cat", "dog"])][:, :1], np.tile(["cat", "dog"], 30)
    for cost, safe in [([[0, 20], [1, 0]], "cat"), ([[0, 1], [20, 0]], "dog")]:
        model = HierarchicalClassifier(cost=pd.DataFrame(cost, y[:2], y[:2])).fit(X, y)
        assert set(model.predict(X)) == {safe}
