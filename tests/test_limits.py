"""Work that cannot fit is refused before it takes memory, and a read-only install works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cvxmodels

UNDER_A_CAP = """
import resource, cvxpy, numpy as np, psutil, scipy.sparse as sp, cvxmodels as cm
from cvxmodels.kernels import RBF, feature_map, polynomial_features

X = np.random.default_rng(0).normal(size=(60_000, 20))
svm = cm.SVM(X, X[:, 0] > 0, kernel=RBF(gamma=1.0))
squares = cm.LeastSquaresSVM(X, X[:, 0] > 0, kernel=RBF(gamma=1.0))
path = sp.eye_array(40_000, k=1)
cut = cm.MaxCut(path + path.T)
wide = sp.eye_array(30_000, 90_000, format="csr")
quartic = cm.PolynomialProblem(" + ".join(f"x{i}^4" for i in range(60)))
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name, call in {
    "svm by a conic solver": lambda: cm.solve(svm, solver="scs"),
    "svm primal": svm.primal,
    "svm dual": svm.dual,
    "feature map": lambda: feature_map(svm.kernel, X),
    "monomials": lambda: polynomial_features(cm.kernels.Polynomial(8, coef0=1.0), X),
    "cholesky": lambda: cm.solve(squares, solver="cholesky"),
    "svd": lambda: cm.solve(cm.LeastNorm(wide, np.ones(30_000)), solver="svd"),
    "gaussian": lambda: cm.sensing.gaussian(50_000, 50_000),
    "cut by a conic solver": lambda: cm.solve(cut.relaxation(), solver="scs"),
    "cut primal": lambda: cut.relaxation().primal(),
    "cut dual": lambda: cut.relaxation().dual(),
    "triangles": lambda: cm.solve(cut.relaxation(triangles=True)),
    "cut at order 2": lambda: cm.solve(cut.relaxation(order=2)),
    "moments": lambda: cm.solve(quartic.relaxation(5, sparsity="dense")),
    "sweep": lambda: cm.sweep(print, {"a": range(10**12)}),
}.items():
    try:
        call()
        print(name, "was not refused")
    except cm.TooLarge:
        pass
    except Exception as error:
        print(name, repr(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_work_past_a_memory_cap_is_refused():
    assert (
        subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], text=True, timeout=120) == ""
    )


@pytest.mark.slow
def test_compiled_engines_run_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "cvxmodels"
    source = Path(cvxmodels.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even a user who may write anywhere.
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    environment = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": ""}
    script = """
import cvxmodels as cm
svm = cm.SVM([[0], [1], [3]], [0, 0, 1], C=10, kernel=cm.kernels.RBF(gamma=1.0))
print(cm.solve(svm, solver="smo").status, cm.__file__)
"""
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | environment, text=True
    )
    assert printed.strip() == f"optimal {package / '__init__.py'}"
