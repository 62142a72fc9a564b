import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from hiersim_nb import (
    HierarchicalClassifier,
    InputError,
    SemanticEmbedding,
    SimilarityClassifier,
    Taxonomy,
    TreeSoftmaxClassifier,
)
from hiersim_nb._core.registry import set_known_params
from hiersim_nb.baselines import HPS, DistLearning, FlatRidge, FlatSVM, SSVMtax, SVMtax, Taxem
from hiersim_nb.decision import WhitenedKernelRidge
from hiersim_nb.images import CenteredNormalizer
from hiersim_nb.metrics import make_scorers

ESTIMATORS = [
    HierarchicalClassifier(),  # which also tunes the next three
    SimilarityClassifier(C=1.0, rescale=True),
    TreeSoftmaxClassifier(C=10.0),
    WhitenedKernelRidge(),
    TreeSoftmaxClassifier(kernel="rbf", C=10.0),
    HierarchicalClassifier(estimator=LogisticRegression()),
    SemanticEmbedding(),
    CenteredNormalizer(),
    FlatSVM(),  # the other baselines tune as it does
    FlatRidge(C=1.0),
    HPS(C=1.0, rescale=True),
    SVMtax(C=1.0, steepness=1.0, rescale=True),
    SSVMtax(C=1.0, rescale=True),
    Taxem(C=1.0, mu=0.3, rescale=True),
    DistLearning(C=1.0, mu=0.3, rescale=True),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([set_known_params(model, n_jobs=1, cv=2) for model in ESTIMATORS])
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_chosen_penalty_repeats_the_fit(blobs):
    X, y, tree = blobs
    tuned = SimilarityClassifier(tree).fit(X, y)
    tried = dict(zip(*tuned.cv_results_.values(), strict=True))
    assert tried[tuned.C_] == min(tried.values())
    again = SimilarityClassifier(tree, C=tuned.C_, rescale=True).fit(X, y)
    assert_array_equal(again.decision_function(X), tuned.decision_function(X))


@pytest.mark.parametrize("solver", ["subgradient", "sdp"])
def test_every_solver_gives_the_same_classifier(blobs, solver):
    X, y, tree = blobs
    fast, other = (SimilarityClassifier(tree, C=0.1, solver=s).fit(X, y) for s in ["admm", solver])
    assert_allclose(other.similarity_, fast.similarity_, atol=0.03)


def test_a_cost_table_acts_like_its_tree(blobs):
    X, y, tree = blobs
    names = tree.leaves[::-1]
    table = pd.DataFrame(7 * tree.cost_matrix(names), names, names)
    by_table = SimilarityClassifier(cost=table, C=0.1).fit(X, y)
    assert_allclose(by_table.similarity_, SimilarityClassifier(tree, C=0.1).fit(X, y).similarity_)


def test_tiny_classes(blobs):
    X, y, tree = blobs
    assert_array_equal(SimilarityClassifier(tree).fit(X[:6], y[:6]).classes_, np.unique(y))
    with pytest.warns(UserWarning, match="No class has a row"):
        assert SimilarityClassifier(tree).fit(X[:4], y[:4]).C_ == 1


def test_groups_keep_copies_out_of_validation():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(30), 3)
    X, y = rng.normal(size=(30, 50))[groups], groups % 2
    assert min(FlatSVM().fit(X, y).cv_results_["mean_cost"]) < 0.1
    assert min(FlatSVM().fit(X, y, groups).cv_results_["mean_cost"]) > 0.2


def test_stopping_short_warns(blobs):
    X, y, tree = blobs
    with pytest.warns(ConvergenceWarning, match="ADMM stopped"):
        SimilarityClassifier(tree, C=0.1, max_iter=1).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taxonomy": Taxonomy.from_paths(["bus", "car", "cat", "dogs"])}, "'dog'.*'dogs'"),
        ({"taxonomy": "tree.csv"}, "Taxonomy.read"),
        ({"cost": np.zeros((4, 4))}, "DataFrame"),
        ({"cost": pd.DataFrame([[0]], ["cat"], ["cat"])}, "'bus'"),
        ({"C": "large"}, "C must"),
        ({"C": -1}, "C must"),
        ({"mu": 1}, "below 1"),
        ({"solver": "magic"}, "solver must"),
    ],
)
def test_bad_options_are_refused(blobs, options, message):
    with pytest.raises(InputError, match=message):
        SimilarityClassifier(**options).fit(*blobs[:2])


def test_pickled_scorers_in_a_grid_search_with_two_classes(blobs):
    X, y, tree = blobs
    pets, scoring = np.isin(y, ["cat", "dog"]), pickle.loads(pickle.dumps(make_scorers(tree, k=2)))
    search = GridSearchCV(SimilarityClassifier(tree), {"C": [0.1, 1]}, scoring=scoring, refit=False)
    results = search.set_params(error_score="raise").fit(X[pets], y[pets]).cv_results_
    right = results["mean_test_accuracy"]
    assert_allclose(results["mean_test_neg_hierarchical_loss"], right - 1)
    assert_allclose(results["mean_test_ranking_precision"], right + (1 - right) / 2)
    assert_allclose(results["mean_test_top_2_accuracy"], 1)
