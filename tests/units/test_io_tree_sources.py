from hiersim_nb._io.tables import text_rows
from hiersim_nb._io.tree_sources import find_header, reading_of_paths


def test_io_tree_sources():
    assert find_header(text_rows("Our shop\ngroup,name\nFruit,Kiwi"), None).headings == [
        "group",
        "name",
    ]
    assert find_header(text_rows("Fruit,Kiwi\nFruit,Fig"), None).headings == []

    reading = reading_of_paths(
        "paths", [["pet", "cat"], ["pet", "dog"]], None, [("17", ["pet", "dog"])]
    )
    assert reading.tree[0] == ("pet", "cat", "dog") and reading.synonyms == [("17", 2)]
