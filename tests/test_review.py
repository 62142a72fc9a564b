"""From unlabelled photographs to counts: what is picked, the page in a browser, and the counts."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hiersim_nb import (
    HierarchicalClassifier,
    InputError,
    Taxonomy,
    audit,
    count,
    evaluate,
    load,
    predict_table,
    read_dataset,
    review,
    train,
)
from hiersim_nb.decision._counting import draw_counts, stratum_weights
from hiersim_nb.workflow import calibrate

pytestmark = pytest.mark.filterwarnings("ignore:With only one or two", "ignore:Not trained on")
HARE = '<b>заяц</b> "hare"'
COLOURS = {
    "Vulpes vulpes": (200, 60, 30),
    HARE: (60, 200, 30),
    "=jay": (30, 60, 200),
    "Puma concolor": (200, 90, 60),
}
OPTIONS = {"features": "color"}


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """200 photographs at two sites, their truth, and a model that has seen 60 but no puma."""
    top, rng = tmp_path_factory.mktemp("season"), np.random.default_rng(0)
    truth = pd.Series(rng.choice(list(COLOURS), 200, p=[0.4, 0.3, 0.2, 0.1]))
    truth.index = [str(top / f"{k} <é>'.png") for k in range(200)]
    for file, label in truth.items():
        pixels = COLOURS[label] + rng.normal(0, 25, (12, 16, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file)
    files = [Path(file).name for file in truth.index]
    pd.DataFrame({"file": files, "Site": ["N", "S"] * 100}).to_csv(top / "season.csv", index=False)
    rows = [
        ["Mammalia", "Canidae", "Vulpes vulpes", "Red fox"],
        ["Mammalia", "Leporidae", HARE, ""],
    ]
    rows += [["Aves", "Corvidae", "=jay", ""], ["Mammalia", "Felidae", "Puma concolor", "Cougar"]]
    pd.DataFrame(rows, columns=["class", "family", "species", "common name"]).to_csv(
        top / "tree.csv", index=False
    )
    known = truth[truth != "Puma concolor"][:60]
    train(list(known.index), list(known), taxonomy=top / "tree.csv", out=top / "m", **OPTIONS)
    return top, truth, set(known.index)


def labelled(table, truth, out):
    table.assign(label=truth[table["image"].map(str)].to_numpy()).to_csv(out, index=False)
    return out


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    faults, page = [], browser.new_context().new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or faults.append(sent),
    )
    yield page
    page.context.close()
    assert not faults


def saved(page, out):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(out)
    return out


def correct(page, text, key="Enter"):
    page.keyboard.press("c")
    page.keyboard.type(text)
    page.keyboard.press(key)


def test_with_no_model_every_kind_is_picked(hiersim, season, tmp_path):
    top, truth, _ = season
    hiersim(
        "review",
        top / "season.csv",
        "--features",
        "color",
        "--count",
        8,
        "--out",
        tmp_path / "a.html",
    )
    table = pd.read_csv(tmp_path / "a.csv", keep_default_na=False)
    assert list(table) == ["image", "label", "suggestion", "picked", "Site"]
    assert set(truth[table["image"]]) == set(COLOURS) and set(table["label"]) == {""}
    assert "Accept the rest" not in (tmp_path / "a.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no answer in it is confirmed"):
        train(tmp_path / "a.csv", **OPTIONS)
    review(top / "season.csv", tmp_path / "a.html", pick="all")  # it replaces its own files
    labelled(table, truth, tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"overwrite .*a\.csv"):
        review(top / "season.csv", tmp_path / "a.html", pick="all")


@pytest.mark.parametrize("pick", ["informative", "random", "all"])
def test_what_was_trained_on_is_not_picked(season, tmp_path, pick):
    top, _, known = season
    table = review(top / "season.csv", tmp_path / "a.html", model=top / "m", pick=pick, count=30)
    assert len(set(table["image"].map(str)) - known) == len(table) == (140 if pick == "all" else 30)
    assert list(table["suggestion"]) == list(
        predict_table(top / "m", list(table["image"]))["label"]
    )


def test_labelling_by_keyboard(season, page, tmp_path):
    top, _, _ = season
    table = review(
        top / "season.csv", tmp_path / "a.html", model=top / "m", pick="random", count=30
    )
    page.goto((tmp_path / "a.html").as_uri())
    assert HARE in page.locator("h2").all_inner_texts()[0] + page.locator("body").inner_text()
    order = [int(card.get_attribute("data-row")) for card in page.locator("figure").all()]
    n = page.locator("section").first.locator("figure").count()
    correct(page, "coug")  # a common name
    correct(page, "mammal")  # a branch
    correct(page, "ЗАЯЦ")
    page.keyboard.press("Space")
    page.wait_for_selector('#large[open] img[src^="file:"]')
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Delete")
    page.reload()
    assert page.inner_text("#progress") == f"{n + 1} of 30 labelled."

    expected = dict(zip(order[:3], ["Puma concolor", "Mammalia", HARE], strict=True))
    expected |= {k: table["suggestion"][k] for k in order[3 : n + 1]}
    (tmp_path / "Downloads").mkdir()
    data = read_dataset(file := saved(page, tmp_path / "Downloads/a.csv"))
    assert dict(zip(data.paths, data.labels, strict=True)) == {
        table["image"][k]: x for k, x in expected.items()
    }
    rows = list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))
    assert [row["Site"] for row in rows] == list(table["Site"])
    assert "'=jay" in [row["suggestion"] for row in rows]


def test_tags_on_a_page(season, page, tmp_path):
    top, truth, _ = season
    tags = [[label, "red fox den"] if "u" in label else [label] for label in truth[:40]]
    tagger = train(list(truth.index[:40]), tags, method="kernel-ridge", **OPTIONS)
    table = review(top / "season.csv", tmp_path / "a.html", model=tagger, count=5)
    page.goto((tmp_path / "a.html").as_uri())
    first = int(page.locator("figure").first.get_attribute("data-row"))
    correct(page, "snow, ice")
    data = read_dataset(saved(page, tmp_path / "b.csv"))
    assert data.labels == [[*json.loads(table["suggestion"][first]), "snow, ice"]]


def test_an_audit_is_corrected_on_its_page(season, page, tmp_path):
    top, truth, _ = season
    wrong = truth[:80].copy()
    wrong.iloc[0] = "=jay" if truth.iloc[0] != "=jay" else HARE
    wrong.rename_axis("image").rename("label").to_csv(old := tmp_path / "old.csv")
    audit(old, taxonomy=top / "tree.csv", out=tmp_path / "audit.csv", **OPTIONS)
    page.goto((tmp_path / "audit.html").as_uri())
    page.keyboard.press("Enter")
    fixed = saved(page, tmp_path / "audit-labels.csv")
    models = [
        train(*data, taxonomy=top / "tree.csv", **OPTIONS)[-1]
        for data in [[[old, fixed]], [[fixed, old]], [list(truth.index[:80]), list(truth[:80])]]
    ]
    assert all(np.allclose(model.log_prior_, models[2].log_prior_) for model in models)


@pytest.mark.slow
def test_a_page_of_2000(page, tmp_path):
    rng = np.random.default_rng(0)
    for k in range(2000):
        Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)).save(
            tmp_path / f"{k}.jpg"
        )
    review(tmp_path, tmp_path / "a.html", pick="all")
    page.goto((tmp_path / "a.html").as_uri())
    correct(page, "empty", "Shift+Enter")
    assert read_dataset(saved(page, tmp_path / "b.csv")).labels == ["empty"] * 2000


def test_informative_labels_train_but_measure_nothing(hiersim, season, tmp_path):
    top, truth, _ = season
    table = review(top / "season.csv", tmp_path / "a.html", count=40, **OPTIONS)
    picked = labelled(table, truth, tmp_path / "picked.csv")
    said = hiersim("train", picked, "--features", "color", "--out", tmp_path / "m")
    assert "nothing was measured" in said.stdout and "--pick random" in said.stderr
    for job in [evaluate, calibrate, lambda m, x: count(m, top / "season.csv", x)]:
        with pytest.raises(InputError, match="picked as informative"):
            job(top / "m", picked)
    table = review(
        top / "season.csv", tmp_path / "b.html", model=tmp_path / "m", pick="random", count=50
    )
    both = train(
        [picked, labelled(table, truth, tmp_path / "random.csv")],
        taxonomy=top / "tree.csv",
        **OPTIONS,
    )
    assert (both[-1].report_.n_images, both[-1].held_out_["n_images"]) == (90, 50)


def test_a_review_is_known_after_its_columns_were_moved(season, tmp_path):
    top, truth, _ = season
    table = review(top / "season.csv", tmp_path / "a.html", count=20, **OPTIONS)
    filled = pd.read_csv(labelled(table, truth, tmp_path / "picked.csv"))
    filled[["picked", "label", "image"]].to_csv(tmp_path / "moved.csv", index=False)
    assert read_dataset(tmp_path / "moved.csv").labels == list(filled["label"])
    with pytest.raises(InputError, match="picked as informative"):
        evaluate(top / "m", tmp_path / "moved.csv")


def test_hard_rows_that_were_picked_leave_the_promise_alone():
    rng, y, picked = np.random.default_rng(0), np.arange(300) % 3, np.arange(300) >= 150
    X = np.eye(4)[y] * np.where(picked, 1, 5)[:, None] + rng.normal(size=(300, 4))
    told, untold = (HierarchicalClassifier().fit(X, y, picked=x) for x in (picked, False))
    assert told.held_out_["accuracy"] > 0.97 > 0.85 > untold.held_out_["accuracy"]


def test_counts_hold_the_truth_also_of_a_class_that_the_model_lacks(hiersim, season, tmp_path):
    top, truth, known = season
    table = review(
        top / "season.csv", tmp_path / "a.html", model=top / "m", pick="random", count=60
    )
    checked = labelled(table, truth, tmp_path / "checked.csv")
    hiersim(
        "count", top / "m", top / "season.csv", "--checked", checked, "--out", tmp_path / "n.csv"
    )
    assert (tmp_path / "n.csv").read_text().startswith("label,count,low,high,predicted,name\n")
    assert (tmp_path / "n.png").read_bytes().startswith(b"\x89PNG")
    found, true = (
        count(top / "m", top / "season.csv", checked).set_index("label"),
        truth.value_counts(),
    )
    assert ((found["low"][true.index] <= true) & (true <= found["high"][true.index])).all()
    assert found.loc["Puma concolor", "predicted"] == 0 < found.loc["Puma concolor", "low"]
    assert found.loc[["Aves", "Mammalia"], "count"].sum() == pytest.approx(200, abs=0.2)

    sites = count(top / "m", top / "season.csv", checked, by="site").set_index(["site", "label"])
    north = truth[::2].value_counts()
    assert (sites.loc["N", "low"][north.index] <= north).all() and (
        north <= sites.loc["N", "high"][north.index]
    ).all()
    everything = pd.DataFrame(
        {"image": truth.index, "label": truth.replace("=jay", "ghost").to_numpy()}
    )
    with pytest.warns(UserWarning, match="Added to the tree: 'ghost'"):
        whole = count(top / "m", top / "season.csv", everything[~everything["image"].isin(known)])
    assert (whole["low"] == whole["high"]).all() and "ghost" in list(whole["label"])
    for options, message in [
        ({"checked": everything}, "trained on 60 of the checked"),
        ({"checked": checked, "by": "camera"}, "They have 'site'"),
        ({"checked": checked, "inputs": list(truth.index[:99])}, "not among those to count"),
    ]:
        with pytest.raises(InputError, match=message):
            count(top / "m", **{"inputs": top / "season.csv"} | options)


def test_a_checked_branch_may_be_any_class_in_it(season, tmp_path):
    top, truth, _ = season
    table = review(top / "season.csv", tmp_path / "a.html", model=top / "m", pick="random")
    lazy = truth.mask((truth == "Vulpes vulpes") & (np.arange(200) % 2 == 0), "Canidae")
    checked = labelled(table, lazy, tmp_path / "checked.csv")
    found = count(top / "m", top / "season.csv", checked).set_index("label")
    fox, family = found.loc["Vulpes vulpes"], found.loc["Canidae"]
    assert fox["low"] < family["low"] <= np.sum(truth == "Vulpes vulpes") <= fox["high"]
    assert fox["count"] == family["count"]


def test_the_report_has_each_class_and_each_rank(hiersim, season, tmp_path):
    top, truth, known = season
    new = truth.drop(list(known))
    results = evaluate(top / "m", list(new.index), list(new), report=tmp_path)
    assert list(results)[:3] == ["accuracy", "hierarchical_loss", "mean_recall"]
    pumas, foxes = np.sum(new == "Puma concolor"), np.sum(new == "Vulpes vulpes")
    assert results["accuracy_at_class"] == 1
    assert results["accuracy_at_family"] == results["accuracy"] == pytest.approx(1 - pumas / 140)
    fox = results.by_class.loc["Vulpes vulpes"]
    assert (fox["name"], fox["images"], fox["recall"]) == ("Red fox", foxes, 1)
    assert (
        fox["precision_low"] < fox["precision"] == foxes / (foxes + pumas) < fox["precision_high"]
    )
    assert "Vulpes vulpes (Red fox)" in (tmp_path / "index.html").read_text(encoding="utf-8")
    printed = hiersim("predict", top / "m", new.index[0], "--probabilities", "--top", "all").stdout
    [row] = csv.DictReader(printed.splitlines())
    assert sum(float(row[f"probability{k}"]) for k in ["", "_2", "_3"]) == pytest.approx(
        1, abs=1e-3
    )


def test_any_class_in_a_branch_is_right_for_it(season, recwarn):
    top, truth, known = season
    new = truth.drop(list(known))
    foxes, jays = (list(new.index[new == label][:10]) for label in ["Vulpes vulpes", "=jay"])
    labels = ["Vulpes vulpes"] * 4 + ["Mammalia"] * 8 + ["=jay"] * 6 + ["Aves"] * 2
    results = evaluate(top / "m", foxes + jays, labels, accuracy=0.8)  # two jays are no mammals
    assert not recwarn.list
    assert results["accuracy"] == results["accuracy_at_class"] == 0.9
    assert results["hierarchical_loss"] == pytest.approx(2 * 3 / 20)
    assert results["accuracy_at_species"] == 1
    rows = results.by_class.loc[["Mammalia", "Vulpes vulpes", "=jay"]]
    assert list(rows["images"]) == [8, 4, 6] and list(rows["recall"]) == [0.75, 1, 1]
    assert list(rows["precision"].fillna(-1)) == [-1, 1, 0.8]
    assert list(rows["answers"]) == [0, 10, 10]
    assert results["node_accuracy"] >= 0.9
    only_branches = evaluate(top / "m", foxes, ["Mammalia"] * 10).by_class
    assert list(only_branches.loc["Vulpes vulpes", ["answers", "precision"]]) == [10, 1]
    with pytest.warns(UserWarning, match="never right: 'Felidae'"):
        assert evaluate(top / "m", foxes, ["Felidae"] * 10)["accuracy"] == 0


def test_things_show_themselves_with_names_as_text(season):
    top, truth, _ = season
    model, data = load(top / "m")[-1], truth.rename_axis("image").rename("label")
    data.to_csv(top / "all.csv")
    with pytest.warns(UserWarning, match="Left out 60"):
        things = [
            read_dataset(top / "all.csv"),
            Taxonomy.read(top / "tree.csv"),
            evaluate(top / "m", top / "all.csv"),
        ]
    for html in (thing._repr_html_() for thing in things):
        assert "<table" in html and "&lt;b&gt;заяц" in html and "<b>заяц" not in html
    assert "held out</th>" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("wrong", [0.01, 0.03])
def test_intervals_hold_when_the_sample_misses_a_sure_models_few_mistakes(wrong):
    rng, y, held = np.random.default_rng(0), np.repeat([0, 1], [900, 100]), []
    answers = np.where(rng.random(1000) < wrong, 1 - y, y)
    for _ in range(300):
        truth = np.where(rng.permutation(1000) < 100, y, -1)
        weights = stratum_weights(0.998 * np.eye(2)[answers] + 0.001, answers, truth)
        low, high = np.quantile(draw_counts(weights, answers, truth)[:, 1], [0.025, 0.975])
        held.append(low <= 100 <= high)
    assert np.mean(held) > 0.93
