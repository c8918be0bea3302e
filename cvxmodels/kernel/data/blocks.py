"""How each kernel's entries are computed a block at a time, with bounds on their errors.

Every evaluator gives each row a size rᵢ and a relative error eᵢ such that

    |Kᵢⱼ| ≤ rᵢrⱼ   and   |computed Kᵢⱼ - Kᵢⱼ| ≤ min(eᵢ, eⱼ) rᵢrⱼ.

The first is the Cauchy-Schwarz inequality. The second counts roundings as in Higham, Accuracy and
Stability of Numerical Algorithms, chapter 3. It holds while eᵢ < `MOST_ERROR`: the terms of second
order, and the rounding of r and e themselves, then fit in the 1% that `gamma` has to spare. No size
is below `LEAST_NORM`, so what underflow loses is far less than one rounding of rᵢrⱼ.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxmodels.kernel import kernels
from cvxmodels.kernel.data.rows import compressed, density
from cvxmodels.kernel.kernels import Kernel, inner_products, squared_norms
from cvxmodels.numerics.arrays import Array, Matrix, dense, most_terms
from cvxmodels.numerics.threads import WorkerPool
from cvxmodels.numerics.verified.double_double import LEAST_NORM
from cvxmodels.numerics.verified.rounding import FUNCTION_ERROR, gamma

# A tile of 256 by 256 entries stays in a core's own cache from the product through exp to the sum.
TILE = 256
# A symmetric product is split among this many sums, however many threads there are.
GROUPS = 32
MOST_ERROR = 1e-3
# Beyond this γ‖x‖², a distance that is computed from norms loses three digits or more.
_FAR = 200.0
# exp is slow where it underflows, so exponents are raised to this. exp(-60) is below 10⁻¹⁰u.
_FLOOR = -60.0

Filler = Callable[[Array, Array], None]  # See `Gram.filler`.


def share_bands(
    band: Callable[[slice, int], None],
    length: int,
    height: int,
    work: float,
    pool: WorkerPool,
    symmetric: bool,
) -> None:
    """Call `band` on each slice of `height` rows and its group, which no other thread is using."""

    def bands(group: slice) -> None:  # The longest bands of a triangle come first.
        for start in range(0, length, height)[::-1][group.start :: GROUPS]:
            band(slice(start, start + height), group.start)

    if symmetric:
        pool.share(bands, GROUPS, 1, work)
    else:
        pool.share(lambda part: band(part, 0), length, height, work)


class Blocks:
    """K[I, J] = self(left(rows[I]), right(rows[J])). This base class calls the kernel itself.

    sizes, errors    r and e. The values of a user's function are its definition, so they are exact
    thread_safe      whether several threads may evaluate at once
    """

    sizes: Array
    errors: Array
    thread_safe = True

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.kernel, self.rows, self.thread_safe = kernel, X, False
        self.sizes, self.errors = np.sqrt(abs(kernel.diagonal(X))), np.zeros(X.shape[0])

    @cached_property
    def height(self) -> int:
        """The rows in a tile. Sparse products have a large fixed cost, so theirs are taller."""
        sparse = sp.issparse(self.rows) and sp.issparse(self.left(self.rows[:1]))
        return 4 * TILE if sparse else TILE

    def left(self, rows: Matrix) -> Matrix:
        """Rows, which may be new ones, prepared as the first argument."""
        return rows

    def right(self, rows: Matrix) -> Matrix:
        """Some of `rows`, prepared as the second argument."""
        return self.left(rows)

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        """The block. `out` is a buffer of its shape that may be used for it."""
        return self.kernel(left, right)

    def stored(self, rows: Array) -> Stored:
        """The dense matrix on these rows. A function is called once, so that it has one matrix."""
        K = self(self.left(self.rows[rows]), self.right(self.rows[rows]))
        return Stored(K, self.sizes[rows], self.errors[rows])


class Stored(Blocks):
    """A whole matrix. Rows and columns are both given by their indices.

    identities   for `_Mixed`, the exact data that K comes from, with a row for each of its rows
    """

    identities: tuple[Matrix, ...] = ()

    def __init__(self, K: Matrix, sizes: Array, errors: Array) -> None:
        self.K, self.sizes, self.errors, self.rows = K, sizes, errors, np.arange(K.shape[0])

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        if not isinstance(self.K, np.ndarray):
            return self.K[left][:, right].toarray()
        return self.K.take(left[:, None] * len(self.K) + right)


class _Constant(Blocks):
    def __init__(self, kernel: kernels.Constant, X: Matrix) -> None:
        super().__init__(kernel, X)
        self.sizes, self.thread_safe = self.sizes + LEAST_NORM, True


class _Polynomial(Blocks):
    """(γ x·z + coef0)ᵖ. The base has d + 2 roundings, and the power multiplies them by p."""

    def __init__(self, kernel: kernels.Polynomial, X: Matrix) -> None:
        self.polynomial, self.rows, self.dense = kernel, X, is_faster_dense(X)
        base = kernel.gamma * (squared_norms(X) + LEAST_NORM**2) + abs(kernel.coef0)
        self.sizes = np.sqrt(base + LEAST_NORM**2) ** kernel.degree + LEAST_NORM
        self.errors = np.full(X.shape[0], gamma(kernel.degree * (most_terms(X) + 3)))

    def left(self, rows: Matrix) -> Matrix:
        return dense(rows) if self.dense else rows

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        products = np.matmul(left, right.T, out=out) if self.dense else inner_products(left, right)
        return self.polynomial.of_inner_products(products)


def gaussian_errors(relative: float, spread: Array) -> Array:
    """The error of exp(-t²), t² = γ‖x - z‖², in a row with γ‖x‖² = a² = `spread`.

    Let the exponent be computed from norms, with an error of `relative` times γ(‖x‖ + ‖z‖)². That
    is at most (2a + t)² ≤ (4a² + 1)(1 + t²), and (1 + t²) exp(-t²) ≤ 1.
    """
    return relative * (4 * spread + 1)


def is_near(spread: Array) -> bool:
    """Whether distances may come from norms. A few outliers raise only their own rows' errors."""
    return bool(spread.sum() <= _FAR * len(spread) and spread.max() <= 1000 * _FAR)


