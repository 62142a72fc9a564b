import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from hiersim_nb import (
    HierarchicalClassifier,
    InputError,
    SimilarityClassifier,
    Taxonomy,
    TreeSoftmaxClassifier,
    load,
    predict_node,
    save,
)
from hiersim_nb.datasets import sample_taxonomy
from hiersim_nb.metrics import hierarchical_loss, hierarchical_prf, node_accuracy, specificity
from hiersim_nb.similarity import SimilaritySearch


@pytest.fixture(scope="module")
def noisy():
    """Ten overlapping classes whose centres follow the tree: 1,500 rows to train, 6,000 to test."""
    tree, rng = sample_taxonomy(), np.random.default_rng(0)
    codes = rng.integers(10, size=7500)
    X = 1.3 * np.linalg.cholesky(1 - tree.cost_matrix())[codes] + rng.normal(size=(7500, 10))
    y = np.array(tree.leaves)[codes]
    return X[:1500], y[:1500], X[1500:], y[1500:], tree


@pytest.mark.parametrize(
    "estimator", [None, LinearSVC(), RandomForestClassifier(30, random_state=0)]
)
def test_safe_nodes_are_right_at_the_rate_asked_for(noisy, estimator):
    X, y, X_test, y_test, tree = noisy
    model = HierarchicalClassifier(tree, estimator).fit(X, y)
    answers = [model.predict_node(X_test, rate) for rate in (0.6, 0.8, 0.95)]
    assert_allclose([node_accuracy(y_test, a, tree) for a in answers], [0.6, 0.8, 0.95], atol=0.035)
    assert np.all(np.diff([specificity(a, model.classes_, tree) for a in answers]) < 0)
    assert node_accuracy(model.predict(X_test), answers[0], tree) == 1
    boldest = np.where(model.predict_unknown(X_test), "root", model.predict(X_test))
    assert_array_equal(model.predict_node(X_test, 0.01), boldest)
    assert set(model.predict_node(X_test, 1)) == {"root"}


def test_least_cost_makes_milder_mistakes_than_most_probable(noisy):
    X, y, X_test, y_test, tree = noisy
    model = HierarchicalClassifier(tree, LogisticRegression()).fit(X, y)
    cheap, p = model.predict(X_test), model.predict_proba(X_test)
    likely = model.set_params(decision="most_probable").predict(X_test)
    assert_array_equal(likely, model.classes_[p.argmax(axis=1)])
    assert hierarchical_loss(y_test, cheap, tree) < hierarchical_loss(y_test, likely, tree)


def test_a_parent_is_the_sum_of_its_children_and_its_own_class(blobs):
    X, y, tree = blobs
    y = np.where(np.arange(len(y)) % 8 == 0, "pet", y)
    model = HierarchicalClassifier(tree, LogisticRegression(), partial_labels=False).fit(X, y)
    nodes = pd.DataFrame(model.predict_node_proba(X), columns=model.nodes_)
    classes = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    assert_allclose(nodes["pet"], classes[["pet", "cat", "dog"]].sum(axis=1))
    assert_allclose(nodes["vehicle"], nodes["bus"] + nodes["car"])
    assert_allclose(nodes["root"], 1)


def test_a_frozen_estimator_is_calibrated_and_not_refitted(noisy):
    X, y, X_test, y_test, tree = noisy
    inner = LogisticRegression(C=1e-4).fit(X[:700], y[:700])
    before, kept = inner.coef_.copy(), 700 + np.flatnonzero(y[700:] != "Bag")
    model = HierarchicalClassifier(tree, FrozenEstimator(inner)).fit(X[kept], y[kept])
    assert_array_equal(inner.coef_, before)
    assert_array_equal(model.classes_, inner.classes_)
    sure = model.predict_proba(X_test).max(axis=1).mean()
    assert abs(sure - model.score(X_test, y_test)) < 0.05


def test_conformalize_repairs_the_promise_on_harder_images(noisy):
    X, y, X_test, y_test, tree = noisy
    swapped = np.random.default_rng(1).random((len(X_test), 1)) < 0.4  # no distance reveals it
    harder = np.where(swapped, X_test[::-1], X_test)
    model = HierarchicalClassifier(tree, LogisticRegression()).fit(X, y)
    assert node_accuracy(y_test, model.predict_node(harder, 0.9), tree) < 0.85
    model.conformalize(harder[:2000], y_test[:2000])
    assert (
        abs(node_accuracy(y_test[2000:], model.predict_node(harder[2000:], 0.9), tree) - 0.9) < 0.02
    )


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(1)])
def test_groups_stop_copies_from_inflating_confidence(estimator):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(40), 3)
    X, y, new = rng.normal(size=(40, 60))[groups], groups % 2, rng.normal(size=(50, 60))
    apart = np.arange(120)  # with no groups at all, the default would find the copies itself
    models = [HierarchicalClassifier(None, estimator).fit(X, y, g) for g in (apart, groups)]
    fooled, honest = (model.predict_proba(new).max(axis=1).mean() for model in models)
    assert honest < 0.7 < fooled
    assert np.mean(models[1].predict_node(new, 0.9) == "root") > 0.2  # 0.2 to 0.8, by the draw


