"""The default classifier around other libraries' classifiers, and inside their containers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from hiersim_nb import HierarchicalClassifier, InputError, Taxonomy, predict_node
from hiersim_nb.baselines import FlatRidge
from hiersim_nb.decision._foreign import scores_of
from hiersim_nb.metrics import accuracy, hierarchical_loss, make_scorers


class Strict(LogisticRegression):
    """Like XGBoost, it takes only the labels 0 to c - 1."""

    def fit(self, X, y):
        if list(np.unique(y)) != list(range(len(set(y)))):
            raise ValueError("Invalid classes")
        return super().fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_pairwise_scores_are_not_taken_for_the_classes(n_classes):
    y = np.arange(120) % n_classes
    X = 8 * np.eye(4)[y] + np.random.default_rng(0).normal(size=(120, 4))
    svc = SVC(decision_function_shape="ovo")
    pipeline = make_pipeline(StandardScaler(), svc)
    search = GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]})
    frozen = FrozenEstimator(pipeline.fit(X, y))
    for estimator in [svc, pipeline, search, frozen, BaggingClassifier(svc, 3, random_state=0)]:
        assert HierarchicalClassifier(estimator=estimator).fit(X, y).score(X, y) == 1
    assert svc.decision_function_shape == "ovo"


def test_a_classifier_that_wants_numbers_gets_them_in_every_fold(blobs):
    X, y, tree = blobs
    groups = np.where(y == "bus", -1, np.arange(len(y)) % 5)  # one fold has no bus
    for labels, taxonomy in [(y, tree), (np.unique(y, return_inverse=True)[1], None)]:
        strict, plain = (
            HierarchicalClassifier(taxonomy, kind()).fit(X, labels, groups)
            for kind in (Strict, LogisticRegression)
        )
        assert_array_equal(strict.predict_proba(X), plain.predict_proba(X))


def test_other_classifiers_keep_their_labels_and_their_errors(blobs):
    X, y, tree = blobs
    model = HierarchicalClassifier(tree, LogisticRegression(class_weight={"cat": 2})).fit(X, y)
    assert_array_equal(model.estimators_["estimator"].classes_, model.classes_)
    with pytest.raises(ValueError, match="'C' parameter"):
        HierarchicalClassifier(tree, LogisticRegression(C=-1)).fit(X, y)
    with pytest.raises(InputError, match="knows none of these labels"):
        HierarchicalClassifier(None, FrozenEstimator(Strict().fit(X, y == "cat"))).fit(X, y)


@pytest.mark.parametrize("groups", [None, np.arange(120) // 12], ids=["plain", "groups"])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_metadata_routing_changes_nothing(blobs, groups):
    X, y, tree = blobs
    estimators = [
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(StandardScaler(), FlatRidge(tree)),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}),
        GridSearchCV(
            LogisticRegression(), {"C": [1, 2]}, cv=2 if groups is None else GroupKFold(2)
        ),
    ]
    for estimator in estimators:
        plain = HierarchicalClassifier(tree, estimator).fit(X, y, groups).predict_proba(X)
        with config_context(enable_metadata_routing=True):
            routed = HierarchicalClassifier(tree, estimator).fit(X, y, groups).predict_proba(X)
        assert_array_equal(routed, plain)


def test_predict_node_looks_inside_searches_and_frozen_models(blobs):
    X, y, tree = blobs
    pipeline = make_pipeline(StandardScaler(), HierarchicalClassifier(tree, LogisticRegression()))
    search = GridSearchCV(pipeline, {"hierarchicalclassifier__cv": [3]}, cv=2).fit(X, y)
    wanted = predict_node(pipeline.fit(X, y), X, 0.98)
    last_frozen = make_pipeline(pipeline[0], FrozenEstimator(pipeline[1]))
    for model in [search, FrozenEstimator(search), FrozenEstimator(pipeline), last_frozen]:
        assert_array_equal(predict_node(model, X, 0.98), wanted)


def test_spellings_that_train_as_one_class_are_measured_as_one():
    y, X = np.array(["A1", "a1", "b", "b"] * 6), np.array([[0.0], [0.1], [5], [5.1]] * 6)
    tree = Taxonomy.from_paths(["a1", "b"])
    model = HierarchicalClassifier(tree).fit(X, y)
    answers = model.predict(X)
    assert hierarchical_loss(y, answers, tree) == 0 and accuracy(y, answers, taxonomy=tree) == 1
    assert model.score(X, y) == make_scorers(tree)["accuracy"](model, X, y) == 1
    with pytest.warns(UserWarning, match="A1 / a1"):
        assert accuracy(y, answers) == 1
    both = Taxonomy.from_dict({"x": ["A1"], "y": ["a1", "b"]})
    assert accuracy(y, answers, taxonomy=both) == 0.75
    assert model.score(X, ["not in the tree"] * 24) == 0


def test_a_class_that_an_estimator_lacks_gets_its_lowest_score():
    neighbour = KNeighborsClassifier(1).fit([[0], [1]], ["cat", "dog"])
    scores = scores_of(neighbour, [[1]], np.array(["car", "cat", "dog"]))
    assert scores[0, 0] == scores[0, 1] < scores[0, 2]
