"""The rivals of Chang and Lee's sections 4.3 and 4.4."""

from .flat import HPS, FlatRidge, FlatSVM
from .svmtax import SSVMtax, SVMtax
from .taxem import DistLearning, Taxem

__all__ = ["HPS", "DistLearning", "FlatRidge", "FlatSVM", "SSVMtax", "SVMtax", "Taxem"]
