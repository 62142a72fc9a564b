import csv
import io
import json
import re
import shutil

import pytest

from hiersim_nb import HierarchicalClassifier, load, predict_node, read_dataset

NAME = "<img src=x onerror=alert(1)> & $co$"


@pytest.fixture(scope="module")
def shop(hiersim, photos, tmp_path_factory):
    top = shutil.copytree(photos, tmp_path_factory.mktemp("shop") / "photos")
    for part in ["train", "test"]:
        (top / part / "clothing/Dress").rename(top / part / "clothing" / NAME)
    hiersim("train", top / "train", "--out", top / "m", "--words", 30)
    return top


def test_predict_gives_the_safe_node_and_the_best_class(hiersim, shop):
    table = hiersim("predict", shop / "m", shop / "test", "--accuracy", 0.9, "--top", 2).stdout
    rows, model = list(csv.DictReader(io.StringIO(table))), load(shop / "m")
    paths = read_dataset(shop / "test").paths
    assert isinstance(model[-1], HierarchicalClassifier)
    assert list(rows[0]) == [
        "image",
        "label",
        "probability",
        "node",
        "node_probability",
        "label_2",
        "unknown",
    ]
    assert [row["label"] for row in rows] == list(model.predict(paths))
    assert [row["node"] for row in rows] == list(predict_node(model, paths, 0.9))
    assert all(0 < float(row["probability"]) <= float(row["node_probability"]) <= 1 for row in rows)


def test_the_report_is_one_escaped_page_with_the_same_figures(hiersim, shop, tmp_path):
    options = ["--json", "--accuracy", 0.9, "--report", tmp_path / "new/report"]
    results = json.loads(hiersim("evaluate", shop / "m", shop / "test", *options).stdout)
    [file] = (tmp_path / "new/report").iterdir()
    page = file.read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert all(f"{value:.4f}" in page for value in results.values() if isinstance(value, float))
    heights = list(map(int, re.findall(r", height (\d)", page)))
    assert len(heights) == 24 and heights == sorted(heights, reverse=True)
    assert results["accuracy_by_level"][-1] == results["accuracy"] < results["node_accuracy"]


def test_a_model_without_a_tree_or_probabilities(hiersim, photos, tmp_path):
    data = read_dataset(photos / "train")
    rows = [f"{path},{label}" for path, label in zip(data.paths, data.labels, strict=True)]
    (tmp_path / "some.csv").write_text(
        "\n".join(["image,label", *(r for r in rows if "Bag" not in r)])
    )
    model, options = tmp_path / "m", ["--words", 20, "--method", "similarity"]
    assert (
        "cost the same" in hiersim("train", tmp_path / "some.csv", "--out", model, *options).stderr
    )
    assert "'Bag'" in hiersim("evaluate", model, photos / "test", "--report", tmp_path).stderr
    assert "Backing off" not in (tmp_path / "index.html").read_text()
    assert (
        "--method auto"
        in hiersim("predict", model, data.paths[0], "--accuracy", 0.9, status=2).stderr
    )
