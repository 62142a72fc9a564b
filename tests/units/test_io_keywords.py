from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from PIL import Image

from hiersim_nb import Taxonomy
from hiersim_nb._io.keywords import is_library, write_sidecars


def test_io_keywords():
    with TemporaryDirectory() as scratch:
        Image.new("RGB", (8, 8)).save(photo := Path(scratch, "a.jpg"))
        answers = pd.DataFrame({"image": [photo], "label": "Fox", "node": "Canids"})
        assert not write_sidecars(answers, Taxonomy.from_paths(["Animals > Canids > Fox", "Empty"]))
        assert "Animals|Canids<" in Path(scratch, "a.jpg.xmp").read_text()
        assert not is_library(Path(scratch), [((), photo)])  # our own answers are no labels
