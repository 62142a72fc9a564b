"""The data of a whole job as a `Dataset`, with labels that are in the tree."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sized
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Features, FilePath, Indices
from .._core.estimators import Model, configure, final_estimator
from .._core.limits import check_classes
from .._core.options import check_integer, check_option
from .._core.results import Bursts
from .._core.sketches import as_matrix
from .._core.tags import tag_form
from .._core.trees import SEPARATOR, label_text, spellings
from .._core.validation import as_input_error, check_no_gaps
from .._io.feature_files import is_feature_file
from .._io.images import image_list, thumbnails
from ..datasets.reading import Dataset, read_labels
from ..decision._distances import choose_groups
from ..errors import InputError
from ..images._network import hash_weights
from ..images.bag_of_words import DenseSiftBow
from ..images.combining import ColorHistogram, make_features
from ..images.pretrained import PretrainedFeatures
from ..tagging._base import Tagger
from ..tagging._tree import keyword_tree
from ..taxonomy.tree import Taxonomy
from ._described import Described, parts_of, read_described


def as_dataset(
    data: Any,
    labels: Any,
    n_jobs: int | None = -1,
    verbose: bool = False,
    lenient: bool = False,
    **reading: Any,
) -> Dataset:
    if isinstance(data, Dataset | str | os.PathLike):
        if labels is not None:
            raise InputError("A folder, a table or a Dataset has its own labels. Leave out labels.")
        if isinstance(data, Dataset):
            return data
        photos = (
            read_described(data) if is_feature_file(data) else read_labels(data, lenient, **reading)
        )
        check_classes([] if photos.is_tagged else photos.labels)  # before any file is opened
        return photos if lenient else photos._readable(n_jobs, verbose)
    if labels is None:
        raise InputError("Give labels with the images; or a folder, a table or a Dataset.")
    with as_input_error():
        check_consistent_length(data, labels)
    check_option("labels", labels, Sized, len, "a list of one or more")
    if np.asarray(labels, object).ndim > 1 or any(
        isinstance(x, list | tuple | set) for x in labels
    ):
        if tag_form(labels) != "lists":
            raise InputError("Give each image's tags as a list of strings.")
        return Dataset(data, [list(tags) for tags in labels])
    check_no_gaps(labels)
    return Dataset(data, list(labels))


def labels_in(data: Dataset, taxonomy: Taxonomy) -> list[Any]:
    """Return the labels of `data` in a form that `taxonomy` knows, or say which it does not."""
    known = {label: label for label in data.labels}
    for label in known:
        if "%" in label_text(label) and not taxonomy._directory.matches(label_text(label)):
            known[label] = unquote(label)  # the name of a folder that was made for review
        elif data.taxonomy and len(taxonomy._directory.matches(label_text(label))) > 1:
            known[label] = SEPARATOR.join(data.taxonomy.path(label))
    taxonomy._find(known.values())
    return [known[label] for label in data.labels]


def training_labels(photos: Dataset, tree: Taxonomy | None) -> list[Any]:
    """Return the labels, which must be in the tree."""
    labels = (
        labels_in(photos, tree) if tree else list(map(spellings(photos.labels).get, photos.labels))
    )
    check_classes(labels)
    if len(set(labels)) < 2:
        raise InputError(f"Training needs two classes or more, but there is only {labels[0]!r}.")
    if tree is None or tree.height == 1:
        warnings.warn(
            "Without taxonomy= (--taxonomy) or nested folders, all mistakes cost the same.",
            stacklevel=1,
        )
    elif tree._heights[tree._find(set(labels))].all():
        message = f"No label is a leaf of the tree: {labels[0]!r} has classes below it."
        warnings.warn(
            f"{message} If another column holds them, use label= (--label).", stacklevel=1
        )
    return labels


def respell_tags(lists: list[list[str]], known: Iterable[str] = ()) -> list[list[str]]:
    spelling = spellings((tag for tags in lists for tag in tags), known)
    return [list(dict.fromkeys(spelling[tag] for tag in tags)) for tags in lists]


def training_tags(photos: Dataset, tree: Taxonomy | None) -> tuple[list[Any], Taxonomy | None]:
    """Return the tags and their tree: the one given, or else that of their own paths."""
    if len(photos) < 2 or not any(photos.labels):
        raise InputError("Training needs two images or more, and some of them must have tags.")
    if tree is None:
        return keyword_tree(respell_tags(photos.labels))
    tree._find(dict.fromkeys(tag for tags in photos.labels for tag in tags))
    return photos.labels, tree


def usable_groups(photos: Dataset) -> list[str] | None:
    """Return the groups, unless they are kinds of classes, as in `image,group,species`."""
    if photos.groups is None or photos.is_tagged:
        return photos.groups
    pairs = set(zip(photos.labels, photos.groups, strict=True))
    if len(pairs) > len(set(photos.labels)) or len(pairs) == len(photos):
        return photos.groups
    warnings.warn(
        "Each class lies within one group, so the column of groups cannot mark bursts to hold out. "
        "It is not used for that.",
        stacklevel=1,
    )
    return None


def groups_of(
    photos: Dataset, y: Any, describer: Any, X: Any, **run: Any
) -> tuple[Indices, Bursts]:
    """Return the groups for validation, given or found, and a sentence on them."""

    def views() -> Iterator[Features]:
        if (matrix := as_matrix(X)) is not None:
            yield matrix
        sift = any(isinstance(part, DenseSiftBow) for part in parts_of(describer))
        if sift and len(y) <= 100_000 and (not isinstance(photos, Described) or photos.has_files):
            small = thumbnails(image_list(photos.paths), 48, **run)
            yield ColorHistogram(n_jobs=1).fit_transform(small)

    return choose_groups(views(), np.unique(y, return_inverse=True)[1], usable_groups(photos))


def check_request(model: Any, top: int | None = None, **asked: Any) -> Any:
    """Return the model's last estimator, if it can do all that is `asked` and not None or False."""
    if not hasattr(model, "predict"):
        raise InputError(f"Expected a fitted model, not {model!r}. For a file, use load(path).")
    check_is_fitted(model := final_estimator(model))
    check_integer("top", 1 if top is None else top)
    for name in [name for name, value in asked.items() if value is not None and value is not False]:
        option = "Calibrating" if name == "calibrate" else f"{name}= (--{name.replace('_', '-')})"
        if name == "probabilities":
            if not hasattr(model, "predict_proba"):
                old = "This tagger is from a release without probabilities. Train it again."
                other = f"{option} needs a model from --method auto, or a tuned tagger."
                raise InputError(
                    old if hasattr(model, "cv_results_") and isinstance(model, Tagger) else other
                )
        elif isinstance(model, Tagger):
            raise InputError(f"{option} is for classifiers, but this is a tagger.")
        if name in ("accuracy", "unknown", "calibrate") and not hasattr(model, "predict_node"):
            raise InputError(f"{option} needs a HierarchicalClassifier (--method auto).")
        if name == "unknown" and model.novelties_ is None:
            model.predict_unknown(None)  # it says why not, before any photograph is described
    return model


