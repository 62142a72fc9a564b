from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises, warns

from hiersim_nb._io.tables import list_items, near_duplicates, read_rows, text_rows
from hiersim_nb.errors import InputError


def test_io_tables():
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "table.csv")
        table.write_bytes("\n".join(["name", "кошка", "собака"]).encode("cp1251"))
        with warns(UserWarning, match="Windows-1251, as in 'кошка'"):
            read_rows(table)
        for encoding, name in {"utf-8": "猫", "utf-16": "żubr", "cp1252": "Gemüse, Käse"}.items():
            table.write_bytes(f"kind;name\r\n\r\n{name}; 007;\r\n".encode(encoding))
            assert read_rows(table) == [(1, ["kind", "name"]), (3, [name, "007"])]

    assert text_rows('"a","b","c"\n"12"" , round" ,NA,"NA"')[1].cells == ['12" , round', "", "NA"]
    with raises(InputError, match="line 2: a quotation mark"):
        text_rows('a,b\nc,"d\ne,f\n')

    for cell in [
        '["a", "b c"]',
        "('a', 'b c')",
        "['a' 'b c']",
        '{"choices": ["a", "b c"]}',
        "[a, b c]",
    ]:
        assert list_items(cell) == ["a", "b c"]
    assert list_items("(unknown)") is None and list_items("[]") == []

    assert near_duplicates([("Sky", 1), ("sky.", 1), ("SKY", 2), ("sea", 1)]) == ["Sky / sky."]
