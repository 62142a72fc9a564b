import numpy as np
from numpy.testing import assert_allclose

from hiersim_nb._io.images import to_pixels
from hiersim_nb.images._base import ImageTransformer


def test_images_base():
    class Brightness(ImageTransformer):
        n_jobs, verbose = 2, False

        def fit(self, X, y=None):
            self.n_features_out_ = 1
            return self

        def _describe(self, images):
            return np.array([[to_pixels(image).mean()] for image in images])

    X = Brightness().fit_transform([np.full((5, 5), value, np.uint8) for value in range(100)])
    assert_allclose(X.ravel(), range(100))
