from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image
from pytest import warns

from hiersim_nb._io.images import (
    _to_rgb,
    decodable_rows,
    find_photographs,
    image_list,
    map_batches,
    thumbnails,
    to_pixels,
)
from hiersim_nb.datasets import load_sample


def test_io_images():
    sample = load_sample()
    boot = sample.train_images[sample.train_labels == "Ankle boot"][0]
    for same in [boot / 255, boot.astype(np.uint16) * 257, boot.astype(int), np.dstack([boot] * 3)]:
        assert_array_equal(_to_rgb(same), _to_rgb(boot))
    bright, dim = (_to_rgb(np.array([[0, top]], np.uint16)).max() for top in (4095, 1024))
    assert (bright, dim) == (255, 64)  # two exposures of a 12-bit camera

    assert to_pixels(np.zeros((600, 900)), 300).shape == (200, 300, 3)
    assert to_pixels(np.zeros((1, 900)), 300).shape == (1, 300, 3)
    assert to_pixels(boot, 300).shape == (28, 28, 3)

    images = image_list(sample.train_images[:100])
    sums = [result for _, result in map_batches(np.sum, images, "Summing", 2, False)]
    assert len(sums) == 4 and sum(sums) == np.sum(images)

    assert thumbnails(images, 8, 1, False).shape == (100, 8, 8, 3)

    with TemporaryDirectory() as scratch:
        Image.fromarray(boot).save(Path(scratch, "a.png"))
        for name in ["b.png", "notes.txt"]:
            Path(scratch, name).touch()
        paths = [file for _, file in find_photographs(scratch)]
        with warns(UserWarning, match="Skipped 1 of 2"):
            assert decodable_rows(paths, 1, False) == [0]
