import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.preprocessing import normalize

from hiersim_nb import InputError, PretrainedFeatures, load, save, train
from hiersim_nb.cli._demo import write_outfits, write_sample
from hiersim_nb.images import make_features


@pytest.fixture
def transformers():
    pytest.importorskip("torch", reason="needs the extra 'deep'")
    return pytest.importorskip("transformers", reason="needs the extra 'deep'")


@pytest.fixture
def write_tiny_network(transformers, tmp_path):
    def write():
        """A new random classifier, whose checkpoint has no weights for the pooling layer."""
        sizes = {"hidden_size": 32, "intermediate_size": 32, "image_size": 32, "patch_size": 8}
        config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
        transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "net")
        settings = {"image_processor_type": "ViTImageProcessor", "size": 32}
        (tmp_path / "net/preprocessor_config.json").write_text(json.dumps(settings))
        return tmp_path / "net"

    return write


def test_the_real_network_with_its_own_preprocessing(transformers, sample):
    images = [np.dstack([image] * 3) for image in sample.test_images[:3]] + [
        np.zeros((3, 3, 3), "u1")
    ]
    name = "facebook/dinov2-small"
    prepare = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
    inputs = prepare([Image.fromarray(image) for image in images], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(name)(**inputs).pooler_output.detach()
    assert_allclose(
        PretrainedFeatures(batch_size=3).fit_transform(images), normalize(expected), atol=1e-4
    )


@pytest.mark.slow
def test_the_real_network_serves_the_command_line(transformers, hiersim, tmp_path):
    write_sample(tmp_path, limit=40)
    trained = hiersim("train", tmp_path / "train", "--out", tmp_path / "m")
    network, classifier = load(tmp_path / "m")
    assert (network.model, network.n_features_out_) == ("facebook/dinov2-small", 5 * 384)
    assert "ONNX Runtime in int8" in trained.stdout and "whitened ridge" in classifier.cv_results_
    fast, exact = (
        hiersim("predict", tmp_path / "m", tmp_path / "test", *options)
        for options in [[], ["--precision", "float32"]]
    )
    assert "int8" in fast.stderr and "float32" in exact.stderr
    assert len(set(fast.stdout.splitlines()) & set(exact.stdout.splitlines())) > 35
    report = json.loads(hiersim("evaluate", tmp_path / "m", tmp_path / "test", "--json").stdout)
    assert report["accuracy"] > 0.4


def test_a_local_network_serves_tagging_from_any_folder(
    write_tiny_network, hiersim, tmp_path, monkeypatch
):
    write_tiny_network()
    write_outfits(tmp_path, limit=12)
    monkeypatch.chdir(tmp_path)
    hiersim("train", "train.csv", "--features", "net+color", "--method", "joint-svm", "--out", "m")
    monkeypatch.chdir(tmp_path / "test")
    assert hiersim("predict", "../m", "0000.png").stdout.startswith("image,tags\n0000.png,")


def test_other_weights_under_the_same_name_are_refused(write_tiny_network, sample, tmp_path):
    images = sample.test_images[:2]
    fitted = PretrainedFeatures(write_tiny_network(), pooling="both").fit(images)
    save(fitted, tmp_path / "m")
    for copy in [load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))]:
        assert_allclose(copy.transform(images), fitted.transform(images), atol=1e-6)
    write_tiny_network()
    with pytest.raises(InputError, match="not the network"):
        load(tmp_path / "m").transform(images)


def test_bad_networks_and_devices(write_tiny_network, tmp_path):
    with pytest.raises(InputError, match="Cannot load the network"):
        PretrainedFeatures(tmp_path).fit([])
    with pytest.raises(InputError, match="device"):
        PretrainedFeatures(write_tiny_network(), device="abacus").fit([])


def test_a_missing_extra_is_named(hiersim, photos, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    arguments = ["--features", tmp_path, "--out", tmp_path / "m"]
    assert "[deep]" in hiersim("train", photos / "train", *arguments, status=2).stderr


@pytest.mark.parametrize("command", ["train", "audit", "compare", "embed"])
def test_without_a_connection_the_error_names_sift(command, hiersim, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    said = hiersim(command, photos / "train", "--out", tmp_path / "a.npz", status=2).stderr
    assert "facebook/dinov2-small" in said and "--features sift" in said


def test_words_imply_sift(photos):
    assert len(train(photos / "train", n_words=7, method="ridge")[0].vocabulary_) == 7


def test_only_a_method_that_whitens_is_given_several_layers(write_tiny_network, sample):
    data, net = (sample.train_images[:40], sample.train_labels[:40]), str(write_tiny_network())
    options = {"features": net, "taxonomy": sample.taxonomy, "precision": "float32"}
    poolings = [train(*data, method=m, **options)[0].pooling for m in ["auto", "ridge"]]
    assert poolings == ["layers", "summary"] and make_features(net).pooling == "summary"


@pytest.mark.slow
def test_a_network_that_is_here_needs_no_connection(transformers):
    PretrainedFeatures().fit([])
    program = """
import sys
sys.addaudithook(lambda event, given: event == "socket.getaddrinfo" and print(given))
from hiersim_nb import PretrainedFeatures
PretrainedFeatures().fit([])
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b""
