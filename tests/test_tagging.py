import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix, issparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from hiersim_nb import InputError, JointSVM, load, save
from hiersim_nb.metrics import tag_scores
from hiersim_nb.tagging import AutoTagger, IndependentSVMs, KernelRidgeTagger

NAMES = np.array(["city", "grass", "sea", "sky"])
DECODERS = ["known_sets", "top_k", "threshold"]
TAGGERS = {
    "joint": JointSVM,
    "bias": lambda **options: JointSVM(fit_intercept=True, **options),
    "poly output": lambda **options: JointSVM(output_kernel="poly", **options),
    "rbf output": lambda **options: JointSVM(output_kernel="rbf", **options),
    "neighbours": lambda **options: JointSVM(readout="neighbours", balance=0.25, **options),
    "svms": IndependentSVMs,
    "ridge": KernelRidgeTagger,
    "auto": lambda **options: AutoTagger(["joint-svm", "kernel-ridge"], **options),
}
every_tagger = pytest.mark.parametrize("make", TAGGERS.values(), ids=TAGGERS)


@pytest.fixture
def tagged():
    rng = np.random.default_rng(0)
    Y = (rng.random((150, 4)) < [0.2, 0.3, 0.4, 0.5]).astype(int)
    return Y + 0.15 * rng.normal(size=Y.shape), Y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [JointSVM(), KernelRidgeTagger(), IndependentSVMs(), AutoTagger(["kernel-ridge"])],
)
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    """Every check applies: a tagger also takes one label for each image."""
    check(estimator)


@every_tagger
@pytest.mark.parametrize("decoder", DECODERS)
def test_awkward_tags(tagged, make, decoder):
    X, Y = tagged
    Y = np.column_stack([Y, Y[:, 0], np.zeros(150), np.ones(150)])  # a twin, never, always
    model = make(decoder=decoder, k=3).fit(X[:100], Y[:100])
    answers = model.predict(X[100:])
    assert np.isfinite(model.decision_function(X[100:])).all()
    assert not answers[:, 5].any() and answers[:, 6].all()
    assert tag_scores(Y[100:, :5], answers[:, :5])["pooled_f1"] > 0.6


@every_tagger
@pytest.mark.parametrize("row", [[0, 0], [1, 0], [1, 1]])
@pytest.mark.parametrize("decoder", ["known_sets", "threshold"])
def test_all_images_alike(make, row, decoder):
    model = make(decoder=decoder).fit(np.ones((6, 2)), [row] * 6)
    assert np.isfinite(model.decision_function([[0, 3]])).all()
    assert_array_equal(model.predict([[0, 3]]), [row])


@every_tagger
def test_answers_come_in_the_form_of_the_training_tags(tagged, make):
    X, Y = tagged
    assert not Y.any(axis=1).all()
    expected = make().fit(X, Y.tolist()).predict(X)
    sparse = make().fit(csr_matrix(X), csr_matrix(Y)).predict(X)
    assert issparse(sparse)
    assert_array_equal(sparse.toarray(), expected)

    repeated = [2 * list(NAMES[row == 1]) for row in Y]
    model = make().fit(X, pd.Series(repeated, index=np.arange(150)[::-1]))
    assert_array_equal(model.classes_, NAMES)
    assert [sorted(tags) for tags in model.predict(X)] == [
        list(NAMES[row == 1]) for row in expected
    ]


@every_tagger
def test_a_saved_tagger_comes_back_whole(tagged, make, tmp_path):
    X, Y = tagged
    model = make().fit(X, pd.DataFrame(Y, columns=NAMES))
    save(model, tmp_path / "m")
    again = load(tmp_path / "m")
    assert vars(again).keys() == vars(model).keys() and list(again.classes_) == list(NAMES)
    assert_array_equal(again.decision_function(X), model.decision_function(X))
    assert_array_equal(again.predict(X), model.predict(X))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("C", [0.3, 10])
