from pathlib import Path

import numpy as np
from pytest import raises

from hiersim_nb import JointSVM
from hiersim_nb.datasets import load_sample
from hiersim_nb.datasets.reading import Dataset
from hiersim_nb.errors import InputError
from hiersim_nb.images.bag_of_words import DenseSiftBow
from hiersim_nb.images.combining import make_features
from hiersim_nb.taxonomy.tree import Taxonomy
from hiersim_nb.workflow._data import (
    as_dataset,
    check_request,
    groups_of,
    labels_in,
    networks_in,
    paths_or_positions,
)


def test_workflow_data():
    sample = load_sample()
    assert as_dataset(sample.train_images[:2], [{"sky"}, ()]).is_tagged
    assert not as_dataset(sample.train_images, sample.train_labels).is_tagged

    shop = Taxonomy.from_dict({"Hats": ["Men", "Women"], "Shirts": ["Women"]})
    only_hats = Dataset([Path("a.jpg")], ["Women"], Taxonomy.from_paths(["Hats > Women"]))
    assert labels_in(only_hats, shop) == ["Hats > Women"]

    photos = as_dataset(
        np.repeat(sample.train_images[:100], 3, axis=0), np.repeat(sample.train_labels[:100], 3)
    )
    bow = DenseSiftBow(50)
    groups, _said = groups_of(
        photos, photos.labels, bow, bow.fit_transform(photos.paths), n_jobs=1, verbose=False
    )
    assert np.all(groups[::3] == groups[1::3])

    with raises(InputError, match="this is a tagger"):
        check_request(JointSVM().fit([[0], [1]], [["a"], ["b"]]), None, accuracy=0.9)

    assert len(networks_in(make_features("color+facebook/dinov2-small"))) == 1

    assert paths_or_positions(["a.jpg", sample.train_images[0]], 2) == ["a.jpg", 1]
