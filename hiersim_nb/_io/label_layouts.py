"""Readers of a column of classes, of ranks, of tags, and of a column for each tag."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from .._core.messages import quote_some
from ..errors import InputError
from .columns import Table, check_widths, nests, recurrence, runs_backwards
from .headings import heading_word, is_linnaean, rank_of
from .tables import Row, list_items
from .tag_cells import split_tags, tidy_tags
from .tree_tables import in_order

LABEL_WORDS = str.split(
    "label labels classname classlabel labelname species scientificname class category classid "
    "categoryname categoryid target"
)
TAG_WORDS = ["tags", "keywords", "tag", "keyword", "hierarchicalsubject"]
_MARKED = {"true": 1, "yes": 1, "y": 1, "x": 1, "": 0, "false": 0, "no": 0, "n": 0}


def is_present(cell: str) -> bool | None:
    """Return whether a cell says that its tag is there, or None if it says neither."""
    try:
        value = _MARKED[cell.lower()] if cell.lower() in _MARKED else float(cell.replace(",", "."))
    except ValueError:
        return None
    return value == 1 if value in (1, 0, -1) else None


class Labelling(NamedTuple):
    what: str
    option: str  # "label" or "tags"
    columns: list[int]
    values: list[list[str]]  # for each image its tags, or else the path to its class


@dataclass(frozen=True)
class Sheet:
    table: Table
    images: list[list[Row]]
    free: list[int]  # the columns that are not those of the images, groups or confidences
    label: list[int]  # the columns that the user named
    tags: list[int]
    separator: str | None = None
    verified: bool = False  # each row says whether one label is present

    @cached_property
    def words(self) -> dict[int, str]:
        return {k: heading_word(self.table.heading(k)) for k in self.free}

    @cached_property
    def series(self) -> dict[str, list[int]]:
        found = defaultdict[str, list[int]](list)
        for k in self.free:
            found[self.words[k]] += [k] * bool(re.search(r"\d", self.table.heading(k)))
        return {word: columns for word, columns in found.items() if word and len(columns) > 1}

    def headed(self, words: Sequence[str]) -> list[int]:
        """The best single column under one of these words, if there is one."""
        single = [k for k in self.free if k not in self.series.get(self.words[k], [])]
        return [k for word in words for k in single if self.words[k] == word][:1]

    def indicates(self, columns: Sequence[int]) -> bool:
        """Whether these columns are indicators, but for a few slips."""
        cells = [cell for row in self.table.rows for k in columns if (cell := row.cell(k))]
        return sum(is_present(cell) is None for cell in cells) <= len(cells) / 5

    @cached_property
    def counts(self) -> bool:
        """Whether the columns that were named as tags say how many of each there are."""
        cells = {cell for k in self.tags for cell in self.table.values(k)}
        numbered = any(k in columns for k in self.tags for columns in self.series.values())
        return len(self.tags) > 1 and not numbered and all(map(str.isdecimal, cells))

    @cached_property
    def classes(self) -> list[int]:
        """The column of the classes, if one is named so. A column `tags` wins over it."""
        if self.label or self.tags:
            return self.label * (len(self.label) == 1)
        return [] if self.headed(["tags"]) else self.headed(LABEL_WORDS)

    @cached_property
    def lists_classes(self) -> bool:
        """Whether that column gives several labels to a photograph, in lists or in checked rows."""
        if self.label or not self.classes:
            return False
        lists = map(list_items, self.table.values(self.classes[0]))
        labels = sum(len({row.cell(self.classes[0]) for row in rows}) for rows in self.images)
        absent = len(self.table.rows) > sum(map(len, self.images))
        several = self.verified and len(self.table.rows) > len(self.images)
        several &= absent or labels > len(self.images)
        return several or any(len(items or []) > 1 for items in lists)

    def names(self, columns: Sequence[int]) -> str:
        return quote_some(map(self.table.heading, columns), 8)


def _ranks_above(sheet: Sheet, column: int) -> list[int]:
    table = sheet.table
    ranks = [k for k in sheet.free if table.roles[k] in ("rank", "leaf") and k != column]
    ranks = [k for k in ranks if table.pairs(k, column) and not table.is_numeric(k)]
    ranks = [k for k in ranks if sheet.words[k] != sheet.words[column] or sheet.label]
    own = rank_of(table.heading(column)) or rank_of("name") or ()
    taxon = is_linnaean(table.heading(column))

    def above(k: int) -> bool:
        earlier = (rank_of(table.heading(k)) or own) < own
        if taxon and is_linnaean(table.heading(k)):
            return earlier and not runs_backwards(table, [k, column] * (sheet.words[k] != "genus"))
        return nests(table, column, k) and (
            runs_backwards(table, [column, k]) or (earlier and taxon)
        )

    ranks = list(filter(above, ranks))
    others = [k for k in ranks if sheet.words[k] != "group"]
    groups = [k for k in ranks if others and k < min(*others, column)]
    return groups + (in_order(table, others) or [])


def _paths(sheet: Sheet, columns: list[int]) -> list[list[str]]:
    """Return each photograph's path through these columns. Its rows must agree."""
    check_widths(sheet.table)
    found = []
    for rows in sheet.images:
        paths = {row.line: [cell for k in columns if (cell := row.cell(k))] for row in rows}
        line, path = max(paths.items(), key=lambda item: len(item[1]), default=(0, []))
        for other, steps in paths.items():
            if steps and steps[-1] not in path:
                raise InputError(
                    f"line {other} calls an image {steps[-1]!r}, but line {line} calls it "
                    f"{path[-1]!r}. If they are tags, add --tags {sheet.table.name(columns[-1])!r}."
                )
        found.append([unicodedata.normalize("NFC", step) for step in path])
    return found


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


