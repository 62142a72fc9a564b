"""A network as a graph for ONNX Runtime, with the recipe by which a picture is prepared for it.

A bundle holds both: a line of notes in JSON, and then the graph.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._core.types import Matrix
from .._io.images import ImageLike, to_pixels
from ..errors import InputError
from ._transformer import (
    ACTIVATIONS,
    FAMILIES,
    Layout,
    centre_weights,
    image_layout,
    joined,
    prepare,
    read_tower,
)
from ._weights import Settings, fetch, read_settings

if TYPE_CHECKING:
    from onnx import ModelProto


_ROOM = 2**31 - 2**24  # bytes of weights that one protobuf holds


def recipe_of(settings: Settings) -> Settings:
    """Return a processor's settings in one form. timm and ConvNeXt give the crop as a fraction."""
    if timm := settings.get("data_config"):
        crop, resample = timm["input_size"][-1], Image.Resampling[timm["interpolation"].upper()]
        settings = {"image_mean": timm["mean"], "image_std": timm["std"], "resample": int(resample)}
        settings |= {"round": True, "do_center_crop": True, "crop_size": crop}
        settings["size"] = int(crop / timm["crop_pct"])
    elif share := settings.get("crop_pct"):
        crop = settings["size"]["shortest_edge"]
        cropped = {"do_center_crop": True, "crop_size": crop, "size": int(crop / share)}
        settings = settings | (cropped if crop < 384 else {"size": crop})
    recipe = {"resample": 2, "image_mean": 0.5, "image_std": 0.5} | settings  # ViT's defaults
    if isinstance(side := recipe.get("size"), int):
        crops = recipe.get("do_center_crop")
        recipe["size"] = {"shortest_edge": side} if crops else {"height": side, "width": side}
    if isinstance(side := recipe.get("crop_size"), int):
        recipe["crop_size"] = {"height": side, "width": side}
    return recipe


def open_session(
    graph: bytes, weights: Mapping[str, NDArray[Any]], threads: int
) -> Callable[..., list[Matrix]]:
    """Return the function from a graph's inputs to its outputs. It may hold its own `weights`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or it sends usage data
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
    options.add_external_initializers(list(weights), values)
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors have no common class
        raise InputError(f"ONNX Runtime cannot load the network's graph: {error}") from error

    session.weights = values  # it may use them in place

    def run(**inputs: NDArray[Any]) -> list[Matrix]:
        try:
            return list(session.run(None, {x.name: inputs[x.name] for x in session.get_inputs()}))
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot run the network's graph: {error}") from error

    return run


class Graph:
    """Describes images one at a time, on the thread that calls it."""

    def __init__(self, notes: Settings, graph: bytes, weights: Mapping[str, NDArray[Any]]) -> None:
        self.recipe, self.side = notes["recipe"], notes["side"]
        self.run = open_session(graph, weights, threads=1)

    @classmethod
    def from_bundle(cls, entry: bytes) -> Self:
        notes, _, graph = entry.partition(b"\n")
        # A tensor in another file has an entry with this key. Before it stands its length, 8,
        # which may be padded to several bytes, of which the last is then 0.
        if b"\x08location" in graph or b"\x00location" in graph:
            raise InputError("The bundle's graph refers to weights in other files, and is refused.")
        return cls(json.loads(notes), graph, {})

    def __call__(self, images: Sequence[ImageLike]) -> Matrix:
        rows = []
        for image in images:
            x = prepare(to_pixels(image, least_side=2 * self.side), self.recipe)
            centre = centre_weights(x.shape[2:], self.recipe.get("patch", 1))  # if it takes them
            rows.append(joined(self.run(x=x, centre=centre)))
        return np.concatenate(rows)


def bundle_entry(notes: Settings, graph: "ModelProto") -> bytes:
    if sum(len(tensor.raw_data) for tensor in graph.graph.initializer) > _ROOM:
        raise InputError("A bundle has room for 2 GiB of weights, and this network has more.")
    return json.dumps(notes).encode() + b"\n" + bytes(graph.SerializeToString())


class Published(NamedTuple):
    """The files of a network whose graph we can lay out ourselves."""

    folder: Path
    config: Settings
    recipe: Settings

    def lay_out(self, pooling: str, whole: bool, int8: bool) -> tuple[Settings, Layout]:
        """Return the notes for a `Graph`, and the network."""
        layout = image_layout(read_tower(self.folder, self.config, "vision"), pooling, whole, int8)
        side = max(self.recipe["size"].values()) * 7 // 8 if int8 else 0  # else JPEGs stay whole
        return {"recipe": self.framed(whole), "side": side}, layout

    def framed(self, whole: bool) -> Settings:
        if not whole:
            return self.recipe
        patch = self.config.get("vision_config", self.config).get("patch_size")
        default = 32 if self.config["model_type"] == "clip" else 16
        framing = "own shape" if self.config["model_type"] == "dinov2" else "square"
        return self.recipe | {"framing": framing, "patch": patch or default}


def published(source: str, revision: str | None) -> Published | None:
    """Fetch a network, unless its family, its files or its preprocessing need transformers."""
    config = read_settings(path := fetch(source, revision, "config.json"))
    revision = None if Path(source).is_dir() else path.parent.name
    unusual = config.get("transformers_weights") or config.get("is_encoder_decoder")
    activation = config.get("vision_config", config).get("hidden_act", "gelu")
    if config.get("model_type") not in FAMILIES or activation not in ACTIVATIONS or unusual:
        return None
    files = [fetch(source, revision, x) for x in ["preprocessor_config.json", "model.safetensors"]]
    if not all(file.exists() for file in files):
        return None
    settings = read_settings(files[0])
    kind = str(settings.get("image_processor_type", settings.get("feature_extractor_type", "ViT")))
    needed = {"size"} if kind.startswith("ViT") else {"size", "resample", "image_mean", "image_std"}
    needed |= {"do_center_crop"} if kind.startswith(("Bit", "CLIP")) else set()
    skipped = False in [settings.get(f"do_{step}") for step in ["resize", "rescale", "normalize"]]
    if skipped or not kind.startswith(("ViT", "Bit", "CLIP", "Siglip")) or needed - settings.keys():
        return None
    return Published(path.parent, config, recipe_of(settings))
