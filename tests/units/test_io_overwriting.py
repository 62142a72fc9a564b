from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises

from hiersim_nb._io.overwriting import check_replaceable, note_answers
from hiersim_nb.errors import InputError


def test_io_overwriting():
    with TemporaryDirectory() as scratch:
        (table := Path(scratch, "a.csv")).write_text("image,label\na.jpg,fox\n")
        with raises(InputError, match="not a table of answers"):
            check_replaceable(table, "a table of answers")
        note_answers(table)
        check_replaceable(table, "a table of answers")
        table.write_text("image,label\na.jpg,dog\n")  # a person corrected it
        with raises(InputError, match="not a table of answers"):
            check_replaceable(table, "a table of answers")
