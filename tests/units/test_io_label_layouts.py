from hiersim_nb._io.columns import Table
from hiersim_nb._io.label_layouts import (
    Sheet,
    class_column,
    indicator_columns,
    rank_columns,
    tag_columns,
)
from hiersim_nb._io.tables import text_rows


def test_io_label_layouts():
    layouts = {
        class_column: "genus,species\nPan,paniscus\nPan,",
        rank_columns: "class_0,class_1\npet,cat\npet,dog",
        tag_columns: "label1,label2\nsky,sea\nsea,boat",
        indicator_columns: "sky,sea\n1,1\n0,1",
    }
    for reader, text in layouts.items():
        header, *rows = text_rows(text)
        sheet = Sheet(Table(header.cells, rows), [[row] for row in rows], [0, 1], [], [])
        assert [layout for layout in layouts if layout(sheet)] == [reader]
        print(f"{reader(sheet).what}: {reader(sheet).values}")
