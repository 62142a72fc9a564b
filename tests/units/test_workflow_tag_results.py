from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hiersim_nb import JointSVM
from hiersim_nb.datasets.reading import Dataset
from hiersim_nb.workflow._tag_results import tag_results


def test_workflow_tag_results():
    X, tags = np.eye(3), [["<sky>"], ["sea"], ["sea", "boat"]]
    photos = Dataset([np.eye(4)] * 3, tags[::-1])
    with TemporaryDirectory() as scratch:
        tag_results(JointSVM().fit(X, tags), photos, [([0, 1, 2], X)], None, scratch)
        page = Path(scratch, "index.html").read_text(encoding="utf-8")
    assert "<b>wrong:</b> &lt;sky&gt;" in page and "<sky>" not in page
