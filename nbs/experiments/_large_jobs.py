"""Jobs whose peak memory is measured, so each is run in a process of its own."""

import io
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import _generated
import numpy as np
from _data import DATA
from _measuring import peak_gb, timed

from hiersim_nb import (
    DenseSiftBow,
    HierarchicalClassifier,
    JointSVM,
    SemanticEmbedding,
    SimilarityClassifier,
    Taxonomy,
    TreeSoftmaxClassifier,
    read_dataset,
)
from hiersim_nb.baselines.flat import FlatRidge
from hiersim_nb.cli import main
from hiersim_nb.decision import hierarchical
from hiersim_nb.metrics import hierarchical_loss
from hiersim_nb.similarity import classifier, solve_admm
from hiersim_nb.similarity import embedding as _svm
from hiersim_nb.store._archive import save

SIGNAL, PENALTY = 0.38, 0.125


def tree_and_means(every: int = 1, d: int = 3000) -> tuple[Taxonomy, Any, Any]:
    tree = Taxonomy.read(DATA / "taxonomies" / "imagenet1000-edges.csv")
    means = _generated.class_means(tree, d, SIGNAL)
    return tree, np.array(tree.leaves)[::every], means[::every]


def compile_loops() -> None:
    X, y = _generated.classes(np.eye(3, dtype=np.float32), 30, 0)
    SimilarityClassifier(C=1.0).fit(X, y)
    JointSVM().fit(X, X > 0)
    JointSVM(n_components=5).fit(X, X > 0)


def ilsvrc_size(file: Path) -> dict[str, Any]:
    """Train on the generated features in `file`, counting the solvers' arithmetic."""
    tree, names, means = tree_and_means()
    X, operations, seen = np.load(file, mmap_mode="r"), [], {}
    y, d = names[np.arange(len(X)) % len(names)], X.shape[1]

    class Counted(_svm._Svms):
        def sweep(self) -> float:
            visited, gap = np.count_nonzero(self.state.active), super().sweep()
            operations.append(2.0 * d * (visited + self.state.moved.sum()))
            return gap

        def review(self) -> tuple[float, float]:
            operations.append(2.0 * d * self.state.A.size)
            return super().review()

    def watched(*arguments: Any, **options: Any) -> Any:
        seen["embedding seconds"] = time.perf_counter() - start
        seen["solution"], seen["similarity seconds"] = timed(
            lambda: solve_admm(*arguments, **options)
        )
        return seen["solution"]

    compile_loops()
    model = SimilarityClassifier(tree, C=PENALTY, rescale=True, tol=0.01)
    with patch.object(_svm, "_Svms", Counted), patch.dict(classifier._SOLVERS, admm=watched):
        start = time.perf_counter()
        model.fit(X, y)
    seen |= {"seconds": time.perf_counter() - start, "GB": peak_gb()}
    seen["embedding operations"] = sum(operations) + 2.0 * X.size * len(names)  # and Z itself

    X_test, truth = _generated.classes(means, 20_000, seed=1)
    Z = model.embedding_.transform(X_test)
    for name, scores in [("SVMs alone", Z), ("with the similarity", Z @ model.similarity_)]:
        answers = model.classes_[scores.argmax(axis=1)]
        seen[name] = (
            np.mean(answers == names[truth]),
            hierarchical_loss(names[truth], answers, tree),
        )
    return seen


def stage(name: str, n: int) -> tuple[float, float]:
    """Return the seconds that one stage takes on `n` images, and the process's peak memory."""
    compile_loops()
    if name == "features":
        paths = read_dataset(DATA / "imagenet100" / "train").paths
        chosen = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:n]]
        return timed(lambda: DenseSiftBow().fit_transform(chosen))[1], peak_gb()
    if name.startswith("Joint SVM"):
        tagger = JointSVM(n_components=1000 if name.endswith("landmarks") else None)
        X, Y = _generated.tagged(n, 0)
        return timed(lambda: tagger.fit(X, Y))[1], peak_gb()

    tree, names, means = tree_and_means(every=10)
    X, y = _generated.classes(means, n, 0)
    svms = SemanticEmbedding(PENALTY, rescale=True)
    if name == "embedding":
        return timed(lambda: svms.fit(X, y))[1], peak_gb()
    if name == "tree softmax":
        softmax = TreeSoftmaxClassifier(tree, C=4.0, tree_weight=2, tol=1e-4)
        return timed(lambda: softmax.fit(X, names[y]))[1], peak_gb()
    Z = svms.fit_transform(X, y)
    return timed(lambda: solve_admm(Z, y, tree.cost_matrix(names)))[1], peak_gb()


