import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning

from hiersim_nb import InputError, load, save
from hiersim_nb.baselines import HPS, DistLearning, FlatRidge, FlatSVM, SSVMtax, SVMtax, Taxem
from hiersim_nb.similarity._base import TunedClassifier, class_cost, standardised_folds

every_rival = pytest.mark.parametrize(
    "rival", [FlatSVM, FlatRidge, HPS, SVMtax, SSVMtax, Taxem, DistLearning]
)


@every_rival
def test_it_chooses_the_least_held_out_cost_and_survives_a_file(rival, blobs, tmp_path):
    X, y, tree = blobs
    model = rival(tree).fit(X, y, groups=np.arange(len(y)) // 8)
    tried = dict(zip(*model.cv_results_.values(), strict=True))
    assert len(tried) >= 5 and tried[model.C_] == min(tried.values())
    assert model.score(X, y) > 0.85
    save(model, tmp_path / "m.hiersim")
    again = load(tmp_path / "m.hiersim")
    assert_array_equal(again.decision_function(X), model.decision_function(X))


@every_rival
def test_the_form_and_unit_of_the_features_do_not_matter(rival, blobs):
    X, y, tree = blobs
    model = rival(tree, C=1.0, rescale=True)
    answers = model.fit(X, y).predict(X)
    for other in [csr_matrix(X), np.float32(1000 * X + 7)]:
        assert np.mean(model.fit(other, y).predict(other) == answers) > 0.95


@every_rival
def test_an_inner_node_and_a_lone_image_can_be_classes(rival, blobs):
    X, y, tree = blobs
    y = np.where(y == "dog", "pet", y)
    y[0] = "dog"
    model = rival(tree, C=1.0, rescale=True).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert np.mean(model.predict(X[y == "pet"]) == "pet") > 0.7


@every_rival
def test_costs_may_be_asymmetric_or_free(rival, blobs):
    X, y, tree = blobs
    cost = pd.DataFrame(1 - np.eye(4), tree.leaves, tree.leaves)
    cost.loc["bus", "car"], cost.loc["cat", "dog"] = 0.0, 0.5
    answers = rival(cost=cost, C=1.0, rescale=True).fit(X, y).predict(X)
    assert np.mean(np.isin(answers, ["cat", "dog"]) == np.isin(y, ["cat", "dog"])) > 0.95


def test_taxem_without_learning_puts_the_prototypes_at_their_costs(blobs):
    X, y, tree = blobs
    model = Taxem(tree, C=1.0, mu=0).fit(X, y)
    Q = model.metric_
    assert_allclose(Q.diagonal()[:, None] + Q.diagonal() - 2 * Q, model.cost_, atol=1e-9)
    for mu in [1, -0.1, "large"]:
        with pytest.raises(InputError, match="mu must be"):
            Taxem(tree, mu=mu).fit(X, y)


def test_the_structured_svm_warns_when_it_stops_short(blobs, monkeypatch):
    monkeypatch.setattr("hiersim_nb.similarity._base.MAX_SWEEPS", 1)
    with pytest.warns(ConvergenceWarning, match="stopped after 1 sweeps"):
        SSVMtax(C=10.0).fit(*blobs[:2])


def test_a_table_of_costs_is_read_by_label_and_scaled_down():
    kinds, classes = ["poisonous", "edible"], np.array(["edible", "poisonous"])
    danger = pd.DataFrame([[0, 10], [1, 0]], index=kinds, columns=kinds)
    assert_allclose(class_cost(classes, None, danger), [[0, 0.1], [1, 0]])
    assert_allclose(class_cost(classes, None, None), [[0, 1], [1, 0]])
    with pytest.raises(InputError, match="diagonal"):
        class_cost(classes, None, danger + 1)


def test_the_folds_of_wide_features_are_narrow_with_the_same_dot_products():
    wide = np.random.default_rng(0).random((30, 7000))
    [(train, _), *_] = standardised_folds(wide, np.arange(30) % 2, 3, None, rescale=True)
    assert train.X.shape == (30, 30)
    assert_allclose(train.X @ train.X.T, wide @ wide.T)


@pytest.mark.parametrize(("n_classes", "start"), [(2, 0.25), (20, 4)])
def test_the_search_walks_to_the_best_penalty_and_then_trains_on_all_rows(n_classes, start):
    class BestAtEight(TunedClassifier):
        def _train(self, features, y, options):
            self.n_rows_ = len(features.rows)
            penalties.append(self.C_)

        def _raw_scores(self, X, rows):
            wrong = np.arange(len(rows)) < abs(np.log2(self.C_ / 8))
            return np.eye(n_classes)[(rows + wrong) % n_classes]

    penalties = []
    model = BestAtEight(n_jobs=1).fit(np.zeros((60, 1)), np.arange(60) % n_classes)
    assert (model.C_, model.n_rows_) == (8, 60)
    assert list(dict.fromkeys(penalties))[:3] == [4 * start, start, start / 4]
