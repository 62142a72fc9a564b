"""Runs what the README says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hiersim_nb.cli._demo import write_outfits, write_sample

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
ELSEWHERE = [
    "make test",
    "make docs",
    "make lab",
]  # CI runs the first two, and test_book.py the last

installs = pytest.mark.skipif(
    not os.environ.get("HIERSIM_TEST_INSTALL"),
    reason="installs every dependency anew; set HIERSIM_TEST_INSTALL=1",
)


def blocks(language):
    found = re.findall(rf"^``` ?{language}\n(.*?)^```", README, flags=re.S | re.M)
    assert found
    return found


def commands(with_pip):
    plain = [block for block in blocks("sh") if "my-photos" not in block]
    chosen = [block for block in plain if ("pip install" in block) == with_pip]
    return [line.partition("#")[0].strip() for block in chosen for line in block.splitlines()]


def bash(lines, folder, **environment):
    script = "\n".join(["set -eo pipefail", *lines])
    options = {"cwd": folder, "env": os.environ | environment, "text": True}
    done = subprocess.run(["bash", "-c", script], capture_output=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "hiersim_nb", tmp_path / "hiersim_nb")
    for name in ["pyproject.toml", "Makefile", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def outside_this_environment():
    own = str(Path(sys.executable).parent)
    others = [folder for folder in os.environ["PATH"].split(os.pathsep) if folder != own]
    return {"PATH": os.pathsep.join(others), "MAKEFLAGS": ""}


@pytest.mark.slow
def test_the_python():
    names = {}
    exec("\n".join(blocks("python")), names)
    assert len(names["best"]) == len(names["safe"]) == len(names["clothes"].test_labels)
    assert names["tagger"].classes_.size == 10


@pytest.mark.slow
def test_the_hiersim_commands_on_part_of_the_demos_data(tmp_path):
    write_sample(tmp_path / "photos", limit=120)
    write_outfits(tmp_path / "outfits", limit=60)
    lines = [line for line in commands(with_pip=False) if line.startswith("hiersim ")]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = bash(lines, tmp_path, PATH=path)
    assert "hierarchical loss" in printed and "image,tags" in printed
    assert (tmp_path / "report/index.html").is_file() and (tmp_path / "answers.csv").is_file()


@installs
def test_all_commands_in_order_in_a_new_clone(clone):
    lines = [line for line in commands(with_pip=False) if line not in ELSEWHERE]
    printed = bash(lines, clone, **outside_this_environment())
    assert "Classifying Fashion-MNIST" in printed and "image,tags" in printed


@installs
def test_the_route_without_make_in_a_new_clone(clone):
    printed = bash(commands(with_pip=True), clone, **outside_this_environment())
    assert "Classifying Fashion-MNIST" in printed


@installs
def test_the_commands_with_a_network(tmp_path):
    write_sample(tmp_path, limit=50)
    (tmp_path / "train").rename(tmp_path / "my-photos")
    (tmp_path / "test").rename(tmp_path / "new-photos")
    [block] = [block for block in blocks("sh") if "my-photos" in block]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert "The network ran with" in bash(block.splitlines(), tmp_path, PATH=path)
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 51
