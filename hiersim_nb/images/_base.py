"""The reader of one photograph, and the base class of the transformers of images."""

from collections.abc import Iterable, Sequence, Sized
from contextlib import closing
from typing import ClassVar

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import scratch_matrix
from .._core.options import RUN_OPTIONS
from .._core.types import FilePath, Matrix, Pixels
from .._io.cache import FeatureCache
from .._io.images import ImageLike, WithWhites, common_whites, decode_image, image_list, map_batches


def read_image(path: FilePath) -> Pixels:
    """Return the photograph in a file as an upright RGB array of shape (height, width, 3)."""
    return decode_image(path, path)


class ImageTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describes the images that are new to its cache. A subclass can `_describe` one batch."""

    _saved: ClassVar[tuple[str, ...]] = "n_features_out_", "whites_"
    n_features_out_: int
    n_jobs: int | None
    verbose: bool
    cache: FilePath | None
    batch_size = 32

    def _see(self, X: Iterable[ImageLike]) -> list[ImageLike]:
        """Return the training images, and choose the white for those of more than 8 bits."""
        images = image_list(X) if not isinstance(X, Sized) or len(X) else []
        self.whites_ = common_whites(images)
        return images

    def transform(self, X: Iterable[ImageLike]) -> Matrix:
        """Return float32 features of shape (n, d) for a list of paths or arrays."""
        check_is_fitted(self)
        images = image_list(X)
        features = scratch_matrix(len(images), self.n_features_out_)
        options = self._title(), self.n_jobs, self.verbose, self.batch_size
        with closing(self._open_cache(fitted=True)) as cache:
            keys = cache.fill(features, images)
            rows, missing = list(keys), [images[row] for row in keys]
            batches = map_batches(self._describe_lit, missing, *options) if missing else []
            for part, batch in batches:
                features[rows[part]] = batch
                for row in rows[part]:
                    cache.keep([images[row]], keys[row], features[row])
        return features

    def _open_cache(self, *, fitted: bool) -> FeatureCache:
        """Return the part of the cache for these settings, and perhaps for what was learned."""
        learned = self._learned() if fitted else []
        return FeatureCache(self.cache, type(self).__name__, self._settings(), learned)

    def _settings(self) -> dict[str, object]:
        """Return the options that shape the features."""
        return {key: value for key, value in self.get_params().items() if key not in RUN_OPTIONS}

    def _learned(self) -> list[object]:
        """Return what was learned and shapes the features."""
        return [value for key, value in sorted(vars(self).items()) if key.endswith("_")]

    def _title(self) -> str:
        return type(self).__name__

    def _describe_lit(self, images: Sequence[ImageLike]) -> Matrix:
        return self._describe([WithWhites(image, self.whites_) for image in images])

    def _describe(self, images: Sequence[ImageLike]) -> Matrix:
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags
