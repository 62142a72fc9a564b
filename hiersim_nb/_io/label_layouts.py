"""Readers of a column of classes, of ranks, of tags, and of a column for each tag."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

from .._core.messages import quote_some
from ..errors import InputError
from .cells import list_items, split_tags, tidy_tags
from .columns import Table, check_widths, rank_of
from .tables import Row

Option: TypeAlias = tuple[str, list[int]]  # "label" or "tags", with its columns
LABEL_WORDS = str.split(
    "label labels classname classlabel labelname species scientificname class category classid "
    "categoryname categoryid target"
)
TAG_WORDS = ["tags", "keywords", "tag", "keyword", "hierarchicalsubject"]
_NO_TAGS = str.split("id annotator annotationid isvalid fold kfold split istrain istest")
_MARKED = {"true": True, "yes": True, "y": True, "x": True}
_MARKED |= {"": False, "false": False, "no": False, "n": False}


def is_present(cell: str) -> bool | None:
    """Return whether a cell says that its tag is there, or None if it says neither."""
    if re.fullmatch(r"[-+]?[01]([.,]0*)?([eE][-+]?0+)?", cell):
        return cell.lstrip("+")[0] == "1"
    return _MARKED.get(cell.lower())


class Labelling(NamedTuple):
    what: str  # the layout, in words
    option: str  # "label" or "tags"
    columns: list[int]
    values: list[list[str]]  # for each image its tags, or else the path to its class


@dataclass
class Sheet:
    """A table whose rows are gathered by photograph."""

    table: Table
    images: list[list[Row]]
    free: list[int]  # the columns that are not those of the images, groups or confidences
    separator: str | None

    def under(self, word: str) -> list[int]:
        return [k for k in self.free if self.table.words[k] == word]

    def series(self, word: str) -> list[int]:
        """Return numbered columns, such as tag1 and tag2, if there are several."""
        columns = [k for k in self.under(word) if re.search(r"\d", self.table.headings[k])]
        return columns if columns[1:] else []

    def first(self, words: Sequence[str]) -> list[int]:
        """Return the column under the earliest of these words, if one is, and is in no series."""
        return [k for word in words for k in self.under(word) if k not in self.series(word)][:1]

    def is_marked(self, columns: Sequence[int], slips: float = 0.2) -> bool:
        """Whether the cells are 0, 1 and the like, but for this share of `slips`."""
        cells = [cell for row in self.table.rows for cell in row.filled(columns)]
        return sum(is_present(cell) is None for cell in cells) <= slips * len(cells)

    def names(self, columns: Sequence[int]) -> str:
        return quote_some((self.table.headings[k] for k in columns), 8)


def _paths(sheet: Sheet, columns: list[int]) -> list[list[str]]:
    """Return each photograph's path through these columns. Its rows must agree."""
    check_widths(sheet.table.headings, sheet.table.rows)
    found = []
    for rows in sheet.images:
        paths = {row.line: row.filled(columns) for row in rows}
        line, path = max(paths.items(), key=lambda item: len(item[1]), default=(0, []))
        for other, steps in paths.items():
            if steps and steps[-1] not in path:
                raise InputError(
                    f"line {other} calls an image {steps[-1]!r}, but line {line} calls it "
                    f"{path[-1]!r}. If they are tags, add --tags {sheet.table.name(columns[-1])!r}."
                )
        found.append([unicodedata.normalize("NFC", step) for step in path])
    return found


def _ranks_above(sheet: Sheet, column: int) -> list[int]:
    """Return the ranks that are more general than the classes, in their order."""
    table, own = sheet.table, sheet.table.ranks[column] or rank_of("name")

    def above(k: int) -> bool:
        earlier = column in table.taxa and (table.ranks[k] or own) < own
        if column in table.taxa and k in table.taxa:  # an epithet may come in several genera
            return earlier and (table.words[k] == "genus" or not table.runs_backwards([k, column]))
        return table.nests(column, k) and (earlier or not table.nests(k, column))

    word = table.words[column]
    aside = [column] if column in sheet.series(word) else [column, *sheet.under(word)]
    ranks = [k for k in table.having("rank", "leaf") if k in sheet.free and k not in aside]
    ranks = [k for k in ranks if table.pairs(k, column) and not table.is_numeric(k) and above(k)]
    # "group" usually marks bursts, and is a rank only if it comes before two others.
    others = [k for k in ranks if table.words[k] != "group"]
    return [k for k in ranks if others and k < min(*others, column)] + table.in_order(others)


