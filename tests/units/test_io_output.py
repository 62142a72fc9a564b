from hiersim_nb import Taxonomy
from hiersim_nb._io.output import _inert, csv_bytes, png_bytes, unguarded
from hiersim_nb.plots import plot_taxonomy


def test_io_output():
    assert csv_bytes([["=1+1.jpg", -1, "a, b"]]) == b'\'=1+1.jpg,-1,"a, b"\n'
    assert all(unguarded(_inert(text)) == text for text in ["-5 cm", "'-5 cm", "'s", "-5", "'-5"])

    assert png_bytes(plot_taxonomy(Taxonomy.from_paths(["$a^$", "b"]))).startswith(b"\x89PNG")
