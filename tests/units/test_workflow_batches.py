import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from pytest import warns

from hiersim_nb.images import ColorHistogram
from hiersim_nb.workflow._batches import (
    describe_all,
    listed_photographs,
)


def test_workflow_batches():
    logging.disable(logging.WARNING)  # each fault is also logged as it is found
    with TemporaryDirectory() as scratch:
        Image.new("RGB", (8, 8), "red").save(Path(scratch, "a.png"))
        (table := Path(scratch, "t.csv")).write_text("site,file\nN/A,a\nlake,gone.png")
        listed = list(listed_photographs([table], None, None))
        with warns(UserWarning, match="Skipped 1 of 2"):
            found, X = describe_all(ColorHistogram().fit([]), [path for path, _ in listed])
    logging.disable(logging.NOTSET)
    assert len(X) == len(found) == 1