def test_one_tag_with_a_bias_is_svc(tagged, kernel, C):
    X, Y = tagged
    X = X + np.random.default_rng(1).normal(size=X.shape) / 2
    options = {"kernel": kernel, "C": C, "gamma": 0.5, "degree": 2, "coef0": 1, "tol": 1e-6}
    ours, theirs = JointSVM(fit_intercept=True, **options), SVC(**options)
    scores = [model.fit(X, Y[:, 1]).decision_function(X) for model in (ours, theirs)]
    assert_allclose(*scores, atol=1e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_known_sets_are_known_and_the_other_decoders_follow_the_scores(tagged):
    X, Y = tagged
    model, new = JointSVM().fit(X[:20], Y[:20]), X[20:]
    assert set(map(tuple, model.predict(new))) <= set(map(tuple, Y[:20]))
    scores = model.decision_function(new)
    assert_array_equal(
        model.set_params(decoder="threshold", threshold=0.1).predict(new), scores > 0.1
    )
    assert_array_equal(
        model.set_params(decoder="top_k", k=1).predict(new).argmax(1), scores.argmax(1)
    )
    assert model.set_params(k=99).predict(new).all()
    with pytest.raises(InputError, match="Fit again"):
        model.fit(X, Y).set_params(decoder="threshold", threshold="auto").predict(new)


def test_the_unit_of_the_features_does_not_matter(tagged):
    X, Y = tagged
    scores = [JointSVM(tol=1e-7).fit(s * X, Y).decision_function(s * X) for s in (1e-3, 1e3)]
    assert_allclose(*scores, atol=1e-5)


def test_grid_search_on_a_precomputed_kernel_and_lists(tagged):
    X, Y = tagged
    lists, grid = [list(NAMES[row == 1]) for row in Y], {"C": [0.1, 1]}
    direct = GridSearchCV(JointSVM(gamma=2.0), grid).fit(X, lists)
    given = GridSearchCV(JointSVM("precomputed"), grid).fit(rbf_kernel(X, gamma=2.0), lists)
    assert given.best_score_ == pytest.approx(direct.best_score_) and given.best_score_ > 0.9


def test_many_images_take_the_float32_path_to_the_same_optimum():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2100, 8)), rng.random((2100, 3)) < 0.3
    model = JointSVM().fit(X, Y)
    codes = model._set_codes()[model.set_index_]
    slope = (model.decision_function(X) * codes).sum(axis=1) - 1
    assert slope[model.alpha_ < 1].min() > -2e-3 and slope[model.alpha_ > 0].max() < 2e-3


def test_auto_keeps_groups_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X, Y = rng.normal(size=(30, 20))[groups], (rng.random((30, 6)) < 0.2)[groups]
    held_out = [
        AutoTagger("kernel-ridge").fit(X, Y, g).cv_results_[0] for g in (np.arange(120), groups)
    ]
    assert held_out[0]["pooled_f1"] > 0.8 and held_out[1]["pooled_f1"] < 0.5


@pytest.mark.parametrize(
    "tagger",
    [
        JointSVM("sigmoid"),
        JointSVM("precomputed"),
        JointSVM(gamma=-1),
        JointSVM(C=0),
        JointSVM(k=0),
        JointSVM(decoder="best"),
        JointSVM(output_kernel="poly", fit_intercept=True),
        JointSVM(output_kernel="rbf", readout="linear"),
        KernelRidgeTagger(alpha=0),
        AutoTagger([]),
        AutoTagger(scoring="f1"),
    ],
    ids=str,
)
def test_bad_options_are_refused(tagged, tagger):
    with pytest.raises(InputError, match=r"must|need"):
        tagger.fit(*tagged)


@pytest.mark.parametrize("tags", [[[0, 2], [1, 0]], [["a"]], [[], []], [["a", 1], []], "ab"])
def test_bad_tags_are_refused(tags):
    with pytest.raises(InputError):
        JointSVM().fit([[0], [1]], tags)


def test_scores_of_lists_and_matrices_agree(tagged):
    Y = tagged[1]
    lists = [list(NAMES[row == 1]) for row in Y]
    assert tag_scores(lists, lists[::-1]) == tag_scores(csr_matrix(Y), Y[::-1])
    frame = pd.DataFrame(Y, columns=NAMES)
    assert tag_scores(frame, frame[NAMES[::-1]])["pooled_f1"] == 1
    assert set(tag_scores([[], []], [[], []]).values()) == {0}
    with pytest.raises(InputError, match="both"):
        tag_scores(lists, Y)
