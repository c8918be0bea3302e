"""Awkward kernel machines: scales, offsets, duplicates, deficient ranks, weights and extreme C."""

import math
import tempfile
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels import kernels
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle import kernel as oracle
from tests.oracle.rational import exact, is_semidefinite

MODELS = ["SVM", "SVR", "EnclosingBall", "RegularizedBiasSVM", "LeastSquaresSVM", "MulticlassSVM"]
MOST_ENUMERATED = 4  # multipliers, each of which is at either bound or free


def draw_rows(rng, y):
    n, d = len(y), rng.integers(1, 4)
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 4]) * y[:, None]
    return [
        X,
        X,
        np.rint(X),
        X[rng.integers(0, n, n)],
        X[:, [0] * d] * rng.choice([1, 0.1], d),
        X * 100.0 ** -np.arange(d),
        awkward.matrix(rng, n, d),
        np.column_stack([awkward.vector(rng, n) for _ in range(d)]),
    ][rng.integers(8)]


def draw_common(rng, name, most_rows):
    k = 3 if name == "MulticlassSVM" and most_rows > 4 else 2
    n = rng.integers(k, 1 + rng.choice([4, most_rows]))
    labels, weights = np.arange(n) % k, None
    if rng.random() < 0.3:
        weights = np.where(
            (np.arange(n) < k) | (rng.random(n) < 0.7), 10 ** rng.uniform(-2, 2, n), 0
        )
        weights[-1] *= rng.choice([1, 1, 1, 1e9, 1e-315]) if n > k else 1
    C = float(rng.choice([1.0, 10.0, 1e-3, 1e-9, awkward.penalty(rng), awkward.penalty(rng)]))
    data = {"name": name, "y": labels, "C": C, "weights": weights, "epsilon": 0.0}
    if name == "EnclosingBall":
        total = n if weights is None else weights.sum()
        data["C"] = float(rng.choice([1, 1.5, 2, 1e9, np.inf]) / total)
    elif name == "SVR":
        unit = 10.0 ** rng.choice([0, 0, -9, 9])
        y = labels + rng.choice([0, 0.3]) * rng.normal(size=n) + rng.choice([0, 0, 0.7, 1e6])
        y = awkward.vector(rng, n) if rng.random() < 0.2 else y
        data |= {"y": unit * y, "C": C * unit, "epsilon": unit * rng.choice([0, 0.1, 0.5, 3])}
    elif name != "LeastSquaresSVM" and rng.random() < 0.25:
        data["C"] = math.inf
    tol = rng.choice(["1e-6", "1e-6", "1e-6", "1e-3", "1e-10"])  # Text is never mutated.
    return data | {"tol": tol, "seed": int(rng.integers(2**31))}, labels


def draw_built_in(name, rng):
    data, labels = draw_common(rng, name, 9)
    form = str(rng.choice(["linear", "linear", "rbf", "rbf", "polynomial", "polynomial", "mixed"]))
    unit = float(awkward.unit(rng))
    moves = form in ("rbf", "polynomial") or (form == "linear" and name != "RegularizedBiasSVM")
    X = unit * (draw_rows(rng, labels) + moves * rng.choice([0, 0, 0, 30, 1e4, 1e7]))
    if form == "linear" and name != "EnclosingBall" and 1e-100 < unit < 1e100:
        data["C"] /= unit**2
    gamma = min(10 ** rng.uniform(-3, 2 if form == "rbf" else 0) / unit / unit, 1e308)
    shape = (form, int(rng.integers(1, 4)), int(rng.integers(2)), rng.random() < 0.1)
    return data | {"X": X, "gamma": float(gamma), "shape": shape}


