"""A `BoxQP` with a linear kernel and many more rows than features.

At the optimum all but about d of the variables are at a bound. A few Newton steps on a smoothed
primal show which are in doubt; the interior-point method solves for those, with the rest held;
any held variable that then violates its condition joins them. Both methods are invariant to the
scaling of the features, up to the regularizer.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array, Matrix
from cvxmodels.engines.kernel.interior import interior_point
from cvxmodels.engines.kernel.problem import BoxQP, Iterate, scattered
from cvxmodels.engines.kernel.systems import Cholesky, FeatureForm, box_system, weighted_gram

P = {"per": 6, "base": 200, "shrink": 4, "wide": 3, "conv": 0.03, "least": 3}
S = {}


def tall(qp: BoxQP, X: Matrix, job: Job) -> Iterator[Iterate]:
    """Ever better points, each with its w."""
    X = _cheapest_form(X)
    form, few = FeatureForm(X, qp.total, qp.ridge), P["base"] + P["per"] * X.shape[1]
    if qp.n < P["least"] * P["wide"] * few:
        yield from interior_point(box_system(qp, form), job.tol, job)
        return
    if qp.hard:
        beta, size, doubtful = np.zeros(qp.n), 0.0, scattered(qp.n) < few / qp.n
        doubtful[[qp.target.argmin(), qp.target.argmax()]] = True
    else:
        beta, size, doubtful = _screen(qp, form, few, job)
    while True:
        keep, held = np.flatnonzero(doubtful), beta * ~doubtful
        S.setdefault("sets", []).append(len(keep))
        part = qp.restricted(keep, held)
        system = box_system(part, FeatureForm(X[keep], part.total, qp.ridge, X.T @ held), size)
        for point in interior_point(system, job.tol, job):
            whole = np.zeros(qp.n) if point.ray else held.copy()
            whole[keep] = point.beta
            if not (point.ray or job.expired()):
                residual = qp.target - X @ point.w - point.b
                excess = np.where(doubtful, -np.inf, _violations(qp, held, residual))
                if wrong := np.count_nonzero(excess > 1e-3 * job.tol * np.abs(residual).mean()):
                    # Those that nearly violate would be next.
                    count = min(2 * wrong + few // 4, len(keep), qp.n - len(keep))
                    doubtful[np.argpartition(excess, -count)[-count:]] = True
                    break
            yield point._replace(beta=whole)
        else:
            return


def _violations(qp: BoxQP, beta: Array, residual: Array) -> Array:
    """How far each residual is past the range that suits a variable at a bound or at 0."""
    rise = np.where(
        beta < qp.upper, residual - np.where(beta >= 0, qp.epsilon, -qp.epsilon), -np.inf
    )
    fall = np.where(
        beta > qp.lower, np.where(beta > 0, qp.epsilon, -qp.epsilon) - residual, -np.inf
    )
    return np.maximum(rise, fall)


def _screen(qp: BoxQP, form: FeatureForm, few: int, job: Job) -> tuple[Array, float, Array]:
    """A nearly optimal β, the objective's size, and which variables are in doubt.

    The loss is rounded off over residuals in a band, in which β runs linearly through its range.
    The band is narrowed until it holds few rows.
    """
    caps, u = np.maximum(qp.upper, -qp.lower), np.zeros(form.unknowns)
    u[-1] = np.median(qp.target) if qp.two_sided or qp.total else 0.0
    residual = qp.target - u[-1]
    width, before = 2 * np.abs(residual).mean() or 1.0, np.inf
    rates = caps / width

    def response(residual: Array) -> Array:
        if qp.epsilon:
            residual = residual - np.clip(residual, -qp.epsilon, qp.epsilon)
        beta = residual * rates
        return np.minimum(np.maximum(beta, qp.lower, out=beta), qp.upper, out=beta)

    beta = response(residual)
    band = np.flatnonzero(qp.free(beta))
    for _ in range(80):
        if job.expired():
            break
        linear = form.weights * u + form.constant
        gradient = linear - form.backward(beta)
        shift = np.append(form.weights[:-1], qp.ridge + 1e-3 * rates.mean())
        direction = Cholesky(weighted_gram(form.X, rates[band], band), shift).solve(-gradient)
        change, decrement = form.forward(direction), -gradient @ direction
        base, curve = linear @ direction, direction @ (form.weights * direction)
        # The derivative along the line is increasing and piecewise linear: find its zero roughly.
        (low, at_low), (high, at_high), step = (0.0, -decrement), (np.inf, np.inf), 1.0
        for k in range(20):
            trial = residual - step * change
            beta = response(trial)
            slope = base + step * curve - beta @ change
            if abs(slope) <= 0.2 * decrement or k == 19:
                break
            if slope < 0:
                low, at_low, at_high = step, slope, at_high / 2
            else:
                high, at_high, at_low = step, slope, at_low / 2
            step = 3 * step if np.isinf(high) else low + (high - low) * at_low / (at_low - at_high)
        u, residual = u + step * direction, trial
        band = np.flatnonzero(qp.free(beta))
        S.setdefault("newton", []).append((len(band), k))
        # The decrement is rate × (change of residual)², summed over the band.
        if step * decrement <= P["conv"] * width * caps[band].sum():
            if (
                len(band) <= few
                or len(band) > 0.8 * before < 0.4 * qp.n
                or width < 1e-4 * np.abs(residual).mean()
            ):
                break
            before, width = len(band), width / min(P["shrink"], 1.3 * len(band) / few)
            rates = caps / width
            beta = response(residual)
    size = u[:-1] @ u[:-1] / 2 + beta @ residual - qp.epsilon * np.abs(beta).sum()
    excess = np.where(qp.free(beta), np.inf, _violations(qp, beta, residual))
    count = min(qp.n, P["wide"] * few + len(band) - min(few, len(band)))
    while True:
        doubtful = np.zeros(qp.n, bool)
        doubtful[np.argpartition(excess, -count)[-count:]] = True
        rest = qp.total - beta @ ~doubtful
        if count == qp.n or qp.ridge or qp.lower[doubtful].sum() < rest < qp.upper[doubtful].sum():
            return beta, abs(size + u[-1] * qp.total), doubtful
        count = min(qp.n, 2 * count)


def _cheapest_form(X: Matrix) -> Matrix:
    """X as CSR if it is large and mostly zeros, and dense otherwise."""
    n, d = X.shape
    large = n * d * d > 1e8
    if sp.issparse(X):
        return X if X.nnz < 0.2 * n * d and (large or n * d > 1e6) else X.toarray()
    sample = X[:: 1 + n // 100]
    if not large or np.count_nonzero(sample) > 0.15 * sample.size:
        return X
    places = np.flatnonzero(X != 0)
    pointers = np.searchsorted(places, np.arange(n + 1) * d)
    return sp.csr_array((X.ravel()[places], places % d, pointers), shape=X.shape)
