"""Networks of other families, and any on a GPU: run by transformers, and exported by torch.

Those take seconds to import, so that waits until such a network is needed.
"""

import inspect
import json
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from unittest.mock import patch

import numpy as np
from PIL import Image

from .._core.messages import quote_some
from .._core.types import Pixels
from .._io.images import ImageLike, to_pixels
from ..errors import InputError
from ._graph import bundle_entry, published, recipe_of
from ._transformer import prepare, squeezed
from ._weights import fetch

Tensor: TypeAlias = Any  # torch's, which is optional
_INSTALL = "the extra 'deep' (hiersim_nb[deep]). In a clone, run: pip install '.[deep]'"


@contextmanager
def _quiet_transformers() -> Iterator[Any]:
    """Import transformers, and keep it quiet for the length of the block."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # for bars that we turn off
            import torch  # noqa: F401
            import transformers
    except ImportError as error:
        raise ImportError(f"This network, or this device, needs {_INSTALL}") from error
    logging = transformers.utils.logging
    level = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        # Given .bin weights, it would ask a service to convert them. Version 4 has no switch.
        with (
            patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="true"),
            patch("transformers.modeling_utils.auto_conversion", create=True),
        ):
            yield transformers
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


class Network:
    """An image model with its own preprocessing. No code that comes with a model is ever run.

    With `first_token`, the first token counts as a class token, whatever the architecture.
    """

    def __init__(self, source: str, revision: str | None, device: str, first_token: bool) -> None:
        self.folder = fetch(source, revision, "config.json").parent
        revision = None if Path(source).is_dir() else self.folder.name
        options = {"trust_remote_code": False, "revision": revision}
        with _quiet_transformers() as transformers:
            try:
                self.processor = transformers.AutoImageProcessor.from_pretrained(
                    source, use_fast=False, **options
                )
                whole, self.report = transformers.AutoModel.from_pretrained(
                    source, output_loading_info=True, **options
                )
            except ImportError as error:
                raise ImportError(f"The network {source!r} needs more of {_INSTALL}") from error
            except Exception as error:  # each architecture and file format has errors of its own
                cause = str(error).strip().splitlines()[0]
                raise InputError(f"Cannot load the network {source!r}: {cause}") from error
        self.model = getattr(whole, "vision_model", whole)  # CLIP holds a text model too
        self.config, self.prefix = whole.config, "" if self.model is whole else "vision_model."
        self.source, self.device, self.first_token = source, device, first_token
        self.own, self.lock = published(source, revision), threading.Lock()
        self.trained_pooler = not any("pooler" in key for key in self.report["missing_keys"])
        self.model.config.mask_ratio = 0.0  # a masked autoencoder would hide most patches
        try:
            self.model.float().eval().to(device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"Cannot use the device {device!r}: {error}") from error

    def check_complete(self) -> None:
        """Refuse a network that ends in a decoder, or lacks weights that the features need."""
        if self.config.is_encoder_decoder:
            raise InputError(f"{self.source!r} ends in a decoder, which describes no whole image.")
        needed = re.compile(f"{self.prefix}(?!.*(pooler|mask_token|num_batches_tracked))")
        if missing := sorted(filter(needed.match, self.report["missing_keys"])):
            unused = quote_some(sorted(self.report["unexpected_keys"]), 2)
            hint = f" It has {unused} instead: are the keys misnamed?" if unused else ""
            raise InputError(
                f"The network {self.source!r} has no weights for {quote_some(missing, 2)}, so its "
                f"features would be random.{hint}"
            )

    def prepare(self, image: ImageLike, whole: bool) -> dict[str, Tensor]:
        """Return the model's inputs for one image, as a batch of one."""
        import torch

        rgb = to_pixels(image)
        if self.own:  # as for its graph, so that a model can move between devices
            return {"pixel_values": torch.from_numpy(prepare(rgb, self.own.framed(whole)))}
        settings = self.processor.to_dict()
        crops = any(settings.get(key) for key in ["do_center_crop", "crop_pct", "data_config"])
        picture = Image.fromarray(squeezed(rgb) if whole and crops else rgb)
        return dict(self.processor(picture, return_tensors="pt"))

    def run(self, inputs: dict[str, Tensor], layers: bool) -> Any:
        """Return the model's output, given as many of the `inputs` as it takes."""
        import torch

        known = inspect.signature(self.model.forward).parameters
        offered = inputs | {"attention_mask": inputs.get("pixel_attention_mask")}
        if self.model.config.model_type == "vit_mae":  # it would shuffle its patches
            order = torch.arange(self.model.embeddings.patch_embeddings.num_patches)
            offered["noise"] = order.expand(len(inputs["pixel_values"]), -1)
        taken = {k: v.to(self.device) for k, v in offered.items() if k in known and v is not None}
        return self.model(**taken, output_hidden_states=layers)

    def export(self, function: Callable[[Tensor], object], whole: bool) -> bytes:
        """Return the entry of a bundle for a `function` of one image's pixels."""
        import torch

        recipe = recipe_of(json.loads(self.processor.to_json_string()))
        recipe |= {"framing": "square"} if whole else {}
        for picture in [probe_image()[:101], probe_image()[:, :47], probe_image()[:150]]:
            pixels, *more = self.prepare(picture, whole).values()
            ours = None if more or "size" not in recipe else prepare(picture, recipe)
            alike = ours is not None and ours.shape == pixels.shape
            if not alike or np.abs(ours - pixels.numpy()).max() > 1e-4:
                raise InputError(f"The preprocessing of {self.source} needs transformers itself.")
        module = torch.nn.Module()
        module.model, module.forward = self.model, function
        options = {"input_names": ["x"], "dynamo": True, "verbose": False}
        try:
            with warnings.catch_warnings(action="ignore"):
                graph = torch.onnx.export(module.eval(), (pixels,), **options).model_proto
        except Exception as error:  # the exporter has errors of all sorts
            raise InputError(f"{self.source} cannot be bundled: {error}") from error
        for node in graph.graph.node:
            del node.metadata_props[:]  # they hold paths of this machine
        return bundle_entry({"recipe": recipe, "side": 0}, graph)


def probe_image() -> Pixels:
    """Return coloured waves. Saved models depend on this picture, so it must never change."""
    row, column, channel = np.indices((224, 224, 3))
    waves = np.sin(row / (5 + 4 * channel)) * np.cos(column / (13 - 3 * channel))
    return np.asarray(127.5 * (1 + waves), dtype=np.uint8)