def draw_matrix(rng):
    """Gram matrices that are singular, graded, rounded, or indefinite beside a large entry."""
    name = rng.choice(MODELS)
    data, labels = draw_common(rng, str(name), 4 if name != "SVR" else 2)
    X, n = draw_rows(rng, labels), len(labels)
    K = X @ X.T
    match rng.integers(7):
        case 0:
            K = np.exp(-(10 ** rng.uniform(-6, 0)) * ((X[:, None] - X) ** 2).sum(axis=2))
        case 1:
            K = (K + 1) ** 2 * (1 + 2e-16 * rng.integers(-1, 2, (n, n)))
        case 2:
            K = K.astype(np.float32).astype(float)
        case 3:
            K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
        case 4:
            K = np.eye(n) + rng.choice([0.9, 2]) * (np.eye(n, k=1) + np.eye(n, k=-1))
            K[-1] = K[:, -1] = 0
            K[-1, -1] = 10.0 ** rng.integers(10, 18)
    return data | {"X": K * awkward.unit(rng), "gamma": 1.0, "shape": ("matrix", 1, 0, False)}


def draw_flat(rng):
    """A tube that holds every target, or misses two by little. The optimum is at or near 0."""
    data = draw_built_in("SVR", rng)
    epsilon = rng.choice([0.1, 1, 1e9, 1e-8]) * rng.choice([1, rng.random()])
    y = epsilon * np.r_[-1, 1, rng.uniform(-0.9, 0.9, len(data["y"]) - 2)]
    y[1] += epsilon * rng.choice([0, -1e-9, 1e-16, *10 ** rng.uniform(-15, -3, 5)])
    y += epsilon * rng.choice([0, 0, 0.7, 1e6])
    C = epsilon * 10.0 ** rng.choice([0, 0, rng.uniform(0, 15)])
    return data | {"y": y, "epsilon": float(epsilon), "C": float(C)}


def draw_coincident(rng):
    """A ball around rows that are equal, or that differ in their last digits."""
    data = draw_built_in("EnclosingBall", rng)
    X, apart = data["X"], rng.choice([0, 0, 1e-15, 1e-8])
    return data | {"X": X[0] * (1 + apart * rng.normal(size=X.shape))}


def both_kernels(gamma, form, degree, coef0):
    """The kernel for the package, and the same for the oracle."""
    if form == "mixed":
        (a, b), (c, d) = (both_kernels(gamma, f, degree, coef0) for f in ("rbf", "polynomial"))
        if coef0:
            return 2 * a + c, ("sum", ("product", ("constant", 2), b), d)
        return a * c, ("product", b, d)
    return {
        "linear": (kernels.Linear(), ("linear",)),
        "matrix": (kernels.Precomputed(), ("matrix",)),
        "rbf": (kernels.RBF(gamma), ("rbf", gamma)),
        "polynomial": (kernels.Polynomial(degree, gamma, coef0), (form, degree, gamma, coef0)),
    }[form]


def judge(claims, name, X, y, C, weights, epsilon, gamma, shape, tol, seed):
    kernel, described = both_kernels(gamma, *shape[:3])
    rows, settings = (
        sp.csr_array(X) if shape[3] else X,
        {"kernel": kernel, "sample_weight": weights},
    )
    if name == "SVR":
        settings["epsilon"] = epsilon
    model = getattr(cm, name)(rows, *([] if name == "EnclosingBall" else [y]), C, **settings)
    K = oracle.gram(described, X)
    truth = Truth(claims, X, described, oracle.Machine(name, K, y, C, weights, epsilon))
    if name == "SVR":
        truth.of_tube(y, C, weights, epsilon)
    # The first engine alone keeps an instance quick. One in five goes on as far as Clarabel. HiGHS
    # would come next, but its QP solver can corrupt the heap on badly scaled data.
    routes = [route.name for route in cm.plan(model).routes]
    for solver in routes[: 1 if seed % 5 else routes.index("clarabel") + 1]:
        truth.check(fit := claims.solve(model, tol=float(tol), solver=solver))
        if fit.status != "bracketed":
            break
    if fit.status != "infeasible" and is_finite(fit.primal, fit.dual):
        again = cm.certify(model, fit.primal, fit.dual, tol=fit.tol)
        claims.require(fit.status != "optimal" or again.status == "optimal", "certify disagrees")
        rng = np.random.default_rng(seed)
        size = 10.0 ** rng.uniform(-15, 0)
        moved = [disturbed(rng, size, point) for point in (fit.primal, fit.dual)]
        if is_finite(*moved):
            truth.check(cm.certify(model, *moved))
        truth.check_poor_point(model, fit, rng)
    if seed % 3 == 0:
        with tempfile.TemporaryDirectory() as folder:
            fit.save(path := Path(folder) / "fit.cvx")
            loaded = cm.load(path)
        claims.require(fit.status in (loaded.status, "bracketed"), "load disagrees")


