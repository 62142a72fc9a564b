import numpy as np

from hiersim_nb.cli._text import _call, quality_lines
from hiersim_nb.metrics._summary import summarise


def test_cli_text():
    summary = summarise(np.array([0, 1, 1]), np.array([0, 1, 0]), np.array(["cat", "dog"]), None)
    lines = quality_lines(summary, None, "Held out")
    assert "dog 50% of 2" in lines[1] and "dog as cat (1)" in lines[2]

    assert _call({"name": "SVM", "C": 0.12345}) == "SVM(C=0.123)"
