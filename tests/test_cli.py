import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from hiersim_nb import load, read_dataset
from hiersim_nb.metrics import hierarchical_loss

SMALL = ["--words", 30, "--method", "similarity"]


@pytest.fixture(scope="module")
def model(hiersim, photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.hiersim"
    assert "Choosing C" in hiersim("train", photos / "train", "--out", path, *SMALL).stderr
    return path


def test_a_new_process_trains_and_predicts_the_same_without_heavy_imports(
    hiersim, photos, model, tmp_path
):
    code = (
        "import sys, json, hiersim_nb, hiersim_nb.cli;"
        "hiersim_nb.cli.main(sys.argv[2:], standalone_mode=False);"
        "paths = hiersim_nb.read_dataset(sys.argv[1]).paths;"
        "print(json.dumps(hiersim_nb.load(sys.argv[-1]).decision_function(paths).tolist()));"
        "assert not {'cvxpy', 'matplotlib', 'torch', 'nbdev', 'fastcore'} & set(sys.modules)"
    )
    train = ["train", photos / "train", *SMALL, "--jobs", 1, "--out"]
    command = [sys.executable, "-c", code, photos / "test", *train, tmp_path / "same"]
    printed = subprocess.check_output(list(map(str, command)), text=True).splitlines()
    here = load(model).decision_function(read_dataset(photos / "test").paths)
    assert json.loads(printed[-1]) == here.tolist()
    hiersim(*train, tmp_path / "other", "--seed", 1)
    same, other = ((tmp_path / name).read_bytes() for name in ["same", "other"])
    assert same == model.read_bytes() != other


def test_evaluate_agrees_with_predict(hiersim, photos, model, sample):
    table = hiersim("predict", model, photos / "test", "--top", 99).stdout
    rows, data = list(csv.DictReader(io.StringIO(table))), read_dataset(photos / "test")
    assert [row["image"] for row in rows] == list(map(str, data.paths)) and len(rows[0]) == 11
    report = json.loads(hiersim("evaluate", model, photos / "test", "--json").stdout)
    predicted = [row["label"] for row in rows]
    assert report["hierarchical_loss"] == hierarchical_loss(data.labels, predicted, sample.taxonomy)
    assert 0.5 < report["accuracy"] < report["ranking_precision"]


def test_the_models_tree_counts_and_not_the_test_folders(hiersim, photos, model, tmp_path):
    moved = shutil.copytree(photos / "test", tmp_path / "moved")
    (moved / "clothing/Dress").rename(moved / "accessories/Dress")
    expected = json.loads(hiersim("evaluate", model, photos / "test", "--json").stdout)
    found = json.loads(hiersim("evaluate", model, moved, "--json").stdout)
    assert found == {name: pytest.approx(value) for name, value in expected.items()}
    (moved / "accessories/Dress").rename(moved / "Dres")
    assert "'Dress'" in hiersim("evaluate", model, moved, status=2).stderr


def test_training_from_a_table_and_a_rank_table(hiersim, photos, sample, tmp_path):
    data = read_dataset(photos / "train")
    rows = [
        f"{p},{label},{i // 4}"
        for i, (p, label) in enumerate(zip(data.paths, data.labels, strict=True))
    ]
    (tmp_path / "broken.jpg").write_text("no picture")
    (tmp_path / "labels.csv").write_text(
        "\n".join(["image,label,group", "broken.jpg,Bag,0", *rows])
    )
    ranks = [",".join(sample.taxonomy.path(leaf)) for leaf in sample.taxonomy.leaves]
    (tmp_path / "ranks.csv").write_text("\n".join(ranks))
    arguments = ["train", tmp_path / "labels.csv", "--taxonomy", tmp_path / "ranks.csv", *SMALL]
    assert "Skipped 1 of 121" in hiersim(*arguments, "--out", tmp_path / "m").stderr
    assert load(tmp_path / "m")[-1].taxonomy == sample.taxonomy
    assert "an input" in hiersim(*arguments, "--out", tmp_path / "ranks.csv", status=2).stderr
    assert "10 leaves, height 4" in hiersim("taxonomy", tmp_path / "ranks.csv").stdout


def test_predictions_go_to_a_file(hiersim, photos, model, tmp_path):
    arguments = ["predict", model, photos / "test/clothing/Dress"]
    assert hiersim(*arguments, "--out", tmp_path / "out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_text() == hiersim(*arguments).stdout


def test_mistakes_get_one_message(hiersim, photos, model, tmp_path):
    for arguments, message in [
        (["train", photos / "train", "--out", tmp_path / "no/m"], "does not exist"),
        (["train", photos / "train", "--out", tmp_path], "is a folder"),
        (["train", tmp_path, "--out", tmp_path / "m"], "no photographs"),
        (
            ["train", photos / "train", "--out", tmp_path / "m", "--jobs", 0, "--words", 5],
            "threads",
        ),
        (["predict", model, model], "None of the images"),
        (["predict", model, photos / "test", "--out", model], "an input"),
        (["evaluate", tmp_path, photos / "test"], "directory"),
        (["taxonomy", model], "not a text table"),
        (["demo", "--out", model], "directory"),
    ]:
        result = hiersim(*arguments, status=2)
        assert message in result.stderr and result.stdout == ""


def test_one_sheet_with_the_files_and_their_ranks(hiersim, photos, sample, tmp_path):
    data = read_dataset(photos / "train")
    rows = zip(data.paths, data.labels, strict=True)
    lines = [f"{path},{sample.taxonomy.path(label)[0]},{label}" for path, label in rows]
    sheet, model = tmp_path / "stock.csv", tmp_path / "model"
    sheet.write_text("\n".join(["file,group,product", *lines]))
    options = ["--label", "product", "--taxonomy", sheet, "--columns", "group,product"]

    trained = hiersim("train", sheet, "--out", model, "--words", 30, *options)
    assert "10 classes" in trained.stdout and "cannot mark bursts" in trained.stderr
    assert (
        load(model)[-1].held_out_["n_images"] == len(data) and load(model)[-1].taxonomy.height == 2
    )
    measured = json.loads(hiersim("evaluate", model, photos / "test", "--json").stdout)
    assert measured["accuracy"] > 0.4
    coarse = hiersim("train", sheet, "--out", model, *SMALL, *options[2:], "--label", "group")
    assert "No label is a leaf" in coarse.stderr and "No label is a leaf" not in trained.stderr
    assert (
        "ridge" in hiersim("compare", sheet, "--methods", "ridge", "--words", 30, *options).stdout
    )
