import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t, ttest_rel
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hiersim_nb import InputError, Taxonomy, compare
from hiersim_nb.baselines import HPS
from hiersim_nb.comparison.running import _tree_notes
from hiersim_nb.metrics import classification_scores


class Memory(ClassifierMixin, BaseEstimator):
    """Right only on rows that it was trained on. It has no scores."""

    def fit(self, X, y):
        self.seen_ = {tuple(x): label for x, label in zip(X, y, strict=True)}
        return self

    def predict(self, X):
        return np.array([self.seen_.get(tuple(x), "root") for x in X])


def test_figures_and_intervals_on_a_given_test_set(blobs):
    X, y, tree = blobs
    methods = {"hps": "hps", "guess": DummyClassifier()}
    result = compare(X[:60], y[:60], tree, methods=methods, test=(X[60:], y[60:]))
    model = HPS(tree).fit(X[:60], y[:60])
    direct = classification_scores(y[60:], model.decision_function(X[60:]), model.classes_, tree)
    for measure in ["accuracy", "hierarchical_loss", "ranking_precision"]:
        assert_allclose(result.table.loc["hps", measure], direct[measure])
    losses = [result.measures[name]["hierarchical_loss"] for name in ["guess", "svm"]]
    mean, margin, verdict = result.difference("guess").loc["hierarchical_loss"]
    assert_allclose([mean - margin, mean + margin], ttest_rel(*losses).confidence_interval())
    assert verdict == "worse" and (result.table["training_seconds"] > 0).all()


def test_repeated_splits_differ_repeat_and_widen_the_interval(blobs):
    X, y, tree = blobs
    first, again = (compare(X, y, tree, methods="ridge", test_size=0.2) for _ in range(2))
    pd.testing.assert_frame_equal(first.by_split, again.by_split)
    accuracy = first.by_split["ranking_precision"].unstack("method")
    assert accuracy["svm"].nunique() > 1
    spread = (accuracy["ridge"] - accuracy["svm"]).std()
    margin = first.table.loc["ridge", "ranking_precision_margin"]
    assert margin > 0
    assert_allclose(margin, t.ppf(0.975, 4) * spread * np.sqrt(1 / 5 + 1 / 4))


def test_groups_keep_copies_out_of_the_test_sets(blobs):
    X, y, tree = blobs
    rows = np.repeat(np.arange(40), 3)
    options = {"methods": {"memory": Memory()}, "n_splits": 2}
    leaky = compare(X[rows], y[rows], tree, groups=np.arange(120), **options)
    assert leaky.table.loc["memory", "accuracy"] > 0.8 and "no scores" in str(leaky)
    for groups in [rows, None]:
        careful = compare(X[rows], y[rows], tree, groups=groups, **options)
        assert careful.table["accuracy"]["memory"] == 0


def test_the_output_says_whether_the_tree_helps():
    rng, names = np.random.default_rng(0), np.arange(24)
    tree = Taxonomy.from_paths((f"kind {k // 6}", k) for k in names)
    X, y = rng.normal(size=(1440, 10)), np.tile(names, 60)  # the features know nothing
    options = {"methods": ["flat-similarity", "similarity"], "test": (X[240:], y[240:])}
    result = compare(X[:240], y[:240], tree, **options)
    assert "The taxonomy does not clearly help" in str(result)
    result.measures["similarity"]["hierarchical_loss"] -= 0.5
    assert "The taxonomy helps" in _tree_notes(result, {m: m for m in result.measures})[0]


@pytest.mark.filterwarnings("ignore:Only 2 of")
def test_each_class_keeps_training_rows_and_a_large_group_may_be_tested(blobs):
    X, y, _ = blobs
    result = compare(X, y, methods=[], groups=np.arange(120) < 68, n_splits=8, n_jobs=1)
    assert set(result.measures["svm"].groupby(level="split").size()) == {52, 68}
    with pytest.raises(InputError, match="No test set can be drawn"):
        compare(X, y, groups=y)


def test_taggers_on_drawn_splits_with_a_tree(blobs):
    X, y, tree = blobs
    result = compare(X, pd.Series([[tag] for tag in y]), tree, n_splits=2, n_jobs=1)
    assert list(result.table.index) == ["independent-svms", "joint-svm", "kernel-ridge"]
    assert (result.table["pooled_f1"] > 0.85).all() and len(result.plot().axes) == 3
    assert result.by_tag.loc["joint-svm"].loc[["pet", "vehicle"], "images"].sum() == 2 * 30


