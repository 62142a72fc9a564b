"""A network's features for the experiment on networks, and the race for their speed."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from _data import DATA, NETWORK, describer
from _measuring import timed
from _problems import Problem, tree_of
from PIL import Image

from hiersim_nb import Taxonomy, read_dataset
from hiersim_nb.images._weights import fetch

SIGLIP = "google/siglip-base-patch16-224"

PLAIN_LOOP = f"""
import sys, pathlib, torch, transformers
from PIL import Image
prepare = transformers.AutoImageProcessor.from_pretrained({NETWORK!r})
model = transformers.AutoModel.from_pretrained({NETWORK!r}).eval()
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
for start in range(0, len(paths), 16):
    images = [Image.open(path).convert("RGB") for path in paths[start : start + 16]]
    with torch.inference_mode():
        model(**prepare(images, return_tensors="pt")).pooler_output
"""


@cache
def layered(
    folder: str, precision: str = "auto", most: int | None = None, network: str = NETWORK
) -> Problem:
    """Describe the first `most` photographs of each class, in the training and the test set."""
    arrays, listed = [], (DATA / folder / "train.csv").exists()
    for part in ["train", "test"]:
        photos = read_dataset(DATA / folder / (f"{part}.csv" if listed else part))
        y = np.array(photos.labels)
        rows = np.sort(np.concatenate([np.flatnonzero(y == name)[:most] for name in np.unique(y)]))
        paths = [photos.paths[i] for i in rows]
        arrays += [describer(network, precision).fit_transform(paths), y[rows]]
    return Problem(*arrays, tree_of(folder, "train"))


@cache
def animals(precision: str = "auto") -> Problem:
    """Every third photograph is for testing."""
    photos = read_dataset(DATA / "animals12" / "images")
    X, y = describer(NETWORK, precision).fit_transform(photos.paths), np.array(photos.labels)
    test = np.arange(len(y)) % 3 == 0
    return Problem(X[~test], y[~test], X[test], y[test], tree_of("animals12", "images"))


def product_types(precision: str) -> Problem:
    """The class of a product is the first of its keyword paths."""
    arrays, paths = [], []
    for part in ["train", "test"]:
        table = pd.read_csv(DATA / "products" / f"{part}.csv")
        types = table["tags"].str.split(";").str[0].str.split(" > ")
        files, paths = [DATA / "products" / name for name in table["image"]], [*paths, *types]
        arrays += [describer(NETWORK, precision).fit_transform(files), types.str[-1].to_numpy(str)]
    return Problem(*arrays, Taxonomy.from_paths(paths))


def on_small_grid(folder: Path) -> str:
    """Write a copy of the network that sees 12 x 12 patches, and not 16 x 16."""
    for name in ["config.json", "model.safetensors", "preprocessor_config.json"]:
        shutil.copyfile(fetch(NETWORK, None, name), folder / name)
    recipe = json.loads((folder / name).read_text())
    recipe |= {"size": {"shortest_edge": 192}, "crop_size": {"height": 168, "width": 168}}
    (folder / name).write_text(json.dumps(recipe))
    return str(folder)


def class_token(task: Problem) -> Problem:
    """Keep the first of the five blocks: the network's standard embedding."""
    width = task.X.shape[1] // 5
    return task._replace(X=5**0.5 * task.X[:, :width], X_test=5**0.5 * task.X_test[:, :width])


def write_photographs(folder: Path, count: int, size: tuple[int, int] | None = None) -> Path:
    """Copy test photographs of grocery; given a `size`, enlarged and with a camera's grain."""
    folder.mkdir()
    paths, rng = read_dataset(DATA / "grocery" / "test").paths, np.random.default_rng(0)
    grain = size and rng.integers(-4, 5, (size[1], size[0], 1), np.int16)
    for k, i in enumerate(rng.permutation(len(paths))[:count]):
        if size is None:
            (folder / f"{k}.jpg").write_bytes(paths[i].read_bytes())
        else:
            pixels = (
                np.asarray(Image.open(paths[i]).resize(size, Image.Resampling.BILINEAR)) + grain
            )
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / f"{k}.jpg", quality=90
            )
    return folder


def seconds(code: str, *arguments: object) -> float:
    """Time a Python program from its start to its end."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, capture_output=True, check=True))[1]
