import csv
import io
import json

import pytest

from hiersim_nb import load, read_dataset
from hiersim_nb.cli._demo import write_outfits
from hiersim_nb.metrics import tag_scores


@pytest.fixture(scope="module")
def outfits(hiersim, tmp_path_factory):
    top = tmp_path_factory.mktemp("outfits")
    write_outfits(top, limit=60)
    methods = ["--set", "methods=kernel-ridge,joint-svm"]
    hiersim("train", top / "train.csv", "--out", top / "m", "--words", 50, *methods)
    return top


def test_predictions_can_be_read_back_and_agree_with_evaluate(hiersim, outfits):
    hiersim("predict", outfits / "m", outfits / "test", "--out", outfits / "answers.csv")
    truth, answers = (read_dataset(outfits / name) for name in ["test.csv", "answers.csv"])
    assert answers.labels == load(outfits / "m").predict(truth.paths)
    report = json.loads(hiersim("evaluate", outfits / "m", outfits / "test.csv", "--json").stdout)
    assert report.items() >= tag_scores(truth.labels, answers.labels).items()
    assert report["pooled_f1"] > 0.5


def test_top_fixes_the_number_of_tags(hiersim, outfits, tmp_path):
    options = ["--words", 50, "--features", "sift", "--method", "joint-svm", "--top", 2]
    assert (
        "joint-svm"
        in hiersim("train", outfits / "train.csv", "--out", tmp_path / "m", *options).stdout
    )
    for arguments, count in [([tmp_path / "m"], 2), ([outfits / "m", "--top", 4], 4)]:
        table = hiersim("predict", *arguments, outfits / "test").stdout
        assert {len(row["tags"].split(";")) for row in csv.DictReader(io.StringIO(table))} == {
            count
        }


def test_an_unseen_tag_is_reported(hiersim, outfits):
    (outfits / "new.csv").write_text("image,tags\ntest/0000.png,Hat Coat\ntest/0001.png,")
    result = hiersim("evaluate", outfits / "m", outfits / "new.csv", "--json")
    assert "'Hat'" in result.stderr and json.loads(result.stdout)["unseen_tags"] == ["Hat"]


def test_the_report_lists_wrong_and_missed_tags_and_escapes_them(hiersim, outfits, tmp_path):
    (outfits / "odd.csv").write_text("image,tags\ntest/0000.png,<sky>;sea\ntest/0001.png,sea")
    hiersim("evaluate", outfits / "m", outfits / "odd.csv", "--report", tmp_path)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "<b>missed:</b> &lt;sky&gt;, sea" in page and "<sky>" not in page
    assert "<b>wrong:</b>" in page and page.count("<figure>") == 2


def test_options_of_the_other_job_are_refused(hiersim, outfits, photos, tmp_path):
    for arguments, message in [
        ([outfits / "train.csv", "--method", "similarity"], "these are tags"),
        ([outfits / "train.csv", "--features", "hog"], "'hog' is not"),
        ([photos / "train", "--method", "joint-svm"], "tags column"),
    ]:
        assert message in hiersim("train", *arguments, "--out", tmp_path / "m", status=2).stderr
