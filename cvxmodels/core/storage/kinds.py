"""The classes that a file may hold, by their names in the format.

A name, and the names of its class's arguments, never change. When a class moves, its path does.
"""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any

from cvxmodels.errors import InvalidInput

_CLASSES = {
    "svm": "models.kernel.svm.SVM",
    "regularized_bias_svm": "models.kernel.regularized_bias.RegularizedBiasSVM",
    "least_squares_svm": "models.kernel.least_squares.LeastSquaresSVM",
    "multiclass_svm": "models.kernel.multiclass.MulticlassSVM",
    "svr": "models.kernel.svr.SVR",
    "enclosing_ball": "models.kernel.ball.EnclosingBall",
    "linear_kernel": "data.kernel.kernels.Linear",
    "polynomial_kernel": "data.kernel.kernels.Polynomial",
    "rbf_kernel": "data.kernel.kernels.RBF",
    "precomputed_kernel": "data.kernel.kernels.Precomputed",
    "constant_kernel": "data.kernel.kernels.Constant",
    "kernel_sum": "data.kernel.kernels.Sum",
    "kernel_product": "data.kernel.kernels.Product",
    "least_norm": "models.sensing.least_norm.LeastNorm",
    "basis_pursuit": "models.sensing.basis_pursuit.BasisPursuit",
    "lasso": "models.sensing.lasso.Lasso",
    "exact_penalty": "models.sensing.exact_penalty.ExactPenalty",
    "sparsest": "hard.sparsest.problem.Sparsest",
    "transform_rows": "data.sensing.transforms.TransformRows",
    "linear_program": "models.linear_program.LinearProgram",
    "maxcut": "hard.maxcut.problem.MaxCut",
    "qubo": "hard.maxcut.binary.QUBO",
    "ising": "hard.maxcut.binary.Ising",
    "goemans_williamson": "models.maxcut.goemans_williamson.GoemansWilliamson",
    "triangle_relaxation": "models.maxcut.triangle_relaxation.TriangleRelaxation",
    "lasserre_cut": "models.maxcut.lasserre.LasserreCut",
    "graph": "data.graphs.graph.Graph",
    "polynomial_problem": "hard.polynomial.problem.PolynomialProblem",
    "lasserre_relaxation": "models.polynomial.relaxation.LasserreRelaxation",
    "polynomial_program": "data.polynomials.program.Program",
    "polynomial": "data.polynomials.polynomial.Polynomial",
    "frame": "data.polynomials.frame.Frame",
}
_NAMES = {f"cvxmodels.{path}": name for name, path in _CLASSES.items()}
KINDS = tuple(_CLASSES)


def describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The kind of a built-in object and the arguments that rebuild it. A subclass is not one."""
    name = _NAMES.get(f"{type(value).__module__}.{type(value).__qualname__}")
    if name is None:
        return None
    arguments = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if name == "lasserre_cut":  # Its program follows from its graph, and must not contradict it.
        del arguments["program"]
    return name, arguments


def build(name: str, arguments: dict[str, Any]) -> Any:
    """The object, validated by its own constructor."""
    if name not in _CLASSES:
        raise InvalidInput(f"the kind {name[:40]!r} is unknown. A newer cvxmodels may know it")
    module, _, attribute = _CLASSES[name].rpartition(".")
    kind = getattr(importlib.import_module(f"cvxmodels.{module}"), attribute)
    if name == "lasserre_cut":
        return kind(kind.of(arguments["graph"], arguments["order"]).program, **arguments)
    built = kind(**arguments)
    return _canonical(built) if name == "polynomial" else built


def _canonical(p: Any) -> Any:
    """A polynomial's constructor takes its terms to be in order, and a proof relies on that."""
    whole = all(type(n) is int for n in (*p.numerators, p.denominator)) and p.denominator > 0
    rows = p.monomials
    if not (whole and rows.dtype.kind == "i" and len(rows) == len(p) and (rows >= 0).all()):
        raise InvalidInput("a polynomial's terms are not whole numbers")
    rows.sort(axis=1)
    return p.collect(rows, p.numerators, p.denominator)
