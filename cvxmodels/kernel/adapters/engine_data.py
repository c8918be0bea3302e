"""A kernel machine's data as an engine's arrays, and an engine's iterates as candidates."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxmodels.core.certificate import Candidate
from cvxmodels.core.job import Job
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.certificate import points, repair
from cvxmodels.kernel.certificate.space import Space
from cvxmodels.kernel.data.features import explicit_features, monomial_count
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines.box_qp import BoxQP, Estimate, scattered
from cvxmodels.kernel.kernels import Polynomial
from cvxmodels.numerics.arrays import Array, Matrix, dense

# The most entries of explicit features that are whitened, and the most operations of a Newton step
# on them. Their singular value decomposition then takes a few seconds.
_MOST_WHITENED_ENTRIES, _MOST_WHITENED_OPERATIONS = 3e7, 3e10
# In `unit`s. A sample whose α reaches this is hopeless, and Newton's method fails far beyond it.
_MOST_SAMPLE_COST = 1e11


def width(model: KernelMachine) -> int | None:
    """The number of explicit features: X's own, or monomials if they are far fewer than rows."""
    if not (isinstance(model.kernel, Polynomial) and model.kernel.mercer):
        return model.gram.rows.shape[1] if model.linear else None
    count = monomial_count(model.kernel, model.X)
    return count if count <= min(model.n / 3, 1e8 / model.n) else None


