"""Tasks on a Dask cluster."""

import io
import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
from joblib import parallel_config
from joblib.parallel import get_active_backend

_LARGE = 2**20  # bytes


def _pack(value: Any, large: dict[int, Any] | None) -> bytes:
    """Pickle `value`, but move its large arrays into `large`, if that is given."""
    import cloudpickle

    base: Any = cloudpickle.Pickler

    class Packer(base):
        def persistent_id(self, item: Any) -> int | None:
            if large is None or not isinstance(item, np.ndarray) or item.nbytes < _LARGE:
                return None
            large[id(item)] = item
            return id(item)

    Packer(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _unpack(data: bytes, large: dict[int, Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return large[key]

    return Unpacker(io.BytesIO(data)).load()


_on_worker = ContextVar("within a task of a cluster", default=False)
on_worker = _on_worker.get


def _run_packed(function: bytes, task: bytes, keys: list[int], arrays: list[Any]) -> Any:
    large = dict(zip(keys, arrays, strict=True))
    token = _on_worker.set(True)
    try:
        return _unpack(function, large)(*_unpack(task, large))
    finally:
        _on_worker.reset(token)


_PATIENCE = 60  # seconds


def wait_until(client: Any, ready: Callable[[], Any]) -> None:
    """Call `ready`, which should take about a second, until it returns something true."""
    deadline = None
    while client.status == "running":
        if ready():
            return
        try:
            workers = client.nthreads()
        except OSError:
            break
        if workers:
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + _PATIENCE
            message = f"The Dask cluster has no worker. Waiting {_PATIENCE} seconds for one."
            warnings.warn(message, stacklevel=1)
        elif time.monotonic() > deadline:
            raise ConnectionError(f"The Dask cluster had no worker for {_PATIENCE} seconds.")
    raise ConnectionError("The Dask scheduler is lost.")


def finished(client: Any, future: Any) -> Any:
    """Return the `future` once it has its result, or else raise its error."""
    from distributed import KilledWorker, wait

    def ready() -> bool:
        with suppress(TimeoutError, CancelledError):
            wait(future, timeout=1)
        return bool(future.done())

    wait_until(client, ready)
    if future.cancelled():
        raise ConnectionError("The Dask scheduler is lost, or has cancelled the work.")
    if isinstance(error := future.exception(), KilledWorker):
        raise ChildProcessError(f"The Dask cluster gave up a task: {error}") from error
    if error:
        raise error
    return future


def result_of(client: Any, future: Any) -> Any:
    """A result is lost with its worker, so fetching it may mean waiting again."""
    seconds = 5
    while True:
        with suppress(TimeoutError, CancelledError):
            return finished(client, future).result(timeout=seconds)
        seconds *= 2  # or it is large


def dask_backend() -> Any:
    """Return joblib's active back end if that is Dask, else None."""
    backend = get_active_backend()[0]
    return backend if type(backend).__name__ == "DaskDistributedBackend" else None


def on_cluster(
    backend: Any, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Yield `function(*task)` in order. The tasks of a list may share large arrays."""
    import dask

    client, large, running = backend.client, dict[int, Any](), deque[Any]()
    code, listed = _pack(function, large), isinstance(tasks, Sequence)
    packed = [_pack(task, large) for task in tasks] if listed else (_pack(t, None) for t in tasks)
    wait_until(client, lambda: True)
    ahead, options = 2 * sum(client.nthreads().values()) + 4, backend.submit_kwargs
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        arrays = [client.submit(np.asarray, x, pure=False) for x in large.values()]
        for task in packed:
            arguments = code, task, list(large), arrays
            running.append(client.submit(_run_packed, *arguments, **{"pure": False} | options))
            if len(running) >= ahead:
                yield result_of(client, running.popleft())
        while running:
            yield result_of(client, running.popleft())


@contextmanager
def connected_to(address: str) -> Iterator[None]:
    """Send the tasks within the block to the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "A cluster needs Dask, which is in the extra 'dask' (hiersim_nb[dask]). "
            "In a clone of hiersim_nb, run: pip install '.[dask]'"
        ) from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from error
    # These would print a traceback for each lost connection.
    levels = {
        log: log.level for log in map(logging.getLogger, ["distributed", "distributed.client"])
    }
    for log in levels:
        log.setLevel(logging.CRITICAL + 1)
    try:
        with parallel_config(backend="dask"):
            yield
    except Exception as error:
        lost = client.status != "running"
        if not lost and type(error) is not ConnectionError:
            raise
        kept = "Finished work is kept: run the command again, and predict with --resume."
        raise ConnectionError(
            f"{'The Dask scheduler is lost.' if lost else error} {kept}"
        ) from error
    finally:
        with suppress(OSError):
            client.close(timeout=2)
        for log, level in levels.items():
            log.setLevel(level)
