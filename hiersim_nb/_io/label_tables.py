"""Reader of tables of labels and tags: the header, the files, and the choice of a layout."""

import os
import re
import shlex
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from .._core.messages import log, quote_some
from ..errors import InputError
from . import label_layouts
from .columns import Table, check_widths, headed_table, without_missing
from .headings import heading_word
from .images import is_photograph
from .label_layouts import LABEL_WORDS, TAG_WORDS, Labelling, Sheet, is_present
from .tables import (
    Row,
    about_file,
    naming_file,
    near_duplicates,
    read_rows,
    stream_rows,
)

_LAYOUTS: list[Callable[[Sheet], Labelling | None]] = [
    label_layouts.class_column,
    label_layouts.rank_columns,
    label_layouts.tag_columns,
    label_layouts.indicator_columns,
]

_IMAGE_WORDS = str.split(
    "image imagepath filepath path filename file imagename imagefile photo photograph "
    "picture img fname images files imageid name id"
)


def _named(table: Table, option: str | None) -> list[int]:
    if option is None:
        return []
    headings = {heading.casefold() for heading in table.headings}
    parts = [option] if option.strip().casefold() in headings else option.split(",")
    return table.find([int(p) - 1 if p.isdecimal() and p not in headings else p for p in parts])


def _first(table: Table, words: list[str], taken: list[int]) -> list[int]:
    own = {k: heading_word(heading) for k, heading in enumerate(table.headings) if k not in taken}
    return [k for word in words for k in own if own[k] == word][:1]


def _find_header(rows: list[Row], named: dict[str, str | None]) -> tuple[Table, int]:
    """Return the table below the header, and the column of its images."""
    found, fault = {}, None
    for k, row in enumerate(rows[:50]):
        table = Table(row.cells, rows[k + 1 : k + 2] or [row])
        try:
            taken = [column for option in named.values() for column in _named(table, option)]
        except InputError as error:
            fault = fault or (error if _first(table, _IMAGE_WORDS, []) and row.cells[1:] else None)
            continue
        image = _named(table, named["image"]) or _first(table, _IMAGE_WORDS, taken)
        # A file's name has a dot in it, and may well hold a word like "image".
        if image and (row.cells[1:] or named["image"]) and not is_photograph(row.cell(image[0])):
            found[k] = image[0], _first(table, LABEL_WORDS + TAG_WORDS, image)
    if not found:
        raise fault or _headless(rows)
    start = next((k for k in found if found[k][1]), min(found))
    table = without_missing(headed_table(rows[start], rows[start + 1 :]))
    exact = [heading.casefold() for heading in table.headings]
    roles = {"image": [found[start][0]], "label": _first(table, LABEL_WORDS, [])}
    for role, columns in roles.items():
        if any(exact.count(exact[k]) > 1 for k in columns):
            raise InputError(f"line {rows[start].line}: there are two {role} columns.")
    return table, found[start][0]


def _headless(rows: list[Row]) -> InputError:
    start = next((k for k, row in enumerate(rows[:50]) if any(map(is_photograph, row.cells))), None)
    if start == 0 or not rows[1:] or not any(row.cells[1:] for row in rows):
        first = f"Its first row is {quote_some(rows[0].cells, 20)}."
        return InputError(f"it needs a header row, such as image,label. {first}")
    table = Table(rows[(start or 1) - 1].cells, rows[start or 1 :])
    column = next((k for k, cell in enumerate(table.rows[0].cells) if is_photograph(cell)), 0)
    return InputError(
        f"found no header row with an 'image' column. {table.description()} If the files are under "
        f"{table.heading(column)!r}, add --image {shlex.quote(table.name(column))} (image=)."
    )


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    with suppress(OSError, ValueError):
        for file in sorted(filter(is_photograph, folder.iterdir())):
            found[file.stem].append(file)
    return found


