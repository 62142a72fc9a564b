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
def test_the_plain_install_trains_with_the_network_and_runs_a_bundle_offline(photos, tmp_path):
    source, programs = copy_source(tmp_path), tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", source], check=True)
    assert not list(programs.parent.glob("lib/*/site-packages/torch"))
    files = (path for path in programs.parent.glob("lib/**/*") if path.is_file())
    assert sum(path.stat().st_size for path in files) < 1.2e9

    def run(*arguments, **options):
        command = [programs / "hiersim", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True, **options)

    assert "ONNX Runtime in int8" in run("train", photos / "train", "--out", "model")
    run("bundle", "model", "--out", "bundle")
    offline = {"HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    test = photos / "test/accessories"
    assert run("predict", "bundle", test, env=offline) == run("predict", "model", test)
