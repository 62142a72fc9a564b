from types import SimpleNamespace

from hiersim_nb._core.docs import Renderer, trim_entries


def test_core_docs():
    def halve(x: float, *, times: int = 1) -> float:
        """Divide by two.

        Parameters
        ----------
        x : float
            Any number.
        """
        return x / 2**times

    entry = Renderer(halve)._repr_markdown_()
    assert "halve(x, *, times=1)" in entry and "- `x` (float):\n    Any number." in entry

    source = (
        'def f(x):\n    """Halve.\n\n    Parameters\n    ----------\n    x : int\n    """\n    ...'
    )
    cell = SimpleNamespace(cell_type="code", directives_={"exports": []}, source=source)
    trim_entries(cell)
    assert cell.source == 'def f(x):\n    """Halve."""\n    ...'
