"""Whole jobs in one call, as the commands do them: training, predicting, evaluating, auditing."""

from .auditing import audit
from .comparing import compare_methods
from .counting import count
from .embedding import embed, similar
from .evaluating import calibrate, evaluate
from .models import bundle, model_info
from .predicting import predict_table, write_predictions
from .reviewing import review
from .sorting import sort_into
from .training import train

__all__ = [
    "audit",
    "bundle",
    "calibrate",
    "compare_methods",
    "count",
    "embed",
    "evaluate",
    "model_info",
    "predict_table",
    "review",
    "similar",
    "sort_into",
    "train",
    "write_predictions",
]
