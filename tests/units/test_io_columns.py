from hiersim_nb._io.columns import (
    Table,
    headed_table,
    nests,
    path_separator,
    recurrence,
    runs_backwards,
    without_missing,
)
from hiersim_nb._io.tables import text_rows


def test_io_columns():
    header, *rows = text_rows(
        "family,genus,region\ntext,text,text\nFelidae,NA,Asia\nFelidae,Lynx,NA"
    )
    cats = without_missing(headed_table(header, rows))
    assert [row.cells for row in cats.rows] == [["Felidae", "", "Asia"], ["Felidae", "Lynx", "NA"]]

    ranks = Table([], text_rows("pet,cat\npet,dog\ncar,bus"))
    edges = Table([], text_rows("animal,pet\npet,cat\npet,dog"))
    assert (
        nests(ranks, 1, 0) and runs_backwards(ranks, [1, 0]) and not runs_backwards(ranks, [0, 1])
    )
    assert (recurrence(ranks, 0, 1), recurrence(edges, 0, 1)) == (0, 0.5)

    assert path_separator(["Fruit|Apple", "Fruit|Kiwi", "Nuts"]) == "|"
    assert path_separator(["Hats/Caps", "Socks/Tights", "Ties"]) is None
