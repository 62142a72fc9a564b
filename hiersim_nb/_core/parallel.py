"""Parallel tasks, blocks of rows on threads, and compiled loops."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar, cast

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from .cluster import dask_backend, on_cluster
from .options import check_option, try_writing

_Result = TypeVar("_Result")
_cores: ContextVar[int] = ContextVar("cores of this task", default=0)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")  # slower to find than a small task


@contextmanager
def _sharing(cores: int) -> Iterator[None]:
    token = _cores.set(cores)
    try:
        yield
    finally:
        _cores.reset(token)


def _run_task(function: Callable[..., _Result], cores: int, *task: Any) -> _Result:
    with _sharing(cores):
        return function(*task)


def _check_jobs(n_jobs: object) -> None:
    if n_jobs is not None:
        check_option("n_jobs", n_jobs, Real, int, "a number of threads, or -1 for all cores")


def stream_tasks(
    function: Callable[..., _Result], tasks: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[_Result]:
    """Yield `function(*task)` for each task, in order, starting only a few tasks ahead."""
    _check_jobs(n_jobs)
    if n_jobs != 1 and (backend := dask_backend()):
        yield from on_cluster(backend, function, tasks)
    else:
        n_jobs = n_jobs and min(n_jobs, 2 * cpu_count())  # more threads would only use up memory
        # joblib's "multiprocessing" can neither stream results nor send a closure. "loky" can.
        backend = None if get_active_backend()[0].supports_return_generator else "loky"
        parallel = Parallel(n_jobs, backend, prefer="threads", return_as="generator")
        yield from parallel(delayed(function)(*task) for task in tasks)


def in_parallel(
    function: Callable[..., _Result], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[_Result]:
    """Return `function(*task)` for each task, in order."""
    _check_jobs(n_jobs)
    if n_jobs != 1 and dask_backend():
        return list(stream_tasks(function, tasks, n_jobs))
    cores = max(min(effective_n_jobs(n_jobs), cpu_count()) // max(len(tasks), 1), 1)
    with _blas().limit(limits=cores):
        return list(stream_tasks(partial(_run_task, function, cores), tasks, n_jobs))


@contextmanager
def own_threads() -> Iterator[None]:
    """Take the cores away from BLAS, for `over_blocks`."""
    threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
    # If another thread has taken them already, it is also the one to give them back.
    limit = _blas().limit(limits=1) if threads > 1 else nullcontext()
    with limit, _sharing(_cores.get() or threads):
        yield


def over_blocks(function: Callable[[Any], _Result], blocks: Sequence[Any]) -> Iterator[_Result]:
    """Yield `function(block)` for each block, in order."""
    if (threads := min(_cores.get(), len(blocks))) <= 1:
        yield from map(function, blocks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(function, blocks)


_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[_Function], _Function]:
    """Compile a function with numba, so that it releases Python's lock."""
    from numba import njit  # late: the readers need none of it

    def decorate(function: _Function) -> _Function:
        try:
            if sys.platform == "win32":  # there, numba's own test of a read-only folder hangs
                try_writing(Path(function.__code__.co_filename).parent)
            exported = str(function.__module__).startswith("hiersim_nb.")
            return cast(_Function, njit(cache=exported, nogil=True, **options)(function))
        except (RuntimeError, OSError):  # no folder for the cache can be written
            return cast(_Function, njit(nogil=True, **options)(function))

    return decorate