class EngineData:
    """A model on some `rows`, by default all with a weight, and the target and ε of its `BoxQP`."""

    is_trial = False  # Whether these only stand in for the model's, so that a failure ends nothing.

    def __init__(
        self, model: KernelMachine, target: Array, epsilon: float = 0.0, rows: Array | None = None
    ) -> None:
        self.model, self.rows = model, np.flatnonzero(model.costs) if rows is None else rows
        self.kept = slice(None) if len(self.rows) == model.n else self.rows
        self.costs, self.target, self.epsilon = model.costs[self.kept], target[self.kept], epsilon
        self.width = width(model)
        # Whether a Newton step factors a matrix of the order of the features, and that order.
        self.by_features = self.width is not None and self.width < max(len(self.rows), 100)
        self.order = (self.width or 0) + 1 if self.by_features else len(self.rows)

    @property
    def space(self) -> Space:
        return self.model.space

    @property
    def unit(self) -> float:
        """The coefficient with which one row moves a score by the size of the targets."""
        return float(abs(self.target).max() / (np.median(self.gram.diagonal) or 1.0))

    def sample(self, size: int) -> EngineData:
        """The same on about this many rows, among them every class, and with no hopeless costs."""
        kinds = np.sign(self.target) if self.target.dtype == float else self.target
        firsts = np.unique(kinds, return_index=True)[1]
        rows = self.rows[np.union1d(np.argsort(scattered(len(self.rows)))[:size], firsts)]
        sample = EngineData(self.model, self.padded(self.target), self.epsilon, rows)
        if not self.model.hard:
            sample.costs = np.minimum(sample.costs, _MOST_SAMPLE_COST * self.unit)
        return sample

    def whitened(self) -> WhitenedData | None:
        """The same on principal axes, if the model has explicit features that are few enough."""
        model, functions = self.model, self.model.program.costs.values[0, 0].size
        count = self.width if model.linear and not model.program.total else model.monomials
        if count is None or model.n * count > _MOST_WHITENED_ENTRIES:
            return None
        rank = min(len(self.rows), count)
        if max(model.n * count * rank, (functions * rank) ** 3) > _MOST_WHITENED_OPERATIONS:
            return None
        return WhitenedData(self, rank)

    @cached_property
    def gram(self) -> Gram:
        model = self.model
        return Gram(model.kernel, model.space.features) if model.linear else model.gram

    @cached_property
    def features(self) -> Matrix:
        """Φ with K = ΦΦᵀ, for a model that has a `width`."""
        X = explicit_features(self.model.kernel, self.gram.X)
        X = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X
        return X if isinstance(self.kept, slice) else X[self.rows]

    @cached_property
    def qp(self) -> BoxQP:
        program = self.model.program
        lower, upper = (end[self.kept].clip(-self.costs, self.costs) for end in repair.box(program))
        if program.total:  # Σα = 1 keeps α below 2, and a finite box is easier to work with.
            return BoxQP(self.target, lower, np.minimum(upper, 2.0), total=1.0, units=2.0)
        target, ridge = self.target.copy(), float(program.regularized_bias)
        return BoxQP(target, lower, upper, self.epsilon, ridge=ridge)

    def matrix(self) -> Array:
        return self.gram.block(self.kept, self.kept)

    def product(self, coef: Array) -> Array:
        return self.gram.product(self.padded(coef))[self.kept]

    def padded(self, values: Array) -> Array:
        if isinstance(self.kept, slice):
            return values
        whole = np.zeros((self.model.n, *values.shape[1:]), values.dtype)
        whole[self.rows] = values
        return whole

    def start(self, job: Job) -> Array:
        """The `guess` as a feasible point of `qp`."""
        return self.qp.feasible(self.guess(job))

    def guess(self, job: Job) -> Array:
        """The coefficients of `job.start`, moved to this C. They are 0 if its problem is unlike."""
        start, model = job.start, self.model
        shape = model.program.costs.values.shape
        if not (
            start is not None
            and isinstance(earlier := start.problem, type(model))
            and earlier.program.costs.values.shape == shape
        ):
            return np.zeros(shape[1:])[self.kept]
        coef = model.program.coef(points.read_alpha(model.program, {}, start.dual))[self.kept]
        if model.hard or earlier.hard or coef.ndim > 1:
            return coef
        # Where most α are at C they will stay there; where few are, C hardly matters.
        bounded = np.abs(coef) >= earlier.costs[self.kept] * (1 - 1e-9)
        if model.C > earlier.C and 2 * np.count_nonzero(coef[bounded]) < np.count_nonzero(coef):
            return coef
        return np.where(bounded, np.sign(coef) * self.costs, coef * (model.C / earlier.C))

    def candidate(self, point: Estimate) -> Candidate:
        program, space, beta = self.model.program, self.space, self.padded(point.beta)
        joint, w = beta.ndim > 1, point.w
        alpha = beta[None] if joint else program.multipliers(beta)
        dual = points.named(program, "alpha", alpha)
        if point.ray:
            return Candidate({}, dual, ray=True)
        primal = {"b": point.b} if joint else {}  # Several biases have no closed form.
        if (origin := space.origin) is not None:  # The engine saw centred rows.
            if joint and w is None and origin.any():
                w = space.features.T @ program.coef(alpha)
            if w is not None:
                primal = {"b": point.b - origin @ w} if joint else {}
                w = w + origin if program.total else w
                primal |= points.written(space, w, program.vector_name)
        return Candidate(primal, dual)


class WhitenedData(EngineData):
    """Explicit features about their mean and along their principal axes, which changes no optimum.

    Their columns are then orthogonal. Cholesky's method is indifferent to their lengths, so normal
    equations stay accurate however collinear the features were, as the powers of a year are.
    """

    def __init__(self, data: EngineData, rank: int) -> None:
        super().__init__(data.model, data.padded(data.target), data.epsilon)
        self.is_trial = data.is_trial
        self.width, self.order, self.by_features = rank, rank + 1, True

    @property
    def space(self) -> Space:
        return self.model.space if self.model.linear else self.model.monomial_space

    def whitened(self) -> None:
        return None

    @cached_property
    def features(self) -> Matrix:
        rows = dense(self.space.features[self.kept])
        self._mean = rows.mean(axis=0) * (not self.model.program.regularized_bias)
        self._axes = np.linalg.svd(rows - self._mean, full_matrices=False)[2].T
        return (rows - self._mean) @ self._axes

    def candidate(self, point: Estimate) -> Candidate:
        assert point.w is not None
        w = self._axes @ point.w
        return super().candidate(point._replace(w=w, b=point.b - self._mean @ w))
