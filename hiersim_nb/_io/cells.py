"""What one cell may hold: a list, a path, or several tags."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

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


def _spaces_separate(images: list[list[Row]], heading: str) -> bool:
    """Whether spaces separate tags. Refuse if the heading says one thing and the words another."""
    rows = [row for own in images for row in own if row.cells]
    plain = [row for row in rows if not row.cells[1:] and not re.search(r"[,;|\n]", row.cells[0])]
    cells = {tuple(row.cells[0].split()): row for row in plain if list_items(row.cells[0]) is None}
    if not (spaced := [words for words in cells if words[1:]]):
        return False
    later, partners = {x for words in spaced for x in words[1:]}, Counter(chain(*spaced))
    # Words that come in any order and company, or each alone, are tags. So are numbers.
    mixed = max(map(len, spaced)) > 2 or sum(count > 1 for count in partners.values()) > 1
    separate = (mixed and any(words[0] in later for words in spaced)) or any(
        all((x,) in cells or x.isdecimal() for x in words) for words in spaced
    )
    plural, singular = heading in ("tags", "keywords", "labels"), heading in ("tag", "keyword")
    doubt = (plural and not separate) or (singular and separate)
    listed = sum(list_items(row.cells[0]) is not None for row in plain)
    if other_ways := 2 * (len(rows) - len(plain) + listed) + sum(len(own) > 1 for own in images):
        separate, doubt = False, plural and len(spaced) > other_ways
    if doubt:
        raise InputError(
            f"line {cells[spaced[0]].line}: {' '.join(spaced[0])!r} may be one tag or several. "
            "Add separator=',' (--separator ,) for one, or --separator ' ' for several."
        )
    return separate


def tidy_tags(tags: Iterable[str]) -> list[str]:
    """Drop blanks and repeats."""
    return list(dict.fromkeys(unicodedata.normalize("NFC", tag) for tag in tags if tag))


def split_tags(
    images: list[list[Row]], heading: str, separator: str | None
) -> tuple[list[list[str]], str]:
    """Return each image's tags and the marks between them, given its rows with only tags in."""
    cells = [[cell for row in rows for cell in row.cells] for rows in images]
    marks = separator or (" " if _spaces_separate(images, heading) else ",;|")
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


def common_names(pairs: Iterable[tuple[str, Sequence[str]]]) -> dict[str, str]:
    """Return the names by the last step of their paths, but none for a step that has several."""
    distinct = {(path[-1], name) for name, path in pairs if name and path}
    counts = Counter(step for step, _ in distinct)
    return {step: name for step, name in distinct if counts[step] == 1}
