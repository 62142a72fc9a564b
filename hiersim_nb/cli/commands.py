"""The commands of `hiersim`. Each calls one function, whose keywords its options are named after.

The library is loaded only once a command runs, so that `--help` is quick.
"""

import atexit
import gc
import io
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeAlias

import click
from click import argument, option

import hiersim_nb as hs

from .._core.options import LIMITS
from .._core.registry import (
    CLASSIFIERS,
    COMPARED_BY_DEFAULT,
    DEFAULT_NETWORK,
    FEATURES,
    PICKS,
    TAGGERS,
    TREE_FORMATS,
)
from ..errors import SolverError

_log = logging.getLogger("hiersim_nb")


def _open_streams(stack: ExitStack) -> None:
    """Buffer the results, since only then is a short write noticed, and not the messages.

    A closed stream gets the null device, or the next file would get its number. Results then fail.
    """
    out, err = sys.stdout, sys.stderr
    if out is sys.__stdout__:
        number = out.fileno() if out else os.open(os.devnull, os.O_RDONLY)
        encoding = out.encoding if out else None
        text = open(number, "w", -1, encoding, "backslashreplace", closefd=False)  # noqa: SIM115
        stack.enter_context(redirect_stdout(stack.enter_context(text)))
    if err is sys.__stderr__:
        raw = io.FileIO(err.fileno() if err else os.devnull, "w", closefd=not err)
        encoding = err.encoding if err else None
        text = io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)
        stack.enter_context(redirect_stderr(text))


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        """Show the library's notes and warnings, and an error as one message."""
        try:
            with ExitStack() as stack, warnings.catch_warnings():
                _open_streams(stack)
                stack.callback(gc.set_threshold, *gc.get_threshold())
                gc.set_threshold(100_000)  # by default it takes a third of the time of reading
                atexit.register(gc.freeze)  # and half a second at the end
                _log.setLevel(logging.INFO)
                _log.addHandler(notes := logging.StreamHandler())
                stack.callback(_log.removeHandler, notes)
                once = cache(_log.warning)  # each batch may give the same warning
                warnings.showwarning = lambda message, *_: once(f"Warning: {message}")
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader of our output has left; click ends quietly
        except (ValueError, OSError, ImportError, SolverError) as error:
            click.echo(f"Error: {error}", err=True)
        except MemoryError:
            click.echo("Error: out of memory. See the guide to large data.", err=True)
        ctx.exit(2)


_HELP = {"help_option_names": ["-h", "--help"], "show_default": True}


@click.group("hiersim", cls=_Commands, context_settings=_HELP)
@click.version_option(package_name="hiersim_nb")
def main() -> None:
    """Classify photographs so that the mistakes stay close in a taxonomy, or tag them."""


_Command: TypeAlias = Callable[..., None]
_Decorator: TypeAlias = Callable[[_Command], _Command]
_EXISTING, _NEW = click.Path(exists=True, path_type=Path), click.Path(path_type=Path)
_FOLDER, _COUNT = click.Path(file_okay=False, path_type=Path), click.IntRange(1)
_WORDS, _SPLITS = click.IntRange(1, LIMITS["SIFT words"]), click.IntRange(1, LIMITS["splits"])


def _together(*decorators: _Decorator) -> _Decorator:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _as_run(command: _Command) -> _Command:
    """Turn the options that say how a command runs into the keywords of a function."""

    @wraps(command)
    def run(scheduler: str | None, quiet: bool, no_cache: bool, **options: Any) -> None:
        from .._core.parallel import connected_to
        from .._io.cache import default_cache

        options["cache"] = None if no_cache else options["cache"] or default_cache()
        with ExitStack() as stack:
            if scheduler:
                stack.enter_context(connected_to(scheduler))
                options["n_jobs"] = -1
            command(**options, verbose=not quiet)

    return run


def _columns(text: str) -> list[str | int]:
    return [int(x) - 1 if x.isdecimal() else x for x in map(str.strip, text.split(","))]


def _count_or_all(text: str) -> int:
    return LIMITS["classes"] if text == "all" else int(_COUNT(text))


