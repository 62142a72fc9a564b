"""What is too large is refused before any work, and what is merely large is read."""

import re
import threading
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image

from hiersim_nb import DenseSiftBow, InputError, Taxonomy, compare, read_dataset
from hiersim_nb._core import parallel
from hiersim_nb._core.options import LIMITS
from hiersim_nb._io import images
from hiersim_nb.images import read_image

ROOT = Path(__file__).parents[1]
RAMP = np.tile(np.linspace(0, 1, 64), (8, 1))


def test_the_guide_states_the_limits():
    guide = (ROOT / "nbs/guides/input_formats.ipynb").read_text(encoding="utf-8")
    stated = {
        what: int(n.replace(",", ""))
        for what, n in re.findall(r"\| ([\w ]+) \| ([\d,]+) \|", guide)
    }
    assert stated == LIMITS | {"pixels in a photograph": 2 * Image.MAX_IMAGE_PIXELS}


def test_too_many_classes_are_refused_before_a_file_is_opened(hiersim, tmp_path):
    for k in range(count := LIMITS["classes"] + 1):
        (tmp_path / f"{k}.jpg").touch()  # none could be decoded
    (tmp_path / "t.csv").write_text("image,label\n" + "".join(f"{k},c{k}\n" for k in range(count)))
    run = hiersim("train", tmp_path / "t.csv", "--out", tmp_path / "model", status=2)
    assert "Too many classes: 10,001" in run.stderr


def test_options_beyond_the_limits(hiersim, photos, blobs, tmp_path):
    assert (
        "--words"
        in hiersim("train", photos, "--out", tmp_path / "m", "--words", 10**9, status=2).stderr
    )
    assert "--splits" in hiersim("compare", photos, "--splits", 10**9, status=2).stderr
    with pytest.raises(InputError, match="Too many SIFT words"):
        DenseSiftBow(10**9).fit(["absent.jpg"])
    with pytest.raises(InputError, match="Too many splits"):
        compare(*blobs, n_splits=10**9)


def test_more_jobs_than_cores_start_few_threads(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    counts = parallel.stream_tasks(threading.active_count, [()] * 9, 500)
    assert max(counts) < 50


def test_deep_chains(hiersim, tmp_path):
    def chain(levels):
        (tmp_path / "t.csv").write_text(
            "parent,child\n" + "".join(f"{k},{k + 1}\n" for k in range(levels))
        )
        return tmp_path / "t.csv"

    printed = hiersim("taxonomy", chain(10_000)).stdout
    assert len(printed) < 2e6 and "[10000] 10000" in printed
    assert "Too many levels" in hiersim("taxonomy", chain(10_001), status=2).stderr


@pytest.mark.parametrize("what", ["bytes in a table", "characters in a cell", "nodes in a tree"])
def test_files_beyond_the_limits(monkeypatch, tmp_path, what):
    monkeypatch.setitem(LIMITS, what, 3)
    (tmp_path / "t.csv").write_text("group,name\npet,cat\npet,dog\ncar,bus")
    with pytest.raises(InputError, match=rf"t\.csv: Too many {what}"):
        Taxonomy.read(tmp_path / "t.csv")


def test_line_breaks_in_a_workbook(tmp_path):
    book = Workbook()
    for row in [["group", "name"], ["pet_x000D_\n", "cat_x000D_"], ["pet", "dog"]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert Taxonomy.read(tmp_path / "t.xlsx").names == ("pet", "cat", "dog")


@pytest.mark.parametrize("name", ["twelve-bit.png", "float-overshoot.tif"])
def test_ramps_end_in_white(name):
    assert read_image(ROOT / "tests/cases/images" / name).max() == 255


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("colours", [[1], [0.25, 0.5, 1]])
@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_the_exposures_of_one_camera_stay_comparable(tmp_path, suffix, colours, white):
    for exposure in [1, 0.5, 0.1]:
        light = exposure * RAMP[..., None] * colours
        cv2.imwrite(str(file := tmp_path / f"a{suffix}"), np.uint16(white * light))
        assert np.abs(read_image(file) - 255 * light[..., ::-1]).max() <= 1.5


def test_a_large_picture_is_read_without_a_warning(monkeypatch, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1500, 1000, 4), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png", compress_level=0)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_200_000)
    with warnings.catch_warnings(action="error"):
        rgb = read_image(tmp_path / "a.png")
    assert np.abs(rgb - (255 - (255.0 - pixels[..., :3]) * pixels[..., 3:] / 255)).max() <= 0.51


def test_heic(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif")
    (tmp_path / "cat").mkdir()
    Image.new("RGB", (64, 48), (200, 40, 40)).save(file := tmp_path / "cat/a.HEIC")
    assert read_dataset(tmp_path, skip_unreadable=True).paths == [file]
    assert np.abs(read_image(file) - np.array([200, 40, 40])).max() < 5

    monkeypatch.setattr(images, "find_spec", lambda name: None)
    monkeypatch.delitem(Image.OPEN, "HEIF")
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    with pytest.raises(InputError, match="the extra 'heic'"):
        read_image(file)
