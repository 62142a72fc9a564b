from pathlib import Path
from tempfile import TemporaryDirectory

from hiersim_nb.cli._inputs import (
    allow_list,
    parse_settings,
)


def test_cli_inputs():
    options = parse_settings(["C=1e-2", "cv=5", "solver=sdp", "rescale=False", "methods=a,b"])
    assert options == {"C": 0.01, "cv": 5, "solver": "sdp", "rescale": False, "methods": ["a", "b"]}

    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "allowed.csv")).write_text('"Food, Drink",\nMilk,\n')
        assert allow_list(file, None) == ["Food, Drink", "Milk"]
