from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises

from hiersim_nb import Taxonomy
from hiersim_nb._io.tree_formats import read_names, read_tree
from hiersim_nb.errors import InputError


def test_io_tree_formats():
    scratch = TemporaryDirectory()
    file = Path(scratch.name, "tree.txt")
    fruit = Taxonomy.from_dict({"Fruit": {"Apple": ["Gala", "Fuji"], "Kiwi": []}})
    for text in [
        "Fruit Apple\nFruit Kiwi\nApple Gala\nApple Fuji",
        "# ours\n1 - Fruit > Apple > Gala\n2 - Fruit > Apple > Fuji\n3 - Fruit > Kiwi",
        "Fruit\n-- Apple\n---- Gala\n---- Fuji\n-- Kiwi",
        "((Gala:1,Fuji:1)Apple:2,Kiwi:3)Fruit;",
        '{"Fruit": {"Apple": ["Gala", "Fuji"], "Kiwi": []}}',
    ]:
        file.write_text(text)
        reading = read_tree(file, None, None, None, None)
        assert Taxonomy(*reading.tree) == fruit
        print(reading.what)

    for text in ["a,b\nb,c", "Regal,Ware,Preis\nObst,Kiwi,2\nObst,Feige,3"]:
        file.write_text(text)
        with raises(InputError) as caught:
            read_tree(file, None, None, None, None)
        print(str(caught.value).removeprefix(scratch.name)[1:])

    with TemporaryDirectory() as scratch:
        Path(scratch, "words.txt").write_text("n1 pet\nn2 dog, domestic dog\nn9 not in the tree\n")
        assert (
            read_names(Path(scratch, "words.txt"), {"n1", "n2"}, None)["n2"] == "dog, domestic dog"
        )
