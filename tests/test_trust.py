"""Bursts, unknown photographs, partial labels and allow-lists, on made-up features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from hiersim_nb import (
    HierarchicalClassifier,
    InputError,
    Taxonomy,
    compare,
    load,
    predict_node,
    predict_table,
    save,
)
from hiersim_nb._core.arrays import narrowed
from hiersim_nb.baselines import FlatRidge
from hiersim_nb.decision._distances import group_rows, level_folds
from hiersim_nb.metrics import hierarchical_loss, node_accuracy
from hiersim_nb.metrics.classification import summarise

TREE = Taxonomy.from_dict({f"g{g}": [f"c{3 * g + k:02}" for k in range(3)] for g in range(4)})
NAMES = np.array(TREE.leaves)
COLLECTIONS = {  # the scenes of each class, and the shots of each scene
    "two classes": ([40, 40], [5, 5]),
    "rare classes": ([20, 20, 20, 20, 3, 2], [5] * 6),
    "bursts in a quarter of the classes": ([20] * 3 + [40] * 9, [6] * 3 + [1] * 9),
    "pairs": ([30] * 6, [2] * 6),
}


def shoot(scenes, shots, seed=1, d=200):
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(12, d))
    codes = np.repeat(np.arange(len(scenes)), scenes)
    scene = rng.permutation(np.repeat(np.arange(len(codes)), np.asarray(shots)[codes]))
    X = (0.2 * centres[codes] + rng.normal(size=(len(codes), d)))[scene]
    return X + 0.15 * rng.normal(size=X.shape), codes[scene], scene


def neighbours(**options):
    return HierarchicalClassifier(TREE, KNeighborsClassifier(25, weights="distance"), **options)


@pytest.mark.parametrize("name", COLLECTIONS)
def test_the_promise_holds_among_bursts(name):
    scenes, shots = COLLECTIONS[name]
    X, y, scene = shoot(scenes, shots)
    X_new, y_new, _ = shoot(np.multiply(scenes, shots) * 5, [1] * len(scenes), seed=2)
    assert len(set(zip(scene, group_rows(X, y, None).groups, strict=True))) == sum(scenes)
    model = neighbours().fit(X, NAMES[y])
    assert model.bursts_.startswith("Found bursts of near-copies")
    assert node_accuracy(NAMES[y_new], model.predict_node(X_new, 0.9), TREE) > 0.85
    assert model.predict_unknown(X_new).mean() < 0.12

    fooled = neighbours().fit(X, NAMES[y], groups=np.arange(len(y)))
    assert "not looked for" in fooled.bursts_
    true = model.score(X_new, NAMES[y_new])
    assert abs(model.held_out_["accuracy"] - true) < fooled.held_out_["accuracy"] - true


def test_the_easy_rows_of_bursts_do_not_lower_the_threshold_for_the_classes():
    X, y, _ = shoot([20] * 6, [5] * 6)
    model = neighbours().fit(X, NAMES[y])
    remoteness, weights, _ = model.trials_
    has_twin = remoteness < 0.5
    assert has_twin.mean() > 0.2 and weights[has_twin].sum() < 0.6 * has_twin.mean() * weights.sum()


def test_without_bursts_the_report_is_that_of_ordinary_folds():
    X, y, _ = shoot([20] * 6, [1] * 6)
    searched, plain = (neighbours().fit(X, NAMES[y], g) for g in [None, np.arange(len(y))])
    assert searched.bursts_ == "Found no bursts of near-copies."
    assert searched.held_out_["accuracy"] == pytest.approx(plain.held_out_["accuracy"], abs=0.03)


def test_given_groups_win_and_rows_without_one_are_searched():
    X, y, scene = shoot([20] * 4, [5] * 4)
    given = (np.arange(len(y)) % 7).astype(object)
    _, groups, said = group_rows(X, y, given)
    assert len(set(groups)) == 7 and "7 given groups" in said.description
    given[y > 0] = None
    groups = group_rows(X, y, given).groups
    assert len(set(groups[y == 0])) == 7
    assert len(set(zip(scene[y > 0], groups[y > 0], strict=True))) == 60


def test_wide_sparse_and_narrow_features_show_their_bursts():
    for d, form in [(3000, csr_array), (32, np.float32)]:
        X, y, _ = shoot([15] * 3, [4] * 3, d=d)
        assert group_rows(form(X), y, None).bursts.found


def test_compare_keeps_bursts_out_of_its_test_sets():
    X, y, _ = shoot([20] * 4, [5] * 4)
    options = {"methods": {"nearest": KNeighborsClassifier(1)}, "n_splits": 2}
    careful, fooled = (compare(X, y, groups=g, **options) for g in [None, np.arange(len(y))])
    assert careful.table.loc["nearest", "accuracy"] < 0.8 < fooled.table.loc["nearest", "accuracy"]
    assert "Found bursts" in str(careful) and "Found bursts" not in str(fooled)


def test_unknown_rows_are_flagged_at_the_rate_asked(tmp_path):
    (X, y, _), (X_new, _, _) = shoot([100] * 3, [1] * 3), shoot([400] * 3, [1] * 3, seed=2)
    save(HierarchicalClassifier().fit(X, y), tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.predict_unknown(X_new + 1).all() and model.predict_unknown(X_new).dtype == bool
    for rate in [0.05, 0.3]:
        assert rate / 3 < model.predict_unknown(X_new, false_alarms=rate).mean() < 1.3 * rate
    with pytest.warns(UserWarning, match="too few"):
        assert not model.predict_unknown(X_new + 1, false_alarms=1e-4).any()
    for rate in [0, 1, 5, "5%"]:
        with pytest.raises(InputError, match="false_alarms"):
            model.predict_unknown(X_new, rate)


def test_calibrating_at_a_new_place_ends_its_false_alarms():
    (X, y, _), (X_new, y_new, _) = shoot([40] * 3, [1] * 3), shoot([200] * 3, [1] * 3, seed=2)
    model, X_new = neighbours().fit(X, NAMES[y]), X_new + 0.5
    before = model.predict_unknown(X_new[300:]).mean()
    model.conformalize(X_new[:300], NAMES[y_new[:300]])
    assert before > 0.5 > 0.1 > model.predict_unknown(X_new[300:]).mean()


def test_without_a_matrix_doubt_stands_in_for_distance(blobs):
    X, y, tree = blobs
    by_name = make_pipeline(FunctionTransformer(lambda names: X[list(map(int, names))]))
    names = list(map(str, range(len(y))))
    by_name.steps.append(("last", LogisticRegression()))
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    for estimator, rows in [(by_name, names), (frozen, X)]:
        model = HierarchicalClassifier(tree, estimator).fit(rows, y)
        flagged, best = model.predict_unknown(rows, 0.2), model.predict_proba(rows).max(axis=1)
        assert 0.05 < flagged.mean() < 0.3 and best[flagged].max() < best[~flagged].min()


@pytest.mark.parametrize("estimator", [None, LogisticRegression(C=0.01)], ids=["own", "given"])
def test_partial_labels_help_and_do_not_flatter(estimator):
    (X, y, _), (X_new, y_new, _) = shoot([50] * 12, [1] * 12), shoot([100] * 12, [1] * 12, seed=2)
    exact = np.arange(len(y)) % 4 == 0
    labels = np.where(exact, NAMES[y], [f"g{k // 3}" for k in y])
    model = HierarchicalClassifier(TREE, estimator).fit(X, labels)
    dropped = HierarchicalClassifier(TREE, estimator).fit(X[exact], labels[exact])
    losses = [hierarchical_loss(NAMES[y_new], m.predict(X_new), TREE) for m in (model, dropped)]
    assert list(model.classes_) == list(NAMES) and losses[0] < 0.9 * losses[1]
    assert len(set(model.trials_[2])) == model.held_out_["n_images"] == exact.sum()
    rates = [node_accuracy(NAMES[y_new], model.predict_node(X_new, 0.9), TREE)]
    for seed in [3, 4]:  # from 150 exact labels, one draw's rate varies by 0.025
        X, y, _ = shoot([50] * 12, [1] * 12, seed=seed)
        model.fit(X, np.where(exact, NAMES[y], [f"g{k // 3}" for k in y]))
        rates.append(node_accuracy(NAMES[y_new], model.predict_node(X_new, 0.9), TREE))
    assert np.mean(rates) > 0.87


def test_exact_labels_that_come_first_are_spread_over_the_folds(blobs):
    X, y, tree = blobs
    labels = np.where(np.arange(len(y)) < 32, y, [tree.path(label)[0] for label in y])
    model = HierarchicalClassifier(tree).fit(X, labels)
    assert model.held_out_["accuracy"] > 0.7 and model.score(X, y) > 0.8


def test_partial_labels_at_the_edges(blobs):
    X, y, tree = blobs
    labels = np.where(np.isin(y, ["bus", "car"]), "vehicle", y).astype(object)
    labels[:4], labels[4:6] = "root", "pet"
    assert len(HierarchicalClassifier(tree, partial_labels=False).fit(X, labels).classes_) == 5
    model = HierarchicalClassifier(tree)
    assert list(model.fit(X, labels).classes_) == ["cat", "dog", "vehicle"]
    assert list(model.fit(X, np.where(y == "cat", "cat", "pet")).classes_) == ["cat", "pet"]
    model.set_params(estimator=FrozenEstimator(LogisticRegression().fit(X, y))).fit(X, labels)
    assert list(model.classes_) == sorted(set(y)) and len(model.nonconformity_) == 56


def test_an_allow_list_conditions_every_answer(blobs):
    X, y, tree = blobs
    model = make_pipeline(FunctionTransformer(), HierarchicalClassifier(tree)).fit(X, y)
    p, allow = model.predict_proba(X), ["PET", "bus"]
    p[:, list(model.classes_).index("car")] = 0
    assert_allclose(
        model.predict_proba(X, allow=allow), p / p.sum(axis=1, keepdims=True), atol=1e-9
    )
    assert set(model.predict(X, allow=allow)) == {"cat", "dog", "bus"}
    assert set(predict_node(model, X, 0.97, allow={"pet"})) <= {"cat", "dog", "pet"}
    assert_array_equal(predict_node(model, X, allow=["root"]), predict_node(model, X))
    assert_allclose(model.predict_proba(1e4 * X, allow=["cat"]).sum(axis=1), 1)
    for other in [model, FlatRidge(tree).fit(X, y)]:
        table = predict_table(other, X, top=4, allow=["vehicle"])
        assert set(table["label"]) | set(table["label_2"]) == {"bus", "car"} and table.shape[1] == 3


def test_a_bad_allow_list_is_explained(blobs):
    X, y, tree = blobs
    model = HierarchicalClassifier(tree).fit(X[y != "car"], y[y != "car"])
    faults = [([], "empty"), (["dgo"], "'dog'"), ("cat", "single string"), (["car"], "nothing")]
    for allow, message in [*faults, (3, "a list")]:
        with pytest.raises(InputError, match=message):
            model.predict(X, allow=allow)
    with pytest.warns(UserWarning, match="not trained on: 'car'"):
        assert set(model.predict(X, allow=["car", "cat"])) == {"cat"}


def test_conformalizing_leaves_out_what_was_trained_on():
    rng, y = np.random.default_rng(0), np.arange(180) % 3
    X = 3 * np.eye(8)[y] + rng.normal(size=(180, 8))
    model = HierarchicalClassifier().fit(X[:90], y[:90])
    with pytest.warns(UserWarning, match="Left out 90 of 180 images"):
        model.conformalize(X, y)
    calibrated = model.report_.calibrated
    assert (calibrated["n_images"], calibrated["accuracy"]) == (90, model.score(X[90:], y[90:]))


def ridge(tree=TREE):
    return HierarchicalClassifier(tree, RidgeClassifier(100))


@pytest.mark.parametrize("sizes", [[32] * 2 + [1] * 10, [400] + [5] * 11])
@pytest.mark.filterwarnings("ignore:With only one or two")
def test_the_promise_holds_for_rare_classes_too(sizes):
    X_new, y_new, _ = shoot([100] * 12, [1] * 12, seed=2)
    sets = [shoot(sizes, [1] * 12, seed) for seed in [1, 3, 4, 5, 6]]  # it holds on average
    models = [ridge().fit(X, NAMES[y]) for X, y, _ in sets]
    assert models[0].score(X_new, NAMES[y_new]) < 0.6
    assert (
        np.mean([node_accuracy(NAMES[y_new], m.predict_node(X_new), TREE) for m in models]) > 0.92
    )


def test_copies_hardly_move_the_report():
    X, y, _ = shoot([25] * 12, [1] * 12)
    rows = np.r_[:300, :300:5]
    model = HierarchicalClassifier(TREE)  # not neighbours, which copies do make worse
    plain, copied = (model.fit(X[r], NAMES[y[r]]).held_out_ for r in [rows[:300], rows])
    low, high = plain["accuracy_interval"]
    assert low < plain["accuracy"] < high < low + 0.15 and low < copied["accuracy"] < high
    assert abs(copied["accuracy"] - plain["accuracy"]) < 0.03


def test_copies_change_no_fold():
    X, y, _ = shoot([25] * 12, [1] * 12)
    rows = np.r_[:300, :300:9]
    plain, copied = (
        level_folds(group_rows(X[r], y[r], None).levels, y[r], 3) for r in [rows[:300], rows]
    )
    assert len(plain) > 6
    for (_, _, tested), (_, _, with_copies) in zip(plain, copied, strict=True):
        assert_array_equal(with_copies, np.flatnonzero(np.isin(rows, tested)))


def test_an_unknown_photograph_gets_the_root_and_its_column():
    X, y, _ = shoot([40] * 3, [1] * 3)
    model = ridge().fit(X, NAMES[y])
    table = predict_table(model, np.vstack([X[:5] + 0.01, 3 * X[:5]]), accuracy=0.6)
    assert list(table["unknown"]) == list(table["node"] == "root") == [False] * 5 + [True] * 5


def separate(kinds, seed):
    """Twelve classes that are far apart, with relatives nearer."""
    centres = np.random.default_rng(0).normal(size=(16, 60))
    noise = np.random.default_rng(seed).normal(size=(len(kinds), 60))
    return centres[12 + kinds // 3] + 0.6 * centres[kinds] + noise


def test_a_species_known_only_by_its_branch_is_not_safely_taken_for_its_sibling():
    kinds = np.arange(480) % 12
    labels, new = np.where(kinds == 0, "g0", NAMES[kinds]), separate(np.zeros(100, int), seed=2)
    assert np.isin(ridge().fit(separate(kinds, 1), labels).predict_node(new), NAMES).mean() < 0.1

    lazy = (np.random.default_rng(0).random(480) < 0.4) & (kinds > 0)
    labels = np.where(lazy, [f"g{k // 3}" for k in kinds], NAMES[kinds])[kinds > 0]
    model = ridge().fit(separate(kinds[kinds > 0], 1), labels)
    assert model.score(separate(kinds[kinds > 0], 2), NAMES[kinds[kinds > 0]]) > 0.9


def test_calibrating_covers_the_species_that_the_model_lacks():
    kinds = np.arange(1200) % 12
    known = kinds[(kinds % 4 > 0) & (np.arange(1200) < 360)]
    model = ridge().fit(separate(known, 1), NAMES[known], groups=np.arange(len(known)))
    X, truth = separate(kinds, 2), NAMES[kinds]
    assert node_accuracy(truth, model.predict_node(X), TREE) < 0.9
    model.conformalize(X[:600], truth[:600])
    assert 0.925 < node_accuracy(truth[600:], model.predict_node(X[600:]), TREE) < 0.98
    assert model.report_.calibrated["n_other"] == 150
    with pytest.raises(InputError, match=r"'empty'.*To add a class"):
        model.conformalize(X[:2], ["c01", "empty"])


@pytest.mark.filterwarnings("ignore:With only one or two")
def test_the_report_counts_the_photographs_that_are_alone_in_their_class():
    y = np.r_[np.arange(80) % 2, 2:22]
    X = 9 * np.eye(22)[y] + np.random.default_rng(0).normal(size=(100, 22))
    report = HierarchicalClassifier().fit(X, y).held_out_
    assert report["accuracy"] == 0.8 and report["n_images"] == 100
    assert 0.7 < report["accuracy_interval"][0] < 0.8 and report["accuracy_interval"][1] == 1


def test_classes_of_one_photograph_are_not_listed_before_other_weak_ones():
    y, answers = np.array([0, 1, 1, 2, 2]), np.array([1, 1, 2, 2, 2])
    weakest = summarise(y, answers, NAMES[:3], None)["weakest"]
    assert [entry["label"] for entry in weakest] == [NAMES[1], NAMES[0]]


@pytest.mark.filterwarnings("ignore:With only one or two")
def test_training_by_blocks_allows_for_classes_of_one_photograph(monkeypatch):
    monkeypatch.setattr("hiersim_nb.decision.hierarchical.is_large", lambda X, n_classes: True)
    rng, names = np.random.default_rng(0), np.char.add("class ", np.arange(120).astype(str))
    tree = Taxonomy.from_paths([f"branch {k % 10}", name] for k, name in enumerate(names))
    means = 0.5 * (rng.normal(size=(10, 64))[np.arange(120) % 10] + rng.normal(size=(120, 64)))
    y, even = np.repeat(np.arange(120), [40] * 20 + [1] * 100), np.arange(1200) % 120
    X, X_test = (means[own] + rng.normal(size=(len(own), 64)) for own in (y, even))
    model = HierarchicalClassifier(tree).fit(X, names[y])
    assert "discriminant" in model.cv_results_ and model.held_out_["accuracy"] < 800 / 900
    assert node_accuracy(names[even], model.predict_node(X_test, 0.95), tree) > 0.92


def test_very_wide_features_are_validated_as_if_they_were_not_rotated(monkeypatch):
    rng, codes = np.random.default_rng(0), np.arange(90) % 3
    X = rng.normal(size=(90, 7000)) + 0.08 * rng.normal(size=(3, 7000))[codes]
    rotated = HierarchicalClassifier(TREE).fit(X, NAMES[codes])
    shapes = []

    def unrotated(X):
        shapes.append(narrowed(X).shape)
        return X

    monkeypatch.setattr("hiersim_nb.decision._members.narrowed", unrotated)
    plain = HierarchicalClassifier(TREE).fit(X, NAMES[codes])
    assert shapes == [(90, 90)]
    assert len(plain.cv_results_) == 4 and 0.02 < plain.cv_results_["blend"] < 0.3
    assert rotated.cv_results_ == pytest.approx(plain.cv_results_, abs=0.01)
    assert_allclose(rotated.predict_proba(X / 2), plain.predict_proba(X / 2), atol=0.02)


@pytest.mark.parametrize("size", [3, 6])
def test_small_classes_are_not_taken_for_bursts(size):
    rng = np.random.default_rng(0)
    centres, y, y_new = rng.normal(size=(60, 200)), np.arange(60 * size) % 60, np.arange(1200) % 60
    X, X_new = (0.45 * centres[k] + rng.normal(size=(len(k), 200)) for k in (y, y_new))
    model = HierarchicalClassifier(None, KNeighborsClassifier(1, metric="cosine")).fit(X, y)
    assert abs(model.held_out_["accuracy"] - model.score(X_new, y_new)) < 0.15
