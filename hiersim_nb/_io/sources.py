"""The options by which photographs and labels are read, what is found, and the choice of split."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from .._core.messages import log, quote_some
from .._core.trees import loosely
from .._core.types import FilePath
from ..errors import InputError

_SPLITS = {
    "train": "train|training|trainval",
    "test": "test|testing",
    "holdout": "hold ?out|held ?out|eval|evaluation",
    "val": "val|valid|validation|dev",
}


FOR_TESTING = "test", "holdout", "val"


class Reading(NamedTuple):
    """How files are read: the options of `read_dataset`, and then those of `Taxonomy.read`."""

    image: str | None = None
    label: str | None = None
    tags: str | None = None
    group: str | None = None
    separator: str | None = None
    encoding: str | None = None
    folders: str | None = None
    split: str | None = None
    root: FilePath | None = None
    format: str | None = None
    columns: Sequence[str | int] | None = None
    names: FilePath | None = None
    lenient: bool = False  # whether some files that a table lists may be missing
    keywords: bool = True  # whether a folder may be recognised as one of keyworded photographs
    purpose: Sequence[str] = ("train",)  # without `split`, the first of these that is there

    def headings(self) -> dict[str, str | None]:
        """Return the options that name columns of a table."""
        return {"image": self.image, "label": self.label, "tags": self.tags, "group": self.group}


class Labelling(NamedTuple):
    """The labels of a folder or a table."""

    what: str  # the layout, in words
    tagged: bool
    values: list[list[str]]  # for each photograph its tags, or else the path to its class
    columns: Sequence[int] = ()  # those that they came from
    common: Mapping[str, str] = {}  # the classes' common names
    ranks: Sequence[tuple[str, str]] = ()  # names, each with the heading of its rank
    picked: Sequence[str] = ()  # in the table of a review, how each photograph was chosen

    def __str__(self) -> str:
        tags = (tag for own in self.values for tag in own)
        ends = tags if self.tagged else (tuple(path) for path in self.values if path)
        names = [end if self.tagged else end[-1] for end in dict.fromkeys(ends)]
        kind = "tags" if self.tagged else "classes"
        return f"{self.what}: {len(names):,} {kind}, such as {quote_some(names[:3])}"


def split_kind(name: str) -> str:
    """Return "train" for a name such as `Training`, `set_train` or `train2017`, and so on."""
    words = loosely(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d]+", " ", name))
    return next(
        (kind for kind, own in _SPLITS.items() if re.search(rf"\b({own})(set)?\b", words)), ""
    )


def split_levels(folders: list[tuple[str, ...]]) -> list[int]:
    """Return the levels at which most folders are splits, and of several kinds."""
    kinds = ([split_kind(x) for x in set(level) if x] for level in zip_longest(*folders))
    return [k for k, own in enumerate(kinds) if len({*own} - {""}) > max(1, own.count(""))]


def in_split(splits: list[str], reading: Reading, source: object) -> list[bool]:
    """Return whether each photograph is in the split that was named, or else suits the purpose."""
    kinds = {name: split_kind(name) for name in sorted(set(splits))}
    wanted = [reading.split] if reading.split else reading.purpose
    if wanted[0] == "all" or (len(kinds) < 2 and not reading.split):
        return [True] * len(splits)
    if not any(kinds):
        raise InputError(f"{source} has no splits. Leave out split= (--split).")
    alike = ([x for x in kinds if name.lower() in (x.lower(), kinds[x])] for name in wanted)
    if not (chosen := next(filter(None, alike), [])):
        found = quote_some(kinds, 9)
        raise InputError(f"{source} has the splits {found}. Give split= (--split) one, or all.")
    kept = [name in chosen for name in splits]
    log.info(f"{source}: took the split {quote_some(chosen)}, {sum(kept):,} of {len(kept):,}.")
    return kept
