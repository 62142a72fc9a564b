"""Reader of class folders, whose levels may also be groups or splits."""

import re
import warnings
from collections import Counter
from itertools import chain, compress, repeat, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

from .._core.messages import log, not_used, quote_some
from .._core.options import check_choice
from .._core.trees import loosely
from ..errors import InputError
from .files import CLUTTER, UNKNOWN, UNSURE, class_folders
from .images import find_photographs
from .keywords import is_library, keyworded
from .sources import Labelling, Reading, in_split, split_kind, split_levels

_Names: TypeAlias = tuple[str, ...]  # those that lead to a folder
_NO_TAXON = re.compile(  # a date, or a numbered place or series
    r"(?i)(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(\D.*)?|(site|station|location|cam|camera|trap"
    r"|deployment|session|visit|day|batch|fold|seq|sequence|burst|event|video|clip)[-_ ]?\d+"
)


def _cells(names: _Names, roles: list[str]) -> dict[str, _Names]:
    """Sort the names by role. Below the last role, ranks go on, and all else is skipped."""
    every = chain(roles, repeat("rank" if roles[-1] == "rank" else "skip"))
    found = dict.fromkeys(["rank", "group", "split", "skip"], _Names())
    for name, role in zip(names, every, strict=False):
        found["rank" if role == "label" else role] += (name.strip(),)
    return found


def folder_cells(names: _Names, reading: Reading) -> dict[str, Any]:
    """Return the group and the split that a photograph's folders give it, if it has any."""
    if not reading.folders:
        return {"split": next(filter(split_kind, names), "")} if reading.split else {}
    found = _cells(names, _given_roles(reading.folders))
    return {role: "/".join(found[role]) for role in ["group", "split"] if found[role]}


def _given_roles(folders: str) -> list[str]:
    for role in (roles := [role.strip().lower() for role in folders.split(",")]):
        check_choice("Each of folders", role, ["rank", "label", "group", "split", "skip"])
    return roles


def _refusal(doubt: str, folders: list[_Names], roles: list[str]) -> InputError:
    """Offer each level as the classes, then the levels below the first as ranks, and then all."""
    levels = [k for k, role in enumerate(roles) if role == "rank"]
    n, offers = len(levels), ""
    ways = [["label" if k == j else "group" for k in range(n)] for j in reversed(range(n))]
    ways += [["group", *["rank"] * (n - 1)]] if n > 2 else []
    for way in [*ways, [*["rank"] * (n - 1), "label"]]:
        own = [dict(zip(levels, way, strict=True)).get(k, role) for k, role in enumerate(roles)]
        classes = sorted({_cells(names, own)["rank"] for names in folders if names[levels[-1] :]})
        if len({path[-1] for path in classes}) > 1:
            found = Labelling("gives", False, list(map(list, classes)))
            offers += f"\n  --folders {','.join(own)}\n    {found}"
    advice = "Say what each level is with --folders (in Python, folders=)."
    return InputError(f"{doubt}, which may be sites or such. {advice}{offers}")


def _roles(top: Path, folders: list[_Names]) -> list[str]:
    """Return each level's role, unless some folders may be sites, dates or such."""
    splits = split_levels(folders)
    roles = ["split" if k in splits else "rank" for k in range(max(map(len, folders)))]
    paths = {_cells(names, roles)["rank"] for names in folders}
    for depth in range(roles.count("rank"), 1, -1):
        counts = Counter((path[:-2], loosely(path[-1])) for path in paths if len(path) == depth)
        if repeats := counts.total() - len(counts):
            doubt = f"{top} has {counts.most_common(1)[0][0][1]!r} under several folders"
            if repeats >= max(min(2, len(counts)), counts.total() / 10):
                raise _refusal(doubt, folders, roles)
            warnings.warn(f"{doubt}. If those are sites or such, give --folders.", stacklevel=1)
    for level in zip_longest(*paths) if roles.count("rank") > 1 else []:
        if (names := sorted({*level} - {None}))[1:] and all(map(_NO_TAXON.fullmatch, names)):
            raise _refusal(f"{top} has the folders {quote_some(names, 3)}", folders, roles)
    return roles


def read_folders(
    top: Path, reading: Reading
) -> tuple[list[Path], Labelling, list[str] | None, list[_Names]]:
    """Return the files, their labels and groups, and the paths of all the classes."""
    found = list(find_photographs(top))
    if reading.tags or (reading.keywords and not reading.folders and is_library(top, found)):
        splits = [folder_cells(names, reading).get("split", "") for names, _ in found]
        tags = keyworded(top, list(compress((f for _, f in found), in_split(splits, reading, top))))
        return list(tags), Labelling("keywords", True, list(tags.values())), None, []
    if aside := [names[0] for names, _ in found if names[:1] in [(UNSURE,), (UNKNOWN,)]]:
        message = f"Left out {len(aside)} photographs in {quote_some(sorted(set(aside)))}."
        warnings.warn(f"{message} To use them, move them to their classes' folders.", stacklevel=3)
    folders = class_folders(top)
    roles = _given_roles(reading.folders) if reading.folders else _roles(top, folders or [("",)])
    found = [(names, file) for names, file in found if names[:1] not in [(UNSURE,), (UNKNOWN,)]]
    cells = {names: _cells(names, roles) for names in {*folders, *(names for names, _ in found)}}
    splits = ["/".join(cells[names]["split"]) for names, _ in found]
    found = list(compress(found, in_split(splits, reading, top)))
    if not (files := {file: cells[names] for names, file in found if cells[names]["rank"]}):
        raise InputError(
            f"Put the photographs of {top} in a folder for each class, or give a table. "
            "None has keywords, apart from any that predict --xmp wrote."
        )
    if loose := [file.name for _, file in found if file not in files]:
        warnings.warn(f"In no class folder, and so left out: {quote_some(loose)}.", stacklevel=3)
    taken = {own["split"] for own in files.values()}
    paths = sorted({own["rank"] for own in cells.values() if own["split"] in taken} - {()})
    used = {own["rank"][: k + 1] for own in files.values() for k in range(len(own["rank"]))}
    if empty := ["/".join(path) for path in paths if path not in used]:
        message = "Folders without photographs, which still count in the tree"
        warnings.warn(f"{message}: {quote_some(empty)}.", stacklevel=3)
    labelling = Labelling("in class folders", False, [list(own["rank"]) for own in files.values()])
    clutter = sorted(x.name for x in top.iterdir() if x.is_dir() and CLUTTER.fullmatch(x.name))
    log.info(f"{top} has {len(files):,} photographs {labelling}{not_used(clutter)}")
    groups = ["/".join(own["group"]) for own in files.values()] if "group" in roles else None
    return list(files), labelling, groups, paths