class _Gaussian(Blocks):
    """RBF as exp(left rightᵀ), on centred rows with their norms appended as two more columns.

    A term of the exponent has six roundings from centring and scaling, d from a norm, and d + 2
    from the product.
    """

    def __init__(self, kernel: kernels.RBF, X: Matrix, centred: bool = True) -> None:
        (n, d), self.rows, self.root = X.shape, X, math.sqrt(2 * kernel.gamma)
        self.centre, step = X.sum(axis=0) / n if centred else 0.0, 1 + TILE**2 // d
        bands = (dense(X[i : i + step]) - self.centre for i in range(0, n, step))
        self.spread = kernel.gamma * (np.concatenate([*map(squared_norms, bands)]) + LEAST_NORM**2)
        self.sizes = np.ones(n)
        terms = d if centred else most_terms(X)  # A zero that is not moved adds no rounding.
        self.errors = gaussian_errors(gamma(2 * terms + 8), self.spread) + FUNCTION_ERROR
        self.mean_spread = self.spread.sum() / n

    def left(self, rows: Matrix) -> Array:
        return self._extended(rows, -2, -1)

    def right(self, rows: Matrix) -> Matrix:
        return self._extended(rows, -1, -2)

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        return self._exp(np.matmul(left, right.T, out=out))

    def _exp(self, exponent: Array) -> Array:
        if 3 * self.mean_spread > -_FLOOR:
            np.maximum(exponent, _FLOOR, out=exponent)
        return np.exp(exponent, out=exponent)

    def _extended(self, rows: Matrix, norm: int, one: int) -> Array:
        extended = np.empty((rows.shape[0], rows.shape[1] + 2))
        scaled = extended[:, :-2]
        np.subtract(dense(rows), self.centre, out=scaled)
        scaled *= self.root
        extended[:, norm], extended[:, one] = -0.5 * squared_norms(scaled), 1.0
        return extended


class _SparseGaussian(_Gaussian):
    """The same on rows that are mostly zeros, which the right side keeps sparse."""

    def __init__(self, kernel: kernels.RBF, X: Matrix) -> None:
        super().__init__(kernel, X, centred=False)

    def left(self, rows: Matrix) -> Array:
        return np.asfortranarray(super().left(rows))

    def right(self, rows: Matrix) -> Matrix:
        return compressed(super().right(rows))

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        return self._exp(right @ left.T).T