def tree_of(estimator: Any) -> Taxonomy | None:
    measured_by = estimator.report_.taxonomy if isinstance(estimator, Model) else None
    return getattr(estimator, "taxonomy", None) or measured_by


def keywords_for(model: Any) -> bool | None:
    """A classifier's test folder holds classes, whatever keywords its photographs carry."""
    return None if isinstance(final_estimator(model), Tagger) else False


def separator_for(model: Any) -> str | None:
    """If a tagger knows a tag with a space in it, its test set is first split only at marks."""
    last = final_estimator(model)
    spaced = isinstance(last, Tagger) and any(" " in str(tag) for tag in last.classes_)
    return ",;|" if spaced else None


def split_by_known(labels: list[list[str]], known: Iterable[str]) -> list[list[str]]:
    """If no cell was split, split at spaces those with a known tag in them, but keep that whole."""
    known = sorted(known, key=len, reverse=True)
    if any(tags[1:] for tags in labels) or not any(" " in tag for tag in known):
        return labels
    pattern = re.compile(rf"(?:{'|'.join(map(re.escape, known))})(?!\S)|\S+")
    parts = [pattern.findall("".join(tags)) for tags in labels]
    return [new if set(new) & set(known) else old for old, new in zip(labels, parts, strict=True)]


def networks_in(model: Any) -> list[PretrainedFeatures]:
    return [part for part in parts_of(model) if isinstance(part, PretrainedFeatures)]


def default_features(photos: Dataset) -> str:
    return "sift+color" if photos.is_tagged else "sift"


def named_features(name: str, layers: bool, precision: str, run: Any, **options: Any) -> Any:
    """Return the describer of this `name`. A network that stands alone may pool its `layers`."""
    describer = configure(make_features(name, **options), **run)
    for network in networks_in(describer):
        pooling = "layers" if layers and network is describer else "summary"
        network.set_params(pooling=pooling, precision=precision)
    return describer


def set_networks(model: Any, precision: str | None, folder: FilePath | None = None) -> None:
    """Set the precision of a model's networks, and the `folder` to which one of them has moved."""
    for network in networks_in(model) if precision else []:
        network.set_params(precision=precision)
    if folder is None:
        return
    if not (networks := networks_in(model)):
        raise InputError("network= (--network) is for a model with a network, and this has none.")
    if not Path(folder, "config.json").is_file():
        raise InputError(f"{folder} is not a network's folder: it has no config.json.")
    weights = hash_weights(Path(folder)) if networks[1:] else None
    moved = [network for network in networks if getattr(network, "weights_hash_", "") == weights]
    for network in moved or networks[:1]:  # each checks its weights when it is loaded
        network.set_params(model=str(Path(folder).resolve()))


def paths_or_positions(images: Any, n: int) -> list[Any]:
    listed = list(images) if getattr(images, "ndim", 1) == 1 else []
    return [x if isinstance(x, str | os.PathLike) else i for i, x in enumerate(listed or range(n))]