_model = argument("model", type=_EXISTING)
_model_out = option("--out", required=True, type=_NEW, help="The model to write; it may be MODEL.")
_table_out = option("--out", type=_NEW, help="Write the table here, not to standard output.")
_json = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_quiet = option("--quiet", "-q", is_flag=True, help="Show no progress bars.")
_encoding = option("--encoding", metavar="NAME", help="That of text files, if not recognised.")
_network = option("--network", type=_EXISTING, help="The folder to which the network has moved.")
_accuracy = option(
    "--accuracy",
    type=click.FloatRange(0, 1, min_open=True),
    help="Also give the lowest node that is right at this rate, such as 0.95. Adds unknown.",
)
_precision = option(
    "--precision",
    type=click.Choice(["auto", "float32", "int8"]),
    help="A network's arithmetic; float32 is exact.  [default: a model's own, or auto]",
)
_group = option(
    "--group",
    metavar="HEADING|none",
    help="The table's column that marks bursts; none takes all photographs as independent.  "
    "[default: a column 'group', or else they are looked for]",
)
_listing = _together(
    option("--image", metavar="HEADING", help="The table's column of files, if not recognised."),
    option("--root", type=_FOLDER, help="The folder from which the table's paths start."),
    option(
        "--folders", metavar="ROLE,...", help="For each level: rank, label, group, split or skip."
    ),
    option(
        "--split", metavar="NAME", help="Or all.  [default: train to train on, test to measure]"
    ),
    _encoding,
)
_table = _together(
    _listing,
    option("--label", metavar="HEADING", help="Its column of classes."),
    option("--tags", metavar="HEADING", help="Its column of tags. For a folder's keywords: xmp."),
    option("--separator", metavar="CHARACTER", help="What is between the tags in a cell."),
)
_tree_file = _together(
    option("--format", type=click.Choice(TREE_FORMATS), help="The tree's form, if not recognised."),
    option(
        "--columns",
        type=_columns,
        metavar="A,B,C",
        help="The tree's columns, general first: headings, or numbers from 1.",
    ),
    option("--names", type=_EXISTING, help="A file of identifiers and their readable names."),
)
_tree = option("--taxonomy", type=_EXISTING, help="A file with the tree.  [default: the folders]")
_features = _together(
    option(
        "--features",
        help=f"{', '.join(FEATURES)}, a network's hub name or folder, or several joined by +.  "
        f"[default: {DEFAULT_NETWORK}; with --words, sift, or for tags sift+color]",
    ),
    option("--words", "n_words", type=_WORDS, help="The words of sift and llc.  [default: 1000]"),
    option("--seed", "random_state", default=0, type=click.IntRange(0, 2**32 - 1)),
)
_run = _together(
    option("--jobs", "n_jobs", default=-1, help="Images or folds at once; -1 is all cores."),
    option("--device", default="cpu", help="Where a network runs."),
    _precision,
    option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster."),
    option(
        "--cache",
        type=_FOLDER,
        help="Where to keep features.  [default: $HIERSIM_CACHE, or the user's cache]",
    ),
    option("--no-cache", is_flag=True, help="Neither use nor keep features."),
    _quiet,
    _as_run,
)


def _value(text: str) -> object:
    """Read a value of --set as a list, a number, a truth value or none, if it looks like one."""
    if "," in text or text.startswith("["):
        items = text.strip("[]()").split(",")
        return [_value(item.strip(" '\"")) for item in items if item.strip()]
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)


@main.command("train")
@argument("data", type=_EXISTING, nargs=-1)
@option("--out", required=True, type=_NEW, help="The model file to write.")
@option(
    "--method",
    default="auto",
    type=click.Choice(list(CLASSIFIERS | TAGGERS)),
    metavar="NAME",
    help=f"For classes: {', '.join(CLASSIFIERS)}. For tags: {', '.join(TAGGERS)}.",
)
@option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the method, such as solver=subgradient. Can be repeated.",
)
@option(
    "--partial/--no-partial",
    default=True,
    help="Whether a label on an inner node means something below it, or is a class of its own.",
)
@option("--top", type=_COUNT, help="For tags: tune for, and answer with, this many an image.")
@option("--components", type=_COUNT, help="For tags on very many images: the rank of the kernel.")
@_together(_table, _group, _tree, _tree_file, _features, _run)
def _train(settings: list[str], partial: bool, top: int, components: int, **options: Any) -> None:
    """Train on DATA: class folders, keyworded photographs, tables, or .npz features.

    With no DATA, train from the names in --taxonomy alone; with --top, those are tags.
    """
    from ._text import training_text

    if not options["data"] and not options["taxonomy"]:
        raise click.UsageError("Give DATA, or a --taxonomy to train from its names alone.")
    short = {"partial_labels": None if partial else False, "k": top, "n_components": components}
    chosen: dict[str, object] = {key: value for key, value in short.items() if value is not None}
    for key, equals, text in (setting.partition("=") for setting in settings):
        if not equals:
            raise hs.InputError(f"--set takes KEY=VALUE, such as solver=subgradient, not {key!r}.")
        chosen[key.strip()] = _value(text.strip())
    model = hs.train(options=chosen, **options)
    click.echo(training_text(model, options["method"], options["out"]))


