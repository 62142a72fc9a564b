"""Classes and tags from their names, on made-up prototypes and on a tiny SigLIP."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from hiersim_nb import HierarchicalClassifier, InputError, PretrainedFeatures, Taxonomy, load, train
from hiersim_nb.decision import WhitenedKernelRidge, _whitened, name_prototypes
from hiersim_nb.decision._names import prompts
from hiersim_nb.metrics import hierarchical_loss
from hiersim_nb.tagging import AutoTagger

TREE = Taxonomy.from_dict({f"g{g}": [f"c{3 * g + k}" for k in range(3)] for g in range(3)})
NAMES = np.array(TREE.leaves)
CENTRES = normalize(np.random.default_rng(0).normal(size=(9, 40)))


def photographs(kinds, seed):
    return CENTRES[kinds] + 0.25 * np.random.default_rng(seed).normal(size=(len(kinds), 40))


def prototypes(useful=True):
    noise = 0.08 * np.random.default_rng(5).normal(size=CENTRES.shape)
    return pd.DataFrame(15 * normalize(useful * CENTRES + noise), NAMES)


KINDS = np.arange(900) % 9
X_NEW, Y_NEW = photographs(KINDS, seed=9), NAMES[KINDS]


def test_names_alone_promise_nothing_until_they_are_calibrated():
    model = HierarchicalClassifier(TREE, prototypes=prototypes()).fit(X_NEW[:0], [])
    assert model.score(X_NEW, Y_NEW) > 0.8 and model.held_out_ is None
    with pytest.warns(UserWarning, match="until you calibrate"):
        assert set(model.predict_node(X_NEW)) == {"root"}
    nodes = model.conformalize(X_NEW[:450], Y_NEW[:450]).predict_node(X_NEW[450:], 0.9)
    assert np.isin(nodes, NAMES).mean() > 0.7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("count", [1, 6])
def test_names_help_and_useless_ones_do_no_harm(count):
    kinds = KINDS[: 9 * count]
    none, useful, useless = (
        HierarchicalClassifier(TREE, prototypes=own)
        .fit(photographs(kinds, 1), NAMES[kinds])
        .score(X_NEW, Y_NEW)
        for own in [None, prototypes(), prototypes(False)]
    )
    assert useful > none + (0.2 if count == 1 else 0.01) and useless > none - 0.04


def test_a_class_without_photographs_is_answered(monkeypatch):
    kinds = KINDS[:90][KINDS[:90] < 8]
    data = photographs(kinds, 1), NAMES[kinds]
    models = [HierarchicalClassifier(TREE, prototypes=prototypes()).fit(*data)]
    monkeypatch.setattr(_whitened, "_EXACT", 30)
    monkeypatch.setattr(_whitened, "_LANDMARKS", 30)
    for model in [*models, WhitenedKernelRidge(prototypes=prototypes()).fit(*data)]:
        right = model.predict(X_NEW) == Y_NEW
        assert right[KINDS == 8].mean() > 0.5 and right[KINDS < 8].mean() > 0.75
    with pytest.raises(InputError, match="needs a row for 'c0'"):
        WhitenedKernelRidge(prototypes=prototypes()[1:]).fit(*data)


@pytest.mark.parametrize("count", [0, 90])
def test_a_tag_without_photographs_is_answered(count):
    kinds = KINDS[:count][KINDS[:count] < 8]
    model = AutoTagger(["kernel-ridge"], taxonomy=TREE, prototypes=prototypes())
    answers = model.fit(photographs(kinds, 1), [[str(name)] for name in NAMES[kinds]]).predict(
        X_NEW
    )
    found = np.array([truth in own for truth, own in zip(Y_NEW, answers, strict=True)])
    assert (
        found[KINDS == 8].mean() > 0.4 and found.mean() > 0.7 and np.mean([*map(len, answers)]) < 3
    )


def test_common_names_are_used_and_identifiers_are_not(tmp_path):
    table = "taxonID,genus,species,common name\n1234,Lynx,Lynx rufus,Bobcat\n1235,Sus,Sus scrofa,"
    (tmp_path / "t.csv").write_text(table)
    [said] = prompts(Taxonomy.read(tmp_path / "t.csv"), ["Lynx rufus"])
    assert "a photo of a bobcat." in said and "1234" not in "".join(said)


@pytest.fixture(scope="module")
def siglip(tmp_path_factory, sample):
    pytest.importorskip("transformers", reason="needs the extra 'deep'")
    from test_networks import TEXT, write
    from tokenizers import Tokenizer, models, pre_tokenizers

    text = TEXT | {"projection_size": 32, "vocab_size": 40, "max_position_embeddings": 14}
    write(folder := tmp_path_factory.mktemp("siglip"), "siglip", text_config=text)
    words = dict.fromkeys(
        ["?", "</s>", "a", "photo", *" ".join(sample.taxonomy.names).lower().split()]
    )
    tokenizer = Tokenizer(models.WordLevel({word: k for k, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "</s>"}))
    return folder, tokenizer


def test_the_text_tower_gives_what_transformers_gives(siglip):
    import torch
    from transformers import AutoModel

    (folder, tokenizer), tree = siglip, Taxonomy.from_paths(["Bag", "Coat"])
    ids = [tokenizer.encode(own[0]).ids for own in prompts(tree, tree.leaves)]
    model = AutoModel.from_pretrained(folder)
    theirs = model.text_model(torch.tensor([own + [1] * (14 - len(own)) for own in ids]))
    expected = model.logit_scale.exp().item() * normalize(theirs.pooler_output.detach())
    assert_allclose(name_prototypes(PretrainedFeatures(folder).fit([]), tree), expected, atol=1e-4)


def test_the_command_trains_from_a_tree_alone(siglip, hiersim, photos, tmp_path):
    start, model = (
        ["train", "--taxonomy", photos / "train", "--features", siglip[0], "--out"],
        tmp_path / "m",
    )
    assert "promises nothing" in hiersim(*start, model).stdout
    assert "calibrate" in hiersim("predict", model, photos / "test", "--accuracy", 0.9).stderr
    assert (
        "Calibrated on 120" in hiersim("calibrate", model, photos / "test", "--out", model).stdout
    )
    assert "10 classes" in hiersim("info", model).stdout
    hiersim(*start, model, "--top", 1)
    assert hiersim("predict", model, photos / "test").stdout.startswith("image,tags")
    assert "17 tags" in hiersim("info", model).stdout
    assert "image and text" in hiersim(*start, model, "--features", "color", status=2).stderr
    assert "--taxonomy" in hiersim("train", "--out", model, status=2).stderr

    hiersim(*start, model, photos / "train/accessories")
    assert len(load(model).classes_) == 10
    plain = train(
        photos / "train/accessories", features=str(siglip[0]), options={"prototypes": None}
    )
    assert len(plain.classes_) == 4


@pytest.mark.filterwarnings("ignore:With only one", "ignore:Nothing could", "ignore:No class has")
def test_one_photograph_a_class_is_not_far_behind_its_nearest_neighbour():
    groups = {f"g{g}": [f"c{k}" for k in range(60) if min(k // 10, 2) == g] for g in range(3)}
    rng, names = np.random.default_rng(0), np.array([f"c{k}" for k in range(60)])
    centres, y = rng.normal(size=(60, 100)), np.arange(1200) % 60
    X = centres[y] + 1.6 * rng.normal(size=(1200, 100))
    model = HierarchicalClassifier(Taxonomy.from_dict(groups)).fit(X[:60], names)
    truth, nearest = names[y[60:]], names[(X[60:] @ normalize(X[:60]).T).argmax(axis=1)]
    ours, its = (
        hierarchical_loss(truth, a, model.taxonomy) for a in [model.predict(X[60:]), nearest]
    )
    assert ours < 1.4 * its
