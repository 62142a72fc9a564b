"""Predictions that stream and resume, and output that loses nothing."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from hiersim_nb import DenseSiftBow, HierarchicalClassifier, evaluate, load, save, train
from hiersim_nb.images import ColorHistogram
from hiersim_nb.workflow import _batches, predicting, write_predictions

COMMAND = [sys.executable, "-c", "from hiersim_nb.cli import main; main()"]


@pytest.fixture(scope="module")
def model(photos, tmp_path_factory):
    save(train(photos / "train", n_words=20), path := tmp_path_factory.mktemp("model") / "m")
    return path


@pytest.fixture
def folder(photos, tmp_path):
    return shutil.copytree(photos / "test", tmp_path / "new")


@pytest.fixture
def described(monkeypatch):
    """The photographs described so far, in batches of 32. Any in `before` is called first."""

    class Seen(list):
        before = ()

    seen, real = Seen(), DenseSiftBow.transform

    def transform(self, images):
        for action in seen.before:
            action()
        X = real(self, images)
        seen.extend(images)
        return X

    for module in [predicting, _batches]:
        monkeypatch.setattr(module, "batch_size", lambda: 32)
    monkeypatch.setattr(DenseSiftBow, "transform", transform)
    return seen


def break_off(hiersim, described, *command):
    def interrupt():
        if len(described) == 64:
            raise KeyboardInterrupt

    described.clear()
    described.before = [interrupt]
    hiersim(*command, status=1)
    described.clear()
    described.before = []


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_resumed_run_does_what_is_left_and_no_other_run_may(hiersim, model, folder, described):
    out = folder.parent / "a.csv"
    command = ["predict", model, folder, "--accuracy", 0.9]
    whole = hiersim(*command).stdout
    out.write_text(older := whole[:200])
    break_off(hiersim, described, *command, "--out", out)
    resume = ["--out", out, "--resume"]
    save(train(folder, n_words=5, method="ridge"), other := out.with_name("other"))
    assert "choice of top" in hiersim(*command, "--top", 2, *resume, status=2).stderr
    assert "choice of model" in hiersim("predict", other, folder, *resume, status=2).stderr
    assert "choice of inputs" in hiersim(*command, folder / "clothing", *resume, status=2).stderr
    assert out.read_text() == older
    with out.with_name("a.csv.part").open("a") as part:
        part.write("half a ro")
    described.clear()
    hiersim(*command, *resume)
    assert len(described) == 120 - 64 and out.read_text() == whole
    assert not list(out.parent.glob("a.csv.*"))
    assert "--out" in hiersim(*command, "--resume", status=2).stderr


@pytest.mark.slow
def test_kill_at_any_moment(hiersim, model, photos, tmp_path):
    files = sorted((photos / "test").rglob("*.png")) * 10
    (table := tmp_path / "t.csv").write_text(
        "image,n\n" + "".join(f"{f},{k}\n" for k, f in enumerate(files))
    )
    out, part, kills = tmp_path / "a.csv", tmp_path / "a.csv.part", 0
    command = [*COMMAND, "predict", model, table, "--out", out, "--resume", "-q"]
    for pause in [0, 0.02]:
        size, run = part.stat().st_size if part.exists() else 0, subprocess.Popen(command)
        while run.poll() is None and not (part.exists() and part.stat().st_size > size):
            time.sleep(0.001)
        time.sleep(pause)
        run.kill()
        kills += run.wait() != 0 and not out.exists()
    hiersim(*command[len(COMMAND) :])
    assert kills and out.read_text() == hiersim("predict", model, table).stdout


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_files_that_go_or_cannot_be_read_are_named(hiersim, model, folder, described, command):
    files = sorted(folder.rglob("*.png"))
    files[3].write_bytes(b"no picture")
    described.before = [lambda: files[100].unlink(missing_ok=True)]
    result = hiersim(command, model, folder)
    assert result.stderr.count(str(files[3])) == result.stderr.count(str(files[100])) == 1
    assert "Skipped 2 of 120" in result.stderr
    assert len(rows(result.stdout)) == 118 or re.search(r"n images +118\n", result.stdout)


def test_a_file_that_goes_between_two_runs_is_counted(hiersim, model, folder, described):
    files, out = sorted(folder.rglob("*.png")), folder.parent / "a.csv"
    for inputs, gone in [([folder], 119), (files[:-1], 118)]:
        break_off(hiersim, described, "predict", model, *inputs, "--out", out)
        files[gone].unlink()
        said = hiersim("predict", model, *inputs, "--out", out, "--resume").stderr
        assert str(files[gone]) in said and len(rows(out.read_text())) == gone


def test_tables_carry_their_columns(hiersim, model, folder):
    a, b = (file.relative_to(folder) for file in sorted(folder.rglob("*.png"))[:2])
    (folder / "1.csv").write_text(f'site;file;label\n007;{a};fox\nN/A;gone.png;\n"a;b";{b};\n')
    (folder / "2.csv").write_text(f"image,time,site\n{a},03:00,Tromsø\n", encoding="utf-16")
    found = rows(hiersim("predict", model, folder / "1.csv", folder / "2.csv").stdout)
    assert list(found[0]) == ["image", "label", "site", "given_label", "time"]
    assert [list(row.values())[2:] for row in found] == [
        ["007", "fox", ""],
        ["a;b", "", ""],
        ["Tromsø", "", "03:00"],
    ]
    assert [row["image"] for row in found] == [str(folder / name) for name in [a, b, a]]
    for taken in [folder / "1.csv", folder / b, model]:
        assert (
            "would overwrite"
            in hiersim("predict", model, folder / "1.csv", "--out", taken, status=2).stderr
        )


@pytest.mark.slow
def test_memory_does_not_grow_with_the_photographs(photos, tmp_path):
    files = sorted((photos / "test").rglob("*.png"))
    save(train(photos / "train", features="color", method="ridge"), model := tmp_path / "m")
    peaks = []
    for times in [3, 5, 30]:
        (table := tmp_path / "t.csv").write_text("\n".join(["image", *map(str, files * times)]))
        tracemalloc.start()
        assert write_predictions(model, table, tmp_path / "a.csv", n_jobs=1) == 120 * times
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.25 * peaks[1]


def test_batches_do_not_change_the_measures(model, photos, described, monkeypatch):
    small = evaluate(load(model), photos / "test", accuracy=0.9)
    monkeypatch.setattr(_batches, "batch_size", lambda: 1000)
    whole = evaluate(load(model), photos / "test", accuracy=0.9)
    assert list(small) == list(whole) and all(np.allclose(small[k], whole[k]) for k in whole)


def shell(script, *arguments):
    command = ["bash", "-c", script, "bash", *COMMAND, *arguments, "-q"]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's shell and devices")
@pytest.mark.slow
def test_the_standard_streams(hiersim, model, photos, tmp_path):
    command, log = ["predict", model, photos / "test", "--no-cache"], tmp_path / "log"
    whole = hiersim(*command).stdout
    for script in [f'ulimit -f 1; "$@" > {log}', '"$@" > /dev/full', '"$@" >&-']:
        done = shell(script, *command)
        assert (
            done.returncode == 2
            and done.stderr.startswith("Error")
            and "Traceback" not in done.stderr
        )
    log.write_text("earlier\n")
    assert shell(f'"$@" >> {log}', *command, "--out", "/dev/stdout").returncode == 0
    assert log.read_text() == "earlier\n" + whole
    done = shell('"${@:1:$#-1}" 2>&-', *command)  # with progress bars
    assert (done.returncode, done.stdout) == (0, whole)
    done = shell('"$@" 2> /dev/full', *command, model)  # with a warning on a file that is no image
    assert (done.returncode, done.stdout) == (0, whole)


def test_permissions_are_kept_and_respected(hiersim, model, photos, tmp_path, described):
    out = tmp_path / "out"
    commands = [["predict", model, photos / "test"], ["bundle", model]]
    for command in commands:
        out.unlink(missing_ok=True)
        out.touch(0o600)
        hiersim(*command, "--out", out)
        assert out.stat().st_mode & 0o777 == 0o600
        out.chmod(0o444)
        assert "read-only" in hiersim(*command, "--out", out, status=2).stderr
    described.clear()
    hiersim("evaluate", model, photos / "test", "--report", out / "report", status=2)
    assert not described


def test_a_saved_pipeline_keeps_its_set_output(sample, tmp_path):
    images, y = sample.train_images[:60], sample.train_labels[:60]
    model = make_pipeline(ColorHistogram(2), HierarchicalClassifier()).set_output(
        transform="pandas"
    )
    save(model.fit(images, y), tmp_path / "m")
    assert load(tmp_path / "m")[0].transform(images).equals(model[0].transform(images))


@pytest.mark.slow
def test_the_multiprocessing_back_end(sample):
    images, y = sample.train_images[:60], sample.train_labels[:60]
    with parallel_config(backend="multiprocessing"):
        there = train(images, y, taxonomy=sample.taxonomy, n_words=10, n_jobs=2)
    here = train(images, y, taxonomy=sample.taxonomy, n_words=10, n_jobs=1)
    assert_array_equal(there.predict(images), here.predict(images))


@pytest.mark.parametrize("listed", [False, True])
def test_a_drive_that_goes_fails_the_run_and_it_resumes(hiersim, model, folder, described, listed):
    out, away, given = folder.parent / "a.csv", folder.parent / "away", folder
    if listed:
        given = folder.parent / "t.csv"
        given.write_text("\n".join(["image", *map(str, sorted(folder.rglob("*.png")))]))
    command = ["predict", model, given, "--out", out, "--resume"]
    hiersim(*command)
    whole = out.read_text()
    described.clear()
    described.before = [lambda: len(described) == 64 and folder.exists() and folder.rename(away)]
    assert "--resume" in hiersim(*command, status=2).stderr and out.read_text() == whole
    described.before = []
    folder.mkdir()  # the mount point stays
    hiersim(*command, status=2)
    folder.rmdir()
    away.rename(folder)
    assert "after 64 photographs" in hiersim(*command).stderr and out.read_text() == whole


@pytest.mark.parametrize("command", ["evaluate", "embed"])
def test_no_result_comes_from_half_a_drive(hiersim, model, folder, described, command):
    described.before = [lambda: len(described) == 64 and shutil.rmtree(folder, ignore_errors=True)]
    embed = ["--model", model, "--out", folder.parent / "a.npz"]
    arguments = [model, folder] if command == "evaluate" else [folder, *embed]
    assert "have gone" in hiersim(command, *arguments, status=2).stderr


def test_another_card_with_the_same_names_is_not_resumed(hiersim, model, folder, described):
    command = ["predict", model, folder, "--out", folder.parent / "a.csv", "--resume"]
    break_off(hiersim, described, *command)
    files = sorted(folder.rglob("*.png"))
    for file, content in zip(files, [file.read_bytes() for file in files[::-1]], strict=True):
        file.write_bytes(content)
    assert "choice of inputs" in hiersim(*command, status=2).stderr


def test_a_damaged_journal_is_named_or_does_no_harm(hiersim, model, folder, described):
    out = folder.parent / "a.csv"
    command, whole = (
        ["predict", model, folder, "--out", out, "--resume"],
        hiersim("predict", model, folder).stdout,
    )
    break_off(hiersim, described, *command)
    journal = Path(f"{out}.part.job")
    sound = journal.read_bytes()
    changes = [
        (b'{"model"', b'{ model"'),
        (b"[64, ", b"[32, "),
        (b".png", b".\xffng"),
        (b"SQLite", b"Sqlate"),
    ]
    for damaged in [sound[:5000], *(sound.replace(*change) for change in changes)]:
        journal.write_bytes(damaged)
        assert str(journal) in hiersim(*command, status=2).stderr
    journal.write_bytes(sound)
    hiersim(*command)
    assert out.read_text() == whole


def test_features_resume_with_an_archive_for_each_entry(hiersim, model, folder, monkeypatch):
    """Python 3.12.1 loses its place if two entries of one ZipFile are read in turn."""
    hiersim("embed", folder, "--model", model, "--out", features := folder.parent / "a.npz")
    real_open, real_answers, calls = zipfile.ZipFile.open, HierarchicalClassifier.answers, []

    def open_alone(archive, *arguments, **options):
        assert archive._fileRefCnt == 1, "another entry is open"
        return real_open(archive, *arguments, **options)

    def fail_once(*arguments, **options):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real_answers(*arguments, **options)

    whole, out = hiersim("predict", model, features).stdout, folder.parent / "a.csv"
    monkeypatch.setattr(zipfile.ZipFile, "open", open_alone)
    monkeypatch.setattr(HierarchicalClassifier, "answers", fail_once)
    monkeypatch.setattr(predicting, "batch_size", lambda: 32)
    for status in [1, 0]:
        hiersim("predict", model, features, "--out", out, "--resume", status=status)
    assert out.read_text() == whole


def test_a_table_of_files_that_are_mostly_away_replaces_nothing(hiersim, model, folder):
    table, out = folder.parent / "t.csv", folder.parent / "a.csv"
    table.write_text("\n".join(["image", *map(str, sorted(folder.rglob("*.png")))]))
    hiersim("predict", model, table, "--out", out)
    shutil.rmtree(folder / "clothing")
    assert "drive" in hiersim("predict", model, table, "--out", out, status=2).stderr
    assert len(rows(out.read_text())) == 120
