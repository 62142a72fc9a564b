"""The command starts without the library, and needs no folder that it can write to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hiersim_nb

HELP = """
import sys
from hiersim_nb.cli import main
main(sys.argv[1:], standalone_mode=False)
assert not {"numpy", "pandas", "scipy", "sklearn", "numba", "cv2"} & set(sys.modules)
"""


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["--version"]])
def test_help_imports_none_of_the_library(arguments):
    assert subprocess.check_output([sys.executable, "-c", HELP, *arguments])


@pytest.mark.slow
def test_training_works_where_no_cache_can_be_written(photos, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    package = tmp_path / "site/hiersim_nb"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hiersim_nb.__file__).parent, package, ignore=skipped)
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    caches = {"NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HIERSIM_CACHE"}
    env = {key: value for key, value in os.environ.items() if key not in caches}
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(package.parent)}

    code = "import hiersim_nb.cli as cli; print(cli.__file__); cli.main()"
    train = ["train", photos / "train", "--out", "m", "--words", "20", "--method", "similarity"]
    options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code, *train], **options)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(package)) and "cannot be kept" in done.stderr
    assert len(hiersim_nb.load(tmp_path / "m").classes_) == 10
