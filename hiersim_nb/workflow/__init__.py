"""Whole jobs in one call, as the commands do them: training, predicting, evaluating, auditing."""

from .auditing import audit
from .comparing import compare_methods
from .embedding import embed, similar
from .evaluating import calibrate, evaluate
from .models import bundle, model_info
from .predicting import predict_table, write_predictions
from .review import sort_into
from .training import train

__all__ = [
    "audit",
    "bundle",
    "calibrate",
    "compare_methods",
    "embed",
    "evaluate",
    "model_info",
    "predict_table",
    "similar",
    "sort_into",
    "train",
    "write_predictions",
]