def _warn_of_other_readings(sheet: Sheet, column: int) -> None:
    table, word, labels = sheet.table, sheet.words[column], set(sheet.table.values(column))

    def seems_a_list(label: str) -> bool:
        parts = set(re.split(r"[\s,]+", label)) - {label}
        some = "," in label or word in ("labels", "target")
        enough = parts & labels if some else parts and parts <= labels
        return bool(enough or re.search(r"[;|]|^\d+ \d", label))

    if label := next(filter(seems_a_list, sorted(labels)), None):
        message = f"{label!r} is read as one class. If it is several tags, add"
        warnings.warn(f"{message} --tags {table.name(column)!r}.", stacklevel=1)
    more = [k for k in sheet.free if sheet.words[k] == word and k != column and table.values(k)]
    if more:
        option = ",".join(map(table.name, [column, *more]))
        warnings.warn(
            f"left out {sheet.names(more)}. For tags, add --tags {option!r}.", stacklevel=1
        )
    ranks = [k for k in sheet.free if table.roles[k] in ("rank", "leaf", "synonym")]
    finer = [k for k in ranks if runs_backwards(table, [k, column]) and sheet.words[k] != "group"]
    if finer and word in ("class", "category"):
        message = f"took {table.heading(column)!r} for the classes. For finer ones, add"
        warnings.warn(f"{message} --label {table.name(finer[-1])!r}.", stacklevel=1)


def class_column(sheet: Sheet) -> Labelling | None:
    if not sheet.classes or sheet.lists_classes:
        return None
    [column] = columns = sheet.classes
    if not sheet.label:
        _warn_of_other_readings(sheet, column)
    above = _ranks_above(sheet, column)
    if above and (paths := _consistent(_paths(sheet, above + columns))):
        what = f"classes in {sheet.names(columns)}, below {sheet.names(above)}"
        return Labelling(what, "label", above + columns, paths)
    lists = {
        cell: list_items(cell) for cell in sheet.table.values(column) if re.match(".+['\"]", cell)
    }
    paths = [(path and lists.get(path[0])) or path for path in _paths(sheet, columns)]
    if several := next((path for path in paths if path[1:]), None):
        raise InputError(f"{several} is a list of tags. Add --tags {sheet.table.name(column)!r}.")
    return Labelling(f"classes in {sheet.names(columns)}", "label", columns, paths)


