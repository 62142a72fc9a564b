from pytest import raises

from hiersim_nb._core.options import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    check_positive,
)
from hiersim_nb.errors import InputError


def test_core_options():
    for check in [
        lambda: check_integer("cv", 1, least=2),
        lambda: check_number("balance", "a", 0, 1),
        lambda: check_positive(C=float("nan")),
        lambda: check_choice("solver", "magic", ["admm", "sdp"]),
    ]:
        with raises(InputError) as caught:
            check()
        print(caught.value)

    check_memory(8 * 1000**2, "A kernel on 1,000 images", "Use fewer.")
    with raises(InputError, match=r"needs about 800,000\.0 GB.*Use fewer") as caught:
        check_memory(8 * 10_000_000**2, "A kernel on ten million images", "Use fewer.")
