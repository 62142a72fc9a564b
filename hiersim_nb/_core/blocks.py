"""A matrix that is visited block by block, in a file or on the workers of a cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from ..errors import InputError
from .arrays import in_batches
from .parallel import finished, result_of
from .types import Features, Indices, Matrix
from .validation import as_input_error, check_magnitude

if TYPE_CHECKING:
    from distributed import Client, Future

_Terms: TypeAlias = Callable[[Matrix, Indices], Sequence[ArrayLike]]  # of some rows and labels


def is_dask(X: object) -> bool:
    return type(X).__module__.startswith("dask.array")


def _take(block: Features, rows: Indices) -> Matrix:
    with as_input_error():
        X = check_array(block[rows], dtype=[np.float64, np.float32], input_name="X")
    check_magnitude(X)
    return np.asarray(X)


def _added(terms: Iterator[Sequence[ArrayLike]]) -> list[Matrix]:
    totals = [np.array(term) for term in next(terms)]
    for more in terms:
        for total, term in zip(totals, more, strict=True):
            total += term
    return totals


def _block_sum(function: _Terms, block: Features, rows: Indices, y: Indices) -> list[Matrix]:
    batches = zip(in_batches(rows, 4096), in_batches(y, 4096), strict=True)
    return _added(function(_take(block, some), own) for some, own in batches)


def _on_workers(client: "Client", X: Features) -> list["Future"]:
    """Return a future for each block. Any that are on the cluster already stay where they are."""
    blocks, placed = list(X.to_delayed(optimize_graph=False).ravel()), client.futures_of(X)
    futures = map(client.compute, blocks) if placed else client.compute(blocks)
    return [finished(client, future) for future in futures]


class Blocks:
    """Gives chosen rows, and sums over rows, of an array or of a Dask array."""

    def __init__(self, X: Features) -> None:
        self.client, self.blocks, sizes = None, [X], [X.shape[0]]
        if is_dask(X):
            from dask.base import get_scheduler

            if X.ndim != 2:
                raise InputError(f"X needs a row for each image, but has shape {X.shape}.")
            X = (X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X).rechunk({1: -1})
            self.blocks, sizes = X.blocks.ravel(), X.chunks[0]
            self.client = getattr(get_scheduler(), "__self__", None)
        if self.client:
            self.blocks = _on_workers(self.client, X)
        self.shape, self.starts = X.shape, np.cumsum([0, *sizes])

    def _map(self, function: Callable[..., Any], rows: Indices, *columns: Indices) -> Iterator[Any]:
        """Yield the number of each block that has some of the sorted `rows`, with its result."""
        tasks = {}
        for k, (a, b) in enumerate(pairwise(np.searchsorted(rows, self.starts))):
            if a < b:
                tasks[k] = [rows[a:b] - self.starts[k], *(column[a:b] for column in columns)]
        if not self.client:
            for k, task in tasks.items():
                block = self.blocks[k]
                yield k, function(block.compute() if is_dask(block) else block, *task)
            return
        holders, queues = self.client.who_has(self.blocks), defaultdict(list)
        for k in tasks:
            queues[tuple(holders[self.blocks[k].key])].append(k)
        # One task a worker at a time. If they queued up, Dask would copy blocks to idle workers.
        send = self.client.get_executor(pure=False, allow_other_workers=True).submit
        for wave in zip_longest(*queues.values()):
            pairs = [(k, own) for k, own in zip(wave, queues, strict=True) if k is not None]
            running = {k: send(function, self.blocks[k], *tasks[k], workers=w) for k, w in pairs}
            yield from ((k, result_of(self.client, future)) for k, future in running.items())

    def __getitem__(self, rows: Indices) -> Matrix:
        wanted, places = np.unique(rows, return_inverse=True)
        found = dict(self._map(_take, wanted))
        return np.asarray(np.concatenate([found[k] for k in sorted(found)])[places])

    def total(self, function: _Terms, rows: Indices, y: Indices) -> list[Matrix]:
        """Add up the arrays that `function(X[some], y[some])` returns, over the sorted `rows`."""
        return _added(sums for _, sums in self._map(partial(_block_sum, function), rows, y[rows]))
