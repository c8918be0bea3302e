"""scikit-learn estimators over the kernel machines. Each keeps its certified `solution_`."""

from cvxmodels.estimators.ball import SVDD, SupportVectorClustering
from cvxmodels.estimators.classification import LSSVC, SVC
from cvxmodels.estimators.regression import SVR

__all__ = ["LSSVC", "SVC", "SVDD", "SVR", "SupportVectorClustering"]
