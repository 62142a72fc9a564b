"""Training by name, and the functions that the commands call."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from hiersim_nb import (
    DenseSiftBow,
    HierarchicalClassifier,
    InputError,
    JointSVM,
    Taxonomy,
    evaluate,
    load,
    predict_table,
    read_dataset,
    save,
    train,
)
from hiersim_nb._core import registry
from hiersim_nb.cli._demo import write_outfits
from hiersim_nb.metrics import hierarchical_loss


@pytest.fixture(scope="module")
def outfits(tmp_path_factory):
    write_outfits(top := tmp_path_factory.mktemp("outfits"), limit=40)
    return top


@pytest.mark.parametrize("name", registry.CLASSIFIERS)
def test_every_classifier_trains_and_is_measured_by_the_tree(hiersim, photos, tmp_path, name):
    hiersim("train", photos / "train", "--out", tmp_path / "m", "--words", 30, "--method", name)
    model, test = load(tmp_path / "m"), read_dataset(photos / "test")
    assert type(model[-1]) is registry.import_class(registry.CLASSIFIERS[name])
    assert model[-1].get_params().items() >= registry.PRESETS.get(name, {}).items()
    results = json.loads(hiersim("evaluate", tmp_path / "m", photos / "test", "--json").stdout)
    expected = hierarchical_loss(test.labels, model.predict(test.paths), test.taxonomy)
    assert results["hierarchical_loss"] == expected and results["accuracy"] > 0.3
    assert abs(model[-1].held_out_["accuracy"] - results["accuracy"]) < 0.15


@pytest.mark.parametrize("name", [name for name in registry.TAGGERS if name != "auto"])
def test_every_tagger_trains_tuned_or_as_set(hiersim, outfits, tmp_path, name):
    command = ["train", outfits / "train.csv", "--out", tmp_path / "m", "--words", 20]
    command += ["--features", "sift"]
    kind = registry.import_class(registry.TAGGERS[name])
    assert f"({name}, " in hiersim(*command, "--method", name, "--set", "cv=2").stdout
    assert (
        type(load(tmp_path / "m")[-1].best_estimator_) is kind and load(tmp_path / "m")[-1].cv == 2
    )
    assert "as set" in hiersim(*command, "--method", name, "--set", "gamma=0.5", "--top", 2).stdout
    assert type(load(tmp_path / "m")[-1]) is kind and load(tmp_path / "m")[-1].gamma_ == 0.5
    rows = hiersim("predict", tmp_path / "m", outfits / "test").stdout.splitlines()[1:]
    assert {row.count(";") for row in rows} == {1}


def test_set_reaches_the_options(hiersim, photos, tmp_path):
    settings = ["solver=subgradient", "C=0.5", "rescale=true", "max_iter=None", "mu = 2e-1"]
    options = [word for setting in settings for word in ["--set", setting]]
    command = ["train", photos / "train", "--out", tmp_path / "m", "--words", 20]
    hiersim(*command, "--method", "similarity", *options)
    model = load(tmp_path / "m")[-1]
    assert (model.gap_, model.C_, model.rescale, model.mu) == (None, 0.5, True, 0.2)


def test_wrong_settings_are_refused_before_any_photograph_is_described(
    hiersim, photos, outfits, tmp_path, monkeypatch
):
    monkeypatch.delattr(DenseSiftBow, "_descriptors")
    classes, tags = [photos / "train"], [outfits / "train.csv", "--method", "joint-svm"]
    for arguments, message in [
        ([*classes, "--set", "solver=sdp"], "cannot take 'solver'. Its options are cv, decision"),
        ([*classes, "--set", "taxonomy=none"], "cannot take 'taxonomy'"),
        ([*classes, "--set", "cv"], "KEY=VALUE"),
        ([*classes, "--set", "cv=1"], "cv must be"),
        ([*classes, "--method", "taxem", "--set", "mu=0,7"], "mu must be"),
        ([*classes, "--method", "svn"], "'svm'"),
        ([*classes, "--top", 2], "tags column"),
        ([*tags, "--set", "c=1"], "tag_weighting"),
        ([*tags, "--set", "C=1", "--set", "cv=5"], "only the search takes 'cv'"),
        ([*tags, "--set", "fit_intercept=flase"], "fit_intercept must be"),
        ([*tags[:2], "independent-svms", "--components", 30], "whole kernel"),
    ]:
        assert message in hiersim("train", *arguments, "--out", tmp_path / "m", status=2).stderr


def test_the_functions_give_what_the_commands_give(hiersim, photos, tmp_path):
    hiersim("train", photos / "train", "--out", tmp_path / "a", "--words", 30)
    save(model := train(photos / "train", n_words=30), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()

    using = [tmp_path / "a", photos / "test", "--accuracy", 0.9, "--top", 2]
    hiersim("predict", *using, "--out", tmp_path / "answers.csv")
    table = predict_table(model, photos / "test", accuracy=0.9, top=2).astype({"image": str})
    assert table.round(4).to_dict() == pd.read_csv(tmp_path / "answers.csv").to_dict()
    printed = hiersim("evaluate", *using, "--json", "--report", tmp_path / "c").stdout
    results = evaluate(model, photos / "test", accuracy=0.9, top=2, report=tmp_path / "d")
    assert results == json.loads(printed)
    assert (tmp_path / "c/index.html").read_bytes() == (tmp_path / "d/index.html").read_bytes()


def test_arrays_number_labels_and_a_transformer_of_ones_own(sample, tmp_path):
    images, y = (
        sample.train_images[:90],
        np.unique(sample.train_labels[:90], return_inverse=True)[1],
    )
    (tmp_path / "tree.csv").write_text(
        "\n".join(["group,label", *(f"g{k // 5},{k}" for k in range(10))])
    )
    bow = DenseSiftBow(20, step=4)
    model = train(
        images, pd.Series(y), taxonomy=tmp_path / "tree.csv", method="ridge", features=bow
    )
    assert model[0].step == 4 and not hasattr(bow, "vocabulary_") and model[-1].taxonomy.height == 2
    table = predict_table(model, images[:3])
    assert table.to_numpy().tolist() == [[i, k] for i, k in enumerate(model.predict(images[:3]))]
    new = sample.test_images[: len(y)]
    assert evaluate(model, new, y)["accuracy"] == model.score(new, y)


@pytest.mark.parametrize("convert", [np.asarray, csr_array, pd.DataFrame, np.ndarray.tolist])
def test_models_that_take_features(blobs, convert, tmp_path):
    X, y, tree = convert(blobs[0]), blobs[1], blobs[2]
    model = HierarchicalClassifier(tree, LogisticRegression()).fit(X, y)
    table = predict_table(model, X, accuracy=0.9)
    place = [list(model.nodes_).index(node) for node in table["node"]]
    assert list(table["node_probability"]) == list(model.predict_node_proba(X)[range(120), place])
    assert list(table["image"]) == list(range(120))
    assert evaluate(LogisticRegression().fit(X, y), X, y)["n_images"] == 120
    with pytest.raises(InputError, match="image"):
        evaluate(model, X, y, report=tmp_path / "report")


def test_a_search_counts_as_its_winner(blobs):
    X, y, tree = blobs
    default = HierarchicalClassifier(tree, LogisticRegression())
    search = GridSearchCV(default, {"cv": [2]}, cv=2).fit(X, y)
    X = X + 0.1  # not the rows that were trained on
    assert evaluate(search, X, y, accuracy=0.9) == evaluate(
        search.best_estimator_, X, y, accuracy=0.9
    )


def test_tags_as_a_matrix_and_images_as_an_iterator(blobs, photos):
    X, Y = blobs[0], pd.DataFrame(blobs[0] > 1, columns=["a", "b", "c"])
    tagger = JointSVM().fit(X, Y)
    assert evaluate(tagger, X, Y[["c", "a", "b"]])["pooled_f1"] == tagger.score(X, Y)
    model = train(photos / "train", method="ridge", features=DenseSiftBow(10, n_jobs=1))
    table = predict_table(model, (photos / "test").rglob("*.png"))
    assert set(table["image"]) == set((photos / "test").rglob("*.png")) and model[0].n_jobs == 1


def test_what_cannot_be_meant_is_refused(blobs, photos, sample):
    X, y, _ = blobs
    images, tagger = sample.train_images[:4], JointSVM().fit(X, [[label] for label in y])
    for call, message in [
        (lambda: train(images), "Give labels"),
        (lambda: train(X[:0], []), "no images"),
        (lambda: train(X, y, features="sift"), "features already"),
        (lambda: train(pd.DataFrame({"file": ["a.jpg", None], "label": "a"})), "every row"),
        (lambda: train(pd.DataFrame({"file": ["a.jpg"], "label": "a"}), image="x"), "'x'"),
        (lambda: train(photos / "train", y), "its own labels"),
        (lambda: train(images, y[:3]), "inconsistent"),
        (lambda: train(images, np.eye(4)), "list of strings"),
        (lambda: train(images, ["a", None, "b", "a"]), "position 1"),
        (lambda: train(images, y[:4], taxonomy={"pet": ["cat"]}), "must be a Taxonomy"),
        (lambda: train(images, [["b"]] * 4, taxonomy=Taxonomy.from_paths(["a"])), "'b'"),
        (lambda: predict_table(images, images), "fitted model"),
        (lambda: predict_table(tagger, X, top=0), "top must"),
        (lambda: predict_table(tagger, X, accuracy=0.9), "is a tagger"),
        (lambda: evaluate(tagger, X, y), "predicts tags"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("method", registry.CLASSIFIERS)
@pytest.mark.slow
def test_every_method_reports_about_its_true_accuracy(sample, method):
    options = {"taxonomy": sample.taxonomy, "method": method, "features": "color"}
    model = train(sample.train_images[:300], sample.train_labels[:300], **options)
    true = model.score(sample.test_images[:500], sample.test_labels[:500])
    assert abs(model[-1].held_out_["accuracy"] - true) < 0.1