def is_finite(*points):
    return all(np.isfinite(value).all() for point in points for value in point.values())


def disturbed(rng, size, point):
    with np.errstate(all="ignore"):
        return {
            k: v + size * np.abs(v).max() * rng.normal(size=np.shape(v)) for k, v in point.items()
        }


class Truth:
    """What the oracle knows of one instance."""

    def __init__(self, claims, X, kernel, machine):
        self.claims, self.X, self.machine, self.form = claims, X, machine, kernel[0]
        self.parameters = kernel[1:]
        self.convex = self.form != "matrix" or is_semidefinite(machine.K)
        rational = "rbf" not in str(kernel)
        self.infeasible, self.of_constant = None, 0
        if machine.hard and not machine.ball and self.convex and rational:
            self.infeasible = machine.is_infeasible()
        small = len(machine.Q) <= MOST_ENUMERATED or (machine.squares and rational)
        bounded = not machine.hard or machine.ball or self.infeasible is False
        bounded = bounded and (self.convex or not machine.squares or is_semidefinite(machine.Q))
        self.optimum = machine.optimum() if small and bounded else None

    def of_tube(self, y, C, weights, epsilon):
        """Only a constant f may pass with a gap around 0, in a tube that it misses by a last digit.
        With a matrix, whose diagonal may be shifted, the tube may also just hold it.

        It may cost what moving the targets by that digit would save, but at any C no more than a
        sliver of the least ½‖w‖² that moves f across the tube.
        """
        machine, targets = self.machine, exact(y[self.machine.rows])
        if self.optimum is None and self.convex:
            self.optimum = oracle.tube_optimum(machine.K, y, C, weights, epsilon)
        miss = targets.max() - targets.min() - 2 * Fraction(epsilon)
        if (miss > 0 or self.form == "matrix") and miss <= Fraction(2.0**-50) * abs(targets).max():
            largest = machine.K.diagonal().max() or Fraction(1, 10**400)
            self.of_constant = Fraction(epsilon or 1) ** 2 / largest / 10**7
            if self.form != "matrix":
                self.of_constant = min(self.of_constant, 2 * miss * machine.costs.sum())

    def check_poor_point(self, model, fit, rng):
        """A point whose ½‖w‖² or R² alone exceeds the optimum must fail beside a good dual."""
        if not (fit.upper < 1e300 and (self.machine.ball or "w" in fit.primal)):
            return
        known = self.optimum is not None and 1e-290 < self.optimum < fit.upper
        best = float(self.optimum) if known else fit.upper
        excess = (best or 10 ** rng.uniform(-30, 0)) * 10 ** rng.uniform(0, 6)
        # A distance through a kernel is a difference of its values, and has their rounding errors.
        blurred = self.machine.ball and self.form != "linear"
        rounding = abs(self.machine.K).max() / 10**12 if blurred else 0
        if blurred and abs(self.X).max() < 1e-150:  # The rows' products underflow.
            return
        if (value := 2 * best + excess) <= 2 * rounding:
            return
        poor = {k: v for k, v in fit.primal.items() if not k.startswith("slack")}
        if self.machine.ball:
            poor["radius_squared"] = value
        else:
            w = rng.normal(size=poor["w"].shape)
            poor["w"] = w * math.sqrt(2 * value) / np.linalg.norm(w)
        self.check(found := cm.certify(model, poor, fit.dual))
        self.claims.require(found.status != "optimal", f"a point of value {value:.3g} is optimal")

    def check(self, fit):
        claims, machine = self.claims, self.machine
        if fit.status == "infeasible":
            return self._check_ray(fit)
        if any("float32" in caveat for caveat in fit.caveats):  # It answers for another matrix.
            return claims.require(not self.convex, "a semidefinite matrix was moved")
        if self.optimum == -math.inf or (
            machine.ball and not machine.hard and machine.costs.sum() < 1
        ):
            return claims.require(not fit.proved, "a ball with no optimum is proved")
        claims.require(not (self.infeasible and fit.upper < math.inf), "no margin exists")
        if self.form == "matrix" and fit.proved:
            diagonal = abs(self.X.diagonal())
            typical = np.median(diagonal[diagonal > 0]) if diagonal.any() else 0
            scale = np.diag(exact(np.maximum(diagonal, typical / 1000)))
            claims.require(
                is_semidefinite(machine.K + scale / 10**9), "an indefinite kernel passed"
            )
        if self.optimum is not None:
            vector = fit.primal.get("w", fit.primal.get("monomials", fit.primal.get("coef", 1)))
            claims.optimum(fit, self.optimum, near_zero=0 if np.any(vector) else self.of_constant)
        if not is_finite(fit.primal, fit.dual):
            return None
        dual = machine.dual_objective(fit.dual)
        claims.at_most(fit.lower, max(dual, 0), "lower bound against its witness")
        claims.at_most(dual, fit.upper, "upper bound against the dual witness")
        if 0 < fit.upper < math.inf and self._has_primal_witness(fit.primal):
            claims.at_most(
                self._primal_objective(fit.primal), fit.upper, "upper bound against its witness"
            )

    def _has_primal_witness(self, primal):
        """A matrix's witness is for its shifted kernel. Rounding far from 0 spoils some others."""
        low, high = abs(self.X).min(axis=0), abs(self.X).max(axis=0)
        centred = self.form == "linear" and ((low > 0) & (high <= 2 * low)).any()
        centred = centred or "monomials" in primal
        return self.form != "matrix" and not (
            centred and self.machine.name in (MODELS[2], MODELS[5])
        )

    def _primal_objective(self, primal):
        if "monomials" in primal:
            w = exact(primal["monomials"])
            scores, square = oracle.monomials(self.X, *self.parameters) @ w, (w * w).sum()
        elif self.form == "linear":
            w = exact(primal["center" if self.machine.ball else "w"])
            scores, square = exact(self.X) @ w, (w * w).sum()
        else:
            scores = self.machine.K @ (coef := exact(primal["coef"]))
            square = (coef * scores).sum()
        return self.machine.primal_objective(
            scores, square, primal["b"] if scores.ndim > 1 else None
        )

    def _check_ray(self, fit):
        machine = self.machine
        self.claims.require(machine.hard and not machine.ball, "infeasible with slacks")
        self.claims.require(self.infeasible is not False, "a margin exists")
        alpha = machine.alpha(fit.ray)
        self.claims.require(alpha.min() >= 0 and alpha.any(), "the ray is no ray")
        # The hulls must meet as nearly as the caveat says, and exactly for an RBF kernel.
        share = 0 if self.infeasible is None and self.convex else Fraction(1, 10**13)
        size = share * abs(machine.Q).max() * alpha.sum() ** 2
        self.claims.require(alpha @ machine.Q @ alpha <= size, "the hulls do not meet")


KINDS = {name: Kind(partial(draw_built_in, name), judge) for name in MODELS}
KINDS["matrix"] = Kind(draw_matrix, judge)
KINDS["nearly flat"] = Kind(draw_flat, judge)
KINDS["coincident"] = Kind(draw_coincident, judge)