class _GeneralGaussian(Blocks):
    """RBF on any rows, however sparse or widely spread.

    Where both rows are far from the centre, the entry is either negligible or is computed from
    x - z, with a small relative error in the exponent. So no row counts as further than `_FAR`.
    """

    def __init__(self, kernel: kernels.RBF, X: Matrix) -> None:
        self.root, self.rows, self.terms = math.sqrt(kernel.gamma), X, 2 * most_terms(X)
        self.centre = None if sp.issparse(X) else np.median(X[:: 1 + len(X) // 128], axis=0)
        spread = np.fmin(squared_norms(self._scaled(X)), _FAR)
        self.sizes = np.ones(X.shape[0])
        self.errors = gaussian_errors(gamma(self.terms + 8), spread) + FUNCTION_ERROR

    def left(self, rows: Matrix) -> Matrix:
        return sp.csr_array(rows) if self.centre is None else dense(rows)

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        X, Z = self._scaled(left), self._scaled(right)
        of_rows, of_columns = squared_norms(X), squared_norms(Z)
        exponent = inner_products(2 * X, Z)
        exponent -= of_rows[:, None]
        exponent -= of_columns
        far_rows, far_columns = ~(of_rows <= _FAR), ~(of_columns <= _FAR)
        if far_rows.any() and far_columns.any():
            error = 2 * gamma(self.terms + 8) * (of_rows.max() + of_columns.max())
            close = np.flatnonzero(~(exponent < _FLOOR - error) & far_rows[:, None] & far_columns)
            step = 1 + 2 * TILE**2 // self.terms
            for start in range(0, len(close), step):
                i, j = np.divmod(close[start : start + step], len(of_columns))
                exponent[i, j] = -squared_norms((left[i] - right[j]) * self.root)
        return np.exp(np.maximum(exponent, _FLOOR, out=exponent), out=exponent)

    def _scaled(self, X: Matrix) -> Matrix:
        return (X if self.centre is None else X - self.centre) * self.root


class _Combined(Blocks):
    """A sum or a product of two kernels."""

    def __init__(self, kernel: kernels.Sum | kernels.Product, X: Matrix) -> None:
        self.rows, self.adds = X, isinstance(kernel, kernels.Sum)
        self.parts = a, b = _general(kernel.left, X), _general(kernel.right, X)
        self.sizes, self.errors = self._bounds(a, b)
        self.thread_safe = a.thread_safe and b.thread_safe

    def __call__(self, left: Matrix, right: Matrix, out: Array | None = None) -> Array:
        a, b = (part(part.left(left), part.right(right)) for part in self.parts)
        return (np.add if self.adds else np.multiply)(a, b, out=a if self.thread_safe else None)

    def _bounds(self, a: Blocks, b: Blocks) -> tuple[Array, Array]:
        sizes = np.hypot(a.sizes, b.sizes) if self.adds else a.sizes * b.sizes + LEAST_NORM
        return sizes, a.errors + b.errors + gamma(1)


class _Mixed(_Combined):
    """The same with a user's function in it. Only that function's values are exact.

    The function need not be positive semidefinite by itself, so its sizes come from its entries.
    """

    def stored(self, rows: Array) -> Stored:
        a, b = parts = [part.stored(rows) for part in self.parts]
        for part, values in zip(self.parts, parts, strict=True):
            if type(part) is Blocks:
                values.sizes, values.identities = _sizes_of(values.K), (values.K, values.K.T)
            elif not isinstance(part, _Mixed | _Constant):
                values.identities = (self.rows[rows],)
        whole = Stored(a.K + b.K if self.adds else a.K * b.K, *self._bounds(a, b))
        whole.identities = a.identities + b.identities
        return whole


def _sizes_of(K: Array) -> Array:
    """r with |Kᵢⱼ| ≤ rᵢrⱼ: that of the diagonal, raised in the rows where that is too small."""
    sizes, beyond = 1.01 * np.sqrt(abs(K.diagonal())) + LEAST_NORM, abs(K)
    beyond[beyond <= np.outer(sizes, sizes)] = 0
    return np.maximum(sizes, np.sqrt(np.maximum(beyond.max(axis=0), beyond.max(axis=1))))


@np.errstate(all="ignore")
def blocks_of(kernel: Kernel, X: Matrix) -> Blocks:
    """The fastest accurate way to evaluate `kernel` on the rows of X."""
    if isinstance(kernel, kernels.Precomputed):
        return Stored(X, np.sqrt(abs(X.diagonal())), np.zeros(X.shape[0]))
    if type(kernel) is kernels.RBF and is_faster_dense(X):
        mostly_zeros = X.shape[1] >= 100 and density(X) < 0.06
        fast = (_SparseGaussian if mostly_zeros else _Gaussian)(kernel, X)
        if is_near(fast.spread):
            return fast
    return _general(kernel, X)


def _general(kernel: Kernel, X: Matrix) -> Blocks:
    """An evaluator that suits any rows."""
    match kernel:
        case kernels.Sum() | kernels.Product() if type(kernel) in (kernels.Sum, kernels.Product):
            return (_Combined if kernel.built_in else _Mixed)(kernel, X)
        case _ if not kernel.built_in:
            return Blocks(kernel, X)
        case kernels.RBF():
            return _GeneralGaussian(kernel, X)
        case kernels.Polynomial():
            return _Polynomial(kernel, X)
        case kernels.Constant():
            return _Constant(kernel, X)
    return _Polynomial(kernels.Polynomial(1), X)


def is_faster_dense(X: Matrix) -> bool:
    """BLAS beats a sparse product down to 1% of nonzeros, and on any small matrix."""
    if isinstance(X, np.ndarray):
        return True
    return X.shape[0] * X.shape[1] <= max(2e5, min(100 * X.nnz, 1e8), 3 * X.nnz)
