"""What people type or we write is read as it was meant."""

import shutil

import numpy as np
import pytest
from PIL import Image

from hiersim_nb import HierarchicalClassifier, InputError, Taxonomy, evaluate, read_dataset, train
from hiersim_nb._io.images import to_pixels
from hiersim_nb._io.output import csv_bytes
from hiersim_nb.baselines import FlatRidge
from hiersim_nb.workflow import embed
from hiersim_nb.workflow.predicting import read_allow_list


def picture(path, format="PNG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), "red").save(path, format)
    return path


@pytest.mark.parametrize("kind", [HierarchicalClassifier, FlatRidge])
def test_spellings_are_one_class_without_a_tree(blobs, kind):
    X, y, _ = blobs
    mixed = np.where(np.arange(120) < 20, np.char.upper(y), y)
    with pytest.warns(UserWarning, match="CAT as cat"):
        model = kind().fit(X, mixed)
    assert list(model.classes_) == ["bus", "car", "cat", "dog"]
    assert (
        model.score(X + 1, mixed)
        == model.score(X + 1, y)
        == evaluate(model, X + 1, mixed)["accuracy"]
    )
    both = Taxonomy.from_paths(sorted(set(mixed)))
    assert len(kind(both).fit(X, mixed).classes_) == 8


def test_a_last_full_stop_makes_no_new_class(blobs):
    X, y, _ = blobs
    with pytest.warns(UserWarning, match=r"cat\. as cat"):
        model = FlatRidge().fit(X, np.where(np.arange(120) < 20, np.char.add(y, "."), y))
    assert list(model.classes_) == ["bus", "car", "cat", "dog"]


def test_spellings_of_folders_and_of_tags(sample, tmp_path):
    for k, name in enumerate(["Bag", "Bag", "bag", "Hat"] * 3):
        Image.fromarray(sample.train_images[k]).save(picture(tmp_path / name / f"{k}.png"))
    quick = {"features": "color", "method": "ridge"}
    assert list(train(tmp_path, **quick).classes_) == ["Bag", "Hat"]
    assert list(train(tmp_path, taxonomy=tmp_path, **quick).classes_) == ["Bag", "Hat", "bag"]
    tags = [["Sky"], ["sky", "sea"], ["sky"], ["sea"]] * 5
    tagger = train(sample.train_images[:20], tags, n_words=10, method="kernel-ridge")
    assert list(tagger.classes_) == ["sea", "sky"]
    assert evaluate(tagger, sample.test_images[:20], tags)["unseen_tags"] == []


def test_our_guarding_apostrophe_is_taken_off(tmp_path):
    labels = ["-5 cm", "=x", "'-5 cm", "'s-Hertogenbosch", "-5"]
    files = [picture(tmp_path / f"@cam/{k}.png") for k in range(5)]
    rows = [[file.relative_to(tmp_path), label] for file, label in zip(files, labels, strict=True)]
    (tmp_path / "t.csv").write_bytes(csv_bytes([["image", "label"], *rows]))
    data = read_dataset(tmp_path / "t.csv")
    assert (data.paths, data.labels) == (files, labels)


def test_comments_and_a_spreadsheets_marks_in_an_allow_list(tmp_path):
    (tmp_path / "a.txt").write_text('# in stock, today\nBag,\n// and\n#2 pencil\n"Food, Drink",\n')
    assert read_allow_list(tmp_path / "a.txt", None) == ["Bag", "#2 pencil", "Food, Drink"]


@pytest.mark.parametrize("other", ["new/c.png", "new"])
def test_embed_keeps_labels_beside_photographs_that_have_none(tmp_path, other):
    for name in ["a.png", "b.png", "new/c.png"]:
        picture(tmp_path / name)
    (tmp_path / "t.csv").write_text("image,label\na.png,fox\nb.png,owl\n")
    embed([tmp_path / "t.csv", tmp_path / other], tmp_path / "a.npz", features="color")
    assert list(np.load(tmp_path / "a.npz")["y"]) == ["fox", "owl", ""]


@pytest.mark.parametrize("suffix", ["NEF", "dng", "rw2", "pef"])
def test_a_raw_file_is_never_taken_for_its_thumbnail(tmp_path, suffix):
    raw = picture(tmp_path / f"fox/a.{suffix}", "TIFF")
    with pytest.raises(InputError, match="raw file"):
        to_pixels(raw)
    picture(tmp_path / "owl/b.png")
    with pytest.warns(UserWarning, match=f"Passed over 'a.{suffix}'"):
        assert len(read_dataset(tmp_path)) == 1


def test_hif_is_heic(tmp_path):
    pytest.importorskip("pillow_heif")
    shutil.move(picture(tmp_path / "fox/a.heic", "HEIF"), tmp_path / "fox/a.HIF")
    assert read_dataset(tmp_path).labels == ["fox"]
