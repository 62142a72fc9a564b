"""Tags in a tree, their probabilities, and the taggers' report and comparison."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from hiersim_nb import (
    InputError,
    JointSVM,
    Taxonomy,
    compare,
    evaluate,
    load,
    predict_table,
    save,
    train,
)
from hiersim_nb._core.tags import indicator_matrix
from hiersim_nb.cli._demo import write_outfits
from hiersim_nb.metrics.tagging import tag_scores
from hiersim_nb.tagging import AutoTagger, IndependentSVMs, KernelRidgeTagger

TREE = Taxonomy.from_dict(
    {"bird": ["gull", "tern", "skua", "auk"], "thing": {"car": ["van", "cab"], "boat": []}}
)
BIRDS = ["gull", "tern", "skua", "auk"]


@pytest.fixture(scope="module")
def data():
    """The features show vans, cabs and boats, and that there is a bird, but not which."""
    rng = np.random.default_rng(0)
    on = rng.random((900, 4)) < 0.35
    tags = [
        [
            t
            for t, own in zip([str(rng.choice(BIRDS)), "van", "cab", "boat"], row, strict=True)
            if own
        ]
        for row in on
    ]
    return on @ rng.normal(size=(4, 20)) + 0.8 * rng.normal(size=(900, 20)), tags


@pytest.mark.parametrize(
    "tagger",
    [
        JointSVM(),
        JointSVM(output_kernel="tree", decoder="top_k", k=4, balance=0.5, pivot=0.1),
        JointSVM(output_kernel="tree", n_components=50, decoder="threshold"),
        JointSVM(output_kernel="rbf", decoder="threshold"),
        KernelRidgeTagger(votes=0.3, shrinkage=1.0, balance=0.5),
        IndependentSVMs(),
        AutoTagger(),
        AutoTagger(n_components=50),
    ],
    ids=str,
)
def test_answers_hold_their_ancestors(data, tagger, tmp_path):
    X, tags = data
    model = tagger.set_params(taxonomy=TREE).fit(X[:300], tags[:300])
    assert list(model.classes_) == sorted(TREE.names[1:]) and model.score(X[300:], tags[300:]) > 0.7
    for own in [*model.predict(X[300:]), *predict_table(model, X[300:], top=3)["tags"]]:
        assert all(set(TREE.path(tag)) <= set(own) for tag in own)
    for method in filter(None, [model.decision_function, getattr(model, "predict_proba", None)]):
        scores = pd.DataFrame(method(X[300:]), columns=model.classes_)
        for path in map(TREE.path, TREE.leaves):
            assert np.all(np.diff(scores[list(path)], axis=1) <= 0)
    save(model, tmp_path / "m")
    assert load(tmp_path / "m").predict(X) == model.predict(X)


def test_when_unsure_it_answers_the_parent_and_its_probabilities_hold(data):
    X, tags = data
    model = AutoTagger(taxonomy=TREE).fit(X[:500], tags[:500])
    birds = [own for own in model.predict(X[500:]) if "bird" in own]
    assert len(birds) > 100 and np.mean([set(own).isdisjoint(BIRDS) for own in birds]) > 0.9
    p = pd.DataFrame(model.predict_proba(X[500:]), columns=model.classes_)
    given, true = (
        p[BIRDS].to_numpy(),
        indicator_matrix(tags[500:], TREE.leaves)[:, [TREE.leaves.index(b) for b in BIRDS]],
    )
    assert abs(given[given > 0.15].mean() - true[given > 0.15].mean()) < 0.04
    assert abs(p["van"].mean() - np.mean(["van" in own for own in tags[500:]])) < 0.03


def test_forms_of_tags_with_a_tree(data):
    X, tags = data
    frame = pd.DataFrame(indicator_matrix(tags, TREE.leaves), columns=TREE.leaves)
    a, b = (JointSVM(taxonomy=TREE).fit(X, y) for y in [frame, tags])
    assert_array_equal(a.predict(X), indicator_matrix(b.predict(X), list(b.classes_)))
    for y, cause in [(frame.to_numpy(), "names"), ([["dodo"], *tags[1:]], "dodo")]:
        with pytest.raises(InputError, match=cause):
            JointSVM(taxonomy=TREE).fit(X, y)
    with pytest.raises(InputError, match="needs a taxonomy"):
        JointSVM(output_kernel="tree").fit(X, tags)
    one_top = Taxonomy.from_paths([("all", *TREE.path(leaf)) for leaf in TREE.leaves])
    assert "all" in JointSVM(taxonomy=one_top, output_kernel="tree").fit(X, tags).classes_


def test_bursts_do_not_make_the_probabilities_bold():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, 64)), rng.random((150, 5)) < 0.3  # nothing can be learned
    X, Y = np.repeat(X, 4, axis=0) + 0.05 * rng.normal(size=(600, 64)), np.repeat(Y, 4, axis=0)
    model = AutoTagger(["kernel-ridge"]).fit(X, Y)
    assert "Found bursts" in model.bursts_ and model.cv_results_[0]["pooled_f1"] < 0.5
    assert model.predict_proba(rng.normal(size=(200, 64))).std(axis=0).max() < 0.06


def test_an_old_tagger_says_that_it_has_no_probabilities():
    old = load(Path(__file__).parent / "models/format-1/AutoTagger.hiersim")
    with pytest.raises(InputError, match="Train it again"):
        predict_table(old, np.eye(4), probabilities=True)


def test_mean_average_precision_and_a_comparison(data):
    X, tags = data
    model = KernelRidgeTagger().fit(X[:300], tags[:300])
    expected = average_precision_score(
        indicator_matrix(tags[300:], list(model.classes_)), model.decision_function(X[300:])
    )
    assert evaluate(model, X[300:], tags[300:])["mean_average_precision"] == pytest.approx(
        expected, abs=1e-4
    )
    methods = {"ridge": KernelRidgeTagger(), "all tags": JointSVM(decoder="top_k", k=7)}
    result = compare(X[:300], tags[:300], methods=methods, test=(X[300:], tags[300:]))
    assert result.table.loc["ridge", "pooled_f1"] == pytest.approx(model.score(X[300:], tags[300:]))
    assert result.table.loc["all tags", "pooled_f1_verdict"] == "worse"
    assert result.by_tag.loc["all tags", "recall"].eq(1).all()


@pytest.mark.slow
def test_the_commands(hiersim, sample, tmp_path):
    write_outfits(tmp_path, limit=60)
    tree, model = sample.taxonomy, tmp_path / "m"
    for name in ["train", "test"]:
        table = pd.read_csv(tmp_path / f"{name}.csv")
        table["tags"] = [
            ";".join("|".join(tree.path(tag)) for tag in own.split("; ")) for own in table["tags"]
        ]
        table.to_csv(tmp_path / f"{name}-paths.csv", index=False)
    (tmp_path / "tree.txt").write_text(
        "\n".join(" > ".join(tree.path(leaf)) for leaf in tree.leaves)
    )
    printed = []
    for data in [
        [tmp_path / "train.csv", "--taxonomy", tmp_path / "tree.txt"],
        [tmp_path / "train-paths.csv"],
    ]:
        hiersim("train", *data, "--words", 20, "--out", model)
        printed += [
            hiersim("evaluate", model, tmp_path / test, "--json").stdout
            for test in ["test.csv", "test-paths.csv"]
        ]
    assert len(set(printed)) == 1 and json.loads(printed[0])["hierarchical_f1"] > 0.7
    for row in csv.DictReader(
        io.StringIO(hiersim("predict", model, tmp_path / "test", "--probabilities").stdout)
    ):
        p = [float(x) for x in row["probabilities"].split("; ")]
        assert len(p) == len(row["tags"].split("; ")) and p == sorted(p, reverse=True)
    hiersim("evaluate", model, tmp_path / "test.csv", "--report", tmp_path)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert all(
        part in page
        for part in ["warm tops", "±", "mean average precision", "missed:", "Reliability"]
    )
    compared = hiersim(
        "compare", tmp_path / "train-paths.csv", "--words", 20, "--splits", 2, "--out", tmp_path
    )
    assert (
        "kernel-ridge" in compared.stdout
        and "joint-svm,Coat" in (tmp_path / "tags.csv").read_text()
    )
    assert "warm tops" in hiersim("info", model).stdout


def test_a_comparison_counts_each_split_once(data):
    X, tags = data
    methods = {"ridge": KernelRidgeTagger(), "joint": JointSVM()}
    with pytest.warns(UserWarning, match="Only 2 of the 6 splits differ"):
        compare(X[:120], tags[:120], methods=methods, groups=np.arange(120) % 2, n_splits=6)


def test_a_table_may_have_a_column_called_xmp(hiersim, tmp_path):
    write_outfits(tmp_path, limit=30)
    table = pd.read_csv(tmp_path / "train.csv")
    table.assign(xmp=["a;b", "c"] * 15).to_csv(tmp_path / "train.csv", index=False)
    options = ["--tags", "xmp", "--features", "color", "--method", "joint-svm", "--set", "C=1"]
    trained = hiersim("train", tmp_path / "train.csv", *options, "--out", tmp_path / "m")
    assert "3 tags" in trained.stdout


@pytest.fixture(scope="module")
def catalogue():
    """Each product has one colour, and is for men or for women, which hardly shows."""
    rng = np.random.default_rng(0)
    colour, men, logo = rng.integers(3, size=400), rng.random(400) < 0.6, rng.random(400) < 0.3
    X = np.column_stack([2 * np.eye(3)[colour], men, 3 * logo]) + rng.normal(size=(400, 5))
    kinds = np.array(["red", "green", "blue"])[colour], np.where(men, "Men", "Women"), logo
    tree = Taxonomy.from_dict(
        {"Colour": ["red", "green", "blue"], "For": ["Men", "Women"], "logo": []}
    )
    return X, [[str(a), str(b), *["logo"] * int(c)] for a, b, c in zip(*kinds, strict=True)], tree


@pytest.mark.parametrize("nested", [True, False])
def test_siblings_that_never_meet_exclude_each_other(catalogue, nested):
    X, tags, tree = catalogue
    model = AutoTagger(["kernel-ridge"], taxonomy=tree if nested else None).fit(X[:200], tags[:200])
    answers = model.predict(X[200:])
    for k, group in enumerate([{"red", "green", "blue"}, {"Men", "Women"}]):
        assert {len(group.intersection(own)) for own in answers} == {1}
        y = [own[k] for own in tags]
        right = np.mean([truth in own for truth, own in zip(y[200:], answers, strict=True)])
        assert right > LogisticRegression().fit(X[:200], y[:200]).score(X[200:], y[200:]) - 0.05
    assert abs(model.held_out_["pooled_f1"] - model.score(X[200:], tags[200:])) < 0.08


@pytest.mark.parametrize("tagger", [AutoTagger(["kernel-ridge"]), JointSVM()], ids=str)
def test_headings_are_no_answers_and_no_hits(catalogue, tagger):
    X, tags, tree = catalogue
    model = tagger.set_params(taxonomy=tree).fit(X[:200], tags[:200])
    answers, best = model.predict(X[200:]), predict_table(model, X[200:], top=2)["tags"]
    assert not {"Colour", "For"} & {tag for own in [*answers, *best] for tag in own}
    assert set(map(len, best)) == {2}
    plain, measured = (
        tag_scores(tags[200:], answers)["pooled_f1"],
        evaluate(model, X[200:], tags[200:]),
    )
    assert plain == model.score(X[200:], tags[200:]) == measured["pooled_f1"]
    assert measured["unseen_tags"] == []


def test_the_commoner_of_two_tags_is_not_given_to_every_product(data_dir):
    if not (case := data_dir.parent / "cases" / "always-men").is_dir():
        pytest.skip("the products' features are absent")
    test, tagger = np.load(case / "test.npz"), train(case / "train.npz")
    men = test["Y"][:, list(test["tags"]).index("For > Men")] == 1
    said = np.array(["Men" in tags for tags in tagger.predict(test["X"])])
    assert np.sum(said == men) >= 37
