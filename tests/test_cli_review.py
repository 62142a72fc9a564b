"""The whole job at the command line: train, info, calibrate, audit, sort and train again."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hiersim_nb import InputError, audit, load, read_dataset, train
from hiersim_nb.workflow import model_info, sort_into

OLD = sorted((Path(__file__).parent / "models").glob("format-1/*.hiersim"))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def contents(top):
    return {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def trained(hiersim, photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "m"
    return path, hiersim("train", photos / "train", "--out", path, "--words", 30).stdout


@pytest.fixture
def table(photos, tmp_path):
    def write(**columns):
        data = read_dataset(photos / "train")
        frame = pd.DataFrame({"image": data.paths, "label": data.labels}).assign(**columns)
        frame.to_csv(tmp_path / "labels.csv", index=False)
        return tmp_path / "labels.csv"

    return write


def test_train_and_info_say_how_good_the_model_is(hiersim, trained):
    path, said = trained
    info, shown = json.loads(hiersim("info", path, "--json").stdout), hiersim("info", path).stdout
    first, bursts, *quality = said.splitlines()
    assert first.startswith("Trained on 120") and "bursts" in bursts and len(quality) == 3
    assert all(line in shown for line in [bursts, *quality, "n_words=30", "format 2", "footwear"])
    assert f"accuracy {info['held_out']['accuracy']:.3f}" in quality[0]
    assert "({:.3f} to {:.3f})".format(*info["held_out"]["accuracy_interval"]) in quality[0]
    weakest, confusion = info["held_out"]["weakest"][0], info["held_out"]["confusions"][0]
    assert "{label} {accuracy:.0%} of {n_images}".format(**weakest) in quality[1]
    assert "{label} as {answer} ({n_images})".format(**confusion) in quality[2]
    assert info["held_out"] == load(path)[-1].held_out_ and "hiersim_nb" in info["versions"]


@pytest.mark.parametrize("path", OLD, ids=lambda path: path.stem)
def test_info_reads_every_old_file(hiersim, path):
    assert "format 1" in hiersim("info", path).stdout
    info = json.loads(hiersim("info", path, "--json").stdout)
    assert (info["held_out"] is not None) == (info["settings"]["name"] == "HierarchicalClassifier")


def test_colours_show_the_bursts_that_sift_misses():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    palettes = rng.integers(256, size=(24, 40, 3), dtype=np.uint8)
    shots = [palettes[k][rng.integers(40, size=(48, 48))] for k in range(24) for _ in range(4)]
    model = train(shots, np.repeat(y, 4), n_words=20, method="ridge")
    assert model[-1].bursts_.startswith("Found bursts of near-copies")


def test_groups_are_named_or_turned_off(hiersim, table, photos, tmp_path):
    labels = table(Day=np.arange(120) % 7, group=np.arange(120) % 5)
    start = ["train", "--out", tmp_path / "m", "--words", 20, "--method", "ridge"]
    for option, said in [(["--group", "day"], "7 given"), ([], "5 given")]:
        assert said in hiersim(*start, labels, *option).stdout
    for data in [labels, photos / "train"]:
        assert "not looked for" in hiersim(*start, data, "--group", "none").stdout
    assert "'site'" in hiersim(*start, labels, "--group", "site", status=2).stderr
    assert "is a folder" in hiersim(*start, photos / "train", "--group", "day", status=2).stderr
    options = ["--group", "day", "--methods", "svm", "--splits", 2, "--words", 20]
    assert "7 given" in hiersim("compare", labels, *options).stdout


def test_partial_labels_need_no_option(hiersim, table, photos, tmp_path):
    data = read_dataset(photos / "train")
    cut = [data.taxonomy.path(x)[-1 - (i % 4 == 0)] for i, x in enumerate(data.labels)]
    start = ["train", table(label=cut), "--out", tmp_path / "m", "--words", 20]
    start += ["--taxonomy", photos / "train"]
    assert "classes of their own" in hiersim(*start, "--method", "ridge").stderr
    assert "with 10 classes" in hiersim(*start).stdout
    assert "with 16 classes" in hiersim(*start, "--no-partial").stdout


def test_predict_says_what_to_expect(hiersim, trained, photos):
    result = hiersim("predict", trained[0], photos / "test", "--probabilities")
    mean = np.mean([float(row["probability"]) for row in rows_of(result.stdout)])
    assert result.stderr.splitlines()[-1].startswith(f"Expect about {mean:.0%} of these 120 ")


def test_calibrating_changes_the_thresholds_alone(hiersim, trained, photos, tmp_path):
    said = hiersim("calibrate", trained[0], photos / "test", "--out", tmp_path / "m").stdout
    old, new, test = load(trained[0]), load(tmp_path / "m"), read_dataset(photos / "test")
    assert np.array_equal(old.predict_proba(test.paths), new.predict_proba(test.paths))
    assert not np.array_equal(old[-1].nonconformity_, new[-1].nonconformity_)
    assert f"accuracy {old.score(test.paths, test.labels):.3f}" in said
    assert model_info(tmp_path / "m")["calibrated"]["n_images"] == 120


def test_an_old_model_can_be_calibrated_but_cannot_flag_unknown_photographs(
    hiersim, photos, tmp_path
):
    old = OLD[0].with_name("photos-sift.hiersim")
    hiersim("calibrate", old, photos / "test", "--out", tmp_path / "m")
    assert len(load(tmp_path / "m")[-1].nonconformity_) == 120
    assert "again" in hiersim("predict", old, photos / "test", "--unknown", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_unknown_and_allow(hiersim, trained, photos, tmp_path, encoding):
    (allow := tmp_path / "allow.txt").write_bytes('footwear\r\n\r\n "coat",\r\n'.encode(encoding))
    start = ["predict", trained[0], photos / "test", "--allow", allow]
    rows = rows_of(hiersim(*start, "--unknown", "--accuracy", 0.8).stdout)
    assert list(rows[0]) == ["image", "label", "probability", "node", "node_probability", "unknown"]
    assert {row["label"] for row in rows} == {"Coat", "Sandal", "Sneaker", "Ankle boot"}
    assert {"false"} <= {row["unknown"] for row in rows} <= {"true", "false"}
    for text, message in [("\n", "empty"), ("Sandle", "'Sandal'")]:
        allow.write_text(text)
        assert message in hiersim(*start, status=2).stderr


def test_the_loop_of_review(hiersim, trained, photos, tmp_path):
    review, before = tmp_path / "review", contents(photos)
    rows = rows_of(hiersim("predict", trained[0], photos / "test", "--sort-into", review).stdout)
    for row in rows:
        folder = review / ("" if row["node"] == row["label"] else "_unsure") / row["label"]
        assert (folder / Path(row["image"]).name).read_bytes() == before[Path(row["image"])]
    unsure = sorted((review / "_unsure").rglob("*.png"))
    (review / "Hat").mkdir()
    for path in unsure[:3]:
        path.rename(review / "Hat" / path.name)
    sorted_once = contents(review)
    result = hiersim("predict", trained[0], photos / "test", "--sort-into", review)
    assert contents(review) == sorted_once and "120 were there already" in result.stderr

    options = ["--out", tmp_path / "m", "--words", 20, "--method", "ridge"]
    result = hiersim("train", review, photos / "train", *options)
    assert f"Trained on {243 - len(unsure)} images with 11 classes" in result.stdout
    assert "Added to the tree: 'Hat'" in result.stderr and "'_unsure'" in result.stderr
    assert load(tmp_path / "m")[-1].taxonomy.path("Coat")[-2] == "warm tops"
    assert contents(photos) == before


def test_no_label_leads_outside_and_each_comes_back(photos, tmp_path):
    labels = ["../../up", "/etc", "..", ".hidden", "a\\b", "C:", "NUL", "_unsure", "5% é", "%41"]
    paths, top = read_dataset(photos / "test").paths[:40], tmp_path / "a" / "b" / "review"
    copies = sort_into(pd.DataFrame({"image": paths[:20], "label": labels * 2}), top)
    assert set(contents(tmp_path)) == set(copies) and {c.parent.parent for c in copies} == {top}
    pd.DataFrame({"image": paths[20:], "label": labels * 2}).to_csv(tmp_path / "t.csv", index=False)
    model = train([tmp_path / "t.csv", top], features="color", method="ridge")
    assert list(model.classes_) == sorted(labels)


def test_sorting_overwrites_nothing_and_follows_no_link(tmp_path):
    for name in ["a", "b", "review/cat", "elsewhere"]:
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.jpg").write_text(name)
    answers = pd.DataFrame({"image": [tmp_path / "a/1.jpg", tmp_path / "b/1.jpg"], "label": "cat"})
    (tmp_path / "review/dog").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="leads out"):
        sort_into(answers.assign(label=["cat", "dog"]), tmp_path / "review")
    sort_into(answers, tmp_path / "review")
    assert sorted(contents(tmp_path / "review/cat").values()) == [b"a", b"b", b"review/cat"]


def test_the_audit_finds_what_was_planted_and_touches_nothing(hiersim, photos, tmp_path):
    top = shutil.copytree(photos / "train", tmp_path / "photos")
    (top / "clothing/Dress").rename(odd := top / "clothing" / "=<i>")
    bags, trousers = (sorted(next(top.rglob(name)).iterdir()) for name in ["Bag", "Trouser"])
    Image.open(bags[0]).resize((84, 84), Image.Resampling.NEAREST).save(bags[0].with_name("z.png"))
    shutil.copy(bags[1], odd / "z.png")
    wrong = trousers[0].rename(bags[0].with_name("wrong.png"))
    before, command = contents(top), ["audit", top, "--words", 50, "--out", tmp_path / "a.csv"]
    hiersim(*command)
    rows = rows_of((tmp_path / "a.csv").read_text())
    found = {(row["issue"], row["image"]): row for row in rows}
    assert list(rows[0]) == ["image", "label", "issue", "score", "suggestion", "other"]
    assert found["duplicate", str(bags[0].with_name("z.png"))]["other"] == str(bags[0])
    assert found["conflict", str(odd / "z.png")]["label"] == "'=<i>"
    assert found["label", str(wrong)] in rows[:5] and contents(top) == before
    assert found["label", str(wrong)]["suggestion"] == "Trouser"
    assert "<i>" not in (page := (tmp_path / "a.html").read_text()) and "wrong.png" in page
    (tmp_path / "a.html").write_text("mine")
    assert "would overwrite" in hiersim(*command, status=2).stderr


def test_the_audit_of_features(blobs):
    X, y, tree = blobs
    X, y = np.vstack([X, X[:2], [[40, 40, 40]]]), np.append(y, [y[0], "car", "cat"]).astype(object)
    y[8], y[12] = "bus", "pet"
    table = audit(X, y, tree).set_index(["issue", "image"])
    assert table.loc[("label", 8), "suggestion"] == "cat" and ("label", 12) not in table.index
    assert (table.loc[("duplicate", 120), "other"], table.loc[("conflict", 121), "other"]) == (0, 1)
    assert table.loc["outlier"].index[0] == 122
    assert all(part["score"].is_monotonic_decreasing for _, part in table.groupby("issue"))
    assert len(audit(np.eye(2), ["a", "b"]).columns) == 6
