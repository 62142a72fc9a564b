import os
import shutil
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import diskcache
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from hiersim_nb import DenseSiftBow, InputError, load, read_dataset, save
from hiersim_nb._io import cache as caching
from hiersim_nb._io.cache import Entries
from hiersim_nb.images import ColorHistogram, bag_of_words


def entries(folder):
    with diskcache.Cache(folder / "entries") as store:
        return {key: store[key] for key in store}


@pytest.fixture
def paths(photos, tmp_path):
    return read_dataset(shutil.copytree(photos / "train", tmp_path / "photos")).paths


@pytest.fixture
def described(monkeypatch):
    """Gains an entry for each image that SIFT is run on."""
    calls, real = [], bag_of_words.dense_sift
    monkeypatch.setattr(
        bag_of_words, "dense_sift", lambda *a, **k: calls.append(1) or real(*a, **k)
    )
    return calls


def test_a_second_run_describes_nothing_even_after_a_move(paths, tmp_path, described):
    plain = DenseSiftBow(20).fit_transform(paths)
    assert_array_equal(DenseSiftBow(20, cache=tmp_path / "c").fit_transform(paths), plain)
    described.clear()
    moved = read_dataset((tmp_path / "photos").rename(tmp_path / "moved")).paths
    again = DenseSiftBow(20, cache=tmp_path / "c", n_jobs=1).fit_transform(moved)
    assert not described
    assert_array_equal(again, plain)


@pytest.mark.parametrize(
    "change", [{"n_words": 21}, {"step": 3}, {"sizes": (8,)}, {"max_side": 20}, {"random_state": 1}]
)
def test_other_settings_do_not_find_old_entries(sample, tmp_path, change):
    images = sample.train_images[:20]
    DenseSiftBow(20, cache=tmp_path).fit_transform(images)
    fresh = DenseSiftBow(20).set_params(**change)
    expected = fresh.fit_transform(images)
    assert_array_equal(fresh.set_params(cache=tmp_path).fit_transform(images), expected)


def test_another_vocabulary_does_not_find_old_entries(sample, tmp_path):
    a, b = sample.train_images[:20], sample.train_images[20:40]
    DenseSiftBow(20, cache=tmp_path).fit(a).transform(a)
    found = DenseSiftBow(20, cache=tmp_path).fit(b).transform(a)
    assert_array_equal(found, DenseSiftBow(20).fit(b).transform(a))


def test_an_edit_is_noticed_though_size_and_date_are_the_same(tmp_path):
    file, colours = tmp_path / "a.bmp", ColorHistogram(cache=tmp_path / "c").fit([])
    found = []
    for colour in ["red", "blue"]:
        Image.new("RGB", (9, 9), colour).save(file)
        os.utime(file, (0, 0))
        found.append(colours.transform([file])[0])
    assert found[0] @ found[1] == 0


def test_a_file_that_changes_while_it_is_described_is_not_kept(tmp_path, monkeypatch):
    file, real = tmp_path / "a.bmp", ColorHistogram._describe

    def edit_first(self, images):
        Image.new("RGB", (9, 9), "blue").save(file)
        return real(self, images)

    Image.new("RGB", (9, 9), "red").save(file)
    monkeypatch.setattr(ColorHistogram, "_describe", edit_first)
    ColorHistogram(cache=tmp_path / "c").fit_transform([file])
    assert not entries(tmp_path / "c")


def test_damaged_and_swapped_entries_are_computed_again(paths, tmp_path):
    bow = DenseSiftBow(20, cache=tmp_path / "c")
    expected = bow.fit_transform(paths)
    contents = entries(tmp_path / "c")
    with diskcache.Cache(tmp_path / "c/entries") as store:
        for k, (key, content) in enumerate(contents.items()):
            other = list(contents.values())[k - 1]
            store[key] = [b"", content[:100], content[:-4] + b"\1\2\3\4", other, [1]][k % 5]
    assert_array_equal(bow.fit_transform(paths), expected)
    assert entries(tmp_path / "c") == contents


