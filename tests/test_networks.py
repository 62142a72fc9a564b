"""Every family of networks gives useful features or is refused; on tiny models of each."""

import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.preprocessing import normalize

from hiersim_nb import InputError, PretrainedFeatures, load, save, train
from hiersim_nb._io.images import WHITES
from hiersim_nb.images._network import probe_image
from hiersim_nb.images._transformer import FAMILIES as OWN
from hiersim_nb.images._transformer import Layout
from hiersim_nb.workflow.models import bundle

torch = pytest.importorskip("torch", reason="needs the extra 'deep'")
hf = pytest.importorskip("transformers", reason="needs the extra 'deep'")

VIT = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 4, "patch_size": 8}
VIT |= {"num_attention_heads": 2, "image_size": 32}
TEXT = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
STAGES = {"hidden_sizes": [8, 8, 16, 32], "depths": [1, 1, 1, 1]}
# family: its configuration, what its summary is, and the blocks of pooling="layers"
FAMILIES = {
    "vit": (VIT, "pooled", 5),
    "dinov2": (VIT, "pooled", 5),
    "dinov2_with_registers": (VIT, "pooled", 5),
    "dinov3_vit": (VIT | {"num_register_tokens": 4}, "pooled", 5),
    "beit": (VIT, "pooled", 5),
    "vit_mae": (VIT, "first", 5),
    "ijepa": (VIT, "mean", 5),
    "clip": ({"vision_config": VIT, "text_config": TEXT}, "pooled", 5),
    "siglip": ({"vision_config": VIT, "text_config": TEXT}, "pooled", 5),
    "siglip2": ({"vision_config": VIT | {"num_patches": 16}, "text_config": TEXT}, "pooled", 5),
    "swin": (
        {"embed_dim": 16, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4},
        "pooled",
        1,
    ),
    "hiera": ({"embed_dim": 4, "depths": [1] * 4, "image_size": [64, 64]}, "pooled", 1),
    "resnet": (STAGES | {"embedding_size": 8}, "pooled", 1),
    "convnext": (STAGES, "pooled", 1),
    "poolformer": (STAGES, "mean", 1),
    "segformer": (STAGES | {"num_attention_heads": [1] * 4}, "mean", 1),
}


def write(folder, family="vit", **changes):
    if family not in hf.CONFIG_MAPPING:
        pytest.skip(f"this transformers has no {family}")
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(family, **FAMILIES[family][0] | changes)
    model = hf.AutoModel.from_config(config).eval()
    for weights in model.parameters():  # or all biases are 0, and all norms the same
        weights.data += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)
    side = 32 if FAMILIES[family][2] > 1 else 64
    settings = {"image_processor_type": "ViTImageProcessor", "size": side}
    if family == "dinov3_vit":
        settings["image_processor_type"] = "DINOv3ViTImageProcessorFast"
    if family == "siglip2":
        settings = {"image_processor_type": "Siglip2ImageProcessor", "patch_size": 8}
        settings["max_num_patches"] = 16
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return getattr(model, "vision_model", model)


@pytest.fixture
def images():
    rng = np.random.default_rng(0)
    return [rng.integers(256, size=(*shape, 3), dtype="u1") for shape in [(40, 40), (30, 90)]]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family(family, images, tmp_path):
    model, (_, kind, n_blocks) = write(tmp_path, family), FAMILIES[family]
    X, means = np.hsplit(PretrainedFeatures(tmp_path, pooling="both").fit_transform(images), 2)
    X = normalize(X)
    assert means.shape == (2, 32) and not np.allclose(*means)
    if family != "siglip2":
        model.config.mask_ratio = 0.0
        prepare = hf.AutoImageProcessor.from_pretrained(tmp_path, use_fast=False)
        output = model(**prepare([Image.fromarray(x) for x in images], return_tensors="pt"))
        state = output.last_hidden_state
        mean = state.mean(1) if state.ndim == 3 else state.mean((2, 3))
        summary = {"first": state[:, 0], "mean": mean}.get(kind)
        summary = output.pooler_output.flatten(1) if summary is None else summary
        assert_allclose(X, normalize(summary.detach()), atol=1e-4)

    fast = PretrainedFeatures(tmp_path, pooling="layers", precision="auto").fit(images)
    both = fast.set_params(precision="float32").transform(images)
    assert both.shape == (2, 32 * n_blocks) and not np.allclose(*both)
    assert_allclose(normalize(both[:, :32]), X, atol=1e-5)  # from a second loading
    assert_allclose(fast.transform(images[1:]), both[1:], atol=1e-4)
    fast.set_params(precision="auto")
    assert np.sum(fast.transform(images) * both, axis=1).mean() > 0.989
    assert fast._in_int8() == (family in OWN)


