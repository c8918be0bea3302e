"""Seeded awkward kernel machines, and their objectives in arithmetic of 120 digits."""

import mpmath
import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.kernels import RBF, Linear, Polynomial

mp = mpmath.mp.clone()
mp.dps = 120
precise = np.vectorize(mp.mpf, otypes=[object])
MODELS = ["SVM", "SVR", "EnclosingBall", "RegularizedBiasSVM", "LeastSquaresSVM", "MulticlassSVM"]


def trial(seed):
    model = instance(seed)
    try:
        fit = cm.solve(model)
    except cm.NotCertified as error:
        fit = error.solution
    if fit.status == "infeasible":
        assert model.hard
        _check_overlap(model, fit)
        return "certified"
    dual, primal = objectives(model, fit.certificate)
    assert fit.lower <= dual + 1e-90
    assert fit.upper >= primal - 1e-90
    if fit.status != "optimal":
        return "open"
    assert cm.certify(model, fit.primal, fit.dual).status == "optimal"
    return "certified"


def _check_overlap(model, fit):
    """The ray must leave neither a bias nor a vector, up to the rounding of its weights."""
    alpha, K = fit.ray["alpha"], gram(model)
    assert alpha.min() >= 0 and alpha.any() and not alpha[model.limits == 0].any()
    coef = model.coef({"alpha": precise(alpha / alpha.sum())})
    assert np.max(np.abs(coef.sum(axis=0))) <= 1e-13
    assert np.sum(coef * (K @ coef)) <= 1e-24 * K.diagonal().max()


def instance(seed):
    """Scales, shifts, duplicates, lattices, deficient ranks, zero weights and extreme C."""
    rng, name = np.random.default_rng(seed), MODELS[seed % 6]
    n, d, k = rng.integers(4, 16), rng.integers(1, 5), 3 if name == "MulticlassSVM" else 2
    y = np.arange(n) % k
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 4]) * y[:, None]
    X = [X, X, np.rint(X), X[rng.integers(0, n, n)], X[:, [0] * d], X * 100.0 ** -np.arange(d)][
        rng.integers(6)
    ]
    scale, kind = 10.0 ** rng.choice([0, 0, -9, -4, 4, 9]), rng.choice(["linear", "rbf", "poly"])
    moves = kind == "rbf" or (kind == "linear" and name != "RegularizedBiasSVM")
    X = scale * (X + moves * rng.choice([0, 0, 30, 1e4, 1e7]))
    kernel = {
        "linear": Linear(),
        "rbf": RBF(10 ** rng.uniform(-3, 2) / scale**2),
        "poly": Polynomial(rng.integers(2, 4), 0.3 / scale**2, rng.integers(2)),
    }[kind]
    weights = None
    if rng.random() < 0.3:
        weights = np.where(
            (np.arange(n) < k) | (rng.random(n) < 0.7), 10 ** rng.uniform(-2, 2, n), 0
        )
    C = 10.0 ** rng.choice([0, 0, 1, 3, 6, 9, -3, -9]) / (scale**2 if kind == "linear" else 1)
    X = sp.csr_array(X) if rng.random() < 0.1 else X
    if name == "EnclosingBall":
        total = n if weights is None else weights.sum()
        return cm.EnclosingBall(X, rng.choice([1, 1.5, 2, 1e9, np.inf]) / total, kernel, weights)
    if name == "SVR":
        unit = 10.0 ** rng.choice([0, -9, 9])
        target = unit * (y + rng.choice([0, 0.3]) * rng.normal(size=n) + rng.choice([0, 1e6]))
        return cm.SVR(X, target, C * unit, unit * rng.choice([0, 0.1, 0.5, 3]), kernel, weights)
    hard = name != "LeastSquaresSVM" and rng.random() < 0.2
    return getattr(cm, name)(X, y, np.inf if hard else C, kernel, weights)


def _rows(model):
    return precise(model.X.toarray() if sp.issparse(model.X) else model.X)


def gram(model):
    X, kernel = _rows(model), model.kernel
    if isinstance(kernel, RBF):
        return np.vectorize(mp.exp)(-kernel.gamma * ((X[:, None] - X) ** 2).sum(axis=2))
    if isinstance(kernel, Polynomial):
        return (kernel.gamma * (X @ X.T) + kernel.coef0) ** kernel.degree
    return X @ X.T


def objectives(model, proof):
    """The dual and primal objectives at a certificate's points, made exactly feasible."""
    X, K = _rows(model), gram(model)
    if model.linear:
        w = precise(proof.derived["fit"].w.w)
        if model.title == "EnclosingBall":  # As it was before it was rounded to the user's origin.
            w = w + precise(model.space.origin)
        np.testing.assert_allclose(w.astype(float), proof.primal[model.vector_name], rtol=1e-15)
        scores, square = X @ w, np.sum(w * w)
    else:
        coef = precise(proof.primal["coef"])
        scores = K @ coef
        square = np.sum(coef * scores)
    b = proof.primal.get("b")
    if model.linear and np.ndim(b):  # As it was before it was rounded to the user's origin.
        b = proof.derived["fit"].offset - precise(model.space.origin) @ w
    return _dual(model, K, proof.dual), _primal(model, K, scores, square, b)


def _dual(model, K, dual):
    coef = model.coef({name: precise(value) for name, value in dual.items()})
    if model.title == "EnclosingBall":
        coef = coef / coef.sum()
        return coef @ K.diagonal() - coef @ K @ coef
    if model.title == "RegularizedBiasSVM":
        return np.abs(coef).sum() - coef @ (K + 1) @ coef / 2
    if model.title == "MulticlassSVM":
        total = precise(dual["alpha"]).sum()
        coef = coef - coef.sum(axis=0) / model.n
        return total - np.sum(coef * (K @ coef)) / 2
    if coef.sum():
        heavy = coef * coef.sum() > 0
        coef[heavy] *= -coef[~heavy].sum() / coef[heavy].sum()
    if model.title == "SVR":
        return coef @ model.y - model.epsilon * np.abs(coef).sum() - coef @ K @ coef / 2
    used = model.costs > 0
    ridge = np.sum(coef[used] ** 2 / model.costs[used]) if model.title == "LeastSquaresSVM" else 0
    return coef @ model.signs - (coef @ K @ coef + ridge) / 2


def _primal(model, K, scores, square, bias):
    used = model.costs > 0
    scores, costs = scores[used], model.costs[used]

    def cost(excess):
        excess = np.where(excess > 1e-100, excess, 0).reshape(len(costs), -1).sum(axis=1)
        return sum(mp.mpf(c) * e for c, e in zip(costs, excess, strict=True) if e)

    if model.title == "EnclosingBall":
        distances = K.diagonal()[used] - 2 * scores + square
        return min(r + cost(distances - r) for r in [0, *distances])
    if model.title == "SVR":
        errors, epsilon = model.y[used] - scores, model.epsilon
        kinks = [*(errors - epsilon), *(errors + epsilon)]
        return square / 2 + min(cost(np.abs(errors - b) - epsilon) for b in kinks)
    if model.title == "MulticlassSVM":
        scores, own = scores + bias, model.own[used]
        return square / 2 + cost(np.where(own, 0, 1 - scores[own][:, None] + scores))
    signs = model.signs[used]
    if model.title == "LeastSquaresSVM":
        errors = signs - scores
        return (square + costs @ (errors - costs @ errors / precise(costs).sum()) ** 2) / 2
    ridge, offsets = not model.translates, [mp.mpf(bias), *(signs - scores)]
    return square / 2 + min(ridge * b * b / 2 + cost(1 - signs * (scores + b)) for b in offsets)