@main.command("predict")
@_model
@argument("images", type=_NEW, nargs=-1, required=True)
@option("--top", type=_count_or_all, metavar="N|all", help="How many labels or tags, best first.")
@option("--unknown", is_flag=True, help="Say whether each is unlike the training photographs.")
@option("--allow", type=_EXISTING, help="A file of the possible classes or branches, one a line.")
@option(
    "--sort-into",
    type=_FOLDER,
    help="Copy them into a folder for each answer, the unsure apart. Implies --accuracy 0.95.",
)
@option("--probabilities", is_flag=True, help="Also give those of the labels or the tags.")
@option("--xmp", is_flag=True, help="Also add them, as keywords, to a sidecar of each image.")
@option("--resume", is_flag=True, help="Go on with a run for this --out that broke off.")
@_together(_table_out, _accuracy, _listing, _network, _run)
def _predict(model: Path, images: list[Path], out: Path | None, **options: Any) -> None:
    """Label or tag IMAGES, as CSV. They are files, folders, tables or .npz features."""
    hs.workflow.write_predictions(model, images, out or sys.stdout.buffer, **options)


@main.command("evaluate")
@_model
@argument("data", type=_EXISTING)
@option("--top", type=_COUNT, help="Give each image this many tags; for classes, the k of top k.")
@option("--report", type=_NEW, help="Write index.html, with plots and mistakes, in this folder.")
@_together(_accuracy, _json, _table, _network, _run)
def _evaluate(as_json: bool, **options: Any) -> None:
    """Measure MODEL on labelled DATA; a classifier against the tree that it was trained with."""
    from ._text import measures_text

    results = hs.evaluate(**options)
    click.echo(json.dumps(results) if as_json else measures_text(results))


@main.command("compare")
@argument("data", type=_EXISTING)
@option("--test", type=_EXISTING, help="Test photographs.  [default: random splits of DATA]")
@option(
    "--methods",
    default=",".join(COMPARED_BY_DEFAULT),
    help=f"'all', or some of: {', '.join(CLASSIFIERS)}. For tags: {', '.join(TAGGERS)}.",
)
@option("--splits", "n_splits", type=_SPLITS, help="How many random splits to test.  [default: 5]")
@option("--out", type=_NEW, help="Write comparison.csv and comparison.png in this folder.")
@_together(_table, _group, _tree, _tree_file, _features, _run)
def _compare(methods: str, out: Path | None, **options: Any) -> None:
    """Tune, train and test classifiers or taggers on DATA, and set each against flat SVMs."""
    chosen = methods if methods == "all" else tuple(methods.lower().replace(",", " ").split())
    click.echo(hs.workflow.compare_methods(methods=chosen, out=out, **options))
    advice = "Add --out FOLDER for this table as CSV, and a plot of it."
    click.echo(f"Wrote this table as CSV, and a plot of it, in {out}" if out else advice)


@main.command("calibrate")
@_model
@argument("data", type=_EXISTING)
@_together(_model_out, _table, _network, _run)
def _calibrate(**options: Any) -> None:
    """Renew MODEL's promises from labelled DATA of a new place, without training again."""
    from ._text import calibration_text

    click.echo(calibration_text(hs.workflow.calibrate(**options), options["out"]))


