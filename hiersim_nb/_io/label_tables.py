"""Reader of tables of labels and tags: the header, the files, and the choice of a layout."""

import os
import re
import shlex
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from .._core.messages import log, quote_some
from ..errors import InputError
from . import label_layouts
from .cells import warn_of_spellings
from .columns import Table, check_widths, headed_table, heading_word
from .images import is_photograph
from .label_layouts import LABEL_WORDS, TAG_WORDS, Labelling, Option, Sheet, is_present
from .tables import Row, holding_warnings, naming_file, stream_rows, tidy_rows

_CONFIDENCE_WORDS = ["confidence", "conf", "probability", "prob", "present", "presence"]
_IMAGE_WORDS = str.split(
    "image imagepath filepath path filename file imagename imagefile photo photograph "
    "picture img fname images files imageid name id"
)


def _named(table: Table, option: str | None) -> list[int]:
    """Return the columns of an option: headings or numbers from 1, with commas between them."""
    if option is None:
        return []
    headings = {heading.casefold() for heading in table.headings}
    parts = [option] if option.strip().casefold() in headings else option.split(",")
    return table.find([int(p) - 1 if p.isdecimal() and p not in headings else p for p in parts])


def _first(table: Table, words: list[str], taken: list[int]) -> list[int]:
    return [k for word in words for k in table.matching(word) if k not in taken][:1]


def _find_header(rows: list[Row], named: dict[str, str | None]) -> tuple[Table, int]:
    """Return the table and its column of images. A header that names labels too is preferred."""
    found, fault = [], None
    for k, row in enumerate(rows[:50]):
        table = Table(row.cells, rows[k + 1 : k + 2])
        try:
            taken = [column for option in named.values() for column in _named(table, option)]
        except InputError as error:  # it is no fault in a title
            fault = fault or (error if _first(table, _IMAGE_WORDS, []) and row.cells[1:] else None)
            continue
        image = _named(table, named["image"]) or _first(table, _IMAGE_WORDS, taken)
        if image and (row.cells[1:] or named["image"]) and not is_photograph(row.cell(image[0])):
            found.append((not _first(table, LABEL_WORDS + TAG_WORDS, image), k, image[0]))
    if not found:
        raise fault or _headless(rows)
    _, start, column = min(found)
    table = headed_table(rows[start], rows[start + 1 :])
    exact = [heading.casefold() for heading in table.headings]
    for role, columns in [("image", [column]), ("label", _first(table, LABEL_WORDS, []))]:
        if any(exact.count(exact[k]) > 1 for k in columns):
            raise InputError(f"line {rows[start].line}: there are two {role} columns.")
    return table, column


def _headless(rows: list[Row]) -> InputError:
    start = next((k for k, row in enumerate(rows[:50]) if any(map(is_photograph, row.cells))), 1)
    if start == 0 or not any(row.cells[1:] for row in rows[start:]):
        return InputError(f"it needs a header row, such as image,label. {Table([], rows[:1])}")
    table = Table(rows[start - 1].cells, [rows[start]])
    column = next((k for k, cell in enumerate(rows[start].cells) if is_photograph(cell)), 0)
    return InputError(
        f"found no header row with an 'image' column. {table} If the files are in column "
        f"{column + 1}, add --image {shlex.quote(table.name(column))} (image=)."
    )


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for file in sorted(folder.iterdir()) if os.path.isdir(folder) else []:  # noqa: PTH112
        if is_photograph(file):
            found[file.stem].append(file)
    return found


