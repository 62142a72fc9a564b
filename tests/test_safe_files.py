"""Files that we write are whole or absent, and those that we read run no code."""

from urllib.parse import unquote

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hiersim_nb import InputError, Taxonomy
from hiersim_nb._io.files import folder_name, replacing
from hiersim_nb._io.jobs import open_job
from hiersim_nb._io.output import csv_bytes, png_bytes
from hiersim_nb._io.overwriting import check_replaceable, note_answers
from hiersim_nb._io.sources import Reading
from hiersim_nb.plots import plot_taxonomy
from hiersim_nb.workflow._data import as_dataset

X = np.arange(12).reshape(4, 3)


def write_squares(out, resume, power=2, fail_at=None):
    """Return the numbers that this run did."""
    seen = []
    with open_job(out, {"power": power}, range(5), resume, lambda _: False) as job:
        for batch in job.batches(2):
            if fail_at in batch:
                raise KeyboardInterrupt
            job.write(b"".join(b"%d\n" % k**power for k in batch), len(batch), 0)
            seen += batch
    return seen


@pytest.fixture
def broken_off(tmp_path):
    (out := tmp_path / "a.csv").write_text("older")
    with pytest.raises(KeyboardInterrupt):
        write_squares(out, resume=False, fail_at=3)
    return out


def test_a_job_resumes_only_with_its_own_settings(broken_off):
    with pytest.raises(InputError, match="another choice of power"):
        write_squares(broken_off, resume=True, power=3)
    assert broken_off.read_text() == "older"
    assert write_squares(broken_off, resume=True) == [2, 3, 4]
    assert broken_off.read_text() == "0\n1\n4\n9\n16\n"
    assert list(broken_off.parent.iterdir()) == [broken_off]


def test_a_job_whose_rows_were_changed_starts_anew(broken_off):
    broken_off.with_name("a.csv.part").write_text("0\n7\n")
    assert write_squares(broken_off, resume=True) == [0, 1, 2, 3, 4]


def test_a_second_run_is_locked_out(tmp_path):
    with open_job(out := tmp_path / "a.csv", {}, [1], False, lambda _: False) as job:
        job.write(b"first", 1, 0)
        with pytest.raises(InputError, match="Another run"):
            write_squares(out, resume=False)
    assert out.read_text() == "first"


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path):
    (note := tmp_path / "note.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(note) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert note.read_text() == "old" and list(tmp_path.iterdir()) == [note]


def test_a_corrected_table_of_answers_is_not_replaced(tmp_path):
    (table := tmp_path / "a.csv").write_text("image,label\na.jpg,fox\n")
    note_answers(table)
    check_replaceable(table, "a table of answers")
    table.write_text("image,label\na.jpg,dog\n")
    with pytest.raises(InputError, match="not a table of answers"):
        check_replaceable(table, "a table of answers")


@pytest.mark.parametrize("label", ["100% juice", "..", "/etc", "a > b", "NUL", "_unsure", "%41"])
def test_any_label_names_a_folder_that_gives_it_back(tmp_path, label):
    (tmp_path / folder_name(label)).mkdir()
    assert [unquote(folder.name) for folder in tmp_path.iterdir()] == [label]


def test_a_name_is_no_formula_and_no_mathematics():
    assert csv_bytes([["=1+1.jpg", -1, "a, b"]]) == b'\'=1+1.jpg,-1,"a, b"\n'
    assert png_bytes(plot_taxonomy(Taxonomy.from_paths(["$a^$", "b"]))).startswith(b"\x89PNG")


@pytest.mark.parametrize("stored", [X, np.asfortranarray(X), X.astype(">f2")])
def test_features_however_they_are_stored(tmp_path, stored):
    np.savez_compressed(tmp_path / "a.npz", X=stored, Y=X[:, :2] % 2, tags=["sky", "sea"])
    data = as_dataset(tmp_path / "a.npz", None, Reading())
    assert_array_equal(data.features, X)
    assert data.labels == [["sea"], ["sky"], ["sea"], ["sky"]]


def test_features_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.array(list("abcd"), dtype=object))
    with pytest.raises(InputError, match="Python objects"):
        as_dataset(tmp_path / "a.npz", None, Reading())