def rank_columns(sheet: Sheet) -> Labelling | None:
    table, columns = sheet.table, sheet.label
    if sheet.classes or sheet.tags or (not columns and sheet.headed(["tags"])):
        return None
    if not columns:
        columns = [k for k in sheet.free if table.roles[k] in ("rank", "leaf") and table.values(k)]
        columns = in_order(table, [k for k in columns if sheet.words[k] != "group"]) or []
        columns = [k for k in columns if k not in sheet.series.get("species", [])]
        pairs = list(combinations(columns, 2))
        crossed = any(recurrence(table, a, b) or recurrence(table, b, a) for a, b in pairs)
        nested = all(len(table.pairs(a, b)) <= 1.3 * len(table.values(b)) for a, b in pairs)
        if not pairs or not nested or (crossed and not all(map(table.is_numeric, columns))):
            return None
    if sheet.indicates(columns):
        return None
    return Labelling(f"the ranks {sheet.names(columns)}", "label", columns, _paths(sheet, columns))


def tag_columns(sheet: Sheet) -> Labelling | None:
    table, columns = sheet.table, sheet.tags or sheet.classes * sheet.lists_classes
    if not (columns or sheet.label or sheet.classes):
        word = next((word for word in TAG_WORDS if word in sheet.words.values()), None)
        columns = [k for k in sheet.free if sheet.words[k] == word]
        columns = columns or sheet.series.get("label") or sheet.series.get("species", [])
        if not columns and (numbered := sheet.series.get("class")):  # with gaps, it may be either
            columns = numbered * any(not row.cell(numbered[-1]) for row in table.rows)
    if not columns or sheet.counts or ((sheet.tags or columns[1:]) and sheet.indicates(columns)):
        return None
    if (last := len(table.headings) - 1) not in columns:
        check_widths(table)
    images = [
        [Row(row.line, [*map(row.cell, columns), *row.cells[last + 1 :]]) for row in rows]
        for rows in sheet.images
    ]
    word = heading_word(table.heading(columns[0]))
    plural = word.endswith("s") or bool(sheet.tags and not columns[1:] and word != "tag")
    separator = sheet.separator or ("," if word == "hierarchicalsubject" else None)
    tags, marks = split_tags(images, plural, separator)
    what = f"tags in {sheet.names(columns)}, separated by {quote_some(marks)}"
    return Labelling(what, "tags", columns, tags)


_NO_TAGS = str.split("id annotator annotationid isvalid fold kfold split istrain istest")


def _indicators(sheet: Sheet) -> list[int]:
    table, found, others = sheet.table, list[int](), list[int]()
    for k in (k for k in sheet.free if table.heading(k) and sheet.words[k] not in _NO_TAGS):
        cells = [cell for row in table.rows if (cell := row.cell(k))]
        odd = sum(is_present(cell) is None for cell in cells)
        slips = odd < len(cells) / 2 and sheet.words[k] != "group"
        (found if slips or not odd else others).append(k)
    others = [k for k in others if sheet.words[k] != "group"]
    varied = any(len({is_present(row.cell(k)) for row in table.rows}) > 1 for k in found)
    if len(found) < len(others) or not (varied or (found and not others)):
        return []
    if others:
        warnings.warn(f"not 0 and 1, and so no tags: {sheet.names(others)}.", stacklevel=1)
    return found


def indicator_columns(sheet: Sheet) -> Labelling | None:
    table, columns = sheet.table, sheet.label + sheet.tags
    listed = [k for k in sheet.free if sheet.words[k] in [*TAG_WORDS, "label"]]
    if sheet.classes or not (sheet.counts or sheet.indicates(columns or listed)):
        return None
    if not (columns or (not sheet.headed(TAG_WORDS) and (columns := _indicators(sheet)))):
        return None
    check_widths(table)
    for row, k in product(table.rows, columns):
        if is_present(row.cell(k)) is None and not sheet.counts:
            raise InputError(
                f"line {row.line}: {table.heading(k)!r} is {row.cell(k)!r}, not 0 or 1."
            )
    tags = []
    for rows in sheet.images:
        marked = [k for row in rows for k in columns if is_present(row.cell(k)) is not False]
        tags.append(tidy_tags([table.heading(k) for k in marked]))
    several = next((rows for rows, own in zip(sheet.images, tags, strict=True) if own[1:]), None)
    if several and sheet.label:
        raise InputError(f"line {several[0].line} marks several classes. For tags, use --tags.")
    numbered = columns in [sheet.series.get(word) for word in LABEL_WORDS]
    option = "label" if sheet.label or (numbered and not several and not sheet.tags) else "tags"
    what = f"a column for each {'class' if option == 'label' else 'tag'}"
    return Labelling(what, option, columns, tags)
