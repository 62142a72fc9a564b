"""Features in and out of the commands."""

import csv
import io
import json
import shutil
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hiersim_nb import HierarchicalClassifier, InputError, Taxonomy, load, save, train
from hiersim_nb._core import arrays
from hiersim_nb.cli._demo import write_outfits
from hiersim_nb.decision import hierarchical
from hiersim_nb.workflow import similar


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def made(hiersim, photos, tmp_path_factory):
    """A model, and its features of the training and test photographs."""
    top = tmp_path_factory.mktemp("features")
    hiersim("train", photos / "train", "--words", 20, "--out", top / "m")
    hiersim("embed", photos / "train", "--words", 20, "--out", top / "train.npz")
    hiersim("embed", photos / "test", "--model", top / "m", "--out", top / "test.npz")
    return top


def test_features_give_what_their_photographs_give(hiersim, photos, made, tmp_path):
    hiersim("train", made / "train.npz", "--out", tmp_path / "m")
    models = [load(folder / "m") for folder in [tmp_path, made]]
    assert np.isin(*(vars(model[-1]).pop("report_").digests for model in models)).all()
    for name, model in zip("ab", models, strict=True):
        save(model, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    for command in [["predict"], ["evaluate", "--json"], ["calibrate", "--out", tmp_path / "c"]]:
        a, b = (
            hiersim(*command, made / "m", x).stdout for x in [made / "test.npz", photos / "test"]
        )
        assert a == b
    hiersim("audit", made / "train.npz", "--out", tmp_path / "a.csv")
    hiersim("audit", photos / "train", "--words", 20, "--out", tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    hiersim("evaluate", made / "m", made / "test.npz", "--report", tmp_path / "r")
    compare = ["compare", "--methods", "svm,ridge", made / "train.npz", "--test"]
    assert (
        "ridge"
        in hiersim(*compare, made / "test.npz").stdout + hiersim(*compare, photos / "test").stdout
    )


def test_another_vocabulary_is_refused(hiersim, photos, made, tmp_path):
    hiersim("embed", photos / "test", "--words", 20, "--out", other := tmp_path / "other.npz")
    for command in [
        ["predict", made / "m", other],
        ["evaluate", made / "m", other],
        ["compare", made / "train.npz", "--test", other],
        ["train", made / "train.npz", other, "--out", tmp_path / "m"],
        ["similar", made / "m", other, "--in", made / "test.npz"],
    ]:
        assert "another vocabulary" in hiersim(*command, status=2).stderr


def test_features_from_anywhere(hiersim, blobs, photos, tmp_path):
    X, y, tree = blobs
    np.savez_compressed(data := tmp_path / "a.npz", X=X, y=y, groups=np.arange(120) // 8)
    (file := tmp_path / "tree.csv").write_text(
        "parent,child\npet,cat\npet,dog\nvehicle,bus\nvehicle,car"
    )
    assert (
        "15 given groups"
        in hiersim("train", data, "--taxonomy", file, "--out", tmp_path / "m").stdout
    )
    expected = HierarchicalClassifier(tree).fit(X, y, np.arange(120) // 8).predict(X)
    found = rows(hiersim("predict", tmp_path / "m", data, data).stdout)
    assert found == 2 * [{"image": str(k), "label": label} for k, label in enumerate(expected)]
    np.savez(new := tmp_path / "new.npz", X=X + 0.1, y=y)
    measures = json.loads(hiersim("evaluate", tmp_path / "m", new, "--json").stdout)
    assert measures["accuracy"] == load(tmp_path / "m").score(X + 0.1, y)
    hiersim("compare", data, "--methods", "svm", "--splits", 2)
    assert (
        rows(hiersim("similar", tmp_path / "m", data, "--in", data, "--top", 1).stdout)[7]["image"]
        == "7"
    )
    for command in ["predict", "evaluate"]:
        assert ".npz" in hiersim(command, tmp_path / "m", photos / "test", status=2).stderr

    y[0], X[9] = "bus", X[1]
    np.savez(data, X=X, y=y, paths=[f"p{k}" for k in range(120)])
    hiersim("audit", data, "--out", tmp_path / "audit.csv")
    found = {
        (row["image"], row["issue"], row["other"])
        for row in rows((tmp_path / "audit.csv").read_text())
    }
    assert {("p0", "label", ""), ("p9", "duplicate", "p1")} <= found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"features": np.eye(4)}, "no array 'X'"),
        ({"X": np.eye(4)}, "'y'"),
        ({"X": np.ones(4), "y": list("abab")}, "shape"),
        ({"X": np.eye(4), "y": list("aba")}, "4 entries"),
        ({"X": np.full((4, 2), np.nan), "y": list("abab")}, "NaN"),
        ({"X": np.eye(4), "y": np.array(list("abab"), object)}, "Python objects"),
        ({"X": np.eye(4), "Y": np.eye(4)}, "'tags'"),
        ({"X": np.eye(4), "Y": 2 * np.eye(4), "tags": list("abcd")}, "0 and 1"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(hiersim, tmp_path, content, cause):
    np.savez(data := tmp_path / "a.npz", **content)
    said = hiersim("train", data, "--out", tmp_path / "m", status=2).stderr
    assert cause in said and "a.npz" in said


def test_tags_go_through_a_file(hiersim, tmp_path):
    write_outfits(tmp_path, limit=40)
    hiersim("embed", tmp_path / "train.csv", "--words", 10, "--out", data := tmp_path / "a.npz")
    hiersim("train", data, "--method", "kernel-ridge", "--out", model := tmp_path / "m")
    hiersim("embed", tmp_path / "test.csv", "--model", model, "--out", data)
    a, b = (hiersim("evaluate", model, x).stdout for x in [data, tmp_path / "test.csv"])
    assert a == b and list(rows(hiersim("predict", model, data).stdout)[0]) == ["image", "tags"]


def test_photographs_without_labels_keep_their_rows(hiersim, photos, tmp_path):
    folder, data = shutil.copytree(photos / "test", tmp_path / "new"), tmp_path / "a.npz"
    loose = shutil.copy(next(folder.rglob("*.png")), folder / "loose.png")
    (folder / "clothing/broken.png").touch()
    assert "broken.png" in hiersim("embed", folder, "--words", 10, "--out", data).stderr
    with np.load(data) as file:
        assert len(file["X"]) == 121 and file["paths"][file["y"] == ""] == [str(loose)]
    assert (
        "skipped 1 of 121"
        in hiersim("train", data, "--method", "ridge", "--out", tmp_path / "m").stderr
    )
    hiersim("embed", loose, "--words", 10, "--out", data)
    assert "y" not in np.load(data)


def test_similar(hiersim, photos, made, tmp_path):
    query = shutil.copy(original := next((photos / "test").rglob("*.png")), tmp_path / "<b>.png")
    command = ["similar", made / "m", query, "--top", 3, "--in"]
    found = rows(text := hiersim(*command, photos / "test", "--report", tmp_path).stdout)
    assert list(found[0].values()) == [str(query), "1", str(original), "1.0"] and len(found) == 3
    assert hiersim(*command, made / "test.npz").stdout == text
    page = (tmp_path / "index.html").read_text()
    assert page.count("<img") == 4 and "<b>.png" not in page


@pytest.mark.parametrize("method", ["similarity", "ridge"])
def test_similar_holds_no_matrix_of_all_pairs(method):
    X, y = np.random.default_rng(0).normal(size=(20_000, 8)), np.arange(60) % 3
    model = train(X[:60], y, method=method, taxonomy=Taxonomy.from_dict({"a": [0, 1, 2]}))
    tracemalloc.start()
    found = similar(model, X[:1000], X, top=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and np.allclose(found["score"], 1)  # the pairs take 160 MB


@pytest.mark.slow
def test_large_features_are_kept_in_a_file_and_summed_by_block(hiersim, tmp_path, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(100_000) % 10
    means = rng.normal(size=(10, 8))
    np.savez(
        tmp_path / "a.npz", X=(X := (means[y] + rng.normal(size=(len(y), 8))).astype("f4")), y=y
    )
    seen, real = [], hierarchical.fit_blockwise
    monkeypatch.setattr(arrays, "_IN_MEMORY", 10**6)
    monkeypatch.setattr(
        hierarchical, "fit_blockwise", lambda X, *rest: seen.append(X) or real(X, *rest)
    )
    hiersim("train", tmp_path / "a.npz", "--out", tmp_path / "m")
    assert not seen[0].blocks[0].flags.owndata
    model = load(tmp_path / "m")
    best = np.mean(np.argmax(X @ means.T - np.sum(means**2, axis=1) / 2, axis=1) == y)
    assert_allclose(
        [model[-1].held_out_["accuracy"], model.score(X, y.astype(str))], best, atol=0.01
    )


def test_a_small_dask_array_gives_the_usual_model(blobs):
    da, (X, y, tree) = pytest.importorskip("dask.array"), blobs
    a, b = (
        HierarchicalClassifier(tree).fit(rows, y) for rows in [X, da.from_array(X, chunks=(50, 2))]
    )
    assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    X[70, 1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        HierarchicalClassifier(tree).fit(da.from_array(X, chunks=50), y)


def test_group_none_reaches_a_folder_and_joins_no_rows(hiersim, photos, made, tmp_path):
    out = ["--model", made / "m", "--out", tmp_path / "f.npz"]
    hiersim("embed", photos / "test", "--group", "none", *out)
    with np.load(tmp_path / "f.npz") as stored:
        assert len(set(stored["groups"])) == len(stored["X"])
    assert "is a folder" in hiersim("embed", photos / "test", "--label", "x", *out, status=2).stderr

    both = [made / "train.npz", made / "test.npz", "--method", "ridge", "--out", tmp_path / "m"]
    joined = hiersim("train", *both, "--group", "none").stdout
    alone = hiersim("train", *both[1:], "--group", "none").stdout
    assert joined.splitlines()[1] == alone.splitlines()[1]
