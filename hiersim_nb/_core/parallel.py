"""Work in parallel: tasks on threads or a Dask cluster, blocks of rows, and compiled loops.

Work is cut by the size of the problem and never by the number of cores, and is put together in
order. So a result does not depend on where it was computed.
"""

import logging
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from itertools import starmap
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.parallel import ParallelBackendBase, get_active_backend
from threadpoolctl import ThreadpoolController

from .options import check_option, try_writing

if TYPE_CHECKING:
    from distributed import Client

_Task: TypeAlias = tuple[object, ...]  # the arguments of one call
_Result = TypeVar("_Result")
_Block = TypeVar("_Block")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_PATIENCE = 60  # seconds that a cluster may be without workers
_cores = ContextVar("cores of this task", default=0)
_on_worker = ContextVar("within a task of a cluster", default=False)
on_worker = _on_worker.get


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")  # slower to find than a small task


@contextmanager
def _sharing(cores: int) -> Iterator[None]:
    token = _cores.set(cores)
    try:
        yield
    finally:
        _cores.reset(token)


def _check_jobs(n_jobs: object) -> None:
    if n_jobs is not None:
        check_option("n_jobs", n_jobs, Real, int, "a number of threads, or -1 for all cores")


def stream_tasks(
    function: Callable[..., _Result], tasks: Iterable[_Task], n_jobs: int | None
) -> Iterator[_Result]:
    """Yield `function(*task)` for each task, in order, starting only a few tasks ahead."""
    _check_jobs(n_jobs)
    if n_jobs == 1:
        yield from starmap(function, tasks)
    elif dask_backend():
        yield from _on_cluster(function, tasks)
    else:
        n_jobs = n_jobs and min(n_jobs, 2 * cpu_count())  # more threads would only use up memory
        # joblib's "multiprocessing" can neither stream results nor send a closure. "loky" can.
        backend = None if get_active_backend()[0].supports_return_generator else "loky"
        parallel = Parallel(n_jobs, backend, prefer="threads", return_as="generator")
        yield from parallel(delayed(function)(*task) for task in tasks)


def in_parallel(
    function: Callable[..., _Result], tasks: Sequence[_Task], n_jobs: int | None
) -> list[_Result]:
    """Return `function(*task)` for each task, in order. The tasks share any spare cores."""
    _check_jobs(n_jobs)
    if n_jobs != 1 and dask_backend():  # in one closure, features that tasks share are sent once
        return list(_on_cluster(lambda k: function(*tasks[k]), [(k,) for k in range(len(tasks))]))
    cores = max(min(effective_n_jobs(n_jobs), cpu_count()) // max(len(tasks), 1), 1)

    def run(*task: object) -> _Result:
        with _sharing(cores):
            return function(*task)

    with _blas().limit(limits=cores):
        return list(stream_tasks(run, tasks, n_jobs))


@contextmanager
def own_threads() -> Iterator[None]:
    """Take the cores away from BLAS, for `over_blocks`."""
    threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
    # If another thread has taken them already, it is also the one to give them back.
    limit = _blas().limit(limits=1) if threads > 1 else nullcontext()
    with limit, _sharing(_cores.get() or threads):
        yield


def over_blocks(
    function: Callable[[_Block], _Result], blocks: Sequence[_Block]
) -> Iterator[_Result]:
    """Yield `function(block)` for each block, in order, on this task's own threads."""
    if (threads := min(_cores.get(), len(blocks))) <= 1:
        yield from map(function, blocks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(function, blocks)


def compiled(**options: Any) -> Callable[[_Function], _Function]:
    """Compile a function with numba, so that it releases Python's lock."""
    from numba import njit  # late: the readers need none of it

    def decorate(function: _Function) -> _Function:
        try:
            if sys.platform == "win32":  # there, numba's own test of a read-only folder hangs
                try_writing(Path(function.__code__.co_filename).parent)
            exported = str(function.__module__).startswith("hiersim_nb.")  # not in a notebook
            return cast(_Function, njit(cache=exported, nogil=True, **options)(function))
        except (RuntimeError, OSError):  # no folder for the cache can be written
            return cast(_Function, njit(nogil=True, **options)(function))

    return decorate


def dask_backend() -> ParallelBackendBase | None:
    """Return joblib's active back end if that is Dask, else None."""
    backend = get_active_backend()[0]
    return backend if type(backend).__name__ == "DaskDistributedBackend" else None


def _run_on_worker(task: _Task, function: Callable[..., _Result]) -> _Result:
    _on_worker.set(True)
    return function(*task)


def _on_cluster(function: Callable[..., _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
    """Use only joblib's client: joblib itself loses the data with a worker, and waits for ever."""
    import dask

    backend = get_active_backend()[0]
    client, running = backend.client, deque[Future[_Result]]()
    executor = client.get_executor(pure=False, **backend.submit_kwargs)
    ahead = 2 * sum(client.nthreads().values()) + 4
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        # As the result of a task, the function and its data can be made again on another worker.
        shared = client.submit(lambda: function, pure=False)
        for task in tasks:
            running.append(executor.submit(partial(_run_on_worker, task), shared))
            if len(running) >= ahead:
                yield result_of(client, running.popleft())
    while running:
        yield result_of(client, running.popleft())


def finished(client: "Client", future: Future[_Result]) -> Future[_Result]:
    """Return the future once its task has ended, or fail if the cluster stays without workers."""
    ended, seconds_without = threading.Event(), 0
    future.add_done_callback(lambda _: ended.set())
    while not ended.wait(1):
        seconds_without = 0 if client.nthreads() else seconds_without + 1
        if seconds_without == 1:
            message = f"The Dask cluster has no worker. Waiting {_PATIENCE} seconds for one."
            warnings.warn(message, stacklevel=1)
        elif seconds_without > _PATIENCE:
            raise ConnectionError(f"The Dask cluster had no worker for {_PATIENCE} seconds.")
    return future


def result_of(client: "Client", future: Future[_Result]) -> _Result:
    """Return the result of a task of the client's executor, or raise its error."""
    from distributed import KilledWorker

    if finished(client, future).cancelled():
        raise ConnectionError("The Dask scheduler is lost, or has cancelled the work.")
    if isinstance(error := future.exception(), KilledWorker):
        raise ChildProcessError(f"The Dask cluster gave up a task: {error}") from error
    return future.result()


@contextmanager
def connected_to(address: str) -> Iterator[None]:
    """Send the tasks within the block to the Dask scheduler at `address`."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr as silenced

        client = Client(address, timeout=10)
    except ImportError as error:
        raise ImportError(
            "A cluster needs Dask, which is in the extra 'dask' (hiersim_nb[dask]). "
            "In a clone of hiersim_nb, run: pip install '.[dask]'"
        ) from error
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from error
    # Dask would log a traceback for each lost connection.
    with silenced(logging.CRITICAL + 1), client, parallel_config(backend="dask"):
        try:
            yield
        except Exception as error:
            if client.status == "running" and type(error) is not ConnectionError:
                raise
            cause = error if client.status == "running" else "The Dask scheduler is lost."
            kept = "Finished work is kept: run the command again, and predict with --resume."
            raise ConnectionError(f"{cause} {kept}") from error
