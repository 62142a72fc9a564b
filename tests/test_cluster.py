"""A real Dask cluster, with two worker processes on this machine."""

import os
import subprocess
import sys
import threading
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from hiersim_nb import (
    DenseSiftBow,
    HierarchicalClassifier,
    InputError,
    PretrainedFeatures,
    SemanticEmbedding,
    read_dataset,
)
from hiersim_nb._core import parallel
from hiersim_nb._core.parallel import in_parallel
from hiersim_nb.tagging import AutoTagger

distributed = pytest.importorskip("distributed")


@contextmanager
def new_cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with new_cluster() as client:
        yield client


@pytest.fixture
def doomed():
    """A cluster for one test, since Dask does not always replace a killed worker."""
    with new_cluster() as client:
        yield client


def on_cluster(client, work):
    """Return the result of `work`, and check that the workers had a part in it."""
    with distributed.get_task_stream(client) as stream, parallel_config(backend="dask"):
        result = work()
    assert any("_run_on_worker" in str(task["key"]) for task in stream.data)
    return result


@pytest.fixture(scope="module")
def wide():
    """Features of 2.4 MB, which all tasks share."""
    y = np.arange(1200) % 20
    rng = np.random.default_rng(0)
    return (0.2 * rng.normal(size=(20, 500))[y] + rng.normal(size=(1200, 500))).astype("f4"), y


def test_features_are_the_same_and_need_no_shared_folder(client, photos):
    with chdir(photos):  # the workers are elsewhere, and could not open these paths
        paths = read_dataset("train").paths
        here = DenseSiftBow(30).fit_transform(paths)
        assert_array_equal(on_cluster(client, lambda: DenseSiftBow(30).fit_transform(paths)), here)
        with pytest.raises(FileNotFoundError), parallel_config(backend="dask"):
            DenseSiftBow(30).fit([*paths, "missing.png"])


def test_a_workers_error_arrives_as_itself(client, tmp_path):
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match=r"empty\.jpg"), parallel_config(backend="dask"):
        DenseSiftBow().fit([tmp_path / "empty.jpg"])


def test_tasks_share_their_features_and_use_every_worker(client, wide):
    def where(X):
        time.sleep(0.2)
        return os.getpid(), id(X), parallel.on_worker()

    with parallel_config(backend="dask"):
        found = set(in_parallel(where, [(wide[0],)] * 16, -1))
        assert in_parallel(os.getpid, [()], 1) == [os.getpid()]
    assert len(found) == len({pid for pid, _, _ in found}) == 2
    assert all(remote for _, _, remote in found) and not parallel.on_worker()


def test_blocks_of_classes_give_the_same_weights(client, wide):
    there = on_cluster(client, lambda: SemanticEmbedding(rescale=True).fit(*wide))
    assert_array_equal(there.coef_, SemanticEmbedding(rescale=True, n_jobs=1).fit(*wide).coef_)


def test_folds_give_the_same_tagger(client, blobs):
    X, tags = blobs[0], [[label] for label in blobs[1]]
    there = on_cluster(client, lambda: AutoTagger(["joint-svm"]).fit(X, tags))
    assert there.cv_results_ == AutoTagger(["joint-svm"], n_jobs=1).fit(X, tags).cv_results_


@pytest.mark.slow
def test_losing_the_worker_that_holds_the_features_changes_nothing(doomed, wide, tmp_path):
    mark = str(tmp_path / "killed")

    class DieOnce(distributed.WorkerPlugin):
        """Kills the worker that was given the features, as it starts on a fold."""

        def setup(self, worker):
            self.worker, self.given = worker, False

        def transition(self, key, start, finish, **kwargs):
            self.given |= finish == "executing" and "lambda" in str(key)
            if self.given and finish == "executing" and "_run_on_worker" in str(key):
                try:
                    Path(mark).touch(exist_ok=False)
                except FileExistsError:
                    return
                psutil.Process().kill()

    model = HierarchicalClassifier()
    doomed.register_plugin(DieOnce(), name="die")
    there = on_cluster(doomed, lambda: clone(model).fit(*wide))
    assert Path(mark).exists()
    here = model.set_params(n_jobs=1).fit(*wide)
    assert there.cv_results_ == here.cv_results_
    assert_array_equal(there.predict_proba(wide[0]), here.predict_proba(wide[0]))


