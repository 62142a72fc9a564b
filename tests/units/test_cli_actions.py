from hiersim_nb import DenseSiftBow
from hiersim_nb.cli._actions import _about_features, _figure


def test_cli_actions():
    assert "--features" in _about_features(DenseSiftBow(), None) and not _about_features(
        DenseSiftBow(), "sift"
    )

    assert _figure([0.75, 1.0]) == "0.7500 1.0000" and _figure([]) == "none"
