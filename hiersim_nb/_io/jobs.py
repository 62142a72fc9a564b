"""A table that is written batch by batch, with a journal from which it can be finished.

`a.csv` grows as `a.csv.part`. The SQLite journal `a.csv.part.job` holds the settings, the items and
the progress, and locks out a second run. Rows reach the disk before the journal counts them.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from .._core.messages import log
from .._core.types import FilePath
from ..errors import InputError
from .files import check_destination, is_stream, open_draft, put_in_place

_Item: TypeAlias = Any  # whatever JSON can hold


class _Progress(NamedTuple):
    done: int = 0  # items, with those that were skipped
    skipped: int = 0
    size: int = 0  # of the rows, in bytes
    checksum: int = 0

    def sealed(self) -> str:
        return json.dumps([*self, zlib.crc32(json.dumps(self).encode())])


def _progress(journal: sqlite3.Connection) -> _Progress:
    [text] = journal.execute("SELECT progress FROM job").fetchone() or [""]
    progress = _Progress(*json.loads(text or "[]")[:4])
    if text and progress.sealed() != text:
        raise sqlite3.DatabaseError("its count of rows fails its checksum")
    return progress


class Job:
    def __init__(self, journal: sqlite3.Connection, file: BinaryIO, durable: bool) -> None:
        self.journal, self.file, self.durable = journal, file, durable
        self.progress = _progress(journal)
        [self.total] = journal.execute("SELECT count(*) FROM items").fetchone()

    def batches(self, size: int) -> Iterator[list[_Item]]:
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
        self.journal.execute("UPDATE job SET progress = ?", [new.sealed()])
        self.progress = new


def _start(journal: sqlite3.Connection, settings: object, items: Iterable[_Item]) -> None:
    with journal:
        journal.executescript("BEGIN; DELETE FROM job; DELETE FROM items")
        journal.executemany("INSERT INTO items VALUES (?)", ([json.dumps(x)] for x in items))
        journal.execute("INSERT INTO job VALUES (?, '')", [json.dumps(settings)])


def _is_intact(part: Path, progress: _Progress) -> bool:
    checksum, left = 0, progress.size
    with part.open("rb") as file:
        while data := file.read(min(left, 2**20)):
            checksum, left = zlib.crc32(data, checksum), left - len(data)
    return not left and checksum == progress.checksum


@contextmanager
def _journal(path: Path | None) -> Iterator[sqlite3.Connection]:
    """Open and lock a journal. Without a path it is temporary."""
    try:
        with closing(sqlite3.connect(path or "", timeout=1, isolation_level=None)) as journal:
            journal.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
                "CREATE TABLE IF NOT EXISTS job (settings, progress); "
                "CREATE TABLE IF NOT EXISTS items (item); COMMIT"
            )
            yield journal
    except (sqlite3.Error, json.JSONDecodeError) as error:
        if "database is locked" in str(error):
            raise InputError(f"Another run is writing this table: {path} is locked.") from None
        cause = f"Cannot use the journal {path or 'of this job'}: {error}."
        raise OSError(f"{cause} If it is damaged, delete it and start anew.") from error


@contextmanager
def open_job(
    out: FilePath | BinaryIO,
    settings: Mapping[str, object],
    items: Iterable[_Item],
    resume: bool,
    gone: Callable[[_Item], bool],
) -> Iterator[Job]:
    """Open the job that writes `out`. It resumes only with the same items, but for those `gone`."""
    if not isinstance(out, str | os.PathLike) or is_stream(out):
        if resume:
            raise InputError("resume= (--resume) needs a file to go on with: give --out FILE.")
        with _journal(None) as journal, ExitStack() as stack:
            _start(journal, settings, items)
            if isinstance(out, str | os.PathLike):
                out = stack.enter_context(Path(out).open("ab"))
            yield Job(journal, out, durable=False)
        return
    check_destination(out)
    target = Path(out).resolve()
    part, notes = (target.with_name(target.name + end) for end in [".part", ".part.job"])
    with ExitStack() as afterwards, _journal(notes) as journal:
        try:
            progress = _progress(journal)
            if resume and progress.size and part.exists() and _is_intact(part, progress):
                old = json.loads(journal.execute("SELECT settings FROM job").fetchone()[0])
                changed = [k for k in settings if json.dumps(settings[k]) != json.dumps(old.get(k))]
                listed = (json.dumps(item) for item in items if not gone(item))
                with closing(journal.execute("SELECT item FROM items ORDER BY rowid")) as rows:
                    begun = (item for [item] in rows if not gone(json.loads(item)))
                    if changed or any(a != b for a, b in zip_longest(listed, begun)):
                        raise InputError(
                            f"Cannot resume {out}: the run that began it had another choice of "
                            f"{', '.join(changed) or 'inputs'}. Repeat that command, or leave out "
                            "--resume to start anew."
                        )
                log.info(f"Resuming {out} after {progress.done:,} photographs.")
            else:
                if resume or progress.size:
                    cause = ": there is nothing to resume" if resume else ""
                    log.info(f"Starting {out} anew{cause}.")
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
