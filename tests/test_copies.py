"""A photograph counts once in training, and is no test of a model that was trained on it."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from sklearn.pipeline import make_pipeline

from hiersim_nb import DenseSiftBow, HierarchicalClassifier, InputError, evaluate, load, train
from hiersim_nb.cli._demo import write_outfits

WORDS = ["--words", 20]
RIDGE = [*WORDS, "--method", "ridge"]


@pytest.fixture
def mixed(photos, tmp_path):
    """The test set with 30 training photographs under new names, half with other metadata."""
    top = shutil.copytree(photos / "test", tmp_path / "mixed")
    (note := PngImagePlugin.PngInfo()).add_text("Comment", "edited")
    for k, file in enumerate(sorted((photos / "train").rglob("*.png"))[::4]):
        copy = top / file.parent.relative_to(photos / "train") / f"copy{k}.png"
        Image.open(file).save(copy, pnginfo=note) if k % 2 else shutil.copy(file, copy)
    return top


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_evaluate_leaves_them_out(hiersim, photos, mixed, tmp_path, method):
    hiersim("train", photos / "train", *WORDS, "--method", method, "--out", model := tmp_path / "m")
    hiersim("embed", mixed, "--model", model, "--out", tmp_path / "mixed.npz")
    clean = json.loads(hiersim("evaluate", model, photos / "test", "--json").stdout)
    for data in [mixed, tmp_path / "mixed.npz"]:
        result = hiersim("evaluate", model, data, "--json")
        assert "Left out 30 of 150" in result.stderr
        assert json.loads(result.stdout)["hierarchical_loss"] == clean["hierarchical_loss"]
    assert "on all these 120" in hiersim("evaluate", model, photos / "train", status=2).stderr


def test_calibrate_and_compare_leave_them_out(hiersim, photos, mixed, tmp_path):
    hiersim("train", photos / "train", *WORDS, "--out", model := tmp_path / "m")
    hiersim("calibrate", model, photos / "test", "--out", tmp_path / "a")
    result = hiersim("calibrate", model, mixed, "--out", tmp_path / "b")
    assert "Left out 30 of 150" in result.stderr and "on 120 images" in result.stdout
    assert np.allclose(
        load(tmp_path / "a")[-1].nonconformity_, load(tmp_path / "b")[-1].nonconformity_
    )
    hiersim("calibrate", model, photos / "train", "--out", tmp_path / "c", status=2)
    assert not (tmp_path / "c").exists()
    compare = ["compare", photos / "train", *WORDS, "--methods", "ridge", "--test"]
    assert "on all these 120" in hiersim(*compare, photos / "train", status=2).stderr


def test_a_pipeline_of_ones_own_and_a_tagger(sample, tmp_path):
    images, y = sample.train_images[:150], sample.train_labels[:150]
    model = make_pipeline(DenseSiftBow(20), HierarchicalClassifier()).fit(images[:100], y[:100])
    with pytest.warns(UserWarning, match="Left out 100 of 150"):
        assert evaluate(model, images, y)["n_images"] == 50
    write_outfits(tmp_path, limit=30)
    tagger = train(tmp_path / "train.csv", n_words=10, method="kernel-ridge")
    with pytest.raises(InputError, match="on all these 30"):
        evaluate(tagger, tmp_path / "train.csv")


def test_features_that_repeat_by_chance_are_all_measured(tmp_path):
    X = np.random.default_rng(0).binomial(1, 0.15, size=(600, 24))
    np.savez(tmp_path / "a.npz", X=X[:500], y=X[:500, 0])
    assert evaluate(train(tmp_path / "a.npz"), X[500:], X[500:, 0].astype(str))["n_images"] == 100


def test_a_reviewed_copy_counts_once_and_a_corrected_one_is_an_error(hiersim, photos, tmp_path):
    review = shutil.copytree(photos / "train/accessories", tmp_path / "review")
    command = ["train", photos / "train", review, *RIDGE, "--out", tmp_path / "m"]
    assert "Trained on 120 images" in hiersim(*command).stdout
    (review / "Coat").mkdir()
    moved = (bag := next(review.glob("Bag/*.png"))).rename(review / "Coat" / bag.name)
    said = hiersim(*command, status=2).stderr
    assert str(moved) in said and str(next(photos.glob(f"train/**/Bag/{bag.name}"))) in said


def test_copies_in_one_source(hiersim, photos, tmp_path):
    top = shutil.copytree(photos / "train", tmp_path / "photos")
    a, b = sorted(top.rglob("Bag/*.png"))[:2]
    shutil.copy(a, a.with_name("again.png"))
    shutil.copy(b, top / "clothing/Dress/wrong.png")
    result = hiersim("train", top, *RIDGE, "--out", tmp_path / "m")
    assert "Trained on 119 images" in result.stdout and "wrong.png" in result.stderr


def test_sorting_into_a_parent_of_the_input(hiersim, photos, tmp_path):
    hiersim("train", photos / "train", *RIDGE, "--out", model := tmp_path / "m")
    new = shutil.copytree(photos / "test/accessories/Bag", tmp_path / "all/new")
    n, command = len(list(new.iterdir())), ["predict", model, "--sort-into", new.parent]
    assert f"Copied {n} photographs" in hiersim(*command, new).stderr
    for given in [new, new.parent]:
        assert "Copied 0 photographs" in hiersim(*command, given).stderr


def test_copies_among_features_and_with_other_metadata(hiersim, photos, mixed, tmp_path):
    hiersim("train", photos / "train", mixed, *RIDGE, "--out", model := tmp_path / "m")
    assert load(model)[-1].held_out_["n_images"] == 240
    a, b = tmp_path / "a.npz", tmp_path / "b.npz"
    hiersim("embed", photos / "train", "--model", model, "--out", a)
    hiersim("embed", mixed, "--model", model, "--out", b)
    assert "Trained on 240" in hiersim("train", a, b, "--method", "ridge", "--out", model).stdout
    assert "Left out 30 of 150" in hiersim("compare", a, "--test", b, "--methods", "ridge").stderr
    (copy := next(mixed.rglob("Trouser/copy*"))).rename(mixed / "clothing/Dress" / copy.name)
    hiersim("embed", mixed, "--model", model, "--out", b)
    assert "given twice" in hiersim("train", a, b, "--out", model, status=2).stderr


def test_pictures_with_the_same_few_words_are_no_copies(sample):
    images, labels = sample.train_images[:300], sample.train_labels[:300]
    words = DenseSiftBow(100, step=10)
    model = train(images, labels, taxonomy=sample.taxonomy, features=words, method="ridge")
    assert len(np.unique(model[0].transform(images), axis=0)) < 300 == model[-1].report_.n_images
