"""Reader of tables of labels and tags: their rows, their header, and the choice of a layout."""

import re
import shlex
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, compress, islice, product
from pathlib import Path
from typing import Any

from .._core.messages import log, not_used
from .._core.registry import PICKS
from .._core.types import FilePath
from ..errors import InputError
from . import label_layouts
from .cells import warn_of_spellings
from .columns import Table, check_widths, headed_table
from .images import is_photograph
from .label_layouts import LABEL_WORDS, TAG_WORDS, Option, Sheet, is_present
from .places import Places
from .sources import Labelling, Reading, in_split, split_levels
from .tables import Row, is_workbook, naming_file, read_text, text_rows, tidy_rows, workbook_rows
from .tree_json import JSON_START, parse_json, record_rows

_CONFIDENCE_WORDS = ["confidence", "conf", "probability", "prob", "present", "presence"]
_IMAGE_WORDS = str.split(
    "image imagepath filepath path filename file imagename imagefile photo photograph "
    "picture img fname images files filepaths filenames imageid name id"
)
# A file, a space and a class. A number or a split after the class would be a further column.
_LISTED = (
    r"(?im)^([^,;\t\n]+\.(?:jpe?g|png|tiff?|bmp|webp)) +"
    r"(\d+|[^\d\s,;][^\s,;]*(?: +(?!-?\d|(?:train|test|val)\b)[^\s,;]+)*) *$"
)


def _coco_records(data: Any) -> list[dict[str, object]]:
    """Return a record for each annotation, and for each image that has none."""
    kinds, marked = {kind["id"]: kind for kind in data["categories"]}, defaultdict(list)
    for annotation in data["annotations"]:
        kind = {key: x for key, x in kinds[annotation["category_id"]].items() if key != "id"}
        marked[annotation["image_id"]].append({"label": kind.pop("name"), **kind})
    records = []
    for image in data["images"]:
        own = {key: x for key, x in image.items() if key not in ("file_name", "label")}
        for kind in marked[image["id"]] or [{}]:
            records.append({"image": image["file_name"], **own, **kind})
    return records


def table_rows(path: FilePath, encoding: str | None) -> Iterator[Row]:
    """Yield the rows of a workbook, of COCO's JSON or JSON Lines, or of delimited text."""
    if is_workbook(path):
        return iter(workbook_rows(path))
    if re.match(JSON_START, text := read_text(path, encoding)):
        data = parse_json(text)
        try:
            records = _coco_records(data) if "annotations" in data else list(map(dict, data))
            if not any(map(is_photograph, (rows := record_rows(records))[-1].cells)):
                _find_header(rows, Reading())
        except (LookupError, TypeError, ValueError) as error:
            cause = "it is JSON, but neither COCO's nor records with a file and a label"
            raise InputError(f"{cause}. Save it as a table, in CSV.") from error
        return iter(rows)
    if re.search(_LISTED, text[:9999]) and "\n" not in re.sub(_LISTED, "", text).strip():
        pairs = [("image", "label"), *re.findall(_LISTED, text)]
        return (Row(line, list(pair)) for line, pair in enumerate(pairs))
    return text_rows(text)


def _named(table: Table, option: str | None) -> list[int]:
    """Return the columns of an option: headings or numbers from 1, with commas between them."""
    if option is None:
        return []
    headings = {heading.casefold() for heading in table.headings}
    parts = [option] if option.strip().casefold() in headings else option.split(",")
    return table.find([int(p) - 1 if p.isdecimal() and p not in headings else p for p in parts])


def _first(table: Table, words: list[str], taken: list[int]) -> list[int]:
    return [k for word in words for k in table.matching(word) if k not in taken][:1]