@main.command("audit")
@argument("data", type=_EXISTING)
@option("--out", required=True, type=_NEW, help="The CSV to write. An .html goes beside it.")
@_together(_table, _tree, _tree_file, _features, _run)
def _audit(data: Path, **options: Any) -> None:
    """List likely wrong labels, copies and outliers in DATA. It changes none of the files."""
    from ._text import audit_text

    click.echo(audit_text(hs.audit(data, **options), options["out"]))


@main.command("review")
@argument("inputs", type=_NEW, nargs=-1, required=True)
@option("--out", required=True, type=_NEW, help="The .html to write. A .csv goes beside it.")
@option("--model", type=_EXISTING, help="It suggests answers, and says what it doubts.")
@option("--pick", default="informative", type=click.Choice(PICKS))
@option("--count", default=100, type=_COUNT, help="How many to pick.")
@_together(_listing, _tree, _tree_file, _features, _network, _run)
def _review(**options: Any) -> None:
    """Write a page on which to label INPUTS: informative ones to train on, random ones to count."""
    n = len(hs.review(**options))
    click.echo(
        f"Open {options['out']} in a browser, label its {n} photographs, and save the table."
    )


@main.command("count")
@_model
@argument("inputs", type=_NEW, nargs=-1, required=True)
@option("--checked", required=True, type=_EXISTING, help="True labels of a random sample of them.")
@option("--by", metavar="HEADING", help="Count each value of this column apart, such as the site.")
@_together(_table_out, _table, _network, _run)
def _count(out: Path | None, **options: Any) -> None:
    """Count each class and branch in INPUTS, with 95% intervals. A plot goes beside --out."""
    hs.count(out=out or sys.stdout.buffer, **options)


@main.command("info")
@_together(_model, _json)
def _info(model: Path, as_json: bool) -> None:
    """Show how good MODEL is, with its tree, classes, features, settings and versions."""
    from ._text import info_text

    info = hs.workflow.model_info(model)
    click.echo(json.dumps(info) if as_json else info_text(model, info))


@main.command("embed")
@argument("inputs", type=_NEW, nargs=-1, required=True)
@option("--out", required=True, type=_NEW, help="The .npz file to write.")
@option("--model", type=_EXISTING, help="Take this model's features, and not --features.")
@_together(_features, _table, _group, _network, _run)
def _embed(**options: Any) -> None:
    """Write the features of INPUTS, which are files, folders or tables, with any labels."""
    n, d = hs.workflow.embed(**options)
    click.echo(f"Described {n} images with {d} features each; wrote {options['out']}")


@main.command("similar")
@_model
@argument("queries", type=_NEW, nargs=-1, required=True)
@option(
    "--in",
    "collection",
    type=_EXISTING,
    multiple=True,
    required=True,
    help="Where to search: a folder, a table or .npz features. Can be repeated.",
)
@option("--top", default=10, type=_COUNT, help="How many for each query.")
@option("--report", type=_NEW, help="Write index.html, with thumbnails, in this folder.")
@_together(_table_out, _listing, _network, _run)
def _similar(out: Path | None, **options: Any) -> None:
    """List the photographs that MODEL finds most like each of QUERIES, as CSV."""
    hs.workflow.similar(out=out or sys.stdout.buffer, **options)


@main.command("bundle")
@_together(_model, _model_out, _precision, _network)
def _bundle(**options: Any) -> None:
    """Put MODEL and its network into one file, which predicts with no download."""
    hs.workflow.bundle(**options)
    click.echo(f"Wrote {options['out']}, {options['out'].stat().st_size / 1e6:.1f} MB.")


@main.command("taxonomy")
@argument("path", type=_EXISTING, metavar="FILE")
@_together(_tree_file, _encoding)
def _show_taxonomy(**options: Any) -> None:
    """Show the tree in FILE, or in a folder, as it was understood."""
    tree = hs.Taxonomy.read(**options)
    click.echo(f"{tree}\n\n{len(tree.leaves)} leaves, height {tree.height}")


@main.command("demo")
@option("--out", default="hiersim-demo", type=_NEW, help="Where to put it.")
@_quiet
def _demo(out: Path, quiet: bool) -> None:
    """Classify and tag the built-in sample, compare with rivals, and save pictures."""
    from ._demo import run_demo

    click.echo(run_demo(out, verbose=not quiet))
