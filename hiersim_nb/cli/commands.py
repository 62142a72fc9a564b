"""The commands of `hiersim`, and their options."""

import gc
import logging
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from .._core.limits import LIMITS
from .._core.registry import (
    CLASSIFIERS,
    COMPARED_BY_DEFAULT,
    FEATURES,
    TAGGERS,
    TREE_FORMATS,
)
from ._streams import safe_streams


class _Notes(logging.Handler):
    """Prints what the readers understood."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with safe_streams():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(100_000)  # by default, the collector takes a third of the time of reading
        logger = logging.getLogger("hiersim_nb")
        logger.setLevel(logging.INFO)
        logger.addHandler(notes := _Notes())
        ctx.call_on_close(lambda: logger.removeHandler(notes))
        with warnings.catch_warnings():
            once = cache(partial(click.echo, err=True))  # each batch may give the same warning
            warnings.showwarning = lambda message, *_: once(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # the reader of our output has left; click ends quietly
            except (ValueError, OSError, ImportError) as error:
                click.echo(f"Error: {error}", err=True)
            except MemoryError:
                click.echo("Error: out of memory. See the guide to large data.", err=True)
            ctx.exit(2)


@click.group(
    cls=_Commands, name="hiersim", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="hiersim_nb")
def main() -> None:
    """Classify photographs so that the mistakes stay close in a taxonomy, or tag them."""


def _check_jobs(ctx: click.Context, option: click.Parameter, jobs: int) -> int:
    if jobs == 0:
        raise click.BadParameter("give a number of threads, or -1 for one on each core.")
    return jobs


_EXISTING, _NEW = click.Path(exists=True, path_type=Path), click.Path(path_type=Path)
_COUNT = click.IntRange(1)
_jobs = click.option(
    "--jobs",
    default=-1,
    callback=_check_jobs,
    help="Images or folds at once.  [default: all cores]",
)
_accuracy = click.option(
    "--accuracy",
    type=click.FloatRange(0, 1, min_open=True),
    help="Also give the most specific node that is right at this rate, such as 0.95.",
)
_device = click.option("--device", default="cpu", show_default=True, help="Where a network runs.")
_precision = click.option(
    "--precision",
    type=click.Choice(["auto", "float32", "int8"]),
    help="A network's arithmetic; float32 is exact.  [default: a model's own, or auto]",
)
_quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress bars.")
_encoding = click.option(
    "--encoding", metavar="NAME", help="That of the text files, if it is not recognised."
)
_group = click.option(
    "--group",
    metavar="HEADING|none",
    help="The table's column that marks bursts; none takes all photographs as independent.  "
    "[default: a column 'group', or else they are looked for]",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_format = click.option(
    "--format", type=click.Choice(TREE_FORMATS), help="The tree's form, if it is not recognised."
)
_columns = click.option(
    "--columns",
    metavar="A,B,C",
    help="The tree's columns, general first: headings, or numbers from 1.",
)
_names = click.option(
    "--names", type=_EXISTING, help="A file of identifiers and their readable names."
)
_features = click.option(
    "--features",
    help=f"{', '.join(FEATURES)}, a network's hub name or folder, or several joined by +.  "
    "[default: sift; for tags, sift+color]",
)
_words = click.option(
    "--words",
    default=1000,
    type=click.IntRange(1, LIMITS["SIFT words"]),
    show_default=True,
    help="The words of sift and llc.",
)
_seed = click.option("--seed", default=0, type=click.IntRange(0, 2**32 - 1), show_default=True)
_cache = click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="HIERSIM_CACHE",
    help="Keep features here for later runs.  [default: $HIERSIM_CACHE, or the user's cache]",
)
_network = click.option(
    "--network", type=_EXISTING, metavar="FOLDER", help="Where the model's network has moved."
)
_image = click.option(
    "--image", metavar="HEADING", help="The table's column of files, if it is not recognised."
)
_table_out = click.option("--out", type=_NEW, help="Write the table here, not to standard output.")
_no_cache = click.option("--no-cache", is_flag=True, help="Neither use nor keep features.")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")


def _taxonomy(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe a tree."""
    file = click.option(
        "--taxonomy", type=_EXISTING, help="A file with the tree.  [default: the folders]"
    )
    return file(_format(_columns(_names(command))))


