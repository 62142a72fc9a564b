"""Loading of an image network and its preprocessing, with the identity of its weights.

torch and transformers take seconds to import, so that waits until a network is needed.
"""

import hashlib
import inspect
import json
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias
from unittest.mock import patch

import numpy as np
from PIL import Image

from .._core.arrays import Pixels
from .._core.messages import quote_some
from .._io.images import ImageLike, to_pixels
from ..errors import InputError

Tensor: TypeAlias = Any  # torch's, which is optional
INSTALL = "the extra 'deep' (hiersim_nb[deep]). In a clone, run: pip install '.[deep]'"


@contextmanager
def _quiet_transformers() -> Iterator[Any]:
    """Import transformers, and keep it quiet for the length of the block."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # for bars that we turn off
            import torch  # noqa: F401
            import transformers
    except ImportError as error:
        raise ImportError(f"Pretrained features need {INSTALL}") from error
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


def _weight_files(folder: Path) -> list[Path]:
    """Return the files of weights that transformers would load."""
    names = ["model.safetensors", "model-*-of-*.safetensors", "pytorch_model*.bin"]
    if named := json.loads((folder / "config.json").read_bytes()).get("transformers_weights"):
        names = [named.replace(".safetensors.index.json", "-*-of-*.safetensors")]
    return next(filter(None, (sorted(folder.glob(name)) for name in names)), [])


def hash_weights(folder: Path) -> str:
    """Return a SHA-256 of those files. Unlike their tensors' names, it suits any transformers."""
    if not (paths := _weight_files(folder)):
        raise InputError(f"{folder} has no file of weights, such as model.safetensors.")
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def local_weights(source: str, revision: str | None) -> tuple[Path | None, str]:
    """Return the network's folder and the hash of its weights, if any are on this machine."""
    if Path(source).is_dir():
        return Path(source), hash_weights(Path(source))
    if revision and find_spec("huggingface_hub"):
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(source, "config.json", revision=revision)
        if isinstance(config, str) and _weight_files(Path(config).parent):  # a whole download
            return Path(config).parent, hash_weights(Path(config).parent)
    return None, ""


class Network:
    """An image model with its own preprocessing. No code that comes with a model is ever run.

    With `first_token`, the first token counts as a class token, whatever the architecture.
    """

    def __init__(
        self, source: str, revision: str | None, device: str, first_token: bool = False
    ) -> None:
        with _quiet_transformers() as transformers:
            try:
                config = transformers.utils.cached_file(source, "config.json", revision=revision)
                self.folder = Path(config or source).parent
                self.revision = None if Path(source).is_dir() else self.folder.name
                options = {"trust_remote_code": False, "revision": self.revision}
                self.processor = transformers.AutoImageProcessor.from_pretrained(
                    source, use_fast=False, **options
                )
                whole, self.report = transformers.AutoModel.from_pretrained(
                    source, output_loading_info=True, **options
                )
            except ImportError as error:
                raise ImportError(f"The network {source!r} needs more of {INSTALL}") from error
            except Exception as error:  # each architecture and file format has errors of its own
                raise InputError(
                    f"Cannot load the network {source!r}. It should be a folder, or the name of "
                    "an image model on the Hugging Face hub. If a model's network has moved, give "
                    f"--network FOLDER. {str(error).strip().splitlines()[0]}"
                ) from error
        self.model = getattr(whole, "vision_model", whole)  # CLIP holds a text model too
        self.config, self.prefix = whole.config, "" if self.model is whole else "vision_model."
        self.source, self.device, self.first_token = source, device, first_token
        self.weights_hash, self.lock = hash_weights(self.folder), threading.Lock()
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

    def prepare(self, image: ImageLike) -> dict[str, Tensor]:
        """Return the model's inputs for one image, as a batch of one."""
        picture = Image.fromarray(to_pixels(image))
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


def probe_image() -> Pixels:
    """Return coloured waves. Saved models depend on this picture, so it must never change."""
    row, column, channel = np.indices((224, 224, 3))
    waves = np.sin(row / (5 + 4 * channel)) * np.cos(column / (13 - 3 * channel))
    return np.asarray(127.5 * (1 + waves), dtype=np.uint8)
