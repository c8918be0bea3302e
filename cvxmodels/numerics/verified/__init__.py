"""The few facts that every certificate is written in. Each is tested against exact arithmetic.

    rounding          the model of floating-point arithmetic, and directed rounding
    ball              enclosures of sums, products and elementary functions
    error_free        sums and products in twice the working precision
    exact_products    quotients and sparse products that have no rounding error
    double_double     longer calculations in that precision, with exp and matrix products
    norms             lengths, inner products and cosines, from one pass of BLAS
    fft               the error of a fast Fourier, cosine or Haar transform
    gram              full row rank, from one Cholesky factorization of a Gram matrix
    exact_sums        sums with no rounding at all
    definite          least eigenvalues, by a shifted Cholesky factorization
    sparse_cholesky   the same for the large, sparse matrices of graphs
    linear            an enclosure of a solution of Ax = b
    independence      the rows to propose to it, where some depend on others
    krawczyk          an enclosure of a solution of f(x) = 0
    cones             whether all of a ball lies in a cone
    exact             linear algebra in rational numbers, continued in exact_least_squares

Data are float64 or complex128, and sparse matrices have no duplicate entries, as `core.validation`
leaves them. An overflow or a NaN gives an infinitely wide ball, or the answer "not proved".

The general source is Rump, Verification methods: rigorous results using floating-point arithmetic,
Acta Numerica 19 (2010).
"""
