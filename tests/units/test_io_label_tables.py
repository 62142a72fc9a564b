from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises

from hiersim_nb._io.label_tables import read_label_table
from hiersim_nb.errors import InputError


def test_io_label_tables():
    scratch = TemporaryDirectory()
    for name in ["a.jpg", "b.jpg"]:
        Path(scratch.name, name).touch()

    def read(text):
        (file := Path(scratch.name, "tags.csv")).write_text(text)
        unnamed = dict.fromkeys(["image", "label", "tags", "group"])
        return read_label_table(file, None, None, **unnamed)[1].values

    for text in [
        'image,tags\na.jpg,"polar bear, ice"\nb.jpg,',
        "File;Keywords\na;['polar bear', 'ice']\nb;[]",
        "image,tag\na.jpg,polar bear\nb.jpg,\na.jpg,ice",
        "image,tag1,tag2\na.jpg,polar bear,ice\nb.jpg,,",
        "ImageID,LabelName,Confidence\na,polar bear,1\na,ice,1\nb,ice,0",
        "Arctic trip\n\nfilename,polar bear,ice\na.jpg,1,1\nb.jpg,0,0",
    ]:
        assert read(text) == [["polar bear", "ice"], []]

    with raises(InputError):
        read("image,breed\na.jpg,pug\nb.jpg,beagle")
    scratch.cleanup()
