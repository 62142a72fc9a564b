"""Splitting of cells into tags."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from itertools import pairwise

from .._core.trees import SEPARATOR
from ..errors import InputError
from .columns import split_path
from .tables import Row, list_items

_MARKS = r"[,;|\n]"
_KEEP = "To keep spaces within tags, add separator=',' (--separator ,)."


def _spaces_separate(images: list[list[Row]], plural: bool) -> bool:
    """Decide, given each image's rows with nothing but their tags in them."""
    cells = [(row.line, cell) for rows in images for row in rows for cell in row.cells if cell]
    cells = [(n, cell) for n, cell in cells if list_items(cell) is None]
    marked = [(n, cell) for n, cell in cells if re.search(_MARKS, cell)]
    spaced = [(n, c) for n, c in cells if len(c.split()) > 1 and not re.search(_MARKS, c)]
    if not spaced:
        return False
    (line, cell), mostly_spaced = spaced[0], len(spaced) > len(cells) / 2
    if marked and plural and len(spaced) > 2 * len(marked):
        raise InputError(
            f"line {marked[0][0]} separates tags by a mark, {marked[0][1]!r}, but most seem to use "
            f"spaces, like line {line}, {cell!r}. Use one way throughout. {_KEEP}"
        )
    # How many images already have several tags, in cells of their own or in a list?
    several = sum(len({c for row in rows for c in row.cells if c}) > 1 for rows in images)
    several += sum(bool(list_items(c)) for rows in images for row in rows for c in row.cells)
    separate = plural and not marked and (mostly_spaced or not several)
    words = [text.split() for _, text in cells]
    proven = not {own[0] for own in words}.isdisjoint(word for own in words for word in own[1:])
    doubtful = several < len(images) / 4 if plural else mostly_spaced and not several
    if separate and (several or not proven):
        warnings.warn(f"line {line}: {cell!r} is read as several tags. {_KEEP}", stacklevel=1)
    elif not (separate or marked) and doubtful:
        message = f"line {line}: {cell!r} is read as one tag. If it is several,"
        warnings.warn(f"{message} add separator=' ' (--separator ' ').", stacklevel=1)
    return separate


def _bars_divide_steps(cells: Sequence[str]) -> bool:
    barred = [cell for cell in dict.fromkeys(cells) if "|" in cell]
    if sum(bool(re.search("[,;]", cell)) for cell in barred) > len(barred) / 5:
        return True
    edges = {edge for cell in cells for edge in pairwise(["", *split_path(cell, "|")])}
    tops = {name for above, name in edges if not above}
    if len({name for _, name in edges}) == len(edges) and len(tops) + 1 < len(barred):
        message = f"{barred[0]!r} is read as several tags. If it is one keyword with its path,"
        warnings.warn(f"{message} add separator=',' (--separator ,).", stacklevel=1)
    return False


def tidy_tags(tags: Sequence[str]) -> list[str]:
    """Drop blanks and repeats."""
    return list(dict.fromkeys(unicodedata.normalize("NFC", tag) for tag in tags if tag))


def split_tags(
    images: list[list[Row]], plural: bool, separator: str | None
) -> tuple[list[list[str]], str]:
    """Return the tags of each image, and the characters that separate them."""
    cells = [[cell for row in rows for cell in row.cells if cell] for rows in images]
    marks = separator or (" " if _spaces_separate(images, plural) else ",;|")
    if len(marks) > 1 and _bars_divide_steps([cell for own in cells for cell in own]):
        marks = marks.replace("|", "")
    pattern = r"\s" if marks == " " else f"[{re.escape(marks)}\n]"

    def tags(cell: str) -> list[str]:
        items = list_items(cell)
        if items is None:
            items = re.split(pattern, cell)
        elif len(items) == 1 and items[0].isascii() and re.match(r"\[ *\d+ ", cell):
            items = items[0].split()
        return [SEPARATOR.join(split_path(" ".join(item.split()), "|")) for item in items]

    return [tidy_tags([tag for cell in own for tag in tags(cell)]) for own in cells], marks
