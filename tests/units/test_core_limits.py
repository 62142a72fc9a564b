from pytest import raises

from hiersim_nb._core.limits import check_limit


def test_core_limits():
    check_limit("splits", 1000)
    with raises(ValueError, match="1,001, and the limit is 1,000"):
        check_limit("splits", 1001)
