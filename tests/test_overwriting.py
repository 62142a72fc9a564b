"""A command replaces only a file of the kind that it writes itself."""

import os
import shutil
import sys
import tempfile

import numba
import numpy as np
import pytest

from hiersim_nb import InputError
from hiersim_nb._core.parallel import compiled
from hiersim_nb._io.files import check_destination

QUICK = ["--words", 10]


@pytest.fixture(scope="module")
def model(hiersim, photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("overwriting") / "m"
    hiersim("train", photos / "train", "--words", 20, "--out", path)
    return path


@pytest.fixture
def commands(model, photos):
    few = photos / "test/accessories"
    return {
        "train": ["train", photos / "train", *QUICK, "--method", "ridge"],
        "predict": ["predict", model, few],
        "safe": ["predict", model, few, "--accuracy", 0.9],
        "calibrate": ["calibrate", model, photos / "test"],
        "bundle": ["bundle", model],
        "embed": ["embed", few, *QUICK],
        "similar": ["similar", model, few, "--in", few],
        "audit": ["audit", photos / "train", *QUICK],
    }


@pytest.mark.parametrize(
    "name", ["train", "predict", "safe", "calibrate", "bundle", "embed", "similar", "audit"]
)
def test_out_replaces_only_its_own_kind(hiersim, commands, model, photos, tmp_path, name):
    np.savez(out := tmp_path / "out.npz", X=np.eye(2))
    others = [out.read_bytes(), next(photos.rglob("*.png")).read_bytes()]
    others += [b"image,label\na.png,Bag\n", b"image,tags\na.png,sky\n"]
    others += [] if name in ("train", "calibrate", "bundle") else [model.read_bytes()]
    for content in others:
        out.write_bytes(content)
        assert "would overwrite" in hiersim(*commands[name], "--out", out, status=2).stderr
        assert out.read_bytes() == content
    out.write_bytes(b"")
    for _ in range(2):
        hiersim(*commands[name], "--out", out)


@pytest.mark.parametrize("name", ["predict", "safe"])
def test_answers_that_a_person_has_corrected_are_labels(hiersim, commands, tmp_path, name):
    hiersim(*commands[name], "--out", out := tmp_path / "a.csv")
    out.write_text(out.read_text() + "b.png,Bag\n")
    hiersim(*commands["predict"], "--out", out, status=2)


def test_folders_of_results(hiersim, model, photos, tmp_path):
    few, site = photos / "test/accessories", tmp_path / "site"
    compare = ["compare", photos / "train", *QUICK, "--methods", "ridge", "--splits", 2, "--out"]
    for command, files in [
        (["evaluate", model, photos / "test", "--report"], ["index.html"]),
        (["similar", model, few, "--in", few, "--report"], ["index.html"]),
        (compare, ["comparison.csv", "comparison.png"]),
    ]:
        site.mkdir()
        for name in files:
            (site / name).write_text("<!doctype html>mine")
            hiersim(*command, site, status=2)
            assert (site / name).read_text() == "<!doctype html>mine"
            (site / name).unlink()
        for _ in range(2):
            hiersim(*command, site)
        shutil.rmtree(site)


def test_the_demo_leaves_a_users_folder_alone(hiersim, tmp_path):
    (tmp_path / "model.hiersim").write_text("mine")
    assert "would overwrite" in hiersim("demo", "--out", tmp_path, status=2).stderr
    assert len(list(tmp_path.iterdir())) == 1


def test_a_read_only_folder_is_tried_once_and_not_by_tempfile(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    asked = {}
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        patch.setattr(tempfile, "_sanitize_params", lambda *_: pytest.fail("Windows would retry"))
        with pytest.raises(InputError, match="Permission denied"):
            check_destination(tmp_path / "a.csv")
        patch.setattr(sys, "platform", "win32")
        patch.setattr(numba, "njit", lambda **options: asked.update(options) or id)
        compiled()(check_destination)
    assert asked == {"nogil": True}
