"""Files that earlier releases wrote must keep their answers. Never regenerate them to pass."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from models.make import answers
from numpy.testing import assert_allclose

from hiersim_nb import load, store

FOLDER = Path(__file__).parent / "models"


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.hiersim")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_an_old_file_gives_its_old_answers(path):
    if path.stem == "photos-network":
        pytest.importorskip("transformers", reason="needs the extra 'deep'")
    photos = path.stem.startswith("photos")
    with np.load(path.with_name("inputs.npz")) as inputs:
        found = answers(load(path), inputs["images" if photos else "features"])
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if method in ("predict", "predict_node"):
            assert found[method] == expected
        else:  # another processor rounds the features of a photograph differently
            assert_allclose(found[method], expected, atol=0.01 if photos else 1e-8)


def test_every_kind_has_a_file_in_the_present_format():
    manifests = ""
    for path in (FOLDER / f"format-{store._VERSION}").glob("*.hiersim"):
        with zipfile.ZipFile(path) as archive:
            manifests += archive.read("model.json").decode()
    assert [name for name in store._CLASSES if f'"estimator": ["{name}"' not in manifests] == []
