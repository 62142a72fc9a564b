"""Bad options and failed solves end in our own errors."""

import pickle

import cvxpy
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from hiersim_nb import InputError, SolverError, compare
from hiersim_nb._core import registry
from hiersim_nb.datasets import sample_embedding
from hiersim_nb.similarity import SimilaritySearch, solve_admm, solve_sdp, solve_subgradient
from hiersim_nb.tagging import JointSVM, KernelRidgeTagger, solve_joint_dual

SOURCES = [*registry.CLASSIFIERS.values(), *registry.TAGGERS.values(), *registry.FEATURES.values()]
ESTIMATORS = [
    registry.import_class(source)()
    for source in dict.fromkeys(SOURCES + registry.UNNAMED)
    if "._" not in source  # no user can give options to a private class
]
ESTIMATORS += [JointSVM("poly", n_components=5), KernelRidgeTagger("poly", n_components=5)]
SWITCHES = {"verbose", "fit_intercept"}  # any value is true or false


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.slow
def test_a_bad_option_is_an_input_error(estimator, blobs, sample):
    images = type(estimator).__module__.startswith("hiersim_nb.images.")
    images &= type(estimator).__name__ != "CenteredNormalizer"
    X, y = sample.train_images[:12] if images else blobs[0][:12], blobs[1][:12]
    network = type(estimator).__name__ == "PretrainedFeatures"
    if "cv" in estimator.get_params():
        estimator = clone(estimator).set_params(cv=2)
    refused = set()
    for key in estimator.get_params().keys() - SWITCHES - {"device", "cache"}:
        for value in [-7.5] if network else ["a", -7.5, 0, [[1]], None]:
            try:
                clone(estimator).set_params(**{key: value}).fit(X, y)
            except InputError:
                refused.add(key)
    unused = {"random_state", "coef0", "n_jobs", "rescale", "max_iter"}
    assert estimator.get_params().keys() - refused <= SWITCHES | unused | {"device", "cache"}


def test_a_bad_argument_is_an_input_error(blobs):
    X, y, tree = blobs
    for call in [
        lambda: compare(X, y, tree, n_splits=2.5),
        lambda: SimilaritySearch().fit(X, y).search(X, k="a"),
        lambda: solve_admm(X[:, :1] * np.nan, y, [[0]]),
    ]:
        with pytest.raises(InputError):
            call()


@pytest.fixture(scope="module")
def problem():
    return sample_embedding()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("solve", "scores", "costs"),
    [
        (solve_sdp, 1e20, 1),
        (solve_sdp, 1e200, 1),
        (solve_sdp, 1, 1e20),
        (solve_sdp, 1, 1e200),
        (solve_admm, 1e200, 1),
        (solve_admm, 1, 1e200),
        (solve_subgradient, 1e200, 1),
    ],
)
def test_a_failed_solve_says_what_to_try(problem, solve, scores, costs):
    Z, y, cost = problem
    with pytest.raises(SolverError, match="Scale the data") as caught:
        solve(scores * Z[:80], y[:80], costs * cost)
    assert "infeasible" not in str(caught.value)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), SolverError)


def test_a_stalled_subgradient_method_warns_its_caller(problem):
    Z, y, cost = problem
    with pytest.warns(ConvergenceWarning, match="far above the optimum") as caught:
        assert not solve_subgradient(1e9 * Z[:40], y[:40], cost).converged
    assert [warning.filename for warning in caught] == [__file__]


def test_large_costs_are_solved(problem):
    Z, y, cost = problem
    exact, fast = (solve(Z[:80], y[:80], 1e4 * cost) for solve in (solve_sdp, solve_admm))
    assert exact.converged and fast.lower_bound <= exact.objective * (1 + 1e-8) <= fast.objective


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_dual_that_diverges_is_a_failure():
    with pytest.raises(SolverError, match="overflowed"):
        solve_joint_dual(-1e300 * np.eye(3), 1e300, max_iter=10)


@pytest.mark.parametrize("estimator", ESTIMATORS[:15], ids=str)
def test_features_that_would_overflow_are_refused(estimator, blobs):
    with pytest.raises(InputError, match="overflow"):
        clone(estimator).fit(1e200 * blobs[0], blobs[1])


def test_the_command_prints_a_failed_solve(hiersim, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(cvxpy.Problem, "solve", lambda *_, **__: None)
    options = ["--method", "similarity", "--set", "solver=sdp", "--words", 10]
    result = hiersim("train", photos / "train", "--out", tmp_path / "m", *options, status=2)
    assert (
        result.stderr.startswith("Error: cvxpy failed") or "\nError: cvxpy failed" in result.stderr
    )
