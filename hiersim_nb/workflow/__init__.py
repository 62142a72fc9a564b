"""Whole jobs in one call, as the commands do them: training, predicting and evaluating."""

from .training import train
from .using import evaluate, predict_table

__all__ = ["evaluate", "predict_table", "train"]