def _find_header(rows: list[Row], reading: Reading) -> tuple[Table, list[int]]:
    """Return the table and its columns of files. A header that names labels too is preferred."""
    found, fault = [], None
    for k, row in enumerate(rows[:50]):
        table = Table(row.cells, rows[k + 1 : k + 2])
        try:
            taken = [k for option in reading.headings().values() for k in _named(table, option)]
        except InputError as error:  # it is no fault in a title
            fault = fault or (error if _first(table, _IMAGE_WORDS, []) and row.cells[1:] else None)
            continue
        folders = [j for j, own in enumerate(table.columns) if not any(map(is_photograph, own))]
        image = _first(table, _IMAGE_WORDS, taken + folders) or _first(table, _IMAGE_WORDS, taken)
        image = sorted(_named(table, reading.image), key=lambda j: j not in folders) or image
        no_title = row.cells[1:] or reading.image or (len(rows[-1].cells) == 1 and k == 0)
        if image and no_title and not is_photograph(row.cell(image[0])):
            found.append((not _first(table, LABEL_WORDS + TAG_WORDS, image), k, image))
    if not found:
        raise fault or _headless(rows)
    _, start, image = min(found)
    table = headed_table(rows[start], rows[start + 1 :])
    exact = [heading.casefold() for heading in table.headings]
    for role, columns in [("image", image), ("label", _first(table, LABEL_WORDS, []))]:
        if any(exact.count(exact[k]) > 1 for k in columns):
            raise InputError(f"line {rows[start].line}: there are two {role} columns.")
    return table, image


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


def splits_of(table: Table) -> tuple[list[int], list[str]]:
    """Return any column of splits, by its heading or its cells, and each row's split in words."""
    for k in table.matching("istrain.*|istest"):
        names = ["train", "test"] if table.words[k] == "istest" else ["test", "train"]
        table.rewrite(k, [names[bool(is_present(cell))] for cell in table.columns[k]])
    others = (k for k, word in enumerate(table.words) if word not in LABEL_WORDS + _IMAGE_WORDS)
    few = (k for k in others if table.count(k) < 9)
    named = [k for k in few if split_levels([(x,) for x in table.values(k)])]
    found = [*named, *table.matching("split|partition")][:1]
    return found, table.columns[found[0]] if found else [""] * len(table.rows)


def listed_files(path: Path, reading: Reading) -> Iterator[tuple[Path, list[tuple[str, str]]]]:
    """Yield each row's file, with its other headings and cells. A plain list needs no header."""
    with naming_file(path):
        if not (head := list(islice(rows := table_rows(path, reading.encoding), 100))):
            raise InputError("it is empty.")
        if all(len(row.cells) == 1 and is_photograph(row.cell(0)) for row in head):
            table, image = Table([], head), [0]
        else:
            table, image = _find_header(head, Reading(reading.image))
        places = Places(table, image, Path(reading.root or path.parent), bool(reading.root))
    header = table.headings
    for row in chain((row for row in head if row.line >= table.rows[0].line), rows):
        if row.cells != header:
            with naming_file(path):
                check_widths(header or [""], [row])
                file = places.find(row)[0]
            yield file, [(h, row.cell(k)) for k, h in enumerate(header) if k != image[-1]]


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


def _refusal(sheet: Sheet, found: list[Option]) -> InputError:
    """Return the error that lists the layouts that fit, or else the likeliest columns."""
    table, tries, offers = sheet.table, list(found), ""
    texts = [k for k in sheet.free if table.ranks[k] or table.roles[k] not in ("id", "remark")]
    if not found:
        marked = [k for k in texts if sheet.is_marked([k])]
        numbers = [k for k in texts if table.is_numeric(k) or k in marked]
        most = max(len(table.rows) - 1, 10)
        texts = [k for k in texts if k not in numbers and 1 < table.count(k) <= most]
        ranks = table.ranks_over(max(texts, key=table.count), texts) if texts else []
        counts = numbers if not texts or not marked[1:] else marked
        tries += [(x, own) for x, own in [("label", ranks), ("tags", counts)] if own[1:]]
        tries += [(option, [k]) for k in (texts or numbers)[:3] for option in ["label", "tags"]]
    for option, columns in tries:
        with suppress(InputError):  # then it is no option
            gives = label_layouts.read_columns(sheet, option, columns)
            several = option == "label" or columns[1:] or any(own[1:] for own in gives.values)
            if several and len(set(map(tuple, filter(None, gives.values)))) > 1:
                listed = shlex.quote(",".join(map(table.name, columns)))
                offers += f"\n  --{option} {listed}\n    gives {gives}"
    cause = "it can be read in several ways" if found else "found no 'label' or 'tags' column"
    advice = " Add one of these (in Python, label= or tags=):" if offers else ""
    return InputError(f"{cause}. {table}{advice}{offers}")


def _join_binomials(table: Table) -> None:
    """An epithet is no species: put its genus before it."""

    def binomial(genus: str, name: str) -> str:
        is_epithet = genus[:1].isupper() and re.fullmatch(r"[a-z.-]+", name)
        return f"{genus.capitalize()} {name}" if is_epithet else name

    for j, k in product(table.matching("genus")[:1], table.matching("species|.*epithet")[:1]):
        table.rewrite(k, map(binomial, table.columns[j], table.columns[k]))


