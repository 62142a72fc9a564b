"""What each command calls, and what it prints."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from .._core.cluster import connected_to
from .._core.estimators import configure, final_estimator, last_step
from .._core.messages import report_trained_on
from .._core.options import check_choice
from .._core.registry import CLASSIFIERS, COMPARED_BY_DEFAULT, TAGGERS
from .._io.cache import default_cache
from .._io.files import check_output, not_output, replacing
from .._io.output import csv_bytes, png_bytes
from .._io.overwriting import check_replaceable
from .._io.tables import naming_file
from ..comparison.running import compare
from ..datasets.reading import Dataset
from ..errors import InputError
from ..store import load, save
from ..taxonomy.tree import Taxonomy
from ..workflow._copies import (
    file_digest,
    row_digests,
    some_rows,
    was_trained_on,
    without_copied_rows,
    without_copies,
)
from ..workflow._data import (
    as_dataset,
    check_request,
    default_features,
    groups_of,
    keywords_for,
    labels_in,
    named_features,
    networks_in,
    separator_for,
    set_networks,
    training_labels,
    training_tags,
)
from ..workflow._described import Described, features_for, reads_images, split_model
from ..workflow._joining import join_datasets
from ..workflow._pages import ISSUES
from ..workflow.auditing import audit
from ..workflow.bundling import bundle
from ..workflow.embedding import embed, similar
from ..workflow.streaming import write_predictions
from ..workflow.training import train
from ..workflow.using import evaluate
from ._inputs import allow_list, parse_settings, read_each
from ._text import quality_lines


def _tree_for(photos: Dataset, o: Any) -> Taxonomy | None:
    """Return the tree that was given, or else that of the folders or the ranks, with any names."""
    given: Taxonomy | None = o.tree
    if given or not o.names:
        return given or photos.taxonomy
    if photos.is_tagged:
        raise InputError("With tags, --names needs the --taxonomy whose nodes it names.")
    tree = photos.taxonomy or Taxonomy.from_paths([x] for x in photos.labels)
    return tree.with_names(o.names, encoding=o.encoding)


def _opened(part: Dataset | Path, o: Any) -> Dataset:
    """A file of features is still a path."""
    if isinstance(part, Dataset):
        return part
    if getattr(o, "features", None):
        raise InputError(f"{part} holds features already. Leave out --features.")
    data = as_dataset(part, None)
    if getattr(o, "group", "") == "none":
        return replace(data, groups=[f"{part}:{row}" for row in range(len(data))])
    return data


def _usable(parts: list[Any], o: Any, run: dict[str, Any]) -> list[Dataset]:
    return [_opened(part, o)._readable(run["n_jobs"], run["verbose"]) for part in parts]


def _described(photos: Dataset, o: Any, run: dict[str, Any], layers: bool) -> tuple[Any, Any]:
    """Return a describer that is fitted to the photographs, and their features."""
    if isinstance(photos, Described):
        return photos.describer and configure(photos.describer, **run), photos.X
    options = {"n_words": o.words, "random_state": o.seed}
    name = o.features or default_features(photos)
    describer = named_features(name, layers, o.precision or "auto", run, **options)
    return describer, describer.fit_transform(photos.paths)


def perform(action: Callable[..., Any], o: Any) -> Any:
    """Call an action with a command's options `o`, and with those of its run."""
    if "jobs" not in vars(o):
        return action(o)
    cache = None if getattr(o, "no_cache", True) else o.cache or default_cache()
    run = {"n_jobs": -1 if o.scheduler else o.jobs, "device": o.device, "verbose": not o.quiet}
    with ExitStack() as stack:
        if o.scheduler:
            stack.enter_context(connected_to(o.scheduler))
        return action(o, run | {"cache": cache})


