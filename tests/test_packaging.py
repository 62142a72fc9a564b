import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def copy_source(folder):
    shutil.copytree(ROOT / "hiersim_nb", (source := folder / "source") / "hiersim_nb")
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, source)
    return source


@pytest.mark.slow
def test_the_demo_runs_from_a_built_wheel(tmp_path):
    source, site = copy_source(tmp_path), tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    assert (site / "hiersim_nb/data/LICENSE-fashion-mnist").exists()

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    where = [sys.executable, "-c", "import hiersim_nb; print(hiersim_nb.__file__)"]
    assert subprocess.check_output(where, **options).startswith(str(site))
    printed = subprocess.check_output(
        [sys.executable, site / "bin/hiersim", "demo", "-q"], **options
    )
    assert "flat SVM" in printed and "learned similarity" in printed and "Joint SVM" in printed
    for picture in ["tree.png", "similarity.png", "mistakes.png", "tags.png"]:
        assert (tmp_path / "hiersim-demo" / picture).read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(
    not os.environ.get("HIERSIM_TEST_INSTALL"),
    reason="installs every dependency anew; set HIERSIM_TEST_INSTALL=1",
)
def test_a_bundle_predicts_offline_in_a_new_environment(hiersim, photos, tmp_path):
    pytest.importorskip("transformers", reason="needs the extra 'deep'")
    model, bundle = tmp_path / "model", tmp_path / "bundle"
    hiersim("train", photos / "train", "--features", "facebook/dinov2-small", "--out", model)
    hiersim("bundle", model, "--out", bundle)
    source, programs = copy_source(tmp_path), tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    predict = [programs / "hiersim", "predict", bundle, photos / "test"]
    options = {"env": {"HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}, "cwd": tmp_path, "text": True}

    install = [programs / "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*install, source], check=True)
    refused = subprocess.run(predict, capture_output=True, **options)
    assert refused.returncode == 2 and "hiersim_nb[runtime]" in refused.stderr
    subprocess.run([*install, f"{source}[runtime]"], check=True)
    assert (
        subprocess.check_output(predict, **options)
        == hiersim("predict", model, photos / "test").stdout
    )
    installed = {path.name for path in programs.parent.glob("lib/*/site-packages/*")}
    assert (
        "onnxruntime" in installed and not {"torch", "transformers", "huggingface_hub"} & installed
    )
