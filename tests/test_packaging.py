import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "hiersim_nb", source / "hiersim_nb")
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, source)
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
