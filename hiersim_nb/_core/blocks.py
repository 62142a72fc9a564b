"""A matrix that is visited block by block, in a file or on the workers of a cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..errors import InputError
from .arrays import Indices, Matrix, in_batches
from .cluster import finished, result_of
from .validation import as_input_error, check_magnitude


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.array")


def _take(block: Any, rows: Indices) -> Matrix:
    with as_input_error():
        X = check_array(block[rows], dtype=[np.float64, np.float32], input_name="X")
    check_magnitude(X)
    return np.asarray(X)


def _added(terms: Iterator[Sequence[Any]]) -> list[Any]:
    totals = [np.array(term) for term in next(terms)]
    for more in terms:
        for total, term in zip(totals, more, strict=True):
            total += term
    return totals


def _block_sum(function: Callable[..., Any], block: Any, rows: Indices, y: Indices) -> list[Any]:
    batches = zip(in_batches(rows, 4096), in_batches(y, 4096), strict=True)
    return _added(function(_take(block, some), own) for some, own in batches)


def _on_workers(client: Any, X: Any) -> list[Any]:
    """Return a future for each block. Any that are on the cluster already stay where they are."""
    from distributed import futures_of

    blocks = list(X.to_delayed(optimize_graph=False).ravel())
    if futures_of(X):
        return [finished(client, client.compute(block)) for block in blocks]
    return list(client.compute(blocks))


class Blocks:
    def __init__(self, X: Any) -> None:
        self.client, self.blocks, sizes = None, [X], [X.shape[0]]
        if is_dask(X):
            from dask.base import get_scheduler

            if X.ndim != 2:
                raise InputError(f"X needs a row for each image, but has shape {X.shape}.")
            X = (X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X).rechunk({1: -1})
            self.blocks, sizes = list(X.to_delayed().ravel()), X.chunks[0]
            if client := getattr(get_scheduler(), "__self__", None):
                self.client, self.blocks = client, _on_workers(client, X)
        self.shape, self.starts = X.shape, np.cumsum([0, *sizes])

    def _map(self, function: Callable[..., Any], rows: Indices, *columns: Any) -> Iterator[Any]:
        """Yield the number of each block that has some of the sorted `rows`, with its result."""
        cuts = enumerate(pairwise(np.searchsorted(rows, self.starts)))
        tasks = {
            k: [rows[a:b] - self.starts[k], *(x[a:b] for x in columns)]
            for k, (a, b) in cuts
            if a < b
        }
        if not (client := self.client):
            for k, task in tasks.items():
                block = self.blocks[k]
                yield k, function(block.compute() if hasattr(block, "dask") else block, *task)
            return
        holders = client.who_has([finished(client, self.blocks[k]) for k in tasks])
        queues = defaultdict(list)
        for k in tasks:
            queues[tuple(holders[self.blocks[k].key])].append(k)
        for wave in zip_longest(*queues.values()):
            send = partial(client.submit, function, pure=False, allow_other_workers=True)
            pairs = [(k, own) for k, own in zip(wave, queues, strict=True) if k is not None]
            running = {k: send(self.blocks[k], *tasks[k], workers=own) for k, own in pairs}
            yield from ((k, result_of(client, future)) for k, future in running.items())

    def __getitem__(self, rows: Indices) -> Matrix:
        wanted, places = np.unique(rows, return_inverse=True)
        found = dict(self._map(_take, wanted))
        return np.asarray(np.concatenate([found[k] for k in sorted(found)])[places])

    def total(self, function: Callable[..., Any], rows: Indices, y: Indices) -> list[Any]:
        """Add up the arrays that `function(X[some], y[some])` returns, over the sorted `rows`."""
        return _added(sums for _, sums in self._map(partial(_block_sum, function), rows, y[rows]))
