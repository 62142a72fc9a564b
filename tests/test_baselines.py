import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning

from hiersim_nb import InputError, load, save
from hiersim_nb._core.standardising import Standardised
from hiersim_nb.baselines import HPS, DistLearning, FlatRidge, FlatSVM, SSVMtax, SVMtax, Taxem
from hiersim_nb.baselines.ssvmtax import _solve_structured

every_rival = pytest.mark.parametrize(
    "rival", [FlatSVM, FlatRidge, HPS, SVMtax, SSVMtax, Taxem, DistLearning]
)


@every_rival
def test_it_learns_whatever_the_form_and_unit_and_survives_a_file(rival, blobs, tmp_path):
    X, y, tree = blobs
    model = rival(tree).fit(X, y)
    assert model.score(X, y) > 0.85
    for other in [csr_matrix(X), np.float32(1000 * X + 7)]:
        assert np.mean(rival(tree).fit(other, y).predict(other) == model.predict(X)) > 0.95
    save(model, tmp_path / "m.hiersim")
    again = load(tmp_path / "m.hiersim")
    assert_array_equal(again.decision_function(X), model.decision_function(X))


@every_rival
def test_the_penalty_with_the_least_held_out_cost_is_chosen(rival, blobs):
    X, y, tree = blobs
    model = rival(tree).fit(X, y, groups=np.arange(len(y)) // 8)
    tried = dict(zip(*model.cv_results_.values(), strict=True))
    assert len(tried) >= 5 and tried[model.C_] == min(tried.values())


@every_rival
def test_an_inner_node_and_a_lone_image_can_be_classes(rival, blobs):
    X, y, tree = blobs
    y = np.where(y == "dog", "pet", y)
    y[0] = "dog"
    model = rival(tree).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert np.mean(model.predict(X[y == "pet"]) == "pet") > 0.7


@every_rival
def test_costs_may_be_asymmetric_or_free(rival, blobs):
    X, y, tree = blobs
    cost = pd.DataFrame(1 - np.eye(4), tree.leaves, tree.leaves)
    cost.loc["bus", "car"], cost.loc["cat", "dog"] = 0.0, 0.5
    answers = rival(cost=cost).fit(X, y).predict(X)
    assert np.mean(np.isin(answers, ["cat", "dog"]) == np.isin(y, ["cat", "dog"])) > 0.95


def test_taxem_without_learning_puts_the_prototypes_at_their_costs(blobs):
    X, y, tree = blobs
    model = Taxem(tree, C=1.0, mu=0).fit(X, y)
    Q = model.metric_
    assert_allclose(Q.diagonal()[:, None] + Q.diagonal() - 2 * Q, model.cost_, atol=1e-9)
    for mu in [1, -0.1, "large"]:
        with pytest.raises(InputError, match="mu must be"):
            Taxem(tree, mu=mu).fit(X, y)


def test_the_structured_svm_warns_when_it_stops_short(blobs):
    design, y = Standardised(blobs[0], np.arange(120), True), np.arange(120) % 4
    with pytest.warns(ConvergenceWarning, match="stopped after 1 sweeps"):
        _solve_structured(design, y, 1 - np.eye(4), np.eye(4), 10.0, 1e-6, 1, 0)