def _about_features(model: Any, asked: str | None) -> str:
    if networks := networks_in(model):
        exact = "; --precision float32 is exact, and slower" * networks[0]._in_int8()
        return f"\nThe network ran with {networks[0]._title()}{exact}."
    if asked:
        return ""
    step = "add --features facebook/dinov2-small"
    if not (find_spec("torch") and find_spec("transformers")):
        step = f"install the extra 'deep' (pip install '.[deep]') and {step}"
    return f"\nFor far better accuracy on real photographs, {step}"


def train_action(o: Any, run: dict[str, Any]) -> str:
    options = parse_settings(o.settings)
    check_replaceable(o.out, "a model", *o.data, o.taxonomy, o.names)
    photos = join_datasets(list(map(without_copies, _usable(o.datasets, o, run))), o.tree)
    photos = photos if o.tree else photos._respelled()
    check_output(o.out, *photos.paths)
    if (o.top or o.components) and not photos.is_tagged:
        raise InputError("--top and --components are for a table with a tags column.")
    if o.partial and (photos.is_tagged or o.method != "auto"):
        raise InputError("--partial is for classes, with --method auto.")
    short = {
        "decoder": o.top and "top_k",
        "k": o.top,
        "n_components": o.components,
        "partial_labels": o.partial,
    }
    tree = _tree_for(photos, o)
    model = train(
        photos,
        taxonomy=tree,
        method=o.method,
        options={key: value for key, value in short.items() if value} | options,
        features=o.features,
        n_words=o.words,
        precision=o.precision or "auto",
        random_state=o.seed,
        **run,
    )
    last_line = "" if isinstance(photos, Described) else _about_features(model, o.features)
    save(configure(model), o.out)
    last = model[-1]
    if photos.is_tagged:
        tagger, said = getattr(last, "best_estimator_", last), last.report_.bursts
        name = f"{o.method} as set" if tagger is last else last.cv_results_[0]["method"]
        kind, notes = (
            f"tags ({name}, {tagger.decoder})",
            [said.description] if said and said.found else [],
        )
    else:
        quality = quality_lines(getattr(last, "held_out_", None), tree, "Held out")
        kind, notes = "classes", [last.bursts_, *quality]
    n = last.report_.n_images
    first = f"Trained on {n} images with {len(model.classes_)} {kind}; wrote {o.out}"
    return "\n".join([first, *notes]) + last_line


def _model(o: Any, run: dict[str, Any], **asked: Any) -> Any:
    model = load(o.model)
    with naming_file(o.model):
        check_request(model, **asked)
    set_networks(model, o.precision, o.network)
    return configure(model, **run)


def predict_action(o: Any, run: dict[str, Any]) -> None:
    list(not_output(o.out, [o.allow]))
    answers = ["top", "accuracy", "unknown", "probabilities", "xmp", "sort_into"]
    names = [*answers, "resume", "image", "encoding", "network", "precision"]
    options = {name: getattr(o, name) for name in names} | run
    del options["cache"]
    out = o.out or sys.stdout.buffer
    allow = o.allow and allow_list(o.allow, o.encoding)
    write_predictions(o.model, o.images, out, allow=allow, **options)


def _figure(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_figure, value)) or "none"
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def evaluate_action(o: Any, run: dict[str, Any]) -> str:
    model = _model(o, run, top=o.top, accuracy=o.accuracy)
    o.separator = o.separator or separator_for(model)
    photos = _opened(read_each([o.data], o, lenient=True, keywords=keywords_for(model))[0], o)
    results = evaluate(model, photos, top=o.top, accuracy=o.accuracy, report=o.report)
    width = max(map(len, results))
    lines = [f"{name.replace('_', ' '):{width}}  {_figure(v)}" for name, v in results.items()]
    return json.dumps(results) if o.as_json else "\n".join(lines)


def _csv(table: pd.DataFrame) -> bytes:
    shown = table.round(6).astype(object).where(table.notna(), "").reset_index()
    return csv_bytes([shown.columns, *shown.to_numpy()])


