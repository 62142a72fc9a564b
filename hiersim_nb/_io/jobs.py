"""A table that is written batch by batch, with a journal from which it can be finished."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from .._core.arrays import FilePath
from .._core.messages import log
from ..errors import InputError
from .files import check_destination, is_stream, open_draft, put_in_place


class _Progress(NamedTuple):
    done: int = 0  # items, with those that were skipped
    skipped: int = 0
    size: int = 0  # of the rows, in bytes
    checksum: int = 0


class Job:
    def __init__(self, journal: sqlite3.Connection, file: BinaryIO, durable: bool) -> None:
        self.journal, self.file, self.durable = journal, file, durable
        self.progress = _progress(journal)
        [self.total] = journal.execute("SELECT count(*) FROM items").fetchone()

    def batches(self, size: int) -> Iterator[list[Any]]:
        """Yield the items that are left. Each batch must be written before the next."""
        query = "SELECT item FROM items WHERE rowid > ? ORDER BY rowid LIMIT ?"
        while rows := self.journal.execute(query, (self.progress.done, size)).fetchall():
            yield [json.loads(item) for [item] in rows]

    def write(self, rows: bytes, items: int, skipped: int) -> None:
        """Add the rows of this many `items`. `skipped` counts from the start of the job."""
        self.file.write(rows)
        self.file.flush()
        if self.durable:
            os.fsync(self.file.fileno())
        done, _, size, checksum = self.progress
        new = _Progress(done + items, skipped, size + len(rows), zlib.crc32(rows, checksum))
        self.journal.execute("UPDATE job SET progress = ?", [json.dumps([*new, _seal(new)])])
        self.progress = new


def _seal(progress: _Progress) -> int:
    return zlib.crc32(json.dumps(progress).encode())


def _progress(journal: sqlite3.Connection) -> _Progress:
    found = journal.execute("SELECT progress FROM job").fetchone()
    numbers = json.loads(found[0]) if found else []
    progress = _Progress(*numbers[:4])
    if numbers[4:] not in ([], [_seal(progress)]):
        raise ValueError("its count of rows fails its checksum")
    return progress


def _start(journal: sqlite3.Connection, settings: dict[str, Any], items: Iterable[Any]) -> None:
    with journal:
        journal.executescript("BEGIN; DELETE FROM job; DELETE FROM items")
        journal.executemany("INSERT INTO items VALUES (?)", ([json.dumps(x)] for x in items))
        journal.execute("INSERT INTO job VALUES (?, '[]')", [json.dumps(settings)])


def _difference(
    journal: sqlite3.Connection,
    settings: dict[str, Any],
    items: Iterable[Any],
    gone: Callable[[Any], bool],
) -> str:
    """Return what differs from the journal's job, if anything does."""
    before = json.loads(journal.execute("SELECT settings FROM job").fetchone()[0])
    changed = [key for key in settings if json.dumps(settings[key]) != json.dumps(before.get(key))]
    if changed:
        return ", ".join(changed)
    listed = (json.dumps(item) for item in items if not gone(item))
    with closing(journal.execute("SELECT item FROM items ORDER BY rowid")) as rows:
        begun = (item for [item] in rows if not gone(json.loads(item)))
        return "inputs" if any(a != b for a, b in zip_longest(listed, begun)) else ""


def _is_intact(part: Path, progress: _Progress) -> bool:
    checksum, left = 0, progress.size
    with suppress(FileNotFoundError), part.open("rb") as file:
        while data := file.read(min(left, 2**20)):
            checksum, left = zlib.crc32(data, checksum), left - len(data)
    return not left and checksum == progress.checksum


def _check_sound(journal: sqlite3.Connection) -> None:
    """Read all that a job will read, so that damage shows now."""
    if (fault := journal.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
        raise ValueError(fault)
    for [text] in journal.execute("SELECT settings FROM job UNION ALL SELECT item FROM items"):
        json.loads(text)
    _progress(journal)


@contextmanager
def _journal(path: Path | None) -> Iterator[sqlite3.Connection]:
    """Open and lock a journal. Without a path it is temporary."""
    name = f"the journal {path or 'of this job'}"
    try:
        with closing(sqlite3.connect(path or "", timeout=1, isolation_level=None)) as journal:
            try:
                journal.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
                    "CREATE TABLE IF NOT EXISTS job (settings, progress); "
                    "CREATE TABLE IF NOT EXISTS items (item); COMMIT"
                )
                _check_sound(journal)
            except (sqlite3.Error, ValueError, TypeError) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise InputError(
                        f"Another run is writing this table: {path} is locked."
                    ) from None
                raise OSError(
                    f"Cannot read {name}: {error}. If it is damaged, delete it and start anew."
                ) from error
            yield journal
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep {name}: {error}.") from error


@contextmanager
def _streamed(out: Any, settings: dict[str, Any], items: Iterable[Any]) -> Iterator[Job]:
    with _journal(None) as journal, ExitStack() as stack:
        _start(journal, settings, items)
        file = out if hasattr(out, "write") else stack.enter_context(Path(out).open("ab"))
        yield Job(journal, file, durable=False)


@contextmanager
def open_job(
    out: FilePath | BinaryIO,
    settings: dict[str, Any],
    items: Iterable[Any],
    resume: bool,
    gone: Callable[[Any], bool],
) -> Iterator[Job]:
    """Open the job that writes `out`. Its settings and items must be fit for JSON."""
    if not isinstance(out, str | os.PathLike) or is_stream(out):
        if resume:
            raise InputError("resume= (--resume) needs a file to go on with: give --out FILE.")
        with _streamed(out, settings, items) as job:
            yield job
        return
    check_destination(out)
    target = Path(out).resolve()
    part, notes = (target.with_name(target.name + end) for end in [".part", ".part.job"])
    with ExitStack() as afterwards, _journal(notes) as journal:
        try:
            progress = _progress(journal)
            if resume and progress.size and _is_intact(part, progress):
                if difference := _difference(journal, settings, items, gone):
                    raise InputError(
                        f"Cannot resume {out}: the run that began it had another choice of "
                        f"{difference}. Repeat that command, or leave out --resume to start anew."
                    )
                log.info(f"Resuming {out} after {progress.done:,} photographs.")
            else:
                if resume or progress.size:
                    log.info(f"Starting {out} anew{': there is nothing to resume' * resume}.")
                _start(journal, settings, items)
                part.unlink(missing_ok=True)
            with open_draft(part, target, "ab") as file:
                file.truncate(_progress(journal).size)
                yield Job(journal, file, durable=True)
            put_in_place(part, target)
        finally:
            if not (part.exists() and _progress(journal).size):  # it is whole, or never began
                part.unlink(missing_ok=True)
                afterwards.callback(notes.unlink, missing_ok=True)