def many_tags(tagger: Any, n: int) -> dict[str, float]:
    compile_loops()
    (X, Y), (X_test, Y_test) = _generated.tagged(n, 0), _generated.tagged(5000, 1)
    training = timed(lambda: tagger.fit(X, Y))[1]
    f1, tagging = timed(lambda: tagger.score(X_test, Y_test))
    return {"train, s": training, "tag 5,000, s": tagging, "peak GB": peak_gb(), "pooled F1": f1}


def compile_seconds() -> dict[str, float]:
    """Return how much longer the first call of each solver takes than the second."""
    X, y = _generated.classes(np.eye(3, dtype=np.float32), 30, 0)
    calls = {
        "tree softmax": lambda: TreeSoftmaxClassifier(C=1.0).fit(X, y),
        "embedding": lambda: SemanticEmbedding().fit(X, y),
        "ADMM": lambda: solve_admm(X, y, 1 - np.eye(3)),
    }
    return {name: timed(call)[1] - timed(call)[1] for name, call in calls.items()}


def command(*arguments: Any) -> tuple[float, float]:
    """Return the seconds that a `hiersim` command takes, and the process's peak memory."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(said := io.StringIO()):
        status, seconds = timed(lambda: main([*map(str, arguments), "-q"], standalone_mode=False))
    assert not status, said.getvalue()
    return seconds, peak_gb()


def _measured_fit(tree: Taxonomy, X: Any, X_test: Any, y: Any, truth: Any) -> dict[str, float]:
    model, seconds = timed(lambda: HierarchicalClassifier(tree).fit(X, y))
    answers = model.predict(X_test)
    return {
        "seconds": seconds,
        "peak GB": peak_gb(),
        "held-out accuracy": model.held_out_["accuracy"],
        "test accuracy": np.mean(answers == np.asarray(truth)),
        "test loss": hierarchical_loss(truth, answers, tree),
    }


def default_fit(by_blocks: bool, *problem: Any) -> dict[str, float]:
    with patch.object(hierarchical, "is_large", lambda *_: by_blocks):
        return _measured_fit(*problem)


def million(file: Path) -> dict[str, float]:
    (tree, names, means), X = tree_and_means(d=768), np.load(file, mmap_mode="r")
    X_test, truth = _generated.classes(means, 10_000, 1)
    return _measured_fit(tree, X, X_test, names[np.arange(len(X)) % len(names)], names[truth])


def on_cluster(n: int) -> tuple[list[Any], float]:
    """Return what each worker holds and has fetched, and how far the probabilities differ."""
    import dask.array as da
    from distributed import Client

    tree, names, means = tree_and_means(every=10, d=768)
    X, codes = _generated.classes(means, n, 0)
    y, shape = names[codes], (n // 8, X.shape[1])

    def state(dask_worker: Any) -> dict[str, float]:
        return {
            "share of the blocks": sum(key in dask_worker.data for key in keys) / 8,
            "transfers from the other": dask_worker.state.transfer_incoming_count_total,
        }

    warnings.filterwarnings("ignore", "Sending large graph")
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with Client(n_workers=2, **options) as client:
        workers, parts = list(client.nthreads()), enumerate(np.split(X, 8))
        futures = [client.scatter(part, workers=[workers[k % 2]]) for k, part in parts]
        spread = da.concatenate([da.from_delayed(future, shape, X.dtype) for future in futures])
        there = HierarchicalClassifier(tree).fit(spread, y)
        keys = [future.key for future in futures]
        shares = list(client.run(state).values())
    here = HierarchicalClassifier(tree).fit(X, y)
    return shares, float(np.abs(there.predict_proba(X[:2000]) - here.predict_proba(X[:2000])).max())


def fit_of_size(n: int, c: int) -> dict[str, float]:
    """Fit the default classifier to `n` rows of 384 features, in `c` classes, ten to a branch."""
    tree = Taxonomy.from_paths([f"branch {k // 10}", f"class {k}"] for k in range(c))
    means = np.random.default_rng(0).normal(size=(c, 384)).astype(np.float32) * _generated.spectrum(
        384
    )
    X, y = _generated.classes(0.4 * means, n, 0)
    compile_loops()
    with warnings.catch_warnings(action="ignore"):
        seconds = timed(
            lambda: HierarchicalClassifier(tree).fit(X, np.char.add("class ", y.astype(str)))
        )[1]
    return {"seconds": seconds, "GB": peak_gb()}


def search_of_size(n: int, top: Path) -> dict[str, float]:
    """Run `hiersim similar` for 8,500 queries among `n` rows of 384 features."""
    X, y = _generated.classes(np.eye(10, 384, dtype=np.float32), n, 0)
    save(FlatRidge().fit(X[:200], y[:200]), top / "m")
    np.savez(top / "X.npz", X=X)
    np.savez(top / "queries.npz", X=X[:8500])
    seconds, gb = command(
        "similar", top / "m", top / "queries.npz", "--in", top / "X.npz", "--out", top / f"{n}.csv"
    )
    return {"seconds": seconds, "GB": gb}
