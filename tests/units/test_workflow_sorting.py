from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from hiersim_nb.workflow._sorting import Sorter


def test_workflow_sorting():
    with TemporaryDirectory() as scratch:
        (photo := Path(scratch, "a.jpg")).write_text("a photograph")
        sorter = Sorter(Path(scratch, "review"), [photo], ["fox"])
        sorter(pd.DataFrame({"image": [photo, photo], "label": "fox"}))
    assert str(sorter).startswith("Copied 2 photographs")
