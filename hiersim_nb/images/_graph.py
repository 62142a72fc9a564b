"""Export of a network to an ONNX graph with 8-bit matrix products, and its session."""

import json
import logging
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image

from .._core.arrays import FilePath, Matrix, Pixels
from .._io.cache import Entries, default_cache, digest
from .._io.images import ImageLike, to_pixels
from ..errors import InputError
from ._network import INSTALL, Network, Tensor, probe_image


def has_runtime() -> bool:
    return all(find_spec(name) for name in ["onnx", "onnxruntime"])


def _runtime() -> Any:
    if not find_spec("onnxruntime"):
        raise ImportError(
            "A bundle's network, or one in int8, needs ONNX Runtime, which is in the light extra "
            "'runtime' (hiersim_nb[runtime]). In a clone, run: pip install '.[runtime]'"
        )
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or it sends usage data
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _split_product(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """A hook for a narrowing linear layer, where half of the rounding error arises.

    X W is B (R W) + (X - B R) W, where R holds the first token and the mean of the others. Their
    errors matter most, so R W stays in float32: the quantiser skips products that have a factor.
    """
    import torch

    if (X := inputs[0]).ndim != 3 or len(X) > 1 or X.shape[1] < 3:
        return output
    B = torch.eye(2)[torch.arange(int(X.shape[1])).clamp(max=1)]
    R = (B / B.sum(dim=0)).T @ X
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    exact = torch.addmm(bias, 2 * R[0], layer.weight.T, alpha=0.5)
    return (X - B @ R) @ layer.weight.T + B @ exact


def _fused_attention(plain: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return a stand-in for torch's attention, which exports as one operator if it has no mask."""
    import torch

    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(_: object, Q: Tensor, K: Tensor, V: Tensor, heads: int, scale: float) -> Tensor:
            apart = (X.unflatten(2, (heads, -1)).transpose(1, 2) for X in (Q, K, V))
            return plain(*apart, scale=scale).transpose(1, 2).flatten(2)

        @staticmethod
        def symbolic(graph: Any, Q: Any, K: Any, V: Any, heads: int, scale: float) -> Any:
            name = "com.microsoft::MultiHeadAttention"
            options = {"num_heads_i": heads, "scale_f": scale}
            return graph.op(name, Q, K, V, **options).setType(Q.type())

    def attention(Q: Any, K: Any, V: Any, *more: Any, scale: Any = None, **options: Any) -> Any:
        extras = any(torch.is_tensor(x) or x for x in [*more, *options.values()])
        if extras or Q.ndim != 4 or not Q.shape == K.shape == V.shape:
            return plain(Q, K, V, *more, scale=scale, **options)
        n, heads, tokens, width = map(int, Q.shape)
        joined = (X.transpose(1, 2).reshape(n, tokens, heads * width) for X in (Q, K, V))
        result = Fused.apply(*joined, heads, float(scale or width**-0.5))
        return result.reshape(n, tokens, heads, width).transpose(1, 2)

    return attention


_SCHEME = "7 bits, split, fused"  # part of a cached graph's name, so change it with the rounding


def _export(model: Any, function: Callable[[Tensor], object], example: Tensor, int8: bool) -> bytes:
    """Return the graph of `function`, which runs `model`."""
    import torch
    from onnxruntime.quantization import quantize_dynamic

    module = torch.nn.Module()
    module.model, module.forward = model, function
    module.eval()
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact, rounded = Path(scratch, "float32.onnx"), Path(scratch, "int8.onnx")
        functions = torch.nn.functional
        attention = _fused_attention(functions.scaled_dot_product_attention)
        with patch.object(torch._C, "_jit_onnx_log", create=True), ExitStack() as hooks:  # no log
            hooks.enter_context(patch.object(functions, "scaled_dot_product_attention", attention))
            for layer in model.modules() if int8 else []:
                if type(layer) is torch.nn.Linear and layer.in_features > layer.out_features:
                    hooks.enter_context(layer.register_forward_hook(_split_product))
            torch.onnx.export(module, (example,), str(exact), input_names=["x"], dynamo=False)
        if not int8:
            return exact.read_bytes()
        # The quantiser gives advice through the root logger, and adds a handler if there is none.
        with patch.object(logging.root, "handlers", [logging.NullHandler()]):
            # 7 bits, because without VNNI instructions the sums of 8-bit products can overflow.
            quantize_dynamic(exact, rounded, ["MatMul"], per_channel=True, reduce_range=True)
        return rounded.read_bytes()


def _preprocess(rgb: Pixels, recipe: dict[str, Any]) -> Matrix:
    """Resize, crop and normalise as the processor would, without importing transformers."""
    picture, size = Image.fromarray(rgb), recipe["size"]
    if side := size.get("shortest_edge"):
        shape = [int(side * length / min(picture.size)) for length in picture.size]
    else:
        shape = [size["width"], size["height"]]
    array = np.asarray(picture.resize(shape, recipe["resample"]))
    if recipe.get("do_center_crop"):
        height, width = recipe["crop_size"]["height"], recipe["crop_size"]["width"]
        margins = (shape[1] - height) / 2, (shape[0] - width) / 2
        top, left = map(round if recipe.get("round") else int, margins)
        array = array[top : top + height, left : left + width]
    mean, std = np.float32(recipe["image_mean"]), np.float32(recipe["image_std"])
    scaled = (array / np.float32(255) - mean) / std
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None])


