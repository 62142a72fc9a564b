from contextlib import redirect_stderr
from io import StringIO

import numpy as np
from pytest import raises, warns
from sklearn.exceptions import ConvergenceWarning

from hiersim_nb._core.messages import progress_bar, quote_some, reporting_failure, warn_unconverged
from hiersim_nb.errors import SolverError


def test_core_messages():
    shown = {}
    for verbose in [False, True]:
        with (
            redirect_stderr(StringIO()) as stream,
            progress_bar("Counting", "sheep", verbose, 3) as bar,
        ):
            bar.update(3)
        shown[verbose] = "3/3" in stream.getvalue()
    assert shown == {False: False, True: True}

    assert quote_some(["cat", "dog"]) == "'cat', 'dog'"
    assert quote_some(range(100)).endswith("and 95 more")

    with warns(ConvergenceWarning, match="ADMM stopped after 5 iterations at a gap of 0.2. Raise"):
        warn_unconverged("ADMM", "5 iterations", "Raise max_iter.", 0.2)
    with raises(SolverError, match="overflowed"):
        warn_unconverged("ADMM", "5 iterations", "Raise max_iter.", np.nan)
    with raises(SolverError, match="Singular matrix"), reporting_failure("Ridge"):
        np.linalg.inv(np.zeros((2, 2)))