def _consistent(paths: list[list[str]]) -> list[list[str]] | None:
    """Fill the gaps in a name's paths. Return None if they differ, unless it is an epithet."""
    fullest: dict[tuple[str, ...], list[str]] = {}

    def key(path: Sequence[str]) -> tuple[str, ...]:
        epithet = re.fullmatch(r"[a-z.-]+", path[-1]) and path[1:] and path[-2].istitle()
        return tuple(path[-2:] if epithet else path[-1:])

    for path in sorted(dict.fromkeys(map(tuple, filter(None, paths))), key=len, reverse=True):
        if not set(path) <= set(known := fullest.setdefault(key(path), list(path))):
            message = f"its ranks give no tree, since they have both {' > '.join(known)!r} and"
            warnings.warn(f"{message} {' > '.join(path)!r}.", stacklevel=1)
            return None
    return [path and fullest[key(path)] for path in paths]


def _classes(sheet: Sheet, column: int) -> Labelling:
    """Read a column of classes, below any ranks that the table has."""
    table, what = sheet.table, f"classes in {sheet.names([column])}"
    above = _ranks_above(sheet, column)
    if above and (paths := _consistent(_paths(sheet, [*above, column]))):
        return Labelling(f"{what}, below {sheet.names(above)}", "label", [*above, column], paths)
    lists = {cell: list_items(cell) for cell in table.values(column) if re.match(".+['\"]", cell)}
    paths = [(path and lists.get(path[0])) or path for path in _paths(sheet, [column])]
    if several := next((path for path in paths if path[1:]), None):
        raise InputError(f"{several} is a list of tags. Add --tags {table.name(column)!r}.")
    return Labelling(what, "label", [column], paths)


def _tags(sheet: Sheet, columns: list[int]) -> Labelling:
    """Read tags. Those in the last column run on beyond the header, if commas were not quoted."""
    table, word = sheet.table, sheet.table.words[columns[0]]
    if (end := len(table.headings)) - 1 not in columns:
        check_widths(table.headings, table.rows)
    images = [[Row(r.line, r.filled(columns) + r.cells[end:]) for r in own] for own in sheet.images]
    plural = not columns[1:] and word not in ("tag", "keyword")
    separator = sheet.separator or ("," if word == "hierarchicalsubject" else None)
    tags, marks = split_tags(images, plural, separator)
    what = f"tags in {sheet.names(columns)}, separated by {quote_some(marks)}"
    return Labelling(what, "tags", columns, tags)


def _indicators(sheet: Sheet, columns: list[int], option: str, counts: bool) -> Labelling:
    """Read a column for each tag, or with the `option` "label" for each class."""
    table, tags = sheet.table, []
    check_widths(table.headings, table.rows)
    for row, k in [] if counts else product(table.rows, columns):
        if is_present(cell := row.cell(k)) is None:
            raise InputError(f"line {row.line}: {table.headings[k]!r} is {cell!r}, not 0 or 1.")
    for rows in sheet.images:
        marked = [k for row in rows for k in columns if is_present(row.cell(k)) is not False]
        tags.append(tidy_tags(table.headings[k] for k in marked))
        if option == "label" and tags[-1][1:]:
            raise InputError(f"line {rows[0].line} marks several classes. For tags, use --tags.")
    return Labelling(f"a column for each {option.removesuffix('s')}", option, columns, tags)