def _usual_form(settings: dict[str, Any]) -> dict[str, Any]:
    """Translate the settings of timm and of ConvNeXt, which give the crop as a fraction."""
    if timm := settings.get("data_config"):
        side, share = timm["input_size"][-1], timm["crop_pct"]
        settings = {"image_mean": timm["mean"], "image_std": timm["std"], "round": True}
        settings["resample"] = int(Image.Resampling[timm["interpolation"].upper()])
    elif share := settings.get("crop_pct"):
        if (side := settings["size"]["shortest_edge"]) >= 384:
            return settings | {"size": {"height": side, "width": side}}
    else:
        return settings
    crop = {"do_center_crop": True, "crop_size": {"height": side, "width": side}}
    return settings | crop | {"size": {"shortest_edge": int(side / share)}}


def _recipe(
    network: Network, pictures: list[Pixels], wanted: list[Matrix]
) -> dict[str, Any] | None:
    """Return the settings for `_preprocess`, if it turns the `pictures` into the `wanted` ones."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # settings of another form
        recipe = _usual_form(json.loads(network.processor.to_json_string()))
        pairs = zip(pictures, wanted, strict=True)
        if all(np.allclose(_preprocess(rgb, recipe), theirs, atol=1e-4) for rgb, theirs in pairs):
            return recipe
    return None


def export_graph(
    network: Network, function: Callable[[Tensor], object], fingerprint: Sequence[float], int8: bool
) -> bytes:
    """Return `function` of the network's pixels as a graph, after a line of notes in JSON."""
    if not has_runtime():
        raise ImportError(f"Exporting a network needs ONNX, which is in {INSTALL}")
    _runtime()
    pictures = [probe_image(), probe_image()[:101], probe_image()[:, :47], probe_image()[:150]]
    inputs = [network.prepare(picture) for picture in pictures]
    pixels = [one["pixel_values"] for one in inputs]
    purpose = "in int8" if int8 else "in a bundle"
    if len(inputs[0]) > 1 or len({one.shape for one in pixels}) > 1:
        raise InputError(f"{network.source} takes pictures of any shape, so not {purpose}.")
    try:
        graph = _export(network.model, function, pixels[0], int8)
    except Exception as error:  # the exporter has errors of all sorts
        raise InputError(f"{network.source} cannot be run {purpose}: {error}") from error
    recipe = _recipe(network, pictures, [one.numpy() for one in pixels])
    side = max(pixels[0].shape[-2:]) if int8 else 0  # in float32, a JPEG is decoded whole
    notes = {"recipe": recipe, "side": side, "fingerprint": fingerprint}
    return json.dumps(notes).encode() + b"\n" + graph


def kept_graph(
    folder: Path, cache: FilePath | None, export: Callable[[], bytes], key: object
) -> bytes:
    """Return the graph of the network in `folder`, from the `cache` or else from `export()`."""
    libraries = [_runtime().__version__, *map(version, ["torch", "transformers", "onnx"])]
    settings = [path.read_bytes() for path in sorted(folder.glob("*config.json"))]
    cache = cache or default_cache()
    with warnings.catch_warnings(action="ignore"), closing(Entries(cache)) as entries:
        if (entry := entries.read(name := digest(settings, libraries, _SCHEME, key))) is None:
            entries.write(name, entry := export())
    return entry


def graph_notes(entry: bytes) -> Any:
    return json.loads(entry[: entry.index(b"\n")])


class Graph:
    """A session for what `export_graph` returned."""

    def __init__(self, entry: bytes) -> None:
        runtime, graph = _runtime(), entry.partition(b"\n")[2]
        # A tensor in another file has an entry with this key. Before it stands its length, 8,
        # which may be padded to several bytes, of which the last is then 0.
        if b"\x08location" in graph or b"\x00location" in graph:
            raise InputError(
                "The network's graph refers to weights in other files, and is refused. "
                "A bundle must hold all its weights, and has room for 2 GiB."
            )
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self.notes = graph_notes(entry)
            self.session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # the runtime's errors have no common class
            raise InputError(f"ONNX Runtime cannot load the network's graph: {error}") from error

    def __call__(self, image: ImageLike, network: Callable[[], Network]) -> list[Matrix]:
        """Run the graph on this thread. The `network` is called for only if there is no recipe."""
        rgb, recipe = to_pixels(image, least_side=2 * self.notes["side"]), self.notes["recipe"]
        x = _preprocess(rgb, recipe) if recipe else network().prepare(rgb)["pixel_values"].numpy()
        try:
            return list(self.session.run(None, {"x": x}))
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot run the network's graph: {error}") from error