def _new_rows(photos: Dataset, X: Any, test: Dataset, X_test: Any) -> tuple[Any, list[Any], Any]:
    """Return the test set's features, labels and groups, without the training set's photographs."""

    def digests(data: Dataset, features: Any) -> list[set[int | None]]:
        files = [None if isinstance(data, Described) else file_digest(x) for x in data.paths]
        return [set(both) - {None} for both in zip(files, row_digests(features), strict=True)]

    known = set().union(*digests(photos, X))
    new = [k for k, own in enumerate(digests(test, X_test)) if own.isdisjoint(known)]
    report_trained_on(len(test) - len(new), len(test))
    test = some_rows(test, new)
    return X_test[new], test.labels, test.groups


def compare_action(o: Any, run: dict[str, Any]) -> str:
    if o.test and o.splits:
        raise InputError("Give --test or --splits, not both.")
    photos, *rest = _usable(o.datasets, o, run)
    photos, others = photos if o.tree else photos._respelled(), rest[0] if rest else None
    if others and others.is_tagged != photos.is_tagged:
        raise InputError(f"One of {o.data} and {o.test} holds classes, and the other tags.")
    listing = TAGGERS if (tagged := photos.is_tagged) else CLASSIFIERS
    names: Any = COMPARED_BY_DEFAULT
    if o.methods != ",".join(COMPARED_BY_DEFAULT):
        names = list(listing) if o.methods == "all" else o.methods.lower().replace(",", " ").split()
        for name in names:
            check_choice("A method", name, listing)
    tree = _tree_for(photos, o)
    photos = without_copies(photos)
    labels, tree = training_tags(photos, tree) if tagged else (training_labels(photos, tree), tree)
    truth: Any = others and (labels_in(others, tree) if tree and not tagged else others.labels)
    files = ["comparison.csv", "comparison.png", *["tags.csv"] * tagged]
    outputs = [o.out / name for name in files] if o.out else []
    for path in outputs:
        o.out.mkdir(parents=True, exist_ok=True)
        # The plot is known by the table beside it.
        beside = path.suffix == ".png" and outputs[0].exists()
        check_replaceable(outputs[0] if beside else path, "a comparison")

    describer, X = _described(photos, o, run, layers=tagged)
    test = None
    if others:
        test = _new_rows(photos, X, replace(others, labels=truth), features_for(describer, others))
    photos, X = without_copied_rows(replace(photos, labels=labels), X)
    labels = photos.labels
    groups: Any = photos.groups
    if not tagged:
        groups, said = groups_of(
            photos, labels, describer, X, n_jobs=run["n_jobs"], verbose=run["verbose"]
        )
    result = compare(
        X,
        pd.Series(labels) if tagged else labels,
        tree,
        methods=names,
        test=test,
        groups=groups,
        n_splits=o.splits or 5,
        random_state=o.seed,
        n_jobs=run["n_jobs"],
        verbose=run["verbose"],
    )
    result = result if tagged else replace(result, notes=(*result.notes, said.description))
    if not outputs:
        return f"{result}\nAdd --out FOLDER for this table as CSV, and a plot of it."
    contents = [_csv(result.table), png_bytes(result.plot())]
    contents += [] if result.by_tag is None else [_csv(result.by_tag)]
    for path, content in zip(outputs, contents, strict=True):
        with replacing(path) as file:
            file.write(content)
    return f"{result}\nWrote {' and '.join(map(str, outputs))}"


