"""The rivals of Chang and Lee's sections 4.3 and 4.4."""

from .dist_learning import DistLearning
from .flat import FlatSVM
from .hps import HPS
from .ridge import FlatRidge
from .ssvmtax import SSVMtax
from .svmtax import SVMtax
from .taxem import Taxem

__all__ = ["HPS", "DistLearning", "FlatRidge", "FlatSVM", "SSVMtax", "SVMtax", "Taxem"]
