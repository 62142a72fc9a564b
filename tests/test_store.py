import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hiersim_nb import InputError, SimilarityClassifier, load, save
from hiersim_nb.baselines import FlatSVM


@pytest.fixture
def saved(blobs, tmp_path):
    X, y, tree = blobs
    save(SimilarityClassifier(tree, C=0.1).fit(X, y), tmp_path / "m.hiersim")
    return tmp_path / "m.hiersim"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[name] = change(entries[name])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)


@pytest.mark.parametrize("make", [SimilarityClassifier, FlatSVM])
@pytest.mark.parametrize("dtype", [str, object, int])
def test_a_model_comes_back_whole(blobs, tmp_path, make, dtype):
    X = pd.DataFrame(blobs[0], columns=["a", "b", "c"])
    y = (
        np.unique(blobs[1], return_inverse=True)[1]
        .astype(int if dtype is int else str)
        .astype(dtype)
    )
    cost = pd.DataFrame(1 - np.eye(4))
    model = make(cost=cost, C=np.float64(0.1), random_state=np.random.RandomState(1)).fit(X, y)
    save(model, tmp_path / "m")
    again = load(tmp_path / "m")
    assert vars(again).keys() == vars(model).keys() and again.cost.equals(cost)
    assert_array_equal(again.decision_function(X), model.decision_function(X))
    assert_array_equal(again.predict(X), model.predict(X), strict=True)


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    before, model = saved.read_bytes(), load(saved)
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(model, saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_run_options_are_not_saved(blobs, tmp_path):
    X, y, tree = blobs
    save(FlatSVM(tree, C=1.0, n_jobs=1, verbose=True).fit(X, y), tmp_path / "m")
    assert load(tmp_path / "m").get_params() == FlatSVM(tree, C=1.0).get_params()


def test_an_attribute_that_is_not_declared_is_refused(saved):
    rewrite(saved, "model.json", lambda text: text.replace(b'"gap_"', b'"predict"'))
    with pytest.raises(InputError, match="no attribute 'predict'"):
        load(saved)


def test_only_fitted_models_are_saved(tmp_path):
    with pytest.raises(InputError, match="fitted"):
        save(SimilarityClassifier(), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        load(saved)


def test_only_listed_classes_are_built(saved):
    rewrite(saved, "model.json", lambda text: text.replace(b"SimilarityClassifier", b"Popen"))
    with pytest.raises(InputError, match="Popen"):
        load(saved)


@pytest.mark.parametrize(("descr", "shape"), [("<f8", (10**6, 10**6)), ("|O", (1,))])
def test_absurd_and_pickled_arrays_are_refused(saved, descr, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    rewrite(saved, "arrays/0.npy", lambda _: header.getvalue() + bytes(8))
    with pytest.raises(InputError, match="damaged"):
        load(saved)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.eye(2))
    (tmp_path / "pickle").write_bytes(pickle.dumps({}))
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name} is not a hiersim model"):
            load(path)


def test_one_array_cannot_be_multiplied(saved):
    many = [{"array": "arrays/0.npy"}] * 2
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"model": many}))
    with pytest.raises(InputError, match=r"damaged: 'arrays/0\.npy'"):
        load(saved)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", [None, "model.json", "arrays/0.npy"])
def test_a_mangled_file_loads_or_gives_our_own_error(saved, mangle, part):
    whole, rng, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for _ in range(150):
        saved.write_bytes(whole if part else mangle(whole, rng))
        if part:
            rewrite(saved, part, lambda content: mangle(content, rng))
        try:
            load(saved)
        except InputError:
            refused += 1
    assert refused > 100
