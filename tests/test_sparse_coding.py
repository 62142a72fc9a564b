import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hiersim_nb import DenseSiftBow, InputError, load, read_dataset, save, train
from hiersim_nb.baselines import FlatRidge
from hiersim_nb.images import DenseSiftLlc, dense_sift


@pytest.fixture(scope="module")
def llc(sample):
    return DenseSiftLlc(20).fit(sample.train_images[:30])


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (700, 3), (11, 13), (500, 400, 3)])
def test_any_shape_gives_finite_features(llc, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    features = llc.transform([noise, np.zeros_like(noise)])
    assert features.shape == (2, 21 * 20) and np.isfinite(features).all()


@pytest.mark.parametrize("n_words", [1, 3, 6])
def test_fewer_words_than_neighbours(sample, n_words):
    X = DenseSiftLlc(n_words).fit_transform(sample.train_images[:5])
    assert_allclose(np.linalg.norm(X, axis=1), 1, rtol=1e-5)


def test_a_vocabulary_from_blank_images(sample):
    X = DenseSiftLlc().fit([np.zeros((9, 9))]).transform(sample.train_images[:2])
    assert X.shape == (2, 21) and np.isfinite(X).all()


def test_dim_light_changes_little(llc, sample):
    image = sample.train_images[40] // 4
    bright, dim = llc.transform([4 * image, image + 20])
    assert bright @ dim > 0.999


def test_threads_and_the_cache_change_nothing(llc, sample, tmp_path):
    images = sample.train_images[:30]
    for n_jobs in [1, 2]:
        again = DenseSiftLlc(20, cache=tmp_path, n_jobs=n_jobs).fit_transform(images)
        assert_array_equal(again, llc.transform(images))
    counts = DenseSiftBow(20, cache=tmp_path).fit_transform(images)
    assert_array_equal(counts, DenseSiftBow(20).fit_transform(images))


def test_bad_options_are_named():
    with pytest.raises(InputError, match="Too many LLC words"):
        DenseSiftLlc(20_000).fit(["absent.jpg"])
    with pytest.raises(InputError, match="min_contrast"):
        dense_sift(np.eye(9), min_contrast=-1)


def test_the_default_classifier_on_more_features_than_rows(sample, tmp_path):
    images, labels = list(sample.train_images[:150]), sample.train_labels[:150]
    save(train(images, labels, features="llc", n_words=300), tmp_path / "m")
    model = load(tmp_path / "m")
    assert model[-1].n_features_in_ == 6300
    accuracy = model.score(sample.test_images[:300], sample.test_labels[:300])
    assert accuracy > 0.6 and abs(model[-1].held_out_["accuracy"] - accuracy) < 0.12


def test_it_beats_counting_on_photographs(data_dir):
    data = read_dataset(data_dir / "animals12/images")
    accuracy = []
    for describer in [DenseSiftBow(200), DenseSiftLlc(200)]:
        X, y = describer.fit_transform(data.paths[::3]), data.labels[::3]
        accuracy.append(FlatRidge().fit(X[::2], y[::2]).score(X[1::2], y[1::2]))
    assert accuracy[1] > accuracy[0] + 0.1
