"""Every function takes what its command takes, and does no work twice."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFile
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from hiersim_nb import (
    DenseSiftBow,
    HierarchicalClassifier,
    InputError,
    Taxonomy,
    audit,
    evaluate,
    load,
    predict_table,
    read_dataset,
    save,
    train,
)
from hiersim_nb.datasets import Dataset
from hiersim_nb.images import ColorHistogram
from hiersim_nb.tagging import KernelRidgeTagger
from hiersim_nb.workflow import (
    _batches,
    calibrate,
    compare_methods,
    embed,
    predicting,
    similar,
    sort_into,
    write_predictions,
)

pytestmark = pytest.mark.filterwarnings("ignore:Without taxonomy")


@pytest.fixture(scope="module")
def top(photos, tmp_path_factory):
    """A model, and the test photographs as a table and as features."""
    top = tmp_path_factory.mktemp("inputs")
    train(photos / "train", n_words=20, out=top / "m")
    frame_of(photos / "test").to_csv(top / "test.csv", index=False)
    embed(photos / "test", top / "test.npz", model=top / "m")
    return top


def frame_of(folder):
    data = read_dataset(folder)
    return pd.DataFrame({"site": range(len(data)), "file": data.paths, "species": data.labels})


@pytest.fixture(scope="module")
def forms(photos, top):
    """The test photographs in every form that has its own labels."""
    frame = frame_of(photos / "test")
    return {
        "folder": photos / "test",
        "table": str(top / "test.csv"),
        "DataFrame": frame,
        "Dataset": read_dataset(photos / "test"),
        "features": top / "test.npz",
        "several": [photos / "test/accessories", frame[frame["file"].map(is_clothing)]],
    }


def is_clothing(path):
    return "clothing" in path.parts


@pytest.mark.parametrize("form", ["table", "DataFrame", "Dataset", "features", "several"])
def test_every_form_gives_what_the_folder_gives(top, forms, form):
    model, data, folder = load(top / "m"), forms[form], forms["folder"]
    table, expected = (predict_table(model, x).astype({"image": str}) for x in (data, folder))
    assert table[["image", "label"]].equals(expected)
    assert evaluate(top / "m", data, accuracy=0.9) == evaluate(model, folder, accuracy=0.9)
    query = forms["Dataset"].paths[0]
    found, expected = (similar(model, query, x).astype({"image": str}) for x in (data, folder))
    assert found.equals(expected)
    assert calibrate(model, data)[-1].report_.calibrated["n_images"] == 120
    assert model[-1].report_.calibrated is None


def test_images_and_features_in_memory(top, forms):
    model, data = load(top / "m"), forms["Dataset"]
    expected = evaluate(model, data)
    arrays, X = (
        [np.asarray(Image.open(path)) for path in data.paths],
        model[0].transform(data.paths),
    )
    for images in [data.paths, forms["DataFrame"][["file"]], arrays, np.array(arrays), X]:
        assert evaluate(model, images, data.labels) == expected
    assert list(predict_table(model, arrays * 3)["image"]) == list(range(360))
    assert train(X, data.labels, method="ridge").score(X, data.labels) > 0.7


def test_a_dataframe_is_learned_from_as_its_table_is(top, forms, tmp_path):
    options = {"label": "species", "n_words": 10, "taxonomy": forms["folder"]}
    for name in ["table", "DataFrame"]:
        train(forms[name], method="ridge", out=tmp_path / name, **options)
    assert (tmp_path / "table").read_bytes() == (tmp_path / "DataFrame").read_bytes()
    assert audit(forms["DataFrame"], **options).equals(audit(forms["table"], **options))
    result = compare_methods(forms["DataFrame"], methods=["ridge"], n_splits=2, **options)
    assert list(result.table.index) == ["svm", "ridge"]
    assert embed(forms["DataFrame"], tmp_path / "a.npz", n_words=10) == (120, 30)
    assert list(np.load(tmp_path / "a.npz")["y"]) == forms["Dataset"].labels


def test_a_dataframe_with_relative_paths_lists_of_tags_and_other_columns(photos, top, monkeypatch):
    monkeypatch.chdir(photos)
    files = [str(path) for path in sorted(Path("test").rglob("*.png"))[::6]]
    tags = [["polar bear", "snow"], ["sea"], [], ["snow"]] * 5
    frame = pd.DataFrame({"photo": files, "tags": tags, "label": np.nan})
    tagger = train(frame, tags="tags", features="sift", n_words=10, method="kernel-ridge")
    assert list(tagger.classes_) == ["polar bear", "sea", "snow"]
    table = predict_table(top / "m", frame)
    assert list(table) == ["image", "label", "tags", "given_label"]
    assert list(table["image"]) == files and list(table["tags"]) == tags
    assert write_predictions(top / "m", frame, out := top / "answers.csv") == 20
    assert pd.read_csv(out)[["image", "label"]].to_dict() == table[["image", "label"]].to_dict()


def test_the_options_of_a_run_leave_a_model_in_memory_as_it_is(top, forms, capsys):
    model = load(top / "m")
    predict_table(model, forms["folder"], verbose=True, n_jobs=1)
    assert "120/120" in capsys.readouterr().err
    assert (model[0].verbose, model[0].n_jobs) == (False, -1)
    with pytest.raises(TypeError, match="jobs"):
        predict_table(model, forms["folder"], jobs=1)


def test_sources_are_matched_to_the_tallest_tree(sample):
    shop = Taxonomy.from_dict({"Hats": ["Men", "Women"], "Shirts": ["Women"]})
    old = Dataset(list(sample.train_images[:12]), ["Men", "Hats > Women"] * 6, shop)
    new = Dataset(list(sample.train_images[12:24]), ["Hats %3E Women", "Socks"] * 6)
    with pytest.warns(UserWarning, match="Added to the tree: 'Socks'"):
        model = train([old, new], n_words=5, method="ridge")
    assert list(model.classes_) == ["Hats > Women", "Men", "Socks"]
    hats = Dataset(
        list(sample.test_images[:2]), ["Women"] * 2, Taxonomy.from_paths(["Hats > Women"])
    )
    assert evaluate(model, hats)["n_images"] == 2  # its own folders say which Women it means


@pytest.fixture
def decoded(monkeypatch):
    """How often each file has been decoded."""
    counts, real = Counter(), ImageFile.ImageFile.load

    def load_pixels(image):
        if image.tile:  # what has yet to be decoded
            counts[image.fp.name] += 1
        return real(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load", load_pixels)
    return counts


def test_a_photograph_is_decoded_once_for_each_pass(top, forms, decoded, tmp_path):
    test, quick = forms["folder"], {"method": "ridge", "group": "none"}
    data = forms["Dataset"]  # to see whether a folder has keywords, a few of its PNGs are decoded
    for passes, job in [
        (1, lambda: predict_table(top / "m", test, accuracy=0.9, unknown=True)),
        (1, lambda: write_predictions(top / "m", test, tmp_path / "a.csv")),
        (1, lambda: evaluate(top / "m", test)),
        (1, lambda: calibrate(top / "m", test)),
        (1, lambda: embed(data, tmp_path / "a.npz", model=top / "m")),
        (1, lambda: train(data, features="color", **quick)),
        (2, lambda: train(data, n_words=5, cache=tmp_path / "cache", **quick)),  # and the words
    ]:
        decoded.clear()
        job()
        assert list(decoded.values()) == [passes] * 120
    decoded.clear()
    train(data, n_words=5, cache=tmp_path / "cache", **quick)
    assert not decoded


def test_the_model_runs_once_for_each_batch(photos, forms, tmp_path, monkeypatch):
    data, runs = read_dataset(photos / "train"), []

    def count(kind, name):
        real = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *given: runs.append(1) or real(*given))

    classifier = HierarchicalClassifier(data.taxonomy, LogisticRegression())
    model = make_pipeline(DenseSiftBow(10), classifier).fit(data.paths, data.labels)
    tagger = make_pipeline(ColorHistogram(2), KernelRidgeTagger())
    save(tagger.fit(data.paths, [[label] for label in data.labels]), tmp_path / "tagger")
    count(LogisticRegression, "decision_function")
    count(KernelRidgeTagger, "answers")
    for module in [_batches, predicting]:
        monkeypatch.setattr(module, "batch_size", lambda: 40)
    test, tags = forms["Dataset"], [[label] for label in forms["Dataset"].labels]
    for job in [
        lambda: predict_table(model, test, top=3, accuracy=0.9, unknown=True, probabilities=True),
        lambda: evaluate(model, test, accuracy=0.9, report=tmp_path / "classes"),
        lambda: evaluate(tagger, test.paths, tags, report=tmp_path / "tags"),
        lambda: write_predictions(tmp_path / "tagger", test, tmp_path / "a.csv"),
    ]:
        runs.clear()
        job()
        assert len(runs) == 3


def test_an_estimator_that_describes_photographs_itself(photos, tmp_path):
    data, folder = read_dataset(photos / "train"), shutil.copytree(photos / "test", tmp_path / "a")
    inner = make_pipeline(ColorHistogram(2), LogisticRegression())
    model = HierarchicalClassifier(data.taxonomy, inner).fit(data.paths, data.labels)
    (folder / "clothing/Dress/broken.png").touch()
    with pytest.warns(UserWarning, match="Skipped 1 of 121"):
        assert len(predict_table(model, folder)) == evaluate(model, folder)["n_images"] == 120
        assert calibrate(model, folder).report_.calibrated["n_images"] == 120


@pytest.mark.parametrize("features", ["sift", "color", "sift+color"])
def test_training_skips_a_broken_file_but_hides_no_other_error(photos, tmp_path, features):
    folder = shutil.copytree(photos / "train/accessories", tmp_path / "a")
    options = {"features": features, "n_words": 5, "method": "ridge"}
    expected = train(folder, **options).decision_function(paths := read_dataset(folder).paths)
    (folder / "Bag/broken.png").write_text("no picture")
    with pytest.warns(UserWarning, match="Skipped 1 of"):
        assert np.array_equal(train(folder, **options).decision_function(paths), expected)
    with pytest.raises(InputError, match="bins must be"):
        train(photos / "train", features=ColorHistogram(0))


@pytest.fixture(scope="module")
def two_kinds(photos):
    """A model of the classes 0 and 1, and test photographs with theirs."""
    sets = [read_dataset(photos / part) for part in ["train", "test"]]
    y, truth = ([int("clothing" in path.parts) for path in own.paths] for own in sets)
    with pytest.warns(UserWarning, match="all mistakes cost the same"):
        model = train(pd.DataFrame({"image": sets[0].paths, "label": y}), n_words=20)
    return model, sets[1].paths, truth


def test_a_dataframes_numbers_stay_numbers(two_kinds, tmp_path):
    model, paths, truth = two_kinds
    assert model.classes_.tolist() == [0, 1]
    frame = pd.DataFrame({"image": paths, "label": np.array(truth, float)})
    assert evaluate(model, frame)["accuracy"] == model.score(paths, truth) > 0.9
    frame.astype({"label": int}).to_csv(tmp_path / "t.csv", index=False)
    for data in [frame, tmp_path / "t.csv"]:
        assert calibrate(model, data)[-1].report_.calibrated["n_images"] == len(paths)


def test_an_earlier_runs_columns_do_not_pass_for_answers(two_kinds, tmp_path):
    model, paths, _ = two_kinds
    earlier = pd.DataFrame({"image": paths[:4], "node": "root", "unknown": "false"})
    table = predict_table(model, earlier)
    assert list(table) == ["image", "label", "given_node", "given_unknown"]
    copies = sort_into(table.assign(unknown="false"), tmp_path)
    assert [copy.parent for copy in copies] == [tmp_path / str(x) for x in table["label"]]


def test_a_dataset_takes_arrays(two_kinds):
    model, paths, truth = two_kinds
    data = Dataset(np.array(paths), np.array(truth), None, np.arange(len(paths)) // 2)
    assert evaluate(model, data) == evaluate(model, paths, truth)
    assert data._take([0, 2]).groups == [0, 1]


def test_a_dataframes_feature_file_names_no_folder_of_this_machine(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(photos)
    data = read_dataset("test")
    frame = pd.DataFrame({"image": data.paths, "label": data.labels})
    embed(frame, tmp_path / "f.npz", features="color", group="none")
    with np.load(tmp_path / "f.npz") as stored:
        assert not any(Path(x).is_absolute() for x in [*stored["paths"], *stored["groups"]])


@pytest.mark.filterwarnings("ignore:Without taxonomy")
@pytest.mark.parametrize("kind", ["pictures", "table", "texts", "objects"])
def test_a_pipeline_of_ones_own_gets_its_input_unchanged(kind):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 36)) + 3 * y[:, None]
    data, step = {
        "pictures": (X.reshape(40, 6, 6), FunctionTransformer(lambda a: a.reshape(len(a), -1))),
        "table": (
            pd.DataFrame({"file": "a.jpg", "size": X[:, 0] + 9 * y}),
            make_column_transformer(("passthrough", ["size"])),
        ),
        "texts": ([["red cat", "blue car"][k] for k in y], make_pipeline(TfidfVectorizer())),
        "objects": (X.astype(object), StandardScaler()),
    }[kind]
    model = make_pipeline(step, LogisticRegression()).fit(data, y)
    assert predict_table(model, data)["label"].tolist() == y.tolist()
    assert evaluate(model, data, y)["accuracy"] == 1
    assert train(data, y, features=step, method="ridge").score(data, y) == 1
    assert (
        evaluate(model[-1], Dataset(np.ones((4, model[-1].n_features_in_)), y[:4]))["n_images"] == 4
    )


def test_slips_are_named(two_kinds):
    model, paths, truth = two_kinds
    with pytest.raises(InputError, match="allow must be a list"):
        predict_table(model, paths, allow="clothing")
    with pytest.raises(InputError, match="Expected photographs"):
        train(None)
    with pytest.raises(InputError, match="report must be a folder"):
        evaluate(model, paths, truth, report=True)
    with pytest.raises(TypeError, match="no option 'n_job'"):
        train(paths, truth, n_job=1)