def _labelling(sheet: Sheet, label: list[int], tags: list[int], ours: bool) -> Labelling:
    """Read the columns that the user named, or else those of the only likely reading.

    In a table that is `ours`, from a review, NA is always a name.
    """
    _join_binomials(sheet.table)
    lines, checked = [rows[0].line for rows in sheet.images], _drop_absent(sheet, label + tags)
    options = [("label", label) if label else ("tags", tags)]
    if not (label or tags) and len(options := label_layouts.likely_options(sheet, checked)) != 1:
        raise _refusal(sheet, options)
    [(option, columns)] = options
    for k in [] if ours or (columns[1:] and sheet.is_marked(columns)) else columns:
        if sum(rows[0].cell(k) == "NA" for rows in sheet.images if rows) > 1:
            sheet.table.blank_na(k)
    found = label_layouts.read_columns(sheet, option, columns, named=bool(label or tags))
    names = ((x, 0 if found.tagged else k) for own in found.values for k, x in enumerate(own))
    warn_of_spellings("spelled in several ways", names)
    blank = [line for line, own in zip(lines, found.values, strict=True) if not own]
    if blank and not found.tagged:
        if len(blank) == len(lines):
            raise InputError(f"line {blank[0]} has no label, nor has any other. Try --label.")
        skipped = f"skipped {len(blank)} of {len(lines)} photographs, whose label is blank or NA"
        warnings.warn(f"{skipped}; the first is on line {blank[0]}.", stacklevel=1)
    return found


def _picked_column(rows: list[Row]) -> int | None:
    """Return the column that says how `review` chose each photograph, if the table is from it."""
    if "picked" not in (headings := rows[0].cells) or not {"label", "tags"} & {*headings}:
        return None
    k = headings.index("picked")
    return k if any(row.cell(k) in [*PICKS, "audit"] for row in rows) else None


def read_label_table(
    source: Path | list[Row], reading: Reading
) -> tuple[list[Path], Labelling, list[str] | None]:
    """Return the files, their labels and their groups, from a file or the rows of a DataFrame."""
    name, home = (source, source.parent) if isinstance(source, Path) else ("The DataFrame", Path())
    with naming_file(name):
        stream = table_rows(source, reading.encoding) if isinstance(source, Path) else source
        if (picked := _picked_column(rows := tidy_rows(stream))) is not None:
            k, kind = next((k, x) for k, x in enumerate(rows[0].cells) if x in ("label", "tags"))
            if not (rows := [row for row in rows if row.cell(k)])[1:]:
                raise InputError("no answer in it is confirmed. Label on its page, and save that.")
            reading = Reading("image", group=reading.group, lenient=reading.lenient)
            reading = reading._replace(**{kind: kind}, separator=",;|")  # type: ignore[arg-type]
        table, image = _find_header(rows, reading)
        _, label, tags, group = (_named(table, x) for x in reading.headings().values())
        split, splits = splits_of(table)
        if picked is None and not {*split} & {*label, *tags, *group}:
            kept = in_split(splits, reading, "it")
            table = table if all(kept) else Table(table.headings, list(compress(table.rows, kept)))
        places = Places(table, image, Path(reading.root or home), bool(reading.root))
        images = places.gather(table, reading.lenient)
        free = [k for k in range(len(table.headings)) if k not in image + group + split]
        free = free if picked is None else label + tags
        sheet = Sheet(table, list(images.values()), free, reading.separator)
        found = _labelling(sheet, label, tags, ours=picked is not None)
    group = group or _first(table, ["group", "groupid"], [*image, *found.columns])
    files = [file for file, own in zip(images, found.values, strict=True) if own or found.tagged]
    found = found._replace(values=[own for own in found.values if own or found.tagged])
    if picked is not None:
        found = found._replace(picked=[images[file][0].cell(picked) for file in files])
    used = {*range(table.width)} - {*sheet.free} | {*found.columns, *group, *places.columns}
    log.info(f"{name} has {len(files):,} photographs with {found}{not_used(table.others(used))}")
    # A photograph with a blank group is a group of its own.
    groups = ["/".join(images[file][0].filled(group)) or str(file) for file in files]
    return files, found, groups if group else None
