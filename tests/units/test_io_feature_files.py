from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.testing import assert_array_equal
from pytest import raises

from hiersim_nb._io.feature_files import FeatureFile
from hiersim_nb.errors import InputError


def test_io_feature_files():
    X = np.arange(12).reshape(4, 3)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "features.npz")
        for stored in [X, np.asfortranarray(X), X.astype(">f2")]:
            np.savez_compressed(path, X=stored, Y=X[:, :2] % 2, tags=["sky", "sea"])
            assert_array_equal(FeatureFile(path).rows(1, 3), X[1:3])
        FeatureFile(path).labels()
        np.savez(path, X=X, y=np.array(list("abcd"), dtype=object))
        with raises(InputError, match="Python objects"):
            FeatureFile(path).labels()
