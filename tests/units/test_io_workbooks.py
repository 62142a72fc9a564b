from pathlib import Path
from tempfile import TemporaryDirectory

from openpyxl import Workbook

from hiersim_nb._io.workbooks import workbook_rows


def test_io_workbooks():
    book = Workbook()
    for cells in [["kind", "name"], [], ["Café_x000D_", 7], [None, 8.0]]:
        book.active.append(cells)
    book.active["B3"].number_format = "000"
    book.active.merge_cells("A3:A4")
    with TemporaryDirectory() as scratch:
        book.save(file := Path(scratch, "table.xlsx"))
        rows = workbook_rows(file)
    assert rows[1:] == [(3, ["Café", "007"]), (4, ["Café", "8"])]
