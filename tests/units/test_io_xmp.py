from pathlib import Path
from tempfile import TemporaryDirectory

from lxml import etree
from PIL import Image

from hiersim_nb._io.xmp import add_keywords, read_keywords, write_answers


def test_io_xmp():
    with TemporaryDirectory() as scratch:
        Image.new("RGB", (8, 8)).save(photo := Path(scratch, "a.jpg"))
        add_keywords(photo, [("Signs", "R&D | <北>")])
        write_answers(photo, [("Animals", "Cat")])
        write_answers(photo, [("Animals",), ("Animals", "Dog")])
        assert read_keywords(photo) == ["Signs > R&D | <北>"]
        assert "Cat" not in Path(scratch, "a.jpg.xmp").read_text(encoding="utf-8")
        etree.parse(Path(scratch, "a.jpg.xmp"))