def test_beyond_its_limit_the_least_recently_used_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("HIERSIM_CACHE_GB", "0.003")
    cache = Entries(tmp_path)
    for k in range(200):
        cache.write(str(k), bytes(50_000))
        assert cache.read("0")
    assert cache.read("199") and cache.read("170") and cache.read("1") is None
    cache.close()
    assert sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) < 3.1e6
    monkeypatch.setenv("HIERSIM_CACHE_GB", "0.001")
    Entries(tmp_path).close()
    assert 0 < len(entries(tmp_path)) <= 20
    monkeypatch.setenv("HIERSIM_CACHE_GB", "lots")
    with pytest.raises(InputError, match="HIERSIM_CACHE_GB"):
        Entries(tmp_path)


@pytest.mark.slow
def test_runs_at_once_share_a_cache_that_is_too_small(paths, tmp_path):
    env = os.environ | {"HIERSIM_CACHE_GB": "0.0001", "HIERSIM_CACHE": str(tmp_path / "c")}
    embed = [
        Path(sys.executable).with_name("hiersim"),
        "embed",
        tmp_path / "photos",
        "--words",
        "20",
        "-q",
    ]
    runs = [subprocess.Popen([*embed, "--out", tmp_path / f"{k}.npz"], env=env) for k in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    for k in range(3):
        assert_array_equal(
            np.load(tmp_path / f"{k}.npz")["X"], DenseSiftBow(20).fit_transform(paths)
        )


def test_a_cache_that_cannot_be_written_only_warns(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot be kept") as caught:
        X = ColorHistogram(cache=tmp_path / "file").fit_transform([np.eye(5), np.eye(6)])
    assert len(caught) == 1 and X.any(axis=1).all()


def test_a_model_file_names_no_cache(sample, tmp_path):
    save(DenseSiftBow(5, cache=tmp_path / "c").fit(sample.train_images[:5]), tmp_path / "m")
    assert load(tmp_path / "m").cache is None


def test_an_interrupted_training_resumes(hiersim, photos, tmp_path, described, monkeypatch):
    train = ["train", photos / "train", "--words", 20, "--method", "similarity", "--jobs", 1]
    hiersim(*train, "--out", tmp_path / "whole", "--cache", tmp_path / "c", "--no-cache")
    assert not (tmp_path / "c").exists()
    real, train = DenseSiftBow._describe, [*train, "--cache", tmp_path / "c"]

    def stop_at_the_third_batch(self, images):
        if len(described) == 120 + 64:
            raise KeyboardInterrupt
        return real(self, images)

    described.clear()
    with monkeypatch.context() as patch:
        patch.setattr(DenseSiftBow, "_describe", stop_at_the_third_batch)
        hiersim(*train, "--out", tmp_path / "resumed", status=1)
    described.clear()
    hiersim(*train, "--out", tmp_path / "resumed")
    assert len(described) == 120 - 64
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize(
    "damage", ["UPDATE Cache SET value = 7", "UPDATE Settings SET value = x'ff'"]
)
def test_a_damaged_database_is_named_and_stops_nothing(tmp_path, damage):
    images, colours = [np.eye(5), np.eye(6)], ColorHistogram(cache=tmp_path)
    expected = colours.fit_transform(images)
    with closing(sqlite3.connect(tmp_path / "entries/cache.db")) as database, database:
        database.execute(damage)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_array_equal(colours.transform(images), expected)
    assert all(str(tmp_path) in str(warning.message) for warning in caught)


def test_another_version_does_not_find_old_entries(tmp_path, monkeypatch):
    for count in [1, 2]:
        monkeypatch.setattr(caching, "VERSION", count)
        ColorHistogram(cache=tmp_path).fit_transform([np.eye(5)])
        assert len(entries(tmp_path)) == count


class Touching:
    """Makes a file when it is unpickled."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_an_entry_is_never_unpickled(tmp_path):
    with diskcache.Cache(tmp_path / "entries") as store:
        store["name"] = Touching(tmp_path / "touched")
    with closing(Entries(tmp_path)) as cache:
        assert cache.read("name") is None and not (tmp_path / "touched").exists()


def test_a_missing_file_is_left_to_the_decoder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        ColorHistogram(cache=tmp_path).fit_transform([tmp_path / "gone.png"])
