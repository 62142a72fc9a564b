"""The demo: both methods and their rivals on the built-in sample."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.pipeline import make_pipeline

from .._core.types import Pixels
from .._io.output import csv_bytes, write_png
from ..baselines import FlatSVM
from ..datasets import Dataset, Sample, load_outfits, load_sample
from ..decision import HierarchicalClassifier
from ..errors import InputError
from ..images import DenseSiftBow
from ..metrics import classification_scores, tag_scores
from ..plots import plot_class_matrix, plot_mistakes, plot_tags, plot_taxonomy
from ..similarity import SimilarityClassifier
from ..store import save
from ..tagging import AutoTagger
from ..workflow._copies import digests


def _parts(sample: Sample, limit: int | None) -> Iterator[tuple[str, Pixels, list[str]]]:
    yield "train", sample.train_images, sample.train_labels[:limit]
    yield "test", sample.test_images, sample.test_labels[:limit]


def write_sample(top: Path, limit: int | None = None) -> None:
    """Write the sample under `top`/train and `top`/test, in folders that follow its tree."""
    sample = load_sample()
    for part, images, labels in _parts(sample, limit):
        for number, label in enumerate(labels):
            folder = top.joinpath(part, *sample.taxonomy.path(label))
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[number]).save(folder / f"{number:04}.png")


def write_outfits(top: Path, limit: int | None = None) -> None:
    """Write the outfits under `top`, with their tags in train.csv and test.csv."""
    for part, images, labels in _parts(load_outfits(), limit):
        (top / part).mkdir(parents=True, exist_ok=True)
        rows = [[f"{part}/{number:04}.png", "; ".join(tags)] for number, tags in enumerate(labels)]
        for (name, _), image in zip(rows, images, strict=False):
            Image.fromarray(image).save(top / name)
        (top / f"{part}.csv").write_bytes(csv_bytes([["image", "tags"], *rows]))


def _side_by_side(scores: dict[str, dict[str, float]]) -> str:
    table = pd.DataFrame(scores).rename(index=lambda name: name.replace("_", " "))
    return table.to_string(float_format="{:.3f}".format)


def _classify(out: Path, verbose: bool) -> str:
    sample = load_sample()
    tree, truth = sample.taxonomy, sample.test_labels
    describer = DenseSiftBow(400, verbose=verbose)
    X = describer.fit_transform(sample.train_images)
    X_test = describer.transform(sample.test_images)
    learned, default = SimilarityClassifier(tree), HierarchicalClassifier(tree)
    models = {"flat SVM": FlatSVM(tree), "learned similarity": learned, "default": default}
    scores, answers = {}, {}
    for name, model in models.items():
        F = model.set_params(verbose=verbose).fit(X, sample.train_labels).decision_function(X_test)
        scores[name] = classification_scores(truth, F, model.classes_, tree, k=2)
        answers[name] = model.classes_[F.argmax(axis=1)]
    save(make_pipeline(describer, default), out / "model.hiersim")
    S = learned.similarity_
    drawings = {
        "tree": plot_taxonomy(tree),
        "similarity": plot_class_matrix(S, learned.classes_, tree, label="learned S"),
        "mistakes": plot_mistakes(sample.test_images, truth, answers, tree),
    }
    for name, drawing in drawings.items():
        write_png(out / f"{name}.png", drawing)
    return (
        f"Classifying Fashion-MNIST: {len(X)} training and {len(X_test)} test photographs\n\n"
        f"{_side_by_side(scores)}\n\n"
        "The hierarchical loss counts levels of the tree; lower is better.\n"
        "The default blends classifiers and answers with the class of least expected cost."
    )


def _tag(out: Path, verbose: bool) -> str:
    outfits = load_outfits()
    describer = DenseSiftBow(200, verbose=verbose)
    X = describer.fit_transform(outfits.train_images)
    X_test = describer.transform(outfits.test_images)
    scores = {}
    for name, method in [("kernel ridge", "kernel-ridge"), ("Joint SVM", "joint-svm")]:
        tagger = AutoTagger([method], verbose=verbose).fit(X, outfits.train_labels)
        answers = tagger.predict(X_test)
        measured = tag_scores(outfits.test_labels, answers)
        scores[name] = {key: measured[key] for key in ["per_tag_f1", "pooled_f1"]}
    tagger.report_.digests = np.unique(digests(Dataset(list(outfits.train_images), []), X))
    save(make_pipeline(describer, tagger), out / "tagger.hiersim")
    write_png(out / "tags.png", plot_tags(outfits.test_images, outfits.test_labels, answers))
    return (
        f"Tagging outfits composed from those photographs: {len(X)} for training, {len(X_test)} "
        f"for testing\n\n{_side_by_side(scores)}"
    )


def run_demo(out: Path, verbose: bool) -> str:
    """Train, measure and draw into the folder `out`. Return the text to show."""
    names = ["photos", "outfits", "model.hiersim", "tagger.hiersim"]
    names += [f"{name}.png" for name in ["tree", "similarity", "mistakes", "tags"]]
    taken = [out / name for name in names if (out / name).exists()]
    if taken and not (out / "outfits/train/0000.png").exists():  # the first file that we write
        raise InputError(f"The demo would overwrite {taken[0]}. Give --out a new folder.")
    write_outfits(out / "outfits")
    write_sample(out / "photos")
    return (
        f"{_classify(out, verbose)}\n\n{_tag(out, verbose)}\n\n"
        f"In {out}: tree.png, similarity.png, mistakes.png and tags.png;\n"
        "model.hiersim and tagger.hiersim; and the data, in photos/ and outfits/"
    )
