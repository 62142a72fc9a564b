from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from pytest import raises

from hiersim_nb._io.files import folder_name, replacing, walk_folder


def test_io_files():
    scratch = TemporaryDirectory()
    top = Path(scratch.name)
    for name in ["pets/dog/1.jpg", "pets/cat/1.jpg", "pets/cat/Thumbs.db", ".git/config"]:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()

    found = {names: [file.name for file in files] for names, files in walk_folder(top)}
    assert list(found) == [(), ("pets",), ("pets", "cat"), ("pets", "dog")]

    labels = ["100% juice", "..", "/etc", "Hats > Men", "NUL", "_unsure", "%41"]
    assert [unquote(folder_name(label)) for label in labels] == labels

    note = top / "note.txt"
    note.write_text("old")
    with raises(KeyboardInterrupt), replacing(note) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert note.read_text() == "old" and not list(top.glob(".*.part"))