def test_a_task_that_kills_every_worker_is_an_error_and_no_hang(doomed):
    def fatal():
        time.sleep(0.2)
        os._exit(1)

    doomed.cluster.scheduler.allowed_failures = 0
    with pytest.raises(ChildProcessError, match="gave up"), parallel_config(backend="dask"):
        in_parallel(fatal, [()], -1)


def test_the_command_line_writes_the_same_model(client, hiersim, photos, tmp_path):
    train = ["train", photos / "train", "--words", 30, "--method", "similarity", "--no-cache"]
    hiersim(*train, "--out", tmp_path / "here", "--jobs", 1)
    with distributed.get_task_stream(client) as stream:
        hiersim(*train, "--out", tmp_path / "there", "--scheduler", client.scheduler.address)
    assert len(stream.data) > 10
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()


def test_a_bad_address_gets_one_message(hiersim, photos, tmp_path):
    train = ["train", photos / "train", "--out", tmp_path / "m", "--scheduler", "no such://thing"]
    assert "No Dask scheduler" in hiersim(*train, status=2).stderr


@pytest.mark.slow
def test_a_network_runs_on_the_workers(client, sample):
    pytest.importorskip("transformers", reason="needs the extra 'deep'")
    images = sample.train_images[:4]
    network = PretrainedFeatures(batch_size=1).fit(images)
    there = on_cluster(client, lambda: network.transform(images))
    assert_allclose(there, network.transform(images), atol=1e-5)


@pytest.mark.slow
def test_blocks_stay_on_their_workers_and_give_the_same_model(doomed):
    import dask.array as da

    rng, y = np.random.default_rng(0), np.arange(102_000) % 12
    X = (0.2 * rng.normal(size=(12, 16))[y] + rng.normal(size=(len(y), 16))).astype("f4")
    workers, parts = list(doomed.nthreads()), np.split(X, 6)
    futures = [doomed.scatter(part, workers=[workers[k % 2]]) for k, part in enumerate(parts)]
    spread = da.concatenate([da.from_delayed(f, parts[0].shape, X.dtype) for f in futures])

    there, here = (HierarchicalClassifier().fit(rows, y) for rows in [spread, X])
    received = doomed.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)
    assert list(received.values()) == [0, 0]  # neither has fetched anything from the other
    assert_allclose(there.predict_proba(X[:500]), here.predict_proba(X[:500]), atol=1e-4)
    assert_array_equal(there.predict(spread[:9000]), there.predict(X[:9000]))


def test_without_a_worker_it_warns_waits_and_fails(doomed, monkeypatch):
    monkeypatch.setattr(parallel, "_PATIENCE", 2)
    doomed.cluster.scale(0)
    while doomed.nthreads():
        time.sleep(0.1)
    with parallel_config(backend="dask"):
        with pytest.warns(UserWarning, match="Waiting 2 s"), pytest.raises(ConnectionError):
            in_parallel(abs, [(-1,)], -1)
        monkeypatch.setattr(parallel, "_PATIENCE", 100)
        threading.Timer(2, doomed.cluster.scale, [1]).start()
        with pytest.warns(UserWarning, match="has no worker"):
            assert in_parallel(abs, [(-1,)], -1) == [1]


@pytest.mark.slow
def test_a_lost_scheduler_gives_one_message(photos, tmp_path):
    with new_cluster() as client:
        client.cluster.scale(0)
        while client.nthreads():
            time.sleep(0.1)
        train = ["train", photos / "train", "--out", tmp_path / "m", "-q", "--no-cache"]
        command = [
            Path(sys.executable).with_name("hiersim"),
            *train,
            "--scheduler",
            client.scheduler.address,
        ]
        run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any("has no worker" in line for line in run.stderr)
    [message] = run.communicate(timeout=100)[1].splitlines()
    assert run.returncode == 2 and "scheduler is lost" in message
