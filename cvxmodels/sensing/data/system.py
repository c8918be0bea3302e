"""The measurements ‖Ax - b‖₂ ≤ σ behind one interface, for dense, sparse and matrix-free A."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, dense, frozen, transposed
from cvxmodels.numerics.machine import require_memory, single_blas_thread
from cvxmodels.numerics.verified.norms import column_norm_bounds
from cvxmodels.numerics.verified.rounding import EPS, reciprocal_power_of_two
from cvxmodels.sensing.data.operators import (
    LinearMap,
    RealRows,
    is_complex,
    is_operator,
    product,
    written_out,
)
from cvxmodels.sensing.data.regularizer import Regularizer
from cvxmodels.sensing.data.transforms import TransformRows

# A user's operator with up to this many entries is written out, which takes a few milliseconds.
_SMALL_OPERATOR = 2**16
# However much the terms of Ax cancel, a residual above this share of b is not put down to rounding.
MOST_ROUNDING = 1e-8
# With σ within this share of ‖b‖, rounding the residual's length costs over 1e-7 of the optimum.
NEARLY_ALL_NOISE = 1e-9


def norm(v: Array) -> float:
    return math.sqrt(np.vdot(v, v).real)


def inner(u: Array, v: Array) -> float:
    return float(np.vdot(u, v).real)


class System:
    """A, b and σ, whether x ≥ 0, and the norm of x in an L1 model.

    It is real or complex throughout. Complex measurements of a non-negative x become twice as many
    real ones, and `pack` and `unpack` convert vectors of measurements.

    has_entries   whether `A` is a matrix, and not an operator
    transform     the built-in transform that A is, if it is one
    entries       how many numbers a product with A reads
    copies        how many vectors of measurements b holds (see `Repeated`)
    is_opaque     whether A was given as an operator of which nothing can be proved
    """

    copies = 1
    is_very_sparse = False  # whether sparse products with A's own columns beat dense ones
    _last_product: tuple[Array, Array] | None = None

    def __init__(
        self,
        A: LinearMap,
        b: Array,
        sigma: float = 0.0,
        nonneg: bool = False,
        regularizer: Regularizer | None = None,
    ) -> None:
        self.regularizer = regularizer or Regularizer()
        self.transform = A if isinstance(A, TransformRows) else None
        self.is_opaque = is_operator(A) and self.transform is None
        if self.is_opaque and math.prod(map(int, A.shape)) <= _SMALL_OPERATOR:
            A = written_out(A)
        self.has_entries = not is_operator(A)
        complex_data = is_complex(A) or np.iscomplexobj(b)
        self.is_packed = complex_data and nonneg
        if self.is_packed:
            A = real_rows(A) if self.has_entries else RealRows(A)
        elif complex_data and self.has_entries:
            A = A.astype(complex, copy=False)
        self.is_complex = complex_data and not nonneg
        self.dtype = np.dtype(complex if self.is_complex else float)
        self.A, self.b, self.sigma, self.nonneg = A, self.pack(b), sigma, nonneg
        self.m, self.n = map(int, A.shape)
        self.is_dense = isinstance(A, np.ndarray)
        self.b_norm = norm(self.b)
        self.entries: int = A.size if self.has_entries else 40 * self.n
        # A multiplication takes about 30 times as long in a sparse product as in a dense one.
        self.is_very_sparse = self.has_entries and 30 * self.entries < self.m * self.n

    def _resemble(self, other: System, b: Array, n: int, regularizer: Regularizer) -> None:
        """For a subclass that takes its products from another system, in place of `__init__`."""
        self.transform, self.is_opaque = other.transform, other.is_opaque
        self.has_entries, self.is_dense = other.has_entries, other.is_dense
        self.is_packed, self.is_complex, self.dtype = other.is_packed, other.is_complex, other.dtype
        self.sigma, self.nonneg, self.entries = other.sigma, other.nonneg, other.entries
        self.b, self.b_norm, self.m, self.n = b, norm(b), len(b), n
        self.regularizer = regularizer

    @property
    def single(self) -> System:
        """The system of one copy."""
        return self

    @property
    def original(self) -> System:
        """The system that a model stated, before any change of variables."""
        return self

    def by_copy(self, v: Array) -> Array:
        """A vector as a matrix with a column for each copy. `.T.ravel()` undoes that."""
        return v.reshape(self.copies, -1).T

    def shaped(self, v: Array) -> Array:
        """A vector as the user sees it, which is `by_copy` only if there are several."""
        return v if self.copies == 1 else self.by_copy(v)

    def flattened(self, x: Array) -> Array:
        """A new vector for a user's x."""
        return np.array(x if self.is_complex else x.real, self.dtype).T.ravel()

    def pack(self, v: Array) -> Array:
        """A new vector for a user's b or ν."""
        return np.array(v, complex if self.is_packed else self.dtype).T.ravel().view(self.dtype)

    def unpack(self, v: Array) -> Array:
        return self.shaped(np.ascontiguousarray(v).view(complex) if self.is_packed else v)

    def zeros(self) -> Array:
        return np.zeros(self.n, self.dtype)

    def forward(self, x: Array) -> Array:
        """Ax, for a vector or for each column of a matrix."""
        if not self.has_entries:
            return product(self.A, x)
        # Gathering a column takes about as long as multiplying by 40.
        if self.is_dense and self.n > 1000 and 40 * np.count_nonzero(x) < x.size:
            support = np.flatnonzero(x if x.ndim == 1 else x.any(axis=1))
            return self.A.take(support, axis=1) @ x[support]
        return self.A @ x

    def adjoint(self, v: Array) -> Array:
        if not self.has_entries:
            return product(self.A, v, adjoint=True)
        return (v.conj().T @ self.A if self.is_dense else (self._transposed @ v.conj()).T).conj().T

    def correlations(self, nu: Array) -> Array:
        """Aᴴν. The last one is kept, since an engine's test and the proof share it."""
        if (last := self._last_product) is None or not np.array_equal(last[0], nu):
            last = self._last_product = nu.copy(), frozen(self.adjoint(nu))
        return last[1]

    def residual(self, x: Array) -> Array:
        return self.forward(x) - self.b

    def columns(self, support: Array) -> Array:
        """Some columns, as a dense matrix."""
        if self.is_dense:
            return self.A.take(support, axis=1)
        if self.has_entries:
            return dense(self._transposed[support]).T
        if isinstance(self.A, TransformRows):
            return self.A.columns(support).astype(self.dtype, copy=False)
        if len(support) > 2 * self.m or "dense" in self.__dict__:
            return self.dense.take(support, axis=1)
        images = [self.forward(np.eye(1, self.n, j, self.dtype)[0]) for j in support]
        return np.array(images, self.dtype).reshape(len(support), self.m).T

    def adjoint_rows(self, support: Array) -> Matrix:
        """Some rows of Aᴴ for a matrix, which stay sparse if it is."""
        return self._transposed[support].conj()

    @cached_property
    def dense(self) -> Array:
        """All of A as a dense matrix."""
        if self.is_dense:
            return self.A
        size = 2.0 * self.dtype.itemsize * self.m * self.n
        require_memory(size, f"A as a {self.m}×{self.n} matrix", "Solve it with the default route.")
        matrix = dense(self.A) if self.has_entries else written_out(self.A)
        return matrix.astype(self.dtype, copy=False)

    @cached_property
    def _transposed(self) -> Matrix:
        return transposed(self.A)

    @cached_property
    def column_norm_bounds(self) -> Array:
        """Upper bounds on the lengths of a matrix's columns."""
        return column_norm_bounds(self.A)

    def with_rows_scaled(self, scale: Array) -> System:
        """A matrix's system with each row multiplied by a factor, never to be equilibrated.

        The proofs of `Sparsest` need this to be exact for powers of two that are at least 1.
        """
        A = self.A * scale[:, None] if self.is_dense else sp.diags_array(scale) @ self.A
        system = System(A, scale * self.b, self.sigma, self.nonneg, self.regularizer)
        system.row_scale = None
        return system

    # What follows guides engines and repairs. No proof depends on it.

    def dual_magnitude(self, g: Array) -> Array:
        """What the dual of an L1 problem holds below a level, given g = Aᴴν; 0 if x is free."""
        groups = self.regularizer
        return self.magnitude(groups.unweighted(-g if self.nonneg else g), groups)

    def magnitude(self, v: Array, regularizer: Regularizer) -> Array:
        """For each entry, the size of v on its group. With x ≥ 0, only positive entries count."""
        if self.nonneg:
            return v if regularizer.labels is None else regularizer.sizes(np.maximum(v, 0))
        return regularizer.sizes(v)

    @cached_property
    def largest_penalty(self) -> float:
        """The λ from which the lasso's answer is 0."""
        with single_blas_thread():  # Threads woken here would spin through the whole solve.
            return float(self.dual_magnitude(self.correlations(-self.b)).max())

    @cached_property
    def column_norms(self) -> Array:
        """The length of each column. For an operator, ‖A‖₂ stands in for all of them."""
        if self.has_entries:
            return self.column_norm_bounds * (self.column_norm_bounds > 1e-150)
        return np.broadcast_to(self.spectral_norm, self.n)

    @cached_property
    def typical_lengths(self) -> Array:
        """The columns' lengths, none of them 0. For an operator, a guess at their mean."""
        if self.has_entries:
            return np.maximum(self.column_norm_bounds, 1e-150)
        # For a random unit y, ‖Aᴴy‖² is about the sum of all squared entries over m.
        return np.broadcast_to((self._norm_estimates[0] or 1) * math.sqrt(self.m / self.n), self.n)

    @property
    def spectral_norm(self) -> float:
        """‖A‖₂, estimated from below."""
        return self._norm_estimates[1]

    @property
    def has_orthonormal_rows(self) -> bool:
        """Whether AAᴴ is a multiple of the identity."""
        first, last = self._norm_estimates
        return last <= (1 + 1e-12) * first

    @cached_property
    def _norm_estimates(self) -> tuple[float, float]:
        """The first and the last estimate of ‖A‖₂, by Golub and Kahan's bidiagonalization."""
        if self.transform and not self.is_packed:
            return 1.0, 1.0
        y: Array = np.random.default_rng(0).standard_normal(self.m).astype(self.dtype)
        before, v, entries, estimates = self.zeros(), y / norm(y), [0.0], [0.0]
        for apply in (self.adjoint, self.forward) * 40:
            w = apply(v) - entries[-1] * before
            entries.append(norm(w))
            estimates.append(float(np.linalg.eigvalsh(np.diag(entries[1:], -1))[-1]))
            if estimates[-1] <= (1 + 2e-4) * estimates[-2]:
                break
            before, v = v, w / entries[-1]
        return estimates[1], estimates[-1]

    @cached_property
    def row_scale(self) -> Array | None:
        """Powers of two that bring the rows of an equation to one length, if they differ much."""
        if self.sigma or not self.has_entries:
            return None
        lengths = column_norm_bounds(self._transposed)
        # An empty row takes its units from b, so that any 0 = bᵢ is seen to be false.
        empty, longest = lengths < 1e-150, lengths.max()
        lengths[empty] = longest * np.abs(self.b[empty]) / (self.b_norm or 1)
        lengths[lengths == 0] = longest
        return None if longest <= 16 * lengths.min() else reciprocal_power_of_two(lengths)

    @property
    def equilibrated(self) -> System:
        """The same equations, with rows of one length."""
        return self if self.row_scale is None else self._equilibrated

    @cached_property
    def _equilibrated(self) -> System:
        assert self.row_scale is not None
        return self.with_rows_scaled(self.row_scale)

    def by_row(self, v: Array) -> Array:
        """Take a residual to `equilibrated`, or bring a multiplier back from it."""
        return v if self.row_scale is None else self.row_scale * v

    def rounding(self, x: Array) -> float:
        """How much of ‖Ax - b‖ may be rounding error, in the data or in the product.

        Errors in a long sum mostly cancel, and a factorization adds some to a short one. So the
        count of terms is held between 60 and 1,000.
        """
        if self.has_entries:
            size = float(self.column_norms @ np.abs(x))
        else:
            size = self.spectral_norm * norm(x)
        terms = min(max(self.m, self.n, 60), 1000)
        return min(terms * EPS * (size + self.b_norm), MOST_ROUNDING * self.b_norm)

    def is_met(self, x: Array, residual: Array) -> bool:
        """Whether ‖Ax - b‖ ≤ σ to rounding, both in the given units and in each row's own."""
        if not norm(residual) <= self.sigma + self.rounding(x):
            return False
        return self.row_scale is None or self.equilibrated.is_met(x, self.by_row(residual))


def real_rows(A: Matrix) -> Matrix:
    """Each row's real part, followed by its imaginary part."""
    m = A.shape[0]
    stacked = sp.vstack([A.real, A.imag], "csr") if sp.issparse(A) else np.vstack([A.real, A.imag])
    return stacked[np.arange(2 * m).reshape(2, m).T.ravel()]


def real_form(A: Matrix) -> Matrix:
    """The real matrix that maps `x.view(float)` to `(A @ x).view(float)`."""
    if not np.iscomplexobj(A):
        return A
    kron = np.kron if isinstance(A, np.ndarray) else sp.kron
    form = kron(A.real, np.eye(2)) + kron(A.imag, np.array([[0.0, -1.0], [1.0, 0.0]]))
    return form if isinstance(form, np.ndarray) else sp.csr_array(form)
