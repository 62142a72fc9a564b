"""Walking a folder, and replacing a file atomically."""

import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, cast

from .._core.options import try_writing
from .._core.types import FilePath
from ..errors import InputError

CLUTTER = re.compile(  # what systems and file servers add, such as recycle bins and snapshots
    r"(?i)__MACOSX|__pycache__|@eaDir|@__thumb|[$#@](recycle(\.bin)?|(recently-)?snapshot)|recycler"
    r"|System Volume Information|Network Trash Folder|lost\+found|Thumbs\.db|desktop\.ini"
)
UNSURE, UNKNOWN = "_unsure", "_unknown"  # the folders of a review that are no classes


def walk_folder(top: FilePath) -> Iterator[tuple[tuple[str, ...], Iterator[Path]]]:
    """Yield each visible folder as the names that lead to it from `top`, with its visible files."""
    pending: list[tuple[tuple[str, ...], frozenset[Path]]] = [((), frozenset())]
    while pending:
        names, above = pending.pop()
        folder = Path(top, *names)
        real = folder.resolve()
        if real in above:
            raise InputError(f"{folder} is a link to a folder that contains it.")
        with os.scandir(folder) as entries:  # names only, since a folder may hold a million
            files, folders = list[str](), list[str]()
            for entry in entries:
                if not entry.name.startswith(".") and not CLUTTER.fullmatch(entry.name):
                    (folders if entry.is_dir() else files).append(entry.name)
        yield names, map(folder.joinpath, sorted(files))
        pending += [((*names, name), above | {real}) for name in sorted(folders, reverse=True)]


def class_folders(top: FilePath) -> list[tuple[str, ...]]:
    """Return the names that lead to each folder under `top` that stands for a node."""
    found = (names for names, _ in walk_folder(top) if names and names[0] not in (UNSURE, UNKNOWN))
    return sorted({tuple(name.strip() for name in names) for names in found})


def folder_name(label: str) -> str:
    """Return the label with what some system forbids written as in a URL, for `unquote`."""
    devices = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", label, re.IGNORECASE)
    first = "|^." if devices or CLUTTER.fullmatch(label) or label in (UNSURE, UNKNOWN) else ""
    unsafe = r'[<>:"/\\|?*\x00-\x1f]|%(?=[\dA-Fa-f]{2})|^[.\s]|[.\s]$' + first
    name = re.sub(unsafe, lambda found: "%" + found[0].encode().hex("%").upper(), label)
    if not 0 < len(os.fsencode(name)) <= 255:
        raise InputError(f"The label {label!r} is too long, or too short, to name a folder.")
    return name


def is_stream(path: FilePath) -> bool:
    """Whether `path` is a device, a pipe, or a name like /dev/stdout for a file that is open."""
    link = Path(path)
    if not link.exists() or link.is_dir():
        return False
    while not re.fullmatch(r"/dev/fd|/proc/.*/fd", str(link.parent.resolve())):
        if not link.is_symlink():
            return not link.is_file()
        link = link.parent / link.readlink()
    return True


def check_destination(path: FilePath) -> None:
    """Refuse a path where no file can be made, so that a long job can fail before it starts."""
    file, folder = Path(path), Path(path).parent
    if file.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if is_stream(path):
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: the folder {folder} does not exist.")
    if file.exists() and not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only.")
    try:
        try_writing(file.resolve().parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror} in {folder}.") from None


def open_draft(draft: Path, target: Path, mode: str) -> BinaryIO:
    """Open a file that is to replace `target`, and so must be no less private."""
    permissions = target.stat().st_mode & 0o777 if target.exists() else 0o666
    return cast(BinaryIO, open(draft, mode, opener=partial(os.open, mode=permissions)))


def put_in_place(draft: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, draft)
        with suppress(OSError, AttributeError):  # only root may, and not on Windows
            os.chown(draft, target.stat().st_uid, target.stat().st_gid)
    draft.replace(target)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block finishes."""
    check_destination(path)
    target = Path(path).resolve()
    draft = target.with_name(f".hiersim-{secrets.token_hex(6)}.part")
    try:
        with open_draft(draft, target, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        put_in_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@lru_cache(2**15)
def _file_sha256(path: FilePath, *_version: int) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def file_sha256(path: FilePath) -> bytes:
    """Return a file's digest. It is read once, unless it is so new that its times prove nothing."""
    found = Path(path).stat()
    fresh = time.time() - max(found.st_mtime, found.st_ctime) < 3
    version = found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return _file_sha256.__wrapped__(path) if fresh else _file_sha256(str(path), *version)
