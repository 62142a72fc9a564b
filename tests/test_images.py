import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from hiersim_nb import DenseSiftBow, InputError
from hiersim_nb.images import ColorHistogram, dense_sift, read_image


@pytest.fixture(scope="module")
def bow(sample):
    return DenseSiftBow(20).fit(sample.train_images[:30])


@pytest.mark.parametrize(
    ("convert", "name"),
    [
        (lambda grey: Image.fromarray(grey).convert("P"), "palette.gif"),
        (lambda grey: Image.fromarray(grey).convert("CMYK"), "print.tif"),
        (lambda grey: Image.fromarray(grey.astype(np.uint16) * 257), "deep.png"),
        (lambda grey: Image.fromarray(np.dstack([0 * grey, 255 - grey])), "skäl.png"),
    ],
)
def test_files_of_every_mode_give_the_same_pixels(sample, tmp_path, convert, name):
    grey = sample.train_images[0]
    convert(grey).save(tmp_path / name)
    pixels = read_image((tmp_path / name).rename(tmp_path / f"{name}.JPEG"))
    assert pixels.dtype == np.uint8
    assert_allclose(pixels, np.dstack([grey] * 3), atol=1)


def test_paths_and_arrays_give_the_same_features(bow, sample, tmp_path):
    images = sample.test_images[:3]
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    column = pd.DataFrame({"image": paths}, index=[7, 3, 5])
    forms = [paths, np.array(paths, dtype=str), column, column["image"], images / 255]
    for form in [*forms, map(Image.fromarray, images)]:
        assert_array_equal(bow.transform(form), bow.transform(images))


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (700, 3), (28, 28), (500, 400, 3)])
def test_any_shape_gives_finite_features(bow, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    features = bow.transform([noise, np.zeros_like(noise)])
    assert features.shape == (2, 60) and np.isfinite(features).all() and features.any(axis=1).all()


def test_the_grid_is_the_papers_at_300_pixels():
    noise = np.random.default_rng(0).random((300, 300))
    descriptors = dense_sift(noise)
    assert descriptors.shape == (30**2 + 29**2 + 27**2, 128)
    assert_allclose(np.linalg.norm(descriptors, axis=1), 1, rtol=1e-5)


def test_the_vocabulary_shrinks_to_what_there_is():
    assert DenseSiftBow().fit_transform([np.zeros((9, 9))]).shape == (1, 3)


@pytest.mark.parametrize(
    "images",
    [
        "one.jpg",
        [],
        np.zeros((5, 784)),
        [np.full((9, 9), np.nan)],
        [None],
        np.zeros((9, 9, 3)),
        [np.zeros(4)],
    ],
)
def test_what_is_no_list_of_images_is_refused(bow, images):
    with pytest.raises(InputError):
        bow.transform(images)


def test_errors_name_the_file(bow, tmp_path):
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match=r"empty\.jpg"):
        bow.transform([tmp_path / "empty.jpg"])
    with pytest.raises(FileNotFoundError, match=r"absent\.jpg"):
        bow.transform([tmp_path / "absent.jpg"])


def test_the_transformer_follows_scikit_learn(bow, sample):
    with pytest.raises(NotFittedError):
        clone(bow).transform(sample.test_images[:1])
    framed = clone(bow).set_output(transform="pandas").fit_transform(sample.train_images[:30])
    assert_array_equal(framed, bow.transform(sample.train_images[:30]))
    other = clone(bow).set_params(random_state=1).fit(sample.train_images[:30])
    assert not np.array_equal(other.vocabulary_, bow.vocabulary_)


def test_rows_keep_their_order_across_batches_and_threads():
    greys = [np.full((5, 5), 8 * (k % 32), np.uint8) for k in range(100)]
    X = ColorHistogram(32, bands=1, n_jobs=2).fit_transform(greys)
    assert_array_equal(X.argmax(axis=1) % 32, np.arange(100) % 32)
