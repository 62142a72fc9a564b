from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from pytest import raises

from hiersim_nb.errors import InputError
from hiersim_nb.images._network import (
    Network,
    _check_complete,
    hash_weights,
    local_weights,
    probe_image,
)


def test_images_network():
    with TemporaryDirectory() as scratch:
        hashes = set()
        Path(scratch, "config.json").write_text("{}")
        for name, content in [
            ("model.safetensors", "1"),
            ("model_old.safetensors", "?"),
            ("model.safetensors", "2"),
        ]:
            Path(scratch, name).write_text(content)
            hashes.add(hash_weights(Path(scratch)))
    assert len(hashes) == 2

    report = {
        "missing_keys": ["layer.weight", "pooler.bias"],
        "unexpected_keys": ["module.layer.weight"],
    }
    with raises(InputError, match=r"no weights for 'layer\.weight', so"):
        _check_complete("net", report, None)

    pytest.importorskip("transformers", reason="needs the extra 'deep'")

    network = Network("facebook/dinov2-small", None, "cpu", checked=True)
    assert network.run(network.prepare(probe_image()), layers=True).hidden_states[0].shape == (
        1,
        257,
        384,
    )
    again = Network(network.source, network.revision, "cpu", checked=True)
    assert (again.revision, again.weights_hash) == (network.revision, network.weights_hash)
    assert local_weights(network.source, network.revision) == (network.folder, network.weights_hash)
