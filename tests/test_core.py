"""The plumbing that all estimators share."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from hiersim_nb import InputError, SolverError
from hiersim_nb._core import arrays, messages, options, parallel
from hiersim_nb._core.blocks import Blocks
from hiersim_nb._core.cross_validation import CrossValidation, make_folds, search_scale
from hiersim_nb._core.estimators import configure, model_scores
from hiersim_nb._core.registry import CLASSIFIERS, build
from hiersim_nb._core.standardising import Standardised, default_gamma, kernel_matrix
from hiersim_nb._core.tags import to_tag_matrix
from hiersim_nb._core.trees import respell_paths, spellings
from hiersim_nb._core.validation import check_training_data
from hiersim_nb.images import make_features


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_joined_features_show_where_their_blocks_meet(rng):
    parts = normalize(rng.normal(size=(60, 10)))
    assert arrays.block_ends(parts.reshape(20, 30)) == [10, 20, 30]


def test_a_sketch_keeps_distances(rng):
    X = rng.normal(size=(40, 3000))
    ratios = cdist(arrays.sketch(X)[:20], arrays.sketch(csr_array(X))[20:]) / cdist(X[:20], X[20:])
    assert abs(ratios.mean() - 1) < 0.01 and ratios.std() < 0.04


@pytest.mark.parametrize("store", [np.asarray, lambda X: da.from_array(X, chunks=(3000, 2))])
def test_blocks_give_rows_and_sums(rng, store):
    X, y = rng.normal(size=(10_000, 3)), np.arange(10_000) % 7
    blocks = Blocks(store(X))
    assert_array_equal(blocks[np.array([9000, 5, 9000])], X[[9000, 5, 9000]])
    [weighted] = blocks.total(lambda B, own: [own @ B], np.arange(1, 10_000), y)
    assert_allclose(weighted, y @ X)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_standardised_features_act_like_a_standardised_copy(rng, store):
    X, rows, W = 5 + 100 * rng.random((2000, 4)), np.arange(0, 2000, 2), rng.normal(size=(5, 3))
    centred = X[rows] - X[rows].mean(axis=0)
    direct = np.c_[centred / np.sqrt(np.mean(np.sum(centred**2, axis=1))), np.ones(1000)] @ W
    features = Standardised(store(X), rows, rescale=True)
    assert_allclose(features.times(W), direct)
    assert_allclose(features.scores(*features.unscale(W)), direct)
    assert_allclose(arrays.linear_scores(store(X), *features.unscale(W), rows), direct)


@pytest.mark.parametrize("kind", ["rbf", "poly"])
def test_at_the_default_scale_a_kernel_ignores_the_unit(rng, kind):
    X = rng.normal(size=(50, 4))
    small, large = (kernel_matrix(A, A[:9], kind, default_gamma(A, kind, 2)) for A in (X, 1e3 * X))
    assert_allclose(small, large)


def test_folds_train_on_every_class_and_keep_groups_whole(rng):
    y = np.array([0, 0, 0, 0, 0, 0, 1, 1, 2])
    assert [set(y[train]) for train, _ in make_folds(y, 3)] == [{0, 1, 2}] * 3
    y = np.repeat(np.arange(4), 30)
    bursts = rng.integers(5, size=120) + 5 * y
    for train, held_out in make_folds(y, 3, bursts):
        assert set(bursts[train]).isdisjoint(bursts[held_out]) and len(set(y[held_out])) == 4
    with pytest.raises(InputError, match="one group"):
        make_folds(y, 3, np.zeros(120))


def test_cross_validation_prefers_the_true_setting(rng):
    y, folds = rng.normal(5, size=30), make_folds(np.zeros(30, dtype=int), 3)
    validation = CrossValidation(lambda a, b, times: np.full(len(b), times * y[a].mean()), folds, y)
    losses = validation.losses(lambda truth, scores: np.mean((truth - scores) ** 2), [0.5, 1, 2])
    assert np.argmin(losses) == 1 and len(validation.held_out(1)[0]) == 30


def test_the_search_finds_the_valley_and_ties_go_to_the_start():
    assert next(iter(search_scale(lambda values: np.log(np.array(values) / 30) ** 2, 1.0))) == 32
    assert next(iter(search_scale(lambda values: np.zeros(len(values)), 1.0))) == 1


def test_rounding_is_the_same_on_any_number_of_threads(rng):
    X, grams = rng.normal(size=(1000, 30)).astype(np.float32), []
    for cores in [1, 3]:
        with parallel._sharing(cores), parallel.own_threads():
            terms = parallel.over_blocks(lambda b: X[b].T @ X[b], arrays.even_slices(len(X), 300))
            grams.append(sum(terms))
    assert_array_equal(*grams)


def test_a_function_without_a_file_compiles():
    assert parallel.compiled()(eval("lambda x: 2 * x"))(21) == 42


def test_two_classes_get_two_columns_of_scores():
    model = LogisticRegression().fit([[0.0], [1.0]], ["cat", "dog"])
    assert model_scores(model, [[0.0], [1.0]]).argmax(axis=1).tolist() == [0, 1]


def test_options_reach_only_our_estimators_that_have_them():
    union = configure(make_features("sift+color"), n_jobs=3)
    assert [block[0].n_jobs for _, block in union.transformer_list] == [3, 3]
    assert union.n_jobs is None
    model = build(CLASSIFIERS, "prior-similarity", random_state=7, n_words=50)
    assert (model.mu, model.random_state) == (0, 7)


def test_training_data_are_not_copied():
    features = np.zeros((3, 2), dtype=np.float32)
    X, classes, codes = check_training_data(BaseEstimator(), features, ["dog", "cat", "dog"])
    assert X is features and list(classes[codes]) == ["dog", "cat", "dog"]


def test_tags_may_be_absent_or_repeated():
    Y, *_ = to_tag_matrix([["sky", "sea", "sky"], [], {"sand", "sea"}])
    assert_array_equal(Y, [[0, 1, 1], [0, 0, 0], [1, 1, 0]])


@pytest.mark.parametrize("tags", [[[3, 17], [5]], ["sky sea", "sand"], [["sky"], None], 7])
def test_doubtful_tags_are_refused(tags):
    with pytest.raises(InputError):
        to_tag_matrix(tags)


def test_the_commonest_or_the_known_spelling_stands_for_all():
    with pytest.warns(UserWarning, match="read as one"):
        assert spellings(["Bag", "bag", "Bag", 7]) == {"Bag": "Bag", "bag": "Bag", 7: 7}
        assert set(respell_paths([("a", "X"), ("A", "x"), ("b", "X")])) == {("a", "x"), ("b", "X")}
    assert list(spellings(["BAG", "a", "A"], known=["bag", "a", "A"]).values()) == ["bag", "a", "A"]


def test_a_bar_shows_only_if_verbose(capsys):
    for verbose in [False, True]:
        with messages.progress_bar("Counting", "sheep", verbose, 3) as bar:
            bar.update(3)
        assert ("3/3" in capsys.readouterr().err) == verbose


def test_a_long_list_is_cut_short():
    assert messages.quote_some(range(100), 2) == "'0', '1' and 98 more"


def test_a_solver_that_stops_short_warns_and_one_that_breaks_down_fails():
    with pytest.warns(ConvergenceWarning, match=r"after 5 iterations at a gap of 0\.2\. Raise"):
        messages.warn_unconverged("ADMM", "5 iterations", "Raise max_iter.", 0.2)
    with pytest.raises(SolverError, match="Singular matrix"), messages.reporting_failure("Ridge"):
        np.linalg.inv(np.zeros((2, 2)))


def test_a_job_beyond_the_memory_is_refused():
    with pytest.raises(InputError, match=r"needs about 800,000\.0 GB.*Use fewer"):
        options.check_memory(8 * 10_000_000**2, "A kernel on ten million images", "Use fewer.")
