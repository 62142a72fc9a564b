"""Readers of a column of classes, of ranks, of tags, and of a column for each tag."""

import re
import shlex
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product, starmap
from typing import TypeAlias

from .._core.messages import quote_some
from .._core.trees import SEPARATOR
from ..errors import InputError
from .cells import common_names, list_items, path_separator, split_path, split_tags, tidy_tags
from .columns import FILL_DOWN, Table, check_widths, rank_of
from .sources import Labelling
from .tables import Row

Option: TypeAlias = tuple[str, list[int]]  # "label" or "tags", with its columns
LABEL_WORDS = str.split(
    "label labels classname classlabel labelname species scientificname class category classid "
    "categoryname categoryid target specificepithet"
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
            if steps and not set(steps) <= set(path):
                raise InputError(
                    f"line {other} calls an image {steps[-1]!r}, but line {line} calls it "
                    f"{SEPARATOR.join(path)!r}. For tags: --tags {sheet.table.name(columns[-1])!r}."
                )
        found.append([unicodedata.normalize("NFC", step) for step in path])
    return found


def _ranks_above(sheet: Sheet, column: int) -> list[int]:
    """Return the ranks above the classes, in order: by their headings, or else if they nest."""
    table, own = sheet.table, sheet.table.ranks[column] or rank_of("name")
    word, found = table.words[column], []
    roles = ["id"] if table.roles[column] == "id" else ["rank", "leaf"]
    aside = [column] if column in sheet.series(word) else [column, *sheet.under(word)]
    for k in (k for k in table.having(*roles) if k in sheet.free and k not in aside):
        table.respell(k)
        if {k, column} <= {*table.taxa} or table.ranks[k][:1] == own[:1]:
            above = table.ranks[k] < own
        elif table.words[k] == "supercategory":  # COCO's
            above = True
        else:
            alike = table.nests(k, column) and not (column in table.taxa and table.ranks[k] < own)
            above = not ("id" in roles or table.is_numeric(k) or table.crosses(k, column) or alike)
        found += [k] if above and table.pairs(k, column) else []
    # "group" usually marks bursts, and is a rank only if it comes before two others.
    others = [k for k in found if table.words[k] != "group"]
    return [k for k in found if others and k < min(*others, column)] + table.in_order(others)


def _classes(sheet: Sheet, columns: list[int], homonyms: bool) -> Labelling:
    """Read ranks, or one column. With `homonyms`, a name may stand in several branches."""
    table, paths = sheet.table, _paths(sheet, columns)
    if not columns[1:]:
        lists = {x: list_items(x) for x in table.values(columns[0]) if re.match(".+['\"]", x)}
        paths = [(path and lists.get(path[0])) or path for path in paths]
        if several := next((path for path in paths if path[1:]), None):
            raise InputError(f"{several} is a list of tags. Add --tags {table.name(columns[0])!r}.")
        mark, text = path_separator(cells := table.values(columns[0])), "\n".join(cells)
        if (
            mark
            and mark in "|;/"
            and not re.search(rf"(?m) [{mark}] |^\w.*[{mark}].+[{mark}]", text)
        ):
            mark = None  # once and without spaces, as in "and/or", it is part of a name
        if mark and "<" not in text and sum(mark in x for x in cells) > 1:  # unlike "weight > 5 kg"
            paths, homonyms = [path and split_path(path[0], mark) for path in paths], True
    # A row with one text in all its ranks holds a placeholder, and one that is flagged no animal.
    flags = sheet.first(["isblank", "isempty", "blank", "empty"])
    for k, (path, rows) in enumerate(zip(paths, sheet.images, strict=True)):
        if len(path) == len(columns) > 2 and len(set(path)) == 1 and not path[0].isdecimal():
            paths[k] = path[:1] if path[0].lower() in ("blank", "empty") else []
        elif not path and any(is_present(cell) for row in rows for cell in row.filled(flags)):
            paths[k] = ["blank"]
    # A path with gaps is filled from the one that has all its steps.
    known, whole = defaultdict[str, list[tuple[str, ...]]](list), {}
    for steps in sorted(dict.fromkeys(map(tuple, filter(None, paths))), key=len, reverse=True):
        fuller = [other for other in known[steps[-1]] if set(steps) <= set(other)]
        whole[steps] = list(fuller[0] if len(fuller) == 1 else steps)
        if not fuller and known[steps[-1]] and not homonyms:
            both = quote_some(map(SEPARATOR.join, [known[steps[-1]][0], steps]))
            names = shlex.quote(",".join(map(table.name, columns)))
            raise InputError(
                f"it has both {both}. Mend one; or for two classes, add --label {names}."
            )
        known[steps[-1]] += [] if fuller else [steps]
    paths = [path and whole[tuple(path)] for path in paths]
    if columns[1:] and table.columns[columns[0]][0] and not table.repeats(columns[0]):
        tops = {*table.values(columns[0]), "blank"}
        if len({path[-1] for path in paths if path and path[0] not in tops}) > 1:
            raise InputError(f"it gives each {table.name(columns[0])!r} only once. {FILL_DOWN}")
    common = [k for k in table.common if k in sheet.free][:1]
    pairs = zip(paths, sheet.images, strict=True) if common and common[0] not in columns else []
    names_of = common_names((rows[0].cell(common[0]), path) for path, rows in pairs)
    what = f"{'the ranks' if columns[1:] else 'classes in'} {sheet.names(columns)}"
    used = [*columns, *flags, *common]
    return Labelling(what, False, paths, used, names_of, table.rank_names(columns))


def _tags(sheet: Sheet, columns: list[int]) -> Labelling:
    """Read tags. Those in the last column run on beyond the header, if commas were not quoted."""
    table, word = sheet.table, sheet.table.words[columns[0]]
    if (end := len(table.headings)) - 1 not in columns:
        check_widths(table.headings, table.rows)
    used = [*columns, *range(end, table.width)]
    images = [[Row(row.line, row.filled(used)) for row in own] for own in sheet.images]
    separator = sheet.separator or ("," if word == "hierarchicalsubject" else None)
    tags, marks = split_tags(images, "" if columns[1:] else word, separator)
    what = f"tags in {sheet.names(columns)}, separated by {quote_some(marks)}"
    return Labelling(what, True, tags, used)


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
    what = f"a column for each {option.removesuffix('s')}"
    signs = Counter(x[:1] for k in columns for x in table.columns[k] if is_present(x) is False)
    if signs["-"] and signs["0"]:  # beside 0, it may mean "uncertain"
        warnings.warn(doubt := f"{signs['-']} cells of -1 are taken for absent", stacklevel=1)
        what += f" ({doubt})"
    return Labelling(what, option == "tags", tags, columns)


def read_columns(sheet: Sheet, option: str, columns: list[int], named: bool = True) -> Labelling:
    """Read these columns as "label" or "tags". Only those that the user `named` may be counts."""
    table, words = sheet.table, {sheet.table.words[k] for k in columns}
    if option == "label" and not columns[1:]:
        ranks = [*_ranks_above(sheet, columns[0]), *columns]
        if named and not all(table.nests(columns[0], k) for k in ranks if k not in table.taxa):
            ranks = columns  # they would split the classes that were named
        alike = len({table.ranks[k][:1] for k in ranks}) == 1  # as category and subcategory are
        return _classes(sheet, ranks, alike)
    whole = all(cell.isdecimal() for k in columns for cell in table.values(k))
    counts = named and option == "tags" and len(words) > 1 and whole
    listing = not columns[1:] and words <= {*TAG_WORDS, *LABEL_WORDS}
    if counts or (sheet.is_marked(columns) and not listing):
        return _indicators(sheet, columns, option, counts)
    if option == "tags":
        return _tags(sheet, columns)
    if table.runs_backwards(columns):
        columns = sorted(columns, key=lambda k: len(table.values(k)))
    return _classes(sheet, columns, homonyms=True)


def _label_options(sheet: Sheet, column: int) -> list[Option]:
    """Return the readings of a column of classes: as that, or as tags, or by a finer column."""
    table, word = sheet.table, sheet.table.words[column]
    finer, labels = sheet.first([f"subsub{word}", f"sub{word}"]), set(table.values(column))
    if finer and column not in table.taxa:
        return [("label", finer)]
    found: list[Option] = [("label", [column])]
    for label in labels:
        parts = set(re.split(r"[\s,]+", label)) - {label}
        listed = "," in label or word in ("labels", "target")
        of_others = parts & labels if listed else parts and parts <= labels
        if of_others or re.search(r"[;|]|^\d+ \d", label):
            found[1:] = [("tags", [column])]
    others = [k for k in sheet.under(word) if k != column]
    if more := [k for k in others if table.values(k) and "" in table.columns[k]]:
        found.append(("tags", [column, *more]))
    for k in table.having("rank", "leaf", "synonym") if word in ("class", "category") else []:
        if k in sheet.free and table.words[k] != "group" and table.runs_backwards([k, column]):
            found += [("label", [k])] * (table.count(k) < len(table.rows))  # else it names the rows
    return found


def likely_options(sheet: Sheet, checked: bool) -> list[Option]:
    """Return each reading that the headings suggest. If `checked`, a row is about one tag."""
    table = sheet.table
    if sheet.first(["tags"]):
        return [("tags", sheet.under("tags"))]
    for column in sheet.first(LABEL_WORDS):
        several = checked or any((list_items(cell) or [])[1:] for cell in table.values(column))
        return [("tags", [column])] if several else _label_options(sheet, column)
    aside = sheet.under("group") + sheet.series("species")
    ranks = [k for k in table.having("rank", "leaf") if k in sheet.free and k not in aside]
    ranks = table.in_order([k for k in ranks if table.values(k)])
    shared = (table.recurrence(a, b) and not table.is_numeric(a) for a, b in combinations(ranks, 2))
    nested = ranks[1:] and not any(shared) and not any(starmap(table.crosses, pairwise(ranks)))
    found: list[Option] = [("label", ranks)] if nested and not sheet.is_marked(ranks) else []
    listed = [*map(sheet.under, TAG_WORDS), sheet.series("label"), sheet.series("species")]
    if (numbered := sheet.series("class")) and "" in table.columns[numbered[-1]]:
        listed.append(numbered)  # with gaps, these may be ranks or tags
    if (tags := next(filter(None, listed), [])) and not (tags[1:] and sheet.is_marked(tags)):
        return [*found, ("tags", tags)]
    rest = [k for k in sheet.free if table.headings[k] and table.words[k] not in _NO_TAGS]
    marked = [k for k in rest if sheet.is_marked([k], slips=0.49)]
    others = [k for k in rest if k not in marked and table.words[k] != "group"]
    ids = [k for k in table.having("id") if not table.ranks[k]]  # unlike a species' code
    if not (marked and sheet.is_marked(marked) and {*others} <= {*ids, *table.having("remark")}):
        return found
    single = all(sum(bool(is_present(cell)) for cell in r.filled(marked)) < 2 for r in table.rows)
    return [("label" if single and marked in map(sheet.series, LABEL_WORDS) else "tags", marked)]