def test_without_a_tree_nothing_is_said_of_one(blobs):
    result = compare(*blobs[:2], n_splits=1)
    assert list(result.table.index) == ["svm", "similarity", "auto"]
    assert "no hierarchy" in str(result) and "The taxonomy" not in str(result)


def test_groups_reach_a_search_at_the_end_of_a_pipeline(blobs):
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=GroupKFold(3))
    rival = make_pipeline(StandardScaler(), search)
    result = compare(*blobs, methods=rival, groups=np.arange(120) // 8, n_splits=1)
    assert result.table.loc["Pipeline", "accuracy"] == 0.25


def test_equal_splits_count_once_and_untested_classes_are_named(blobs):
    X, y, tree = blobs
    groups = np.where((y == "cat") & (np.arange(120) < 20), "rest", y)
    with pytest.warns(UserWarning) as caught:
        result = compare(X, y, tree, methods="ridge", groups=groups)
    said = " ".join(str(warning.message) for warning in caught)
    assert "Only 1 of the 5 splits differ" in said and "tested: 'bus', 'car', 'dog'" in said
    assert result.table.loc["ridge", "accuracy_margin"] == np.inf


def test_all_methods_run_on_a_shuffled_data_frame(blobs):
    X, y, tree = blobs
    frame = pd.DataFrame(X).assign(label=y).sample(frac=1, random_state=0)
    table = compare(
        frame[[0, 1, 2]], frame["label"], tree, methods="all", n_splits=1, n_jobs=1
    ).table
    assert len(table) == 13 and (table["accuracy"] > 0.7).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["svn"]}, "must be one of"),
        ({"methods": {"svm": DummyClassifier()}}, "is taken"),
        ({"methods": [DummyClassifier(), DummyClassifier()]}, "same name"),
        ({"test": np.zeros((3, 3))}, "test is"),
        ({"test": (np.zeros((1, 3)), ["yak"])}, "Not in the taxonomy"),
        ({"groups": [1, 2]}, "one entry for each"),
        ({"test_size": 1.5}, "test_size"),
    ],
)
def test_bad_options_are_refused(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        compare(*blobs, **options)


def test_a_test_class_without_training_rows_is_reported(blobs):
    X, y, tree = blobs
    with pytest.warns(UserWarning, match="never right: 'cat'"):
        result = compare(X[y != "cat"], y[y != "cat"], tree, methods=[], test=(X, y))
    assert result.table.loc["svm", "accuracy"] <= 0.75
    with pytest.raises(InputError, match="must be one of"):
        result.difference("ridge")


def test_partial_labels_are_not_tested_on(blobs):
    X, y, tree = blobs
    vague = np.arange(len(y)) % 3 == 0
    lazy = np.where(vague, [tree.path(label)[0] for label in y], y)
    result = compare(X, y, tree, methods=[], test=(X, lazy))
    exact = compare(X, y, tree, methods=[], test=(X[~vague], y[~vague]))
    assert result.by_split.equals(exact.by_split)
    assert f"{vague.sum()} labels are only a branch" in repr(result)
    drawn = compare(X, lazy, tree, methods=["auto"], n_splits=2)
    assert drawn.table.loc["auto", "accuracy"] > 0.9
    with pytest.raises(InputError, match="only a branch"):
        compare(X, y, tree, methods=[], test=(X[vague], lazy[vague]))


def test_the_command(hiersim, photos, tmp_path):
    common = "compare", photos / "train", "--words", 30, "--jobs", 1
    shown = hiersim(*common, "--test", photos / "test", "--out", tmp_path / "found")
    assert "The taxonomy" in shown.stdout and "Comparing" in shown.stderr
    table = pd.read_csv(tmp_path / "found" / "comparison.csv", index_col="method")
    assert list(table.index) == ["svm", "flat-similarity", "similarity", "auto"]
    assert (tmp_path / "found" / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "hps" in hiersim(*common, "--methods", "HPS, ridge", "--splits", 2).stdout

    assert "'taxem'" in hiersim(*common, "--methods", "taxen", status=2).stderr
    assert "not both" in hiersim(*common, "--test", photos, "--splits", 2, status=2).stderr
    tags = tmp_path / "tags.csv"
    tags.write_text(f"image,tags\n{next(photos.rglob('*.png'))},sky\n")
    assert "two images or more" in hiersim("compare", tags, status=2).stderr