def _table(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe a table of labels or tags."""
    between = "What is between the tags in a cell, such as , or a space."
    command = click.option("--separator", metavar="CHARACTER", help=between)(_encoding(command))
    for name, holds in {"tags": "tags", "label": "classes"}.items():
        about = f"The table's column of {holds}, if it is not recognised."
        about += " For a folder: xmp, its photographs' keywords." * (name == "tags")
        command = click.option(f"--{name}", metavar="HEADING", help=about)(command)
    return _image(command)


def _with_run(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how a command runs."""
    return _jobs(_device(_precision(_scheduler(_quiet(command)))))


def _perform(name: str, options: dict[str, Any]) -> Any:
    from ._inputs import read_training_data

    o = SimpleNamespace(**options)
    if "taxonomy" in options:
        read_training_data(o)
    from ..cli import _actions

    return _actions.perform(getattr(_actions, f"{name}_action"), o)


@main.command("train")
@click.argument("data", type=_EXISTING, nargs=-1, required=True)
@_table
@_group
@click.option(
    "--partial", is_flag=True, help="A label on an inner node means one of the classes below."
)
@click.option("--out", required=True, type=_NEW, help="The model file to write.")
@_taxonomy
@_features
@_words
@click.option(
    "--method",
    default="auto",
    type=click.Choice(list(CLASSIFIERS | TAGGERS)),
    metavar="NAME",
    help=f"For classes: {', '.join(CLASSIFIERS)}. For tags: {', '.join(TAGGERS)}.  [default: auto]",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the method, such as solver=subgradient. Can be repeated.",
)
@click.option("--top", type=_COUNT, help="For tags: tune for, and answer with, this many an image.")
@click.option(
    "--components", type=_COUNT, help="For tags on very many images: the rank of the kernel."
)
@_seed
@_cache
@_no_cache
@_with_run
def _train_command(**options: Any) -> None:
    """Train on DATA: class folders, keyworded photographs, tables, or .npz features."""
    click.echo(_perform("train", options))


@main.command("predict")
@click.argument("model", type=_EXISTING)
@click.argument("images", type=_NEW, nargs=-1, required=True)
@click.option("--top", type=_COUNT, help="Give this many labels or tags, best first.")
@_accuracy
@click.option(
    "--unknown", is_flag=True, help="Say whether each is unlike the training photographs."
)
@click.option(
    "--allow", type=_EXISTING, help="A file of the possible classes or branches, one a line."
)
@click.option(
    "--sort-into",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy them into a folder for each answer, the unsure apart. Implies --accuracy 0.95.",
)
@click.option("--probabilities", is_flag=True, help="Also give those of the label or the tags.")
@click.option("--xmp", is_flag=True, help="Also add them, as keywords, to a sidecar of each image.")
@_image
@_encoding
@_table_out
@click.option("--resume", is_flag=True, help="Go on with a run for this --out that broke off.")
@_network
@_with_run
def _predict_command(**options: Any) -> None:
    """Label or tag IMAGES, as CSV. They are files, folders, tables or .npz features."""
    _perform("predict", options)


@main.command("evaluate")
@click.argument("model", type=_EXISTING)
@click.argument("data", type=_EXISTING)
@_table
@click.option(
    "--top", type=_COUNT, help="Give each image this many tags; for classes, the k of top k."
)
@_accuracy
@click.option(
    "--report", type=_NEW, help="Write index.html, with plots and mistakes, in this folder."
)
@_json
@_cache
@_no_cache
@_network
@_with_run
def _evaluate_command(**options: Any) -> None:
    """Measure MODEL on labelled DATA; a classifier against the tree that it was trained with."""
    click.echo(_perform("evaluate", options))


@main.command("compare")
@click.argument("data", type=_EXISTING)
@_table
@_group
@click.option("--test", type=_EXISTING, help="Test photographs.  [default: random splits of DATA]")
@_taxonomy
@click.option(
    "--methods",
    default=",".join(COMPARED_BY_DEFAULT),
    show_default=True,
    help=f"'all', or some of: {', '.join(CLASSIFIERS)}. For tags: {', '.join(TAGGERS)}.",
)
@click.option(
    "--splits",
    type=click.IntRange(1, LIMITS["splits"]),
    help="How many random splits to test on.  [default: 5]",
)
@click.option("--out", type=_NEW, help="Write comparison.csv and comparison.png in this folder.")
@_features
@_words
@_seed
@_cache
@_no_cache
@_with_run
def _compare_command(**options: Any) -> None:
    """Tune, train and test classifiers or taggers on DATA, and set each against flat SVMs."""
    click.echo(_perform("compare", options))


@main.command("calibrate")
@click.argument("model", type=_EXISTING)
@click.argument("data", type=_EXISTING)
@_table
@click.option("--out", required=True, type=_NEW, help="The model file to write; it may be MODEL.")
@_cache
@_no_cache
@_network
@_with_run
def _calibrate_command(**options: Any) -> None:
    """Renew MODEL's promises from labelled DATA of a new place, without training again."""
    click.echo(_perform("calibrate", options))


@main.command("audit")
@click.argument("data", type=_EXISTING)
@_table
@click.option("--out", required=True, type=_NEW, help="The CSV to write. An .html goes beside it.")
@_taxonomy
@_features
@_words
@_seed
@_cache
@_no_cache
@_with_run
def _audit_command(**options: Any) -> None:
    """List likely wrong labels, copies and outliers in DATA. It changes none of the files."""
    click.echo(_perform("audit", options))


@main.command("info")
@click.argument("model", type=_EXISTING)
@_json
def _info_command(model: Path, as_json: bool) -> None:
    """Show how good MODEL is, with its tree, classes, features, settings and versions."""
    from ._text import info_text

    click.echo(info_text(model, as_json))


@main.command("embed")
@click.argument("inputs", type=_NEW, nargs=-1, required=True)
@click.option("--out", required=True, type=_NEW, help="The .npz file to write.")
@click.option("--model", type=_EXISTING, help="Take this model's features, and not --features.")
@_features
@_words
@_table
@_group
@_seed
@_cache
@_no_cache
@_network
@_with_run
def _embed_command(**options: Any) -> None:
    """Write the features of INPUTS, which are files, folders or tables, with any labels."""
    click.echo(_perform("embed", options))


@main.command("similar")
@click.argument("model", type=_EXISTING)
@click.argument("queries", type=_NEW, nargs=-1, required=True)
@click.option(
    "--in",
    "collection",
    type=_EXISTING,
    multiple=True,
    required=True,
    help="Where to search: a folder, a table or .npz features. Can be repeated.",
)
@click.option("--top", default=10, type=_COUNT, show_default=True, help="How many for each query.")
@click.option("--report", type=_NEW, help="Write index.html, with thumbnails, in this folder.")
@_table_out
@_image
@_encoding
@_cache
@_no_cache
@_network
@_with_run
def _similar_command(**options: Any) -> None:
    """List the photographs that MODEL finds most like each of QUERIES, as CSV."""
    click.echo(_perform("similar", options), nl=False)


@main.command("bundle")
@click.argument("model", type=_EXISTING)
@click.option("--out", required=True, type=_NEW, help="The model file to write; it may be MODEL.")
@_precision
@_network
def _bundle_command(**options: Any) -> None:
    """Put MODEL and its network into one file, which predicts without torch or a download."""
    click.echo(_perform("bundle", options))


@main.command("taxonomy")
@click.argument("file", type=_EXISTING)
@_format
@_columns
@_names
@_encoding
def _taxonomy_command(**options: Any) -> None:
    """Show the tree in FILE, or in a folder, as it was understood."""
    from ._inputs import taxonomy_text

    click.echo(taxonomy_text(**options))


@main.command("demo")
@click.option(
    "--out", default="hiersim-demo", type=_NEW, show_default=True, help="Where to put it."
)
@_quiet
def _demo_command(out: Path, quiet: bool) -> None:
    """Classify and tag the built-in sample, compare with rivals, and save pictures."""
    from ._demo import run_demo

    click.echo(run_demo(out, verbose=not quiet))
