import logging
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from hiersim_nb.images._graph import (
    Graph,
    _fused_attention,
    _preprocess,
    _split_product,
    export_graph,
    kept_graph,
)
from hiersim_nb.images._network import Network, probe_image


def test_images_graph():
    pytest.importorskip("transformers", reason="needs the extra 'deep'")

    layer, tokens = torch.nn.Linear(8, 2), torch.randn(1, 5, 8)
    assert torch.allclose(_split_product(layer, (tokens,), None), layer(tokens), atol=1e-5)

    plain, Q = torch.nn.functional.scaled_dot_product_attention, torch.randn(1, 2, 5, 4)
    assert torch.allclose(_fused_attention(plain)(Q, -Q, 2 * Q), plain(Q, -Q, 2 * Q), atol=1e-6)

    recipe = {"size": {"shortest_edge": 4}, "resample": 2, "image_mean": [0.5], "image_std": [0.25]}
    assert_allclose(
        _preprocess(np.full((8, 17, 3), 255, np.uint8), recipe), np.full((1, 3, 4, 8), 2)
    )

    network = Network("facebook/dinov2-small", None, "cpu", checked=True)

    def summary(pixels):
        return network.run({"pixel_values": pixels}, layers=False).pooler_output

    with TemporaryDirectory() as scratch, patch.object(logging.root, "handlers", []) as handlers:
        export = partial(export_graph, network, summary, np.zeros(1))
        [rounded] = Graph(kept_graph(network.folder, Path(scratch), export))(probe_image(), None)
        [again] = Graph(kept_graph(network.folder, Path(scratch), None))(probe_image(), None)
    assert np.array_equal(rounded, again)
    assert not handlers  # the user's logging is left as it was
    exact = summary(network.prepare(probe_image())["pixel_values"]).detach()
    cosine = normalize(rounded)[0] @ normalize(exact)[0]
    assert cosine > 0.95
