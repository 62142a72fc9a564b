"""What large jobs rely on: no copies, early refusals, and a light start."""

import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from hiersim_nb import (
    InputError,
    JointSVM,
    SemanticEmbedding,
    SimilarityClassifier,
    TreeSoftmaxClassifier,
    load,
    save,
)
from hiersim_nb._core import options as checks
from hiersim_nb.cli._demo import write_outfits
from hiersim_nb.images import DenseSiftBow
from hiersim_nb.similarity import objective, solve_admm
from hiersim_nb.tagging import AutoTagger, IndependentSVMs, KernelRidgeTagger


def peak(work):
    work()  # compiling allocates too
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    rng, y, file = np.random.default_rng(0), np.arange(30_000) % 4, tmp_path_factory.mktemp("x")
    np.save(
        file / "X.npy", rng.standard_normal((len(y), 400), "f4") + np.eye(4, 400, dtype="f4")[y]
    )
    return np.load(file / "X.npy", mmap_mode="r"), y


@pytest.mark.parametrize(
    "model",
    [
        SemanticEmbedding(1e-4),
        SimilarityClassifier(C=0.01, rescale=True),
        TreeSoftmaxClassifier(C=0.01, tol=1e-3),
    ],
)
def test_mapped_float32_features_are_not_copied(mapped, model):
    X, y = mapped
    use = model.transform if hasattr(model, "transform") else model.predict
    with threadpool_limits(2):
        assert peak(lambda: (model.fit(X, y), use(X))) < X.nbytes / 3


def test_admm_holds_two_float32_arrays_and_reports_the_exact_objective():
    rng, y, cost = np.random.default_rng(0), np.arange(100_000) % 30, 1 - np.eye(30)
    Z = rng.standard_normal((len(y), 30), "f4") + 2 * np.eye(30, dtype="f4")[y]
    with threadpool_limits(1):
        assert peak(lambda: solve_admm(Z, y, cost, tol=0.2)) < 2.8 * Z.nbytes
    Z, y = Z[:9000], y[:9000]
    rough, exact = solve_admm(Z, y, cost), solve_admm(Z.astype(float), y, cost, tol=1e-5)
    assert rough.lower_bound <= exact.objective and exact.lower_bound <= rough.objective
    assert_allclose(rough.objective, objective(rough.S, Z.astype(float), y, cost), rtol=1e-12)


@pytest.mark.parametrize("make", [SimilarityClassifier, TreeSoftmaxClassifier])
def test_the_number_of_threads_does_not_change_a_model(make):
    rng, y = np.random.default_rng(0), np.arange(4000) % 40
    X = (0.3 * rng.normal(size=(40, 80))[y] + rng.normal(size=(4000, 80))).astype("f4")
    scores = []
    for threads in [1, 2]:
        with threadpool_limits(threads):
            model = make(C=0.01, n_jobs=threads).fit(X, y)
        scores.append(model.decision_function(X))
    assert_array_equal(*scores)


@pytest.fixture
def tagged():
    X = np.random.default_rng(0).normal(size=(900, 4))
    return X, X + 0.3 * X[:, ::-1] > 0.5


@pytest.mark.parametrize("make", [JointSVM, KernelRidgeTagger])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_enough_landmarks_give_the_exact_tagger(tagged, tmp_path, make, kernel):
    X, Y = tagged[0][:300], tagged[1][:300]
    exact = make(kernel, decoder="threshold").fit(X, Y)
    save(make(kernel, decoder="threshold", n_components=299).fit(X, Y), tmp_path / "m")
    assert np.mean(load(tmp_path / "m").predict(tagged[0]) == exact.predict(tagged[0])) > 0.99


def test_ridge_on_landmarks_is_ridge_on_nystroem_features(tagged):
    X, Y = tagged
    ours, f = KernelRidgeTagger(gamma=0.3, n_components=40).fit(X, Y), Y.mean(axis=0)
    Phi = Nystroem(gamma=0.3, n_components=40).fit(ours.X_fit_).transform(X)
    theirs = Ridge(0.25, fit_intercept=False).fit(Phi, Y - f)
    assert_allclose(ours.decision_function(X), theirs.predict(Phi) + f, atol=1e-4)


def test_the_chosen_tagger_can_use_landmarks(tagged):
    X, Y = tagged
    auto = AutoTagger(n_components=100).fit(X[:300], Y[:300])
    assert auto.best_estimator_.n_components == 100 and auto.score(X[300:], Y[300:]) > 0.85


def test_landmarks_need_no_matrix_over_all_pairs():
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    model = JointSVM(n_components=20, tol=0.1)
    assert peak(lambda: model.fit(X, X > 0).predict(X[:4000])) < len(X) ** 2 * 8 / 4


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"kernel": "precomputed"},
        {"fit_intercept": True},
        {"output_kernel": "rbf"},
    ],
)
def test_what_landmarks_cannot_do_is_refused(tagged, options):
    with pytest.raises(ValueError, match="n_components"):
        JointSVM(**{"n_components": 5, **options}).fit(*tagged)


@pytest.mark.parametrize("make", [JointSVM, KernelRidgeTagger, IndependentSVMs, AutoTagger])
def test_a_kernel_that_cannot_fit_is_refused(make):
    X = np.arange(2_000_000.0)[:, None]
    with pytest.raises(InputError, match=r"GB.*n_components=2000"):
        make().fit(X, X % 2)


def test_the_command_line_refuses_before_it_describes_an_image(hiersim, tmp_path, monkeypatch):
    write_outfits(tmp_path, limit=60)
    train = ["train", tmp_path / "train.csv", "--out", tmp_path / "m", "--words", 10]
    train += ["--method", "joint-svm"]
    monkeypatch.setattr(checks, "_memory", lambda: 60_000)
    monkeypatch.setattr(checks, "_HARMLESS", 0)
    with monkeypatch.context() as patch:
        patch.delattr(DenseSiftBow, "_descriptors")
        assert "--components" in hiersim(*train, status=2).stderr
    hiersim(*train, "--components", 10, "--features", "sift")
    assert load(tmp_path / "m")[-1].best_estimator_.n_components == 10


WATCHED = """
import json, sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from hiersim_nb.cli import main
    main(sys.argv[1:], standalone_mode=False)
heavy = {"cvxpy", "torch", "matplotlib", "dask", "distributed"} & set(sys.modules)
print(json.dumps([len(compiled.buffer), sorted(heavy)]))
"""


@pytest.mark.slow
def test_help_and_prediction_compile_nothing_and_import_nothing_heavy(hiersim, photos, tmp_path):
    write_outfits(tmp_path, limit=40)
    photo = tmp_path / "test/0000.png"
    for name, data in [("classes", photos / "train"), ("tags", tmp_path / "train.csv")]:
        hiersim("train", data, "--out", tmp_path / name, "--words", 10)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "nothing compiled yet")}
    for arguments in [
        ["--help"],
        ["predict", tmp_path / "classes", photo, "--accuracy", "0.8"],
        ["predict", tmp_path / "tags", photo],
    ]:
        printed = subprocess.check_output([sys.executable, "-c", WATCHED, *arguments], env=env)
        assert json.loads(printed.splitlines()[-1]) == [0, []]
