"""What one cell may hold: a list, a path, or several tags."""

import ast
import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable

from .._core.messages import quote_some
from .._core.trees import SEPARATOR
from ..errors import InputError
from .tables import Row, split_rows

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""


def list_items(cell: str) -> list[str] | None:
    """Return the items of a list as JSON, Python, NumPy or R print it, or None if it is no list."""
    cell = re.sub(r"""(?s)\A\{\s*["']\w+["']\s*:\s*(\[.*\])\s*\}\Z""", r"\1", cell)  # Label Studio
    if not (found := re.fullmatch(r"(?s)\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\)", cell)):
        return None
    inside = "".join(found.groups("")).strip()
    if not re.match(r"""u?["']|np\.|[\[{(]""", inside):
        if re.search(r"[\[\]{}]", inside) or (cell[-1] == ")" and re.search(r"[^\d\s,]", inside)):
            return None  # a name with brackets in it
        return [cell for row in split_rows(inside, ",") for cell in row.cells if cell]
    if not re.fullmatch(r"(?:[\s,u)]|np\.str_\()*", re.sub(_STRING, "", inside)):
        raise InputError(f"{cell[:80]!r} is no plain list of names.")
    try:
        strings = re.findall(_STRING, inside)
        return [(json.loads if s[0] == '"' else ast.literal_eval)(s).strip() for s in strings]
    except (ValueError, SyntaxError) as error:
        raise InputError(f"{cell[:80]!r} is no plain list of names: {error}.") from None


def split_path(text: str, separator: str) -> list[str]:
    steps = map(str.strip, text.split(separator))
    return [step for step in steps if step and not re.fullmatch(r"\w__", step)]  # QIIME's blank


def path_separator(cells: Iterable[str], expected: bool = False) -> str | None:
    """Return the mark that splits most cells into paths, several of which begin alike.

    Marks that are common in prose count only where paths are `expected`.
    """
    distinct, in_prose = set(cells), [":", " - ", ",", "."] if expected else []
    for mark in ["->", ">", "»", "\u203a", "→", "::", "|", ";", "\\", "/", *in_prose]:
        paths = [p for cell in distinct if mark in cell and len(p := split_path(cell, mark)) > 1]
        tops, most = {path[0] for path in paths}, 2 * len(paths) >= len(distinct)
        if most and (len(tops) < len(paths) or not tops.isdisjoint(distinct)):
            return mark
        if mark == ">" and paths and (tops <= distinct or (most and not min(tops)[0].isdigit())):
            return mark
    return None


def _spaces_separate(images: list[list[Row]], plural: bool) -> bool:
    """Whether spaces separate tags. They do under a `plural` heading, if nothing else does."""
    rows = [Row(line, [*filter(None, cells)]) for own in images for line, cells in own]
    single = [(row.line, row.cells[0]) for row in rows if len(row.cells) == 1]
    plain = [(n, c) for n, c in single if not re.search(r"[,;|\n]", c) and list_items(c) is None]
    if not (spaced := [(line, cell) for line, cell in plain if cell.split()[1:]]):
        return False
    marked = sum(bool(row.cells) for row in rows) - len(plain)
    repeated = sum(len({row.cell(0) for row in own} - {""}) > 1 for own in images)
    doubt = f"line {spaced[0][0]}: {spaced[0][1]!r}"
    advice = "Add separator=',' (--separator ,) for one, or separator=' ' for several."
    if marked or repeated:
        if plural and len(spaced) > 2 * marked + repeated:
            raise InputError(f"{doubt} may be one tag or several. {advice}")
        return False
    words = [cell.split() for _, cell in plain]
    # A word that stands first in one cell and later in another is a tag of its own.
    proven = not {own[0] for own in words}.isdisjoint(word for own in words for word in own[1:])
    if not proven if plural else 2 * len(spaced) > len(plain):
        reading = "several tags" if plural else "one tag"
        warnings.warn(f"{doubt} is read as {reading}. {advice}", stacklevel=1)
    return plural


def tidy_tags(tags: Iterable[str]) -> list[str]:
    """Drop blanks and repeats."""
    return list(dict.fromkeys(unicodedata.normalize("NFC", tag) for tag in tags if tag))


def split_tags(
    images: list[list[Row]], plural: bool, separator: str | None
) -> tuple[list[list[str]], str]:
    """Return each image's tags and the marks between them, given its rows with only tags in."""
    cells = [[cell for row in rows for cell in row.cells if cell] for rows in images]
    marks = separator or (" " if _spaces_separate(images, plural) else ",;|")
    barred = {cell for own in cells for cell in own if "|" in cell}
    if marks[1:] and sum("," in cell or ";" in cell for cell in barred) > len(barred) / 5:
        marks = marks.replace("|", "")  # as photo managers write: Birds|Robin, Places|Coast
    pattern = r"\s" if marks == " " else f"[{re.escape(marks)}\n]"

    def tags(cell: str) -> list[str]:
        if (items := list_items(cell)) is None:
            items = re.split(pattern, cell)
        elif len(items) == 1 and re.match(r"\[ *\d+ ", cell):  # NumPy's [3 4]
            items = items[0].split()
        return [SEPARATOR.join(split_path(" ".join(item.split()), "|")) for item in items]

    return [tidy_tags(tag for cell in own for tag in tags(cell)) for own in cells], marks


def warn_of_spellings(problem: str, names: Iterable[tuple[str, int]]) -> None:
    """Point out names in one scope that differ only in case, Unicode form or a full stop."""
    spellings = defaultdict(list)
    for name, scope in dict.fromkeys(names):
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip("."), scope].append(name)
    if twins := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
        warnings.warn(f"{problem}: {quote_some(twins)}.", stacklevel=1)
