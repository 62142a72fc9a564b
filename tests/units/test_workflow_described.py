import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises
from sklearn.pipeline import make_pipeline

from hiersim_nb import DenseSiftBow
from hiersim_nb.baselines import FlatRidge
from hiersim_nb.datasets import load_sample
from hiersim_nb.datasets.reading import Dataset
from hiersim_nb.errors import InputError
from hiersim_nb.workflow._described import (
    check_same_features,
    read_described,
    split_model,
    write_described,
)


def test_workflow_described():
    sample = load_sample()
    images, labels = sample.train_images[:60], sample.train_labels[:60]
    model = make_pipeline(DenseSiftBow(10), FlatRidge()).fit(images, labels)
    describer, head = split_model(model)
    check_same_features(describer, DenseSiftBow(10, n_jobs=1).fit(images))
    with raises(InputError, match="another vocabulary"):
        check_same_features(describer, DenseSiftBow(10).fit(images[:50]))

    with TemporaryDirectory() as scratch:
        data = Dataset(list(range(60)), ["", *labels[1:]], sample.taxonomy)
        write_described(
            path := Path(scratch, "a.npz"), data, describer.transform(images), describer
        )
        with warnings.catch_warnings(record=True):
            again = read_described(path)
    check_same_features(describer, again.describer)
    assert list(head.predict(again.X)) == list(model.predict(images[1:]))