CROPPING = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 36}}
CROPPING |= {"crop_size": 32, "do_center_crop": True, "resample": 3}
CROPPING |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}


@pytest.mark.parametrize("framing", ["whole", "crop"])
@pytest.mark.parametrize("family", [*OWN, "swiglu", "bfloat16"])
def test_a_graph_gives_what_transformers_gives(family, framing, images, tmp_path):
    changes = {"use_swiglu_ffn": True, "qkv_bias": False} if family == "swiglu" else {}
    write(tmp_path, family if family in OWN else "dinov2", **changes)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(CROPPING))
    if family == "bfloat16":
        change_weights(tmp_path, lambda w: {k: v.bfloat16() for k, v in w.items()})
    for pooling in ["layers", "both"]:
        ours, theirs = (
            PretrainedFeatures(tmp_path, pooling=pooling, framing=framing, device=device).fit([])
            for device in ["cpu", "cpu:0"]  # to us, that is another device
        )
        assert ours._title().startswith("ONNX") and theirs._title().startswith("torch")
        if framing == "crop":
            theirs._loaded[1].args[0].own = None  # so that its own processor prepares the pictures
        assert_allclose(ours.transform(images), theirs.transform(images), atol=2e-4)


@pytest.mark.parametrize("family", ["dinov2", "clip", "resnet"])
def test_the_side_of_a_wide_frame_is_seen(family, tmp_path):
    write(tmp_path, family)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(CROPPING))
    frames = np.zeros((2, 90, 160, 3), "u1")
    frames[1, 30:70, :25] = 255
    for turned in [frames, frames.swapaxes(1, 2)]:
        assert np.allclose(
            *PretrainedFeatures(tmp_path, framing="crop").fit_transform(list(turned))
        )
        assert not np.allclose(*PretrainedFeatures(tmp_path).fit_transform(list(turned)), atol=1e-4)
    thin = [np.eye(1, 3000), np.eye(3000, 1), np.eye(1)]
    assert np.isfinite(PretrainedFeatures(tmp_path, pooling="layers").fit_transform(thin)).all()


def test_padding_stays_out_of_the_mean(images, tmp_path):
    model = write(tmp_path, "siglip2")
    prepare = hf.AutoImageProcessor.from_pretrained(tmp_path, use_fast=False)
    inputs = prepare(Image.fromarray(images[1]), return_tensors="pt")
    pixels, mask, shapes = (
        inputs[k] for k in ["pixel_values", "pixel_attention_mask", "spatial_shapes"]
    )
    assert not mask.all()
    expected = model(pixels, mask, shapes).last_hidden_state[0, mask[0] > 0].mean(0, keepdim=True)
    found = PretrainedFeatures(tmp_path, pooling="mean").fit_transform(images[1:])
    assert_allclose(found, normalize(expected.detach()), atol=1e-4)


@pytest.mark.parametrize("name", ["test_mambaout", "resnet10t", "test_vit"])
def test_timm(name, images, tmp_path):
    """The first of these has its channels last."""
    timm = pytest.importorskip("timm", reason="needs the extra 'deep'")
    model = timm.create_model(name).eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_args": None}))
    prepare = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    pixels = torch.stack([prepare(Image.fromarray(image)) for image in images])
    state = model.forward_features(pixels).detach()
    expected = {"layers": model.forward_head(state, pre_logits=True).detach()}  # the summary alone
    if state.ndim == 4:
        expected["mean"] = state.mean((1, 2) if name == "test_mambaout" else (2, 3))
    for pooling, vectors in expected.items():
        found = PretrainedFeatures(tmp_path, pooling=pooling, framing="crop").fit_transform(images)
        assert_allclose(found, normalize(vectors), atol=1e-4)


def change_weights(folder, change):
    from safetensors.torch import load_file, save_file

    weights = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: {f"module.{k}": v for k, v in w.items()}, "no weights for.*'module\\."),
        (lambda w: {k: v for k, v in w.items() if ".3." not in k}, "would be random"),
        (lambda w: {k: v * torch.nan for k, v in w.items()}, "NaN"),
        (lambda w: {k: v * 0 + 0.1 for k, v in w.items()}, "same for all pictures"),
        (lambda w: {k: v[:1] for k, v in w.items()}, "(?i)cannot load|does not turn"),
    ],
)
@pytest.mark.parametrize("family", ["vit", "ijepa"])
def test_useless_weights_are_refused(family, change, message, tmp_path):
    write(tmp_path, family)
    change_weights(tmp_path, change)
    with pytest.raises(InputError, match=message):
        PretrainedFeatures(tmp_path).fit([])