def _file_finder(path: Path, some: list[Row], column: int) -> Callable[[Row], tuple[Path, bool]]:
    """Return the function from a row to its file, and whether that exists.

    Paths start from the table's folder, or else from the one folder in it that holds `some` rows.
    """
    listing = lru_cache(1000)(_by_stem)

    def files(folder: Path, row: Row) -> list[Path]:
        name = row.cell(column).replace("\\", "/")
        # macOS spells accents differently from most editors.
        forms = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
        paths = [folder / form for form in dict.fromkeys(forms)]
        whole = list(filter(os.path.isfile, paths))[:1]  # Path's own raises on a long name
        return whole or next(filter(None, (listing(f.parent).get(f.name) for f in paths)), [])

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
    """Gather the rows by file. If `lenient`, some of the files may be missing."""
    find = _file_finder(path, rows[:: 1 + len(rows) // 50], column)
    lenient = lenient and any(find(row)[1] for row in rows)
    found, spellings = defaultdict(list), dict[str, Path]()
    for row in rows:
        file, exists = find(row)
        if not (exists or lenient):
            raise InputError(
                f"line {row.line}: there is no file {str(file)[:700]}. Paths start from the "
                "table's folder. If another column holds them, name it with image= (--image)."
            )
        found[spellings.setdefault(os.path.abspath(file), file)].append(row)  # noqa: PTH100
    return found


def listed_files(
    path: Path, image: str | None, encoding: str | None
) -> Iterator[tuple[Path, list[tuple[str, str]]]]:
    """Yield each row's file, with its other headings and cells. A plain list needs no header."""
    with naming_file(path):
        if not (head := list(islice(rows := stream_rows(path, encoding), 100))):
            raise InputError("it is empty.")
        one_column = not image and not any(row.cells[1:] for row in head)
        if one_column and all(is_photograph(row.cell(0)) for row in head):
            table, column = Table([], head), 0
        elif one_column and heading_word(head[0].cell(0)) in _IMAGE_WORDS:
            table, column = headed_table(head[0], head[1:]), 0
        else:
            table, column = _find_header(head, {"image": image})
        find, header = _file_finder(path, table.rows, column), table.headings
        for row in chain((row for row in head if row.line >= table.rows[0].line), rows):
            if row.cells != header:
                check_widths(header or [""], [row])
                yield find(row)[0], [(h, row.cell(k)) for k, h in enumerate(header) if k != column]


def _drop_absent(sheet: Sheet, named: list[int]) -> bool:
    """Drop the rows with a confidence of 0. Return whether the table checks tags one by one."""
    table, labels = sheet.table, sheet.first(LABEL_WORDS + TAG_WORDS)
    columns = [k for k in sheet.first(_CONFIDENCE_WORDS) if k not in named]
    if not columns or not (named or labels):
        return False
    cells = table.values(columns[0])
    if low := [cell for cell in cells if re.fullmatch(r"0?[.,](?!0*$)[0-4]\d*", cell)]:
        message = f"kept labels whose {sheet.names(columns)} is as low as {min(low)}."
        warnings.warn(f"{message} Remove the rows that you do not trust.", stacklevel=1)
    absent = {cell for cell in cells if is_present(cell) is False}
    several = any(len({tuple(row.filled(labels)) for row in rows}) > 1 for rows in sheet.images)
    several = several or bool(absent and len(table.rows) > len(sheet.images))
    sheet.images = [[r for r in rows if r.cell(columns[0]) not in absent] for rows in sheet.images]
    sheet.free.remove(columns[0])
    checked = several and sheet.is_marked(columns)
    if checked and not sheet.first(["labels", "tags", "keywords"]):
        sheet.separator = sheet.separator or ",;|"  # and so not spaces
    return checked


def _summary(labelling: Labelling) -> str:
    tagged = labelling.option == "tags"
    names = dict.fromkeys(x for own in labelling.values for x in (own if tagged else own[-1:]))
    return f"{len(names):,} {'tags' if tagged else 'classes'}, such as {quote_some([*names][:3])}"


def _refusal(sheet: Sheet, found: list[Option]) -> InputError:
    """Return the error that lists the layouts that fit, or else the likeliest columns."""
    table, tries, offers = sheet.table, list(found), ""
    texts = [k for k in sheet.free if table.roles[k] not in ("id", "remark")]
    numbers = [k for k in texts if table.is_numeric(k) or sheet.is_marked([k])]
    if not found:
        tries += [("tags", numbers)] if numbers[1:] else []
        for k in sorted(texts or sheet.free, key=numbers.count)[:3]:
            tries += [("label", [k]), ("tags", [k])]
    for option, columns in tries:
        with suppress(InputError):  # then it is no option
            gives = _summary(label_layouts.read_columns(sheet, option, columns))
            listed = shlex.quote(",".join(map(table.name, columns)))
            offers += f"\n  --{option} {listed}\n    gives {gives}"
    cause = "it can be read in several ways" if found else "found no 'label' or 'tags' column"
    advice = " Add one of these (in Python, label= or tags=):" if offers else ""
    return InputError(f"{cause}. {table}{advice}{offers}")


def _labelling(sheet: Sheet, label: list[int], tags: list[int]) -> Labelling:
    """Read the columns that the user named, or else those of the only likely reading."""
    lines, checked = [rows[0].line for rows in sheet.images], _drop_absent(sheet, label + tags)
    options = [("label", label) if label else ("tags", tags)]
    if not (label or tags) and len(options := label_layouts.likely_options(sheet, checked)) != 1:
        raise _refusal(sheet, options)
    found = label_layouts.read_columns(sheet, *options[0], named=bool(label or tags))
    tagged = found.option == "tags"
    names = ((name, 0 if tagged else k) for own in found.values for k, name in enumerate(own))
    warn_of_spellings("spelled in several ways", names)
    if not tagged and (blank := [n for n, own in zip(lines, found.values, strict=True) if not own]):
        if len(blank) == len(lines):
            raise InputError(f"line {blank[0]} has no label, nor has any other. Try --label.")
        skipped = f"skipped {len(blank)} of {len(lines)} photographs, which have no label"
        warnings.warn(f"{skipped}; the first is on line {blank[0]}.", stacklevel=1)
    return found


def read_label_table(
    path: Path,
    separator: str | None,
    encoding: str | None,
    lenient: bool = False,
    **named: str | None,
) -> tuple[list[Path], Labelling, list[str] | None]:
    """Return the files, their labels and their groups. `named` has the headings that were given."""
    with naming_file(path):
        table, image = _find_header(tidy_rows(stream_rows(path, encoding)), named)
        label, tags, group = (_named(table, named[role]) for role in ["label", "tags", "group"])
        images = _rows_by_image(table.rows, image, path, lenient)
        free = [k for k in range(len(table.headings)) if k not in [image, *group]]
        with holding_warnings(path):
            found = _labelling(Sheet(table, list(images.values()), free, separator), label, tags)
    paths, rows = list(images), list(images.values())
    kept = [k for k, own in enumerate(found.values) if own or found.option == "tags"]
    log.info(f"{path} has {len(kept):,} photographs with {found.what}: {_summary(found)}")
    group = group or _first(table, ["group", "groupid"], [image, *found.columns])
    # A photograph with a blank group is a group of its own.
    groups = [rows[k][0].cell(group[0]) or str(paths[k]) for k in kept] if group else None
    return [paths[k] for k in kept], found._replace(values=[found.values[k] for k in kept]), groups