def _file_finder(path: Path, some: list[Row], column: int) -> Callable[[Row], tuple[Path, bool]]:
    """Return the function from a row to its file, and whether that exists."""
    listing = lru_cache(1000)(_by_stem)

    def files(folder: Path, row: Row) -> list[Path]:
        name = row.cell(column).replace("\\", "/")
        if os.path.isfile(file := folder / name):  # noqa: PTH113 (Path's raises on a long name)
            return [file]
        forms = [folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
        whole = list(filter(os.path.isfile, forms))[:1]
        return whole or next(filter(None, (listing(f.parent).get(f.name) for f in forms)), [])

    folder = path.parent
    if not any(files(folder, row) for row in some):
        holders = [f for f in folder.iterdir() if f.is_dir() and any(files(f, row) for row in some)]
        if len(holders) == 1:
            folder = holders[0]
            warnings.warn(f"{path}: took its photographs from {folder}.", stacklevel=5)

    def find(row: Row) -> tuple[Path, bool]:
        if not (name := row.cell(column)):
            raise InputError(f"line {row.line} has no image.")
        if (candidates := files(folder, row))[1:]:
            raise InputError(f"line {row.line}: {name!r} may be any of {quote_some(candidates)}.")
        return (candidates[0], True) if candidates else (folder / name.replace("\\", "/"), False)

    return find


def _rows_by_image(
    rows: list[Row], column: int, path: Path, lenient: bool
) -> dict[Path, list[Row]]:
    """If `lenient`, some of the files may be missing."""
    find = _file_finder(path, rows[:: 1 + len(rows) // 50], column)
    lenient = lenient and any(find(row)[1] for row in rows)
    found: dict[Path, list[Row]] = {}
    spellings: dict[str, Path] = {}
    for row in rows:
        file, exists = find(row)
        if not (exists or lenient):
            raise InputError(
                f"line {row.line}: there is no file {str(file)[:700]}. Paths start from the "
                "table's folder. If another column holds them, name it with image= (--image)."
            )
        first = spellings.setdefault(os.path.abspath(file), file)  # noqa: PTH100
        found.setdefault(first, []).append(row)
    return found


def listed_files(
    path: Path, image: str | None, encoding: str | None
) -> Iterator[tuple[Path, list[tuple[str, str]]]]:
    """Yield each row's file, with its other headings and cells."""
    with naming_file(path):
        head = list(islice(rows := stream_rows(path, encoding), 100))
        if not head:
            raise InputError("it is empty.")
        one_column = not image and Table([], head).width == 1
        if one_column and all(is_photograph(row.cell(0)) for row in head):
            table, column = Table([], head), 0
        elif one_column and heading_word(head[0].cell(0)) in _IMAGE_WORDS:
            table, column = headed_table(head[0], head[1:]), 0
        else:
            table, column = _find_header(head, {"image": image})
        find, header = _file_finder(path, table.rows, column), table.headings
        for row in chain((row for row in head if row.line >= table.rows[0].line), rows):
            if row.cells != header:
                check_widths(Table(header or [""], [row]))
                others = enumerate(header)
                yield find(row)[0], [(name, row.cell(k)) for k, name in others if k != column]


_CONFIDENCE_WORDS = ["confidence", "conf", "probability", "prob", "present", "presence"]


def _confident(sheet: Sheet) -> Sheet:
    table = sheet.table
    named = sheet.label + sheet.tags + sheet.headed(LABEL_WORDS + TAG_WORDS)
    if not named or not (found := [k for k in sheet.headed(_CONFIDENCE_WORDS) if k not in named]):
        return sheet
    cells = table.values(column := found[0])
    if low := [cell for cell in cells if re.fullmatch(r"0?[.,](?!0*$)[0-4]\d*", cell)]:
        message = f"kept labels whose {table.heading(column)!r} is as low as {min(low)}."
        warnings.warn(f"{message} Remove the rows that you do not trust.", stacklevel=1)
    absent = {cell for cell in cells if is_present(cell) is False}
    images = [[row for row in rows if row.cell(column) not in absent] for rows in sheet.images]
    free = [k for k in sheet.free if k != column]
    return replace(sheet, images=images, free=free, verified=sheet.indicates([column]))


def _labellings(sheet: Sheet) -> list[Labelling]:
    return [found for layout in _LAYOUTS if (found := layout(sheet))]


def _refusal(sheet: Sheet, found: list[Labelling]) -> InputError:
    """List the options that work: the layouts that fit, or else the likeliest columns."""
    table, tries = sheet.table, [(each.option, each.columns) for each in found]
    texts = [k for k in sheet.free if table.roles[k] not in ("id", "remark")]
    if not found and len(numbers := list(filter(table.is_numeric, texts))) > 1:
        tries.append(("tags", numbers))
    for k in [] if found else sorted(texts or sheet.free, key=table.is_numeric)[:3]:
        tries += [("label", [k]), ("tags", [k])]
    lines = []
    for option, columns in tries:
        told = replace(
            sheet, label=columns * (option == "label"), tags=columns * (option == "tags")
        )
        with suppress(InputError, ValueError):
            [reading] = _labellings(told)
            listed = shlex.quote(",".join(map(table.name, columns)))
            lines.append(f"\n  --{option} {listed}\n    gives {_summary(reading)}")
    cause = "it can be read in several ways" if found else "found no 'label' or 'tags' column"
    advice = " Add one of these (in Python, label= or tags=):" * bool(lines)
    return InputError(f"{cause}. {table.description()}{advice}{''.join(lines)}")


def _names(labelling: Labelling) -> list[str]:
    tagged = labelling.option == "tags"
    return list(dict.fromkeys(x for own in labelling.values for x in (own if tagged else own[-1:])))


def _summary(labelling: Labelling) -> str:
    names, kind = _names(labelling), "tags" if labelling.option == "tags" else "classes"
    return f"{len(names):,} {kind}, such as {quote_some(names[:3])}"


def _groups(sheet: Sheet, paths: list[Path], column: list[int]) -> list[str] | None:
    """A photograph with a blank group is a group of its own."""
    cells = [next((row.cell(k) for row in rows for k in column), "") for rows in sheet.images]
    return [cell or str(path) for cell, path in zip(cells, paths, strict=True)] if column else None


def _labelled(labelling: Labelling, images: list[list[Row]]) -> list[int]:
    """Return the photographs to keep: all for tags, and else those that have a class."""
    blank = [rows[0].line for rows, own in zip(images, labelling.values, strict=True) if not own]
    if labelling.option == "tags" or not blank:
        return list(range(len(images)))
    if len(blank) == len(images):
        raise InputError(f"line {blank[0]} has no label, nor has any other. Try --label.")
    skipped = f"skipped {len(blank)} of {len(images)} photographs, which have no label"
    warnings.warn(f"{skipped}; the first is on line {blank[0]}.", stacklevel=1)
    return [k for k, own in enumerate(labelling.values) if own]


def _warn_of_twins(labelling: Labelling) -> None:
    by_rank = labelling.option == "label"
    names = ((name, k * by_rank) for own in labelling.values for k, name in enumerate(own))
    if twins := near_duplicates(dict.fromkeys(names)):
        warnings.warn(f"spelled in several ways: {quote_some(twins)}.", stacklevel=1)


def read_label_table(
    path: Path,
    separator: str | None,
    encoding: str | None,
    lenient: bool = False,
    **named: str | None,
) -> tuple[list[Path], Labelling, list[str] | None]:
    """Return the files, their labels and their groups. `named` has the headings that were given."""
    with naming_file(path):
        table, image = _find_header(read_rows(path, encoding), named)
        label, tags, group = (_named(table, named[role]) for role in ["label", "tags", "group"])
        images = _rows_by_image(table.rows, image, path, lenient)
        free = [k for k in range(len(table.headings)) if k != image and k not in group]
        free = sorted({*free, *label, *tags})
        with warnings.catch_warnings(record=True, action="always") as caught:
            sheet = _confident(Sheet(table, list(images.values()), free, label, tags, separator))
            if len(found := _labellings(sheet)) != 1:
                raise _refusal(sheet, found)
            kept = _labelled(labelling := found[0], list(images.values()))
            _warn_of_twins(labelling)
    for warning in caught:
        warnings.warn(about_file(path, warning.message), stacklevel=3)
    log.info(f"{path} has {len(kept):,} photographs with {labelling.what}: {_summary(labelling)}")
    group = group or _first(table, ["group", "groupid"], [image, *labelling.columns])
    paths, groups = list(images), _groups(sheet, list(images), group)
    labelling = labelling._replace(values=[labelling.values[k] for k in kept])
    return [paths[k] for k in kept], labelling, groups and [groups[k] for k in kept]
