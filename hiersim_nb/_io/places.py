"""Finding the photograph that a table's row names."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path

from .._core.messages import quote_some
from ..errors import InputError
from .columns import Table
from .images import is_photograph
from .tables import Row

_FOLDERS = r"(sub|relative|image|file)?(folder|dir|directory|path)(name)?"


class Places:
    """Finds the rows' files. Their names are in the `columns`, perhaps after a column of folders.

    Paths start from `home`, or else from the folder above it, or else from those in it.
    """

    def __init__(self, table: Table, columns: list[int], home: Path, fixed: bool) -> None:
        self.home, self.listing = home, lru_cache(1000)(self._by_stem)
        some, named = table.rows[:: 1 + len(table.rows) // 50], table.matching(_FOLDERS)
        self.named = [k for k in named if k not in columns]
        others = [k for k in range(table.width) if k not in columns + named and not columns[1:]]
        ways = [*([k, *columns] for k in self.named), columns, *([k, *columns] for k in others)]
        for step in [0] if fixed else [0, -1, 1]:
            self.step = step
            found = [{file for row in some for file in self._files(row, way)} for way in ways]
            if any(found):
                self.columns = ways[found.index(max(found, key=len))]
                return
        self.step, self.columns = 0, columns

    def _starts(self, name: str) -> list[Path]:
        if self.step == 1:
            return self._holders.get(unicodedata.normalize("NFC", name.split("/")[0]), [])
        return [Path(os.path.normpath(self.home / "..")) if self.step else self.home]

    @cached_property
    def _holders(self) -> dict[str, list[Path]]:
        found = defaultdict[str, list[Path]](list)
        for path in sorted(self.home.glob("[!.]*/*")):
            for name in {path.name, path.stem}:
                found[unicodedata.normalize("NFC", name)] += [path.parent]
        return found

    @staticmethod
    def _by_stem(folder: Path) -> dict[str, list[Path]]:
        found = defaultdict[str, list[Path]](list)
        for file in sorted(folder.iterdir()) if os.path.isdir(folder) else []:  # noqa: PTH112
            found[file.stem] += [file] if is_photograph(file) else []
        return found

    def _files(self, row: Row, columns: list[int]) -> list[Path]:
        name, found = "/".join(row.filled(columns)).replace("\\", "/"), list[Path]()
        # macOS spells accents differently from most editors.
        forms = dict.fromkeys([name, *(unicodedata.normalize(x, name) for x in ("NFC", "NFD"))])
        for start in self._starts(name):
            paths = [start / form for form in forms]
            whole = list(filter(os.path.isfile, paths))[:1]  # Path's own raises on a long name
            by_stem = (self.listing(path.parent).get(path.name) for path in paths)
            found += whole or next(filter(None, by_stem), [])
        return found

    def find(self, row: Row) -> tuple[Path, bool]:
        """Return the row's file, and whether that exists."""
        if not row.cell(self.columns[-1]):
            raise InputError(f"line {row.line} has no image.")
        name = "/".join(row.filled(self.columns)).replace("\\", "/")
        if (candidates := self._files(row, self.columns))[1:]:
            raise InputError(f"line {row.line}: {name!r} may be any of {quote_some(candidates)}.")
        return (candidates[0], True) if candidates else (self.home / name, False)

    def gather(self, table: Table, lenient: bool) -> dict[Path, list[Row]]:
        """Return the rows by file. If `lenient`, some of the files may be missing."""
        lenient = lenient and any(self.find(row)[1] for row in table.rows)
        found, spellings = defaultdict[Path, list[Row]](list), dict[str, Path]()
        for row in table.rows:
            file, exists = self.find(row)
            if not (exists or lenient):
                raise InputError(
                    f"line {row.line}: there is no file {str(file)[:700]}. Paths start from the "
                    "table's folder, or from root= (--root). Name their columns with --image."
                )
            (own := found[spellings.setdefault(os.path.abspath(file), file)]).append(row)  # noqa: PTH100
            for k in (k for k in self.named if k not in self.columns):
                if row.cell(k) != own[0].cell(k):
                    places = f"lines {own[0].line} and {row.line} differ in {table.name(k)!r}"
                    raise InputError(f"{places}, but only {file} is found. Give root= (--root).")
        return found
