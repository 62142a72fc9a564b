"""Standard streams that lose no result, and whose messages cannot end a run."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


@contextmanager
def safe_streams() -> Iterator[None]:
    """Streams that a caller has replaced, as a test does, are left alone."""
    with ExitStack() as stack:
        out, err = sys.stdout, sys.stderr
        if out is sys.__stdout__:
            number = out.fileno() if out else os.open(os.devnull, os.O_RDONLY)
            raw, encoding = io.FileIO(number, "w", closefd=False), out.encoding if out else None
            text = io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace")
            stack.enter_context(redirect_stdout(text))
            stack.callback(raw.close)  # so that what could not be written is not tried again
        if err is sys.__stderr__:
            number = err.fileno() if err else os.open(os.devnull, os.O_WRONLY)
            lossy, encoding = _Forgiving(number, "w", closefd=False), err.encoding if err else None
            notes = io.TextIOWrapper(lossy, encoding, "backslashreplace", write_through=True)
            stack.enter_context(redirect_stderr(notes))
        yield
