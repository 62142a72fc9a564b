import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from hiersim_nb import Taxonomy
from hiersim_nb.cli import main
from hiersim_nb.cli._demo import write_sample
from hiersim_nb.datasets import load_sample

os.environ["MPLBACKEND"] = "Agg"


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("HIERSIM_TEST_SLOW"):
        pytest.skip("slow; set HIERSIM_TEST_SLOW=1, as CI does")


@pytest.fixture(scope="session", autouse=True)
def keep_out_of_the_users_cache(tmp_path_factory):
    os.environ["HIERSIM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(os.environ.get("HIERSIM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the experiments' data are absent; set HIERSIM_DATA")
    return folder


@pytest.fixture(scope="session")
def sample():
    return load_sample()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """120 training and 120 test photographs in nested class folders. Do not change them."""
    top = tmp_path_factory.mktemp("photos")
    write_sample(top, limit=120)
    return top


@pytest.fixture
def blobs():
    """Features, labels and a tree, with relatives closer together than strangers."""
    tree = Taxonomy.from_dict({"pet": ["cat", "dog"], "vehicle": ["bus", "car"]})
    rng = np.random.default_rng(0)
    centres = np.array([[3, 1.5, 0], [3, -1.5, 0], [-3, 0, 1.5], [-3, 0, -1.5]])
    codes = np.arange(120) % 4
    return centres[codes] + rng.normal(size=(120, 3)), np.array(tree.leaves)[codes], tree


@pytest.fixture(scope="session")
def hiersim():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def mangle():
    """Cuts, repeats, replaces and inserts bytes at random."""
    marks = [bytes([byte]) for byte in b",;\t\n\r \"'()[]{}:>#-/\\|\0\xff\xe9a1"]

    def change(data, rng):
        for _ in range(rng.integers(1, 4)):
            a, b = sorted(rng.integers(len(data) + 1, size=2))
            mark = marks[rng.integers(len(marks))]
            options = [data[:a] + data[b:], data[:b] + data[a:], data[:a] + mark + data[a:]]
            data = [*options, data[:a] + mark + data[a + 1 :], data[:b]][rng.integers(5)]
        return data

    return change