def test_a_detector_is_refused(tmp_path):
    write(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"is_encoder_decoder": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="decoder"):
        PretrainedFeatures(tmp_path).fit([])


def test_slightly_changed_weights_are_refused_and_find_no_cached_features(images, tmp_path):
    write(net := tmp_path / "net")
    options = {"cache": tmp_path / "cache", "precision": "int8"}
    before = PretrainedFeatures(net, **options).fit(images)
    X = before.transform(images)
    save(before, tmp_path / "m")
    change_weights(net, lambda w: {k: v * 1.002 if v.ndim == 2 else v for k, v in w.items()})
    after = PretrainedFeatures(net, **options).fit(images)
    assert after.fingerprint_ @ before.fingerprint_ > 0.9999
    assert not np.array_equal(after.transform(images), X)
    with pytest.raises(InputError, match="not the network"):
        load(tmp_path / "m").transform(images)


@pytest.mark.slow
def test_the_recorded_revision_is_loaded_after_the_hub_has_moved_on(images, tmp_path):
    repository = tmp_path / "hub/models--someone--net"
    (repository / "refs").mkdir(parents=True)
    old, new = (repository / "snapshots" / (digit * 40) for digit in "12")
    write(old)
    change_weights(shutil.copytree(old, new), lambda w: {k: -v for k, v in w.items()})
    code = f"""
import os, pathlib
os.environ |= {{"HF_HUB_CACHE": {str(tmp_path / "hub")!r}, "HF_HUB_OFFLINE": "1"}}
import numpy as np, hiersim_nb as hs
main, images = pathlib.Path({str(repository / "refs/main")!r}), [np.eye(9)]
main.write_text("1" * 40)
hs.save(first := hs.PretrainedFeatures("someone/net").fit(images), "m")
main.write_text("2" * 40)
assert hs.PretrainedFeatures("someone/net").fit(images).revision_ == "2" * 40
assert np.array_equal(hs.load("m").transform(images), first.transform(images))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_model_that_records_a_first_token_keeps_its_features(images, tmp_path):
    model = write(tmp_path, "poolformer")
    prepare = hf.AutoImageProcessor.from_pretrained(tmp_path, use_fast=False)

    def corner(pictures):
        inputs = prepare([Image.fromarray(x) for x in pictures], return_tensors="pt")
        return normalize(model(**inputs).last_hidden_state[:, :, 0, 0].detach())

    old = PretrainedFeatures(tmp_path)
    old.fingerprint_, old.n_features_out_ = corner([probe_image()])[0], 32
    old.revision_ = old.weights_hash_ = old.bundle_ = None
    old.first_token_, old.int8_cosine_, old.whites_ = True, 0.0, WHITES
    assert_allclose(old.transform(images), corner(images), atol=1e-5)


def test_each_precision_has_its_own_cache_entries_and_serves_any_model(images, tmp_path):
    write(net := tmp_path / "net")
    features = PretrainedFeatures(net, precision="auto", cache=tmp_path / "cache").fit(images)
    rounded, exact = features.transform(images), PretrainedFeatures(net).fit_transform(images)
    assert not np.array_equal(rounded, exact)
    assert_array_equal(features.set_params(precision="float32").transform(images), exact)
    trained_exactly = PretrainedFeatures(net).fit(images).set_params(precision="int8")
    assert_array_equal(trained_exactly.transform(images), rounded)


def test_auto_keeps_to_float32_if_rounding_changes_the_features(images, tmp_path, monkeypatch):
    write(tmp_path)
    real = Layout.linear
    monkeypatch.setattr(
        Layout, "linear", lambda g, n, X, int8=False: real(g, n, g("Neg", X) if int8 else X)
    )
    features = PretrainedFeatures(tmp_path, precision="auto").fit(images)
    assert 0 < features.int8_cosine_ < 0.99 and features._title() == "ONNX Runtime in float32"
    assert_array_equal(
        features.transform(images), PretrainedFeatures(tmp_path).fit_transform(images)
    )
    with pytest.warns(UserWarning, match="keep a cosine of only"):
        PretrainedFeatures(tmp_path, precision="int8").fit(images)


def test_a_large_turned_jpeg_is_decoded_small_and_upright(tmp_path):
    write(net := tmp_path / "net")
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype="u1"))
    (exif := Image.Exif())[0x0112] = 6
    picture.resize((1500, 1000)).save(file := tmp_path / "a.jpg", exif=exif)
    exact, fast = (
        PretrainedFeatures(net, precision=p).fit_transform([file]) for p in ["float32", "int8"]
    )
    assert exact[0] @ fast[0] > 0.999


@pytest.mark.slow
def test_telemetry_is_turned_off_before_the_runtime_is_imported(tmp_path):
    code = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        os.environ.get("ORT_DISABLE_TELEMETRY") == "1" or os._exit(3)
sys.addaudithook(watch)
import numpy as np, hiersim_nb
hiersim_nb.PretrainedFeatures(sys.argv[1], precision="auto").fit([np.eye(9)])
assert "onnxruntime" in sys.modules
"""
    write(tmp_path)
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.slow
def test_a_graph_needs_no_torch_and_still_checks_the_weights(images, tmp_path):
    write(net := tmp_path / "net")
    features = PretrainedFeatures(net, pooling="layers", precision="auto").fit(images)
    save(features, tmp_path / "m")
    np.savez(tmp_path / "data.npz", image=images[1], X=features.transform(images[1:]))
    code = """
import sys, numpy as np, hiersim_nb
data = np.load("data.npz")
assert np.array_equal(hiersim_nb.load("m").transform([data["image"]]), data["X"])
hiersim_nb.PretrainedFeatures("net", precision="auto").fit([data["image"]])
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    change_weights(net, lambda w: {k: v * 1.002 for k, v in w.items()})
    with pytest.raises(InputError, match="not the network"):
        load(tmp_path / "m").transform(images)


def test_weights_that_change_after_the_fit_are_refused(images, tmp_path):
    write(folder := tmp_path / "network")
    features = PretrainedFeatures(folder, cache=tmp_path / "cache").fit(images)
    change_weights(folder, lambda w: {k: 1.001 * v for k, v in w.items()})
    with pytest.raises(InputError, match="have changed"):
        features.set_params(precision="int8").transform(images)


def test_the_hash_is_of_the_weights_that_are_loaded(images, tmp_path):
    write(tmp_path)
    before = PretrainedFeatures(tmp_path).fit(images).weights_hash_
    (tmp_path / "model_backup.safetensors").write_text("unused")
    assert PretrainedFeatures(tmp_path).fit(images).weights_hash_ == before
    (tmp_path / "model.safetensors").rename(tmp_path / "mine.safetensors")
    config = json.loads((tmp_path / "config.json").read_text())
    config["transformers_weights"] = "mine.safetensors"
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert PretrainedFeatures(tmp_path).fit(images).weights_hash_ == before


def test_kept_features_serve_whatever_cosine_the_training_images_gave(images, tmp_path):
    write(folder := tmp_path / "network")
    features = PretrainedFeatures(folder, precision="auto", cache=tmp_path / "cache").fit(images)
    X = features.transform(images)
    features.int8_cosine_, features._describe = 0.9905, None
    assert_array_equal(features.transform(images), X)


def test_train_pools_layers_only_where_they_stay_apart(sample, tmp_path):
    write(tmp_path)
    data = list(sample.train_images[:8]), ["a", "b"] * 4
    options = {"method": "whitened-ridge", "options": {"block_weights": [1, 0, 0, 0, 2]}}
    alone = train(*data, features=str(tmp_path), precision="float32", **options)
    assert alone[-1].block_weights_ == (1, 0, 0, 0, 2)
    joined = train(*data, features=f"{tmp_path}+color", precision="float32")
    assert [v for k, v in joined.get_params().items() if k.endswith("pooling")] == ["summary"]
    assert "whitened ridge" in joined[-1].cv_results_


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_network_that_has_moved_or_is_bundled(hiersim, photos, tmp_path, precision):
    write(net := tmp_path / "net")
    model, bundle, test = tmp_path / "m", tmp_path / "b", photos / "test/accessories"
    options = ["--features", net, "--precision", precision, "--method", "ridge"]
    hiersim("train", photos / "train/accessories", *options, "--out", model)
    expected = hiersim("predict", model, test).stdout
    moved = net.rename(tmp_path / "moved")
    assert "--network" in hiersim("predict", model, test, status=2).stderr
    assert hiersim("predict", model, test, "--network", moved).stdout == expected
    hiersim("evaluate", model, test, "--network", moved)
    assert "MB" in hiersim("bundle", model, "--network", moved, "--out", bundle).stdout

    change_weights(moved, lambda w: {k: 1.001 * v for k, v in w.items()})
    anew = ["--network", moved, "--no-cache"]
    assert "not the network" in hiersim("predict", model, test, *anew, status=2).stderr
    shutil.rmtree(moved)
    assert hiersim("predict", bundle, test).stdout == expected
    assert hiersim("info", bundle).stdout.count("PretrainedFeatures") == 1


@pytest.mark.parametrize("family", ["vit", pytest.param("ijepa", marks=pytest.mark.slow)])
def test_what_is_shared_holds_no_absolute_path(family, hiersim, photos, tmp_path, monkeypatch):
    write(net := tmp_path / "project/nets/net", family)
    model, test = tmp_path / "project/m", photos / "test/accessories"
    hiersim("train", photos / "train/accessories", "--features", net, "--out", model)
    hiersim("bundle", model, "--out", model.with_name("b"))
    hiersim("embed", test, "--model", model, "--out", model.with_name("f.npz"))
    shared = [model.read_bytes(), model.with_name("b").read_bytes()]
    for content in [*shared, np.load(model.with_name("f.npz"))["describer"].tobytes()]:
        assert not [top for top in [tmp_path.parent, sys.prefix] if os.fsencode(top) in content]
    expected = hiersim("predict", model, test).stdout
    assert hiersim("predict", model.with_name("b"), test).stdout == expected
    assert hiersim("predict", shutil.copy(model, tmp_path / "alone"), test).stdout == expected
    monkeypatch.setenv("HIERSIM_CACHE", str(tmp_path / "another machine"))
    assert (
        hiersim("predict", model.parent.rename(tmp_path / "moved") / "m", test).stdout == expected
    )

    save(
        load(tmp_path / "moved/m").set_params(features__model=Path("/home/someone/net")),
        tmp_path / "far",
    )
    assert b"someone" not in (tmp_path / "far").read_bytes()


def test_a_graph_with_weights_in_other_files(hiersim, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(net := tmp_path / "net")
    options = ["--features", net, "--precision", "float32", "--method", "ridge"]
    hiersim("train", photos / "train/accessories", *options, "--out", "m")
    model = bundle("m")
    notes, _, graph = model[0].bundle_["graph"].tobytes().partition(b"\n")
    onnx.save(onnx.load_from_string(graph), "g", "protobuf", save_as_external_data=True)
    model[0].bundle_["graph"] = np.frombuffer(notes + b"\n" + Path("g").read_bytes(), np.uint8)
    save(model, "b")
    assert "other files" in hiersim("predict", "b", photos / "test", status=2).stderr

    before = Path("m").read_bytes()
    monkeypatch.setattr("hiersim_nb.images._graph._ROOM", 1000)
    assert "2 GiB" in hiersim("bundle", "m", "--out", "m", status=2).stderr
    assert Path("m").read_bytes() == before


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A network's folder in a local copy of the hub's cache."""
    repository = tmp_path / "hub/models--someone--net"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("1" * 40)
    write(folder := repository / "snapshots" / ("1" * 40))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return folder


def test_a_download_that_broke_off_goes_on(hub, images, tmp_path, monkeypatch, caplog):
    save(first := PretrainedFeatures("someone/net", precision="int8").fit(images), tmp_path / "m")
    weights = (hub / "model.safetensors").rename(tmp_path / "w")

    def download(source, name, revision):
        return hub / name if (hub / name).exists() else shutil.copy(weights, hub / name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with caplog.at_level(logging.INFO, "hiersim_nb"):
        assert_array_equal(load(tmp_path / "m").transform(images), first.transform(images))
    assert caplog.text.count("Downloading the network someone/net") == 1


def test_bin_weights_are_not_sent_for_conversion(hub, images, monkeypatch):
    from safetensors.torch import load_file

    torch.save(load_file(hub / "model.safetensors"), hub / "pytorch_model.bin")
    (hub / "model.safetensors").unlink()
    asked, module = [], "transformers.modeling_utils"
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(f"{module}.is_offline_mode", lambda: False)  # the hub's client still is
    monkeypatch.setattr(f"{module}.has_file", lambda *_, **__: False)
    monkeypatch.setattr(f"{module}.auto_conversion", lambda *_, **__: asked.append(1))
    PretrainedFeatures("someone/net").fit(images).transform(images)
    assert not asked