def read_columns(sheet: Sheet, option: str, columns: list[int], named: bool = True) -> Labelling:
    """Read these columns as "label" or "tags". Only those that the user `named` may be counts."""
    table, words = sheet.table, {sheet.table.words[k] for k in columns}
    if option == "label" and not columns[1:]:
        return _classes(sheet, columns[0])
    whole = all(cell.isdecimal() for k in columns for cell in table.values(k))
    counts = named and option == "tags" and len(words) > 1 and whole
    listing = not columns[1:] and words <= {*TAG_WORDS, *LABEL_WORDS}
    if counts or (sheet.is_marked(columns) and not listing):
        return _indicators(sheet, columns, option, counts)
    if option == "tags":
        return _tags(sheet, columns)
    return Labelling(f"the ranks {sheet.names(columns)}", "label", columns, _paths(sheet, columns))


def _warn_of_other_readings(sheet: Sheet, column: int) -> None:
    """Name the options for tags or for finer classes, if the table may hold those."""
    table, word, others = sheet.table, sheet.table.words[column], []
    labels, spaced = set(table.values(column)), word in ("labels", "target")
    for label in labels:
        parts = set(re.split(r"[\s,]+", label)) - {label}
        listed = parts & labels if "," in label or spaced else parts and parts <= labels
        if listed or re.search(r"[;|]|^\d+ \d", label):
            others = [f"--tags {table.name(column)!r}"]
    if more := [k for k in sheet.under(word) if k != column and table.values(k)]:
        others.append(f"--tags {','.join(map(table.name, [column, *more]))!r}")
    for k in table.having("rank", "leaf", "synonym") if word in ("class", "category") else []:
        if k in sheet.free and table.words[k] != "group" and table.runs_backwards([k, column]):
            others.append(f"--label {table.name(k)!r}")
    if others:
        message = f"took {sheet.names([column])} for the classes, one in each cell."
        warnings.warn(f"{message} If that is wrong, add {' or '.join(others)}.", stacklevel=1)


def _rank_columns(sheet: Sheet) -> list[int]:
    """Return the columns under the headings of ranks, if they nest and no name is in two."""
    table, aside = sheet.table, sheet.under("group") + sheet.series("species")
    ranks = [k for k in table.having("rank", "leaf") if k in sheet.free and k not in aside]
    ranks = table.in_order([k for k in ranks if table.values(k)])
    numeric = all(map(table.is_numeric, ranks))
    for a, b in combinations(ranks, 2):
        if table.crosses(a, b) or (table.recurrence(a, b) and not numeric):
            return []
    return ranks if ranks[1:] and not sheet.is_marked(ranks) else []


def likely_options(sheet: Sheet, checked: bool) -> list[Option]:
    """Return each reading that the headings suggest. If `checked`, a row is about one tag."""
    table = sheet.table
    if sheet.first(["tags"]):
        return [("tags", sheet.under("tags"))]
    for column in sheet.first(LABEL_WORDS):
        if checked or any((list_items(cell) or [])[1:] for cell in table.values(column)):
            return [("tags", [column])]
        _warn_of_other_readings(sheet, column)
        return [("label", [column])]
    found = [("label", ranks)] if (ranks := _rank_columns(sheet)) else []
    listed = [*map(sheet.under, TAG_WORDS), sheet.series("label"), sheet.series("species")]
    if (numbered := sheet.series("class")) and "" in table.columns[numbered[-1]]:
        listed.append(numbered)  # with gaps, these may be ranks or tags
    if (tags := next(filter(None, listed), [])) and not (tags[1:] and sheet.is_marked(tags)):
        return [*found, ("tags", tags)]
    rest = [k for k in sheet.free if table.headings[k] and table.words[k] not in _NO_TAGS]
    marked = [k for k in rest if sheet.is_marked([k], slips=0.49)]
    others = [k for k in rest if k not in marked and table.words[k] != "group"]
    if not (marked and sheet.is_marked(marked) and {*others} <= {*table.having("id", "remark")}):
        return found
    if others:
        warnings.warn(f"not 0 and 1, and so no tags: {sheet.names(others)}.", stacklevel=1)
    single = all(sum(bool(is_present(cell)) for cell in r.filled(marked)) < 2 for r in table.rows)
    return [("label" if single and marked in map(sheet.series, LABEL_WORDS) else "tags", marked)]
