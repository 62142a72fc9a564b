"""Writers of CSV tables and PNG figures, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from .._core.types import FilePath
from .files import replacing


def _is_live(text: str) -> bool:
    """Whether a spreadsheet would run the text, once any apostrophes before it are taken off."""
    starts = re.match(r"'*([\t\r]|\s*[=+\-@])", text)
    return bool(starts) and not re.fullmatch(r"[+-]\d+(\.\d+)?", text)


def unguarded(cell: str) -> str:
    """Take off the apostrophe that `csv_bytes` would have put there."""
    return cell[1:] if cell[:1] == "'" and _is_live(cell[1:]) else cell


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """Return the rows as CSV in UTF-8, with an apostrophe before what a spreadsheet would run."""
    guarded = ([f"'{x}" if _is_live(x) else x for x in map(str, row)] for row in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(guarded)
    return text.getvalue().encode(errors="surrogateescape")  # file names may be in any encoding


def caption(name: object, length: int = 32) -> str:
    """Return a name as a caption: not too long, and not taken for mathematics."""
    text = str(name)
    return (text if len(text) <= length else text[: length - 1] + "…").replace("$", r"\$")


def shown_names(labels: Any, taxonomy: Any) -> list[Any]:
    """Return the labels' readable names, if there is a tree that has any."""
    return list(taxonomy.readable(labels) if taxonomy and taxonomy.readable_names else labels)


def png_bytes(drawing: Any) -> bytes:
    """Return a figure, or that of some axes, as PNG, and release it."""
    import matplotlib.pyplot as plt

    drawing.figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    plt.close(drawing.figure)
    return buffer.getvalue()


def write_png(path: FilePath, drawing: Any) -> None:
    with replacing(path) as file:
        file.write(png_bytes(drawing))