@pytest.mark.parametrize("rows", [4, 6, 13])
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.filterwarnings("ignore:No class has a row", "ignore:Nothing could be held out")
def test_tiny_classes_fit_with_a_warning(blobs, rows, estimator):
    X, y, tree = blobs
    y = y.copy() if rows < 13 else np.where(np.arange(120) == 12, "pet", y)
    with pytest.warns(UserWarning, match="one or two examples"):
        model = HierarchicalClassifier(tree, estimator, partial_labels=False).fit(
            X[:rows], y[:rows]
        )
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    with pytest.warns(UserWarning, match="too few to promise"):
        assert set(model.predict_node(X, 0.95)) == {"root"}


def test_an_asymmetric_cost_shifts_the_boundary():
    rng = np.random.default_rng(0)
    y = np.array(["edible", "poisonous"])[np.arange(400) % 2]
    X, kinds = rng.normal(size=(400, 1)) + (y == "edible")[:, None], ["poisonous", "edible"]
    model = HierarchicalClassifier(cost=pd.DataFrame([[0, 10], [1, 0]], kinds, kinds)).fit(X, y)
    assert np.mean(model.predict(X) == "poisonous") > 0.85


def test_pipelines_inside_and_outside(blobs):
    X, y, tree = blobs
    outside = make_pipeline(StandardScaler(), HierarchicalClassifier(tree, LinearSVC())).fit(X, y)
    assert node_accuracy(y, predict_node(outside, X, 0.9), tree) > 0.85
    texts = [f"a {label}" for label in y]
    inside = HierarchicalClassifier(tree, make_pipeline(CountVectorizer(), LinearSVC())).fit(
        texts, y
    )
    assert list(predict_node(inside, ["a dog"])) == ["dog"]


def test_integer_labels_keep_their_type(blobs):
    X, y, _ = blobs
    codes, tree = (
        np.unique(y, return_inverse=True)[1],
        Taxonomy.from_dict({"a": [0, 1], "b": [2, 3]}),
    )
    model = HierarchicalClassifier(tree, LinearSVC()).fit(X, codes)
    assert set(model.predict_node(X, 0.99)) - {"root"} == {0, 1, 2, 3, "a", "b"}


def test_bad_requests(blobs):
    X, y, tree = blobs
    with pytest.raises(InputError, match="fraction"):
        HierarchicalClassifier(tree, LinearSVC()).fit(X, y).predict_node(X, 95)
    with pytest.raises(InputError, match="no decision_function"):
        HierarchicalClassifier(None, LinearRegression()).fit(X, np.arange(120) % 2)
    with pytest.raises(InputError, match="needs a HierarchicalClassifier"):
        predict_node(LinearSVC().fit(X, y), X)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_softmax_ignores_the_unit_of_the_features_and_repeats(blobs, kernel):
    X, y, tree = blobs
    small, large = (TreeSoftmaxClassifier(tree, kernel=kernel).fit(s * X, y) for s in (1e-3, 1e3))
    assert_allclose(small.predict_proba(X / 1e3), large.predict_proba(X * 1e3), atol=1e-3)
    again = TreeSoftmaxClassifier(tree, kernel=kernel, C=large.C_, tree_weight=large.tree_weight_)
    assert_array_equal(again.fit(1e3 * X, y).coef_, large.coef_)


def test_the_kernel_learns_a_ring():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.linalg.norm(X, axis=1) > 1.2
    assert HierarchicalClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_models_come_back_whole(blobs, tmp_path):
    X, y, tree = blobs
    frozen = FrozenEstimator(SimilarityClassifier(tree, C=0.1).fit(X[:60], y[:60]))
    for estimator in [None, frozen, TreeSoftmaxClassifier(kernel="rbf")]:
        model = HierarchicalClassifier(tree, estimator).fit(X[60:], y[60:])
        save(model, tmp_path / "m")
        assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))
        assert_array_equal(load(tmp_path / "m").predict_node(X), model.predict_node(X))
    save(index := SimilaritySearch(frozen).fit(X), tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").search(X, 999), index.search(X, 999))
    assert_array_equal(index.search(X, 1)[0].ravel(), np.arange(120))
    with pytest.raises(InputError, match="Cannot save a LinearSVC"):
        save(HierarchicalClassifier(tree, LinearSVC()).fit(X, y), tmp_path / "m")


def test_precision_recall_and_f1_agree_with_hiclass(sample):
    theirs = pytest.importorskip("hiclass.metrics")
    tree, rng = sample.taxonomy, np.random.default_rng(0)
    truth, answers = rng.choice(tree.leaves, 300), rng.choice(tree.names[1:], 300)
    paths = [[(*tree.path(label), "", "", "")[:4] for label in y] for y in (truth, answers)]
    expected = [measure(*paths) for measure in (theirs.precision, theirs.recall, theirs.f1)]
    assert list(hierarchical_prf(truth, answers, tree).values()) == pytest.approx(expected)


def test_a_first_step_that_overshoots_does_not_end_the_softmax_at_chance():
    rng, y = np.random.default_rng(0), np.arange(600) % 120
    X = rng.normal(size=(120, 300))[y] + 0.3 * rng.normal(size=(600, 300))
    X *= rng.lognormal(size=(600, 1)) ** 0.5
    assert TreeSoftmaxClassifier(kernel="rbf", C=1e4, tol=1e-4).fit(X, y).score(X, y) == 1
