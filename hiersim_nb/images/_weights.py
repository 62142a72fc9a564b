"""A network's files, from a folder or from the Hugging Face hub, and their identity."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any, TypeAlias

from .._core.messages import log
from .._core.registry import DEFAULT_NETWORK, TEXT_NETWORK
from .._io.files import file_sha256
from ..errors import InputError

Settings: TypeAlias = dict[str, Any]  # a network's configuration, or its preprocessing
_PINNED = {
    DEFAULT_NETWORK: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    TEXT_NETWORK: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}


def fetch(source: str, revision: str | None, name: str) -> Path:
    """Return the place of one of a network's files. It need not exist, unless it is pinned."""
    if Path(source).is_dir():
        return Path(source, name)
    with warnings.catch_warnings(action="ignore"):  # in Jupyter, tqdm asks for widgets
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError
    revision = revision or _PINNED.get(source)
    try:
        kept = try_to_load_from_cache(source, name, None, revision)
        if revision and isinstance(kept, str):  # hf_hub_download would still contact the hub
            return Path(kept)
        if name.endswith("tensors") and not kept:
            log.info(f"Downloading the network {source} from the Hugging Face hub, once.")
        return Path(hf_hub_download(source, name, revision=revision))
    except Exception as error:  # the hub's client passes on those of its HTTP library
        optional = name != "config.json" and source not in _PINNED
        if optional and isinstance(error, EntryNotFoundError):
            return fetch(source, revision, "config.json").with_name(name)
        raise InputError(
            f"Cannot load the network {source!r}: it is no folder, and its {name} cannot be "
            "downloaded. Without a connection, train with --features sift, which needs none. "
            f"If a model's network has moved, give --network FOLDER. ({type(error).__name__})"
        ) from error


def read_settings(path: Path) -> Settings:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load the network's {path}: {error}.") from error


def hash_weights(folder: Path) -> str:
    """Return a SHA-256 of the files of weights that transformers would load."""
    names = ["model.safetensors", "model-*-of-*.safetensors", "pytorch_model*.bin"]
    if named := read_settings(folder / "config.json").get("transformers_weights"):
        names = [named.replace(".safetensors.index.json", "-*-of-*.safetensors")]
    if not (paths := next(filter(None, (sorted(folder.glob(name)) for name in names)), [])):
        raise InputError(f"{folder} has no file of weights, such as model.safetensors.")
    return hashlib.sha256(b"".join(map(file_sha256, paths))).hexdigest()