def calibrate_action(o: Any, run: dict[str, Any]) -> str:
    model, [photos] = _model(o, run, calibrate=True), _usable(read_each([o.data], o), o, run)
    check_replaceable(o.out, "a model", o.data, *photos.paths)
    if photos.is_tagged:
        raise InputError("The model predicts classes, but the data hold tags.")
    labels = labels_in(photos, final_estimator(model).taxonomy_)
    describer, head = split_model(model)
    given = photos.paths if reads_images(head) else features_for(describer, photos)
    classifier, X = last_step(head, given)
    files: list[Any] = [None] * len(photos) if isinstance(photos, Described) else photos.paths
    new = np.flatnonzero(~was_trained_on(classifier, files, X))
    report_trained_on(len(photos) - len(new), len(photos))
    classifier.conformalize(_safe_indexing(X, new), [labels[k] for k in new])
    save(configure(model), o.out)
    n = len(new)
    lines = [
        f"Calibrated on {n} images; wrote {o.out}",
        "With that many, if they are independent, a promise of 0.9 holds to about "
        f"± {1.96 * math.sqrt(0.9 * 0.1 / n):.2f}; "
        f"none can be made above {math.floor(1000 * n / (n + 1)) / 1000}.",
    ]
    lines += quality_lines(classifier.report_.calibrated, classifier.taxonomy, "On these")
    return "\n".join(lines)


def audit_action(o: Any, run: dict[str, Any]) -> str:
    [photos] = _usable(o.datasets, o, run)
    photos = photos if o.tree else photos._respelled()
    if photos.is_tagged:
        raise InputError(f"audit is for classes, but {o.data} holds tags.")
    page = o.out.with_suffix(".html")
    check_replaceable(o.out, "an audit's table", o.data, o.taxonomy, o.names, *photos.paths)
    if page == o.out:
        raise InputError(f"The page of thumbnails would overwrite {page}. Give --out another name.")
    tree = _tree_for(photos, o)
    labels = labels_in(photos, tree) if tree else photos.labels
    describer, X = _described(photos, o, run, layers=True)  # as in training, to share its cache
    options = {"n_jobs": run["n_jobs"], "verbose": run["verbose"]}
    if shown := not isinstance(photos, Described) or photos.has_files:
        options |= {"images": photos.paths, "report": page}
    table = audit(X, labels, tree, **options).round(6)
    for column in [] if shown else ["image", "other"]:
        table[column] = pd.Series(
            [None if pd.isna(k) else photos.paths[k] for k in table[column]], table.index, object
        )
    with replacing(o.out) as file:
        file.write(csv_bytes([table.columns, *table.where(table.notna(), "").to_numpy()]))
    counts = [f"{heading}: {np.sum(table['issue'] == issue)}" for issue, heading in ISSUES.items()]
    lines = [f"Audited {len(photos)} images; wrote {o.out}" + f" and {page}" * shown, *counts]
    last_line = "" if isinstance(photos, Described) else _about_features(describer, o.features)
    return "\n".join(lines) + last_line


def embed_action(o: Any, run: dict[str, Any]) -> str:
    check_output(o.out, o.model)
    model = o.model and configure(load(o.model), **run)
    set_networks(model, o.precision, o.network)
    names = ["features", "image", "label", "tags", "group", "separator", "encoding"]
    options = {"n_words": o.words, "precision": o.precision or "auto", "random_state": o.seed}
    n, d = embed(
        o.inputs, o.out, model=model, **{k: getattr(o, k) for k in names}, **options, **run
    )
    return f"Described {n} images with {d} features each; wrote {o.out}"


def similar_action(o: Any, run: dict[str, Any]) -> bytes:
    if o.out:
        check_replaceable(
            o.out, "a table of similar photographs", o.model, *o.queries, *o.collection
        )
    options = {name: getattr(o, name) for name in ["top", "report", "image", "encoding"]}
    table = similar(_model(o, run), o.queries, o.collection, **options).round(4)
    text = csv_bytes([table.columns, *table.astype(object).to_numpy()])
    if o.out:
        with replacing(o.out) as file:
            file.write(text)
    return b"" if o.out else text


def bundle_action(o: Any) -> str:
    check_replaceable(o.out, "a model")
    save(model := bundle(load(o.model), precision=o.precision, network=o.network), o.out)
    needs = "the extra 'runtime', and no torch" if networks_in(model) else "only the plain install"
    return f"Wrote {o.out}, {o.out.stat().st_size / 1e6:.1f} MB. It needs {needs}."
