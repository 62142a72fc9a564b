"""The whitened head, and the bursts that must not fool its choices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import datasets
from sklearn.preprocessing import normalize

from hiersim_nb import DenseSiftBow, HierarchicalClassifier, InputError, load, save
from hiersim_nb.datasets import load_sample
from hiersim_nb.decision import WhitenedKernelRidge, _whitened
from hiersim_nb.decision._distances import group_rows


def scenes(n_scenes, shots, seed):
    """The first block shows the class. The second shows only the scene, and tells bursts apart."""
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(6, 40))
    scene = rng.permutation(np.repeat(np.arange(n_scenes), shots))
    thing, shelf = rng.normal(size=(2, n_scenes, 40))[:, scene]
    thing = 0.5 * centres[scene % 6] + thing + 0.3 * rng.normal(size=thing.shape)
    shelf = shelf + 0.05 * rng.normal(size=shelf.shape)
    return np.hstack([normalize(thing), normalize(shelf)]), scene % 6, scene


def burst_groups(X, y):
    _, groups, bursts = group_rows(X, y, None)
    return groups if bursts.found else None


def test_bursts_do_not_fool_the_choice_of_blocks():
    (X, y, _), (X_new, y_new, _) = scenes(72, 6, seed=1), scenes(600, 1, seed=2)
    careful, fooled = (WhitenedKernelRidge().fit(X, y, g) for g in [None, np.arange(len(y))])
    assert careful.block_weights_[1] < fooled.block_weights_[1]
    assert careful.score(X_new, y_new) > fooled.score(X_new, y_new)


def test_the_default_validates_honestly_among_bursts():
    (X, y, _), (X_new, y_new, _) = scenes(72, 6, seed=1), scenes(600, 1, seed=2)
    careful, fooled = (HierarchicalClassifier().fit(X, y, g) for g in [None, np.arange(len(y))])
    errors = [
        model.held_out_["accuracy"] - model.score(X_new, y_new) for model in (careful, fooled)
    ]
    assert abs(errors[0]) < 0.085 < errors[1]  # two standard errors of 0.85, from 72 scenes


@pytest.mark.parametrize("d", [1, 2, 5, 50, 500])
@pytest.mark.parametrize("size", [2, 8, 100])
def test_even_clouds_have_no_bursts(d, size):
    y = np.repeat(np.arange(30), size)
    X = np.random.default_rng(0).normal(size=(len(y), d)) + y[:, None]
    assert burst_groups(X, y) is None
    assert burst_groups(np.ones_like(X), y) is None


@pytest.mark.parametrize("n_words", [100, 200])
def test_crowded_classes_are_no_bursts(sample, n_words):
    X = DenseSiftBow(n_words).fit_transform(sample.train_images)
    y = np.unique(sample.train_labels, return_inverse=True)[1]
    assert burst_groups(X, y) is None and burst_groups(X[:600], y[:600]) is None
    assert burst_groups(sample.train_images.reshape(len(y), -1) / 255, y) is None


def test_long_bursts_are_found():
    X, y, scene = scenes(24, 50, seed=1)
    assert len(set(zip(scene, burst_groups(X, y), strict=True))) <= 27  # a few are cut in two


def test_found_groups_keep_each_burst_together():
    X, y, scene = scenes(72, 6, seed=1)
    assert len(set(zip(scene, burst_groups(X, y), strict=True))) == 72


def test_it_goes_on_with_landmarks_by_itself(monkeypatch, tmp_path):
    (X, y, _), (X_new, y_new, _) = scenes(4200, 1, seed=1), scenes(600, 1, seed=2)
    options = {"block_weights": [1, 0], "shrinkage": 1.0, "alpha": 0.4}
    exact = WhitenedKernelRidge(**options).fit(X, y).score(X_new, y_new)
    monkeypatch.setattr(_whitened, "_EXACT", 1000)
    monkeypatch.setattr(_whitened, "_LANDMARKS", 300)
    save(WhitenedKernelRidge(**options).fit(X, y), tmp_path / "m")
    assert len(load(tmp_path / "m").arrays_["points"]) == 300
    assert load(tmp_path / "m").score(X_new, y_new) > exact - 0.02


def test_the_form_and_unit_of_the_features_do_not_matter():
    X, y, _ = scenes(120, 1, seed=1)
    plain = WhitenedKernelRidge().fit(X, y).decision_function(X)
    for other in [csr_array(X), 1000 * X, X.astype("f4")]:
        assert_allclose(
            WhitenedKernelRidge().fit(other, y).decision_function(other), plain, atol=0.02
        )


def test_weights_must_suit_the_blocks():
    X, y, _ = scenes(60, 1, seed=1)
    for weights in [[1], [0, 0], [1, -1], 1.0]:
        with pytest.raises(InputError, match="block_weights"):
            WhitenedKernelRidge(block_weights=weights).fit(X, y)


def test_the_default_sift_features_are_not_whitened():
    sample = load_sample()
    X = DenseSiftBow().fit_transform(sample.train_images[:60])
    model = HierarchicalClassifier().fit(X, np.arange(60) % 2)
    assert X.shape[1] == 3000 and "whitened ridge" not in model.cv_results_


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_lumpy_tables_are_not_taken_for_bursts(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    assert burst_groups(X[order], y[order]) is None
