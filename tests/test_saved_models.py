"""Files that earlier releases wrote must keep their answers. Never regenerate them to pass."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from models.make import answers
from numpy.testing import assert_allclose

from hiersim_nb import evaluate, load, save, train
from hiersim_nb.store._archive import VERSION
from hiersim_nb.store._encoding import CLASSES
from hiersim_nb.workflow import model_info

FOLDER = Path(__file__).parent / "models"
LATE = FOLDER / "format-1-late"  # with all that format 1 came to hold


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.hiersim")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_file_gives_its_answers_also_when_saved_again(path, tmp_path):
    if path.stem == "photos-network":
        pytest.importorskip("transformers", reason="downloads a network; 'make deep' turns it on")
    photos = path.stem.startswith("photos")
    with np.load(path.with_name("inputs.npz")) as inputs:
        X = inputs["images" if photos else "features"]
    save(load(path), tmp_path / "again")
    found = answers(load(path), X)
    assert answers(load(tmp_path / "again"), X) == found
    # Another processor rounds float32 differently, and a photograph's features more so.
    atol = 0.01 if photos else 1e-4 if X.dtype == np.float32 else 1e-8
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if method in ("predict", "predict_node", "predict_unknown"):
            assert found[method] == expected
        else:
            assert_allclose(found[method], expected, atol=atol)


def test_the_report_of_format_1_comes_through():
    for name, expected in json.loads((LATE / "info.json").read_text()).items():
        info = model_info(LATE / f"{name}.hiersim")
        assert {key: info[key] for key in expected} == expected


def test_a_feature_file_of_format_1_still_serves(tmp_path):
    model = train(LATE / "features.npz", method="flat-similarity")
    stored = load(LATE / "photos-trained.hiersim")
    with np.load(LATE / "inputs.npz") as inputs:
        assert_allclose(model[0].transform(inputs["images"]), stored[0].transform(inputs["images"]))
    assert evaluate(stored, LATE / "features.npz")["n_images"] == 40


def test_every_kind_has_a_file_in_the_present_format():
    manifests = ""
    for path in (FOLDER / f"format-{VERSION}").glob("*.hiersim"):
        with zipfile.ZipFile(path) as archive:
            manifests += archive.read("model.json").decode()
    assert [name for name in CLASSES if f'"estimator": ["{name}"' not in manifests] == []
