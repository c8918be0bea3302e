"""A sum-of-squares identity in the user's variables, as SymPy expressions."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy

from cvxmodels.core.formulas import MOST_ITEMS
from cvxmodels.core.symbols import symbol
from cvxmodels.core.table import Table, Tabular, escaped
from cvxmodels.errors import Error, TooLarge
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.spectra import eigh
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram, sign_variable
from cvxmodels.polynomial.algebra.reading import Symbols
from cvxmodels.polynomial.algebra.squares import TypedSquares
from cvxmodels.polynomial.certificate.combination import Refutation
from cvxmodels.polynomial.certificate.identity import Identity
from cvxmodels.polynomial.certificate.rational import MAX_TERMS, rational_identity
from cvxmodels.polynomial.certificate.repair import Grams
from cvxmodels.polynomial.relaxation.layout import MomentLayout

_MAX_EXACT = 100  # rows of a Gram matrix that is factored in rational arithmetic


class Square(NamedTuple):
    """weight · base² · constraint, where weight > 0 and the constraint is 1 or a g with g ≥ 0."""

    weight: sympy.Expr
    base: sympy.Expr
    constraint: sympy.Expr


class Multiple(NamedTuple):
    """factor · constraint, where the constraint is an h with h = 0."""

    factor: sympy.Expr
    constraint: sympy.Expr


@dataclass(frozen=True, repr=False)
class Decomposition(Tabular):
    """The identity  polynomial = Σ squares + Σ multiples, whose right side is ≥ 0 where feasible.

    `polynomial` is denominator · (f - bound), or denominator · (bound - f) for a maximum.
    """

    polynomial: sympy.Expr
    bound: sympy.Expr
    denominator: sympy.Expr
    squares: tuple[Square, ...]
    multiples: tuple[Multiple, ...]
    exact: bool

    def as_expr(self) -> sympy.Expr:
        """The right side, not multiplied out."""
        terms = [sympy.Mul(weight, base**2, g) for weight, base, g in self.squares]
        return sympy.Add(*terms, *(factor * h for factor, h in self.multiples))

    _sympy_ = as_expr

    def residual(self) -> sympy.Expr:
        """The left side less the right, multiplied out: 0 if `exact`."""
        difference = self.polynomial - self.as_expr()
        symbols = list(difference.free_symbols) or [sympy.Dummy()]
        # A sparse ring multiplies out many times faster than `sympy.expand`.
        ring = sympy.ring(symbols, sympy.QQ if self.exact else sympy.RR)[0]
        return ring(difference).as_expr()

    def _repr_latex_(self) -> str:
        """The identity, with a line for each of its first terms."""
        terms: list[tuple[sympy.Expr, ...]] = [
            (w, q**2, g) for w, q, g in self.squares[:MOST_ITEMS]
        ]
        terms += self.multiples[: MOST_ITEMS - len(terms)]
        lines = [
            r" \cdot ".join(_latex(factor, True) for factor in term if factor != 1) or "1"
            for term in terms
        ]
        lines += [r"\cdots"] * (len(self.squares) + len(self.multiples) > len(terms))
        right = r" \\ & + & ".join(lines) or "0"
        relation = "=" if self.exact else r"\approx"
        rows = f"{_latex(self.polynomial)} & {relation} & {right}"
        return rf"$\begin{{array}}{{lll}} {rows} \end{{array}}$"

    def _repr_html_(self) -> str:
        identity = html.escape(self._repr_latex_())
        return f"<div><strong>{escaped(self.tables()[0].title)}</strong><p>{identity}</p></div>"

    def tables(self) -> Sequence[Table]:
        def short(expression: sympy.Expr) -> str:
            text = str(_rounded(expression))
            return text if len(text) <= 70 else text[:67] + "..."

        rows = [(short(w), f"({short(q)})^2", short(g)) for w, q, g in self.squares[:30]]
        rows += [("1", short(factor), short(h)) for factor, h in self.multiples[:30]]
        count = len(self.squares) + len(self.multiples)
        kind = "Exact" if self.exact else "Numerical"
        title = f"{kind} sum of squares for the bound {float(self.bound):.10g}"
        notes = [f"{len(rows)} of {count} terms, rounded for display. See .as_expr()."]
        return [Table(title, ("weight", "term", "times"), rows, notes)]


def _rounded(expression: sympy.Expr) -> sympy.Expr:
    long = (n for n in expression.atoms(sympy.Number) if len(str(n)) > 9)
    return expression.xreplace({n: sympy.Float(n, 6) for n in long})


def _latex(expression: sympy.Expr, is_factor: bool = False) -> str:
    """A polynomial, or its square, with its first terms only."""
    base, exponent = expression.as_base_exp()
    if exponent == 2 and base.is_Add:
        return f"{_latex(base, True)}^2"
    terms = sympy.Add.make_args(expression)
    names = {each: symbol(each.name).latex for each in expression.free_symbols}
    latex = sympy.latex(_rounded(sympy.Add(*terms[:MOST_ITEMS])), symbol_names=names)
    latex += r" + \cdots" * (len(terms) > MOST_ITEMS)
    is_plain = len(terms) == 1 and not latex.startswith("-")
    return rf"\left({latex}\right)" if is_factor and not is_plain else latex


def decompose(
    program: PolyProgram,
    layout: MomentLayout,
    grams: Grams,
    exact: bool,
    empty: bool,
    given: Symbols,
) -> Decomposition:
    """The identity in a layout's Gram matrices; if `empty`, the one that shows infeasibility."""
    if empty:
        program, layout = program.feasibility(), layout.without_objective()
        layout = dataclasses.replace(layout, program=layout.program.frame.normalize(program))
    if not exact:
        gamma = Fraction(layout.sdp.residual(grams.x, grams.p)[0])
        return written_out(program, layout, numerical_identity(layout, grams, gamma), None, given)
    rows, terms = layout.sdp.sizes.max(), len(layout.terms.row)
    if rows > _MAX_EXACT or terms > MAX_TERMS:
        raise TooLarge(
            f"An exact identity is limited to blocks of {_MAX_EXACT} rows and {MAX_TERMS:,} terms, "
            f"and this one has {rows} and {terms:,}. Use sos()."
        )
    for step in (2.0**-50, 0.0):
        identity = rational_identity(layout, *grams, step=step)
        if identity and (loss := identity.loss(layout)) is not None:
            return written_out(program, layout, identity, loss, given)
    raise Error(
        "This bound leaves no slack to round its Gram matrices to fractions. "
        "Solve with a larger tol, or use sos() for the numerical identity."
    )


def from_typed(program: PolyProgram, typed: TypedSquares, given: Symbols) -> Decomposition:
    symbols, floor, one = symbols_of(program, given), sympy.Rational(typed.floor), sympy.Integer(1)
    squares = [Square(sympy.Rational(w), expression(q, symbols), one) for w, q in typed.squares]
    left = expression(program.objective, symbols) - floor
    return Decomposition(left, program.sense * floor, one, tuple(squares), (), True)


def from_refutation(program: PolyProgram, found: Refutation, given: Symbols) -> Decomposition:
    """The identity -1 = squares + Σ yᵢgᵢ, which bounds 0 below by 1."""
    symbols, one, c = symbols_of(program, given), sympy.Integer(1), found.squares.floor
    squares = [
        Square(sympy.Rational(w / c), expression(q, symbols), one) for w, q in found.squares.squares
    ]
    multiples = []
    for k, y in sorted(found.multipliers.items()):
        g = expression(program.constraints[k], symbols)
        if y and k < len(program.inequalities):
            squares.append(Square(sympy.Rational(y / c), one, g))
        elif y:
            multiples.append(Multiple(sympy.Rational(y / c), g))
    return Decomposition(-one, one, one, tuple(squares), tuple(multiples), True)


def numerical_identity(layout: MomentLayout, grams: Grams, gamma: Fraction) -> Identity:
    blocks = list(layout.sdp.split(grams.x))
    return Identity(gamma, blocks, [None] * len(blocks), grams.p)


def expression(p: Polynomial, symbols: Sequence[sympy.Basic], exact: bool = True) -> sympy.Expr:
    number = sympy.Rational if exact else sympy.Float
    terms = [(row, number(value if exact else float(value))) for row, value in p.terms()]
    return sympy.Add(*(sympy.Mul(value, *(symbols[i - 1] for i in row)) for row, value in terms))


def symbols_of(program: PolyProgram, given: Symbols) -> list[sympy.Basic]:
    """The user's own symbols where there are any, since assumptions make symbols differ."""
    return [given.get(name, sympy.Symbol(name)) for name in program.variables]


def written_out(
    program: PolyProgram,
    layout: MomentLayout,
    identity: Identity,
    loss: Fraction | None,
    given: Symbols,
) -> Decomposition:
    """Factor each Gram matrix, and undo the frame and the normalization.

    `loss` is that of an exact identity, and None for a numerical one.
    """
    framed, exact, symbols = layout.program, loss is not None, symbols_of(program, given)
    unit, inverse = framed.unit, framed.frame.inverse_forms()
    number = sympy.Rational if exact else lambda value: sympy.Float(float(value))
    # 1 and each constraint, with the factor that a multiplier of its normalized form needs.
    constraints = [sympy.Integer(1), *(expression(g, symbols) for g in program.constraints)]
    ratios = [unit, *(unit / size for size in framed.units)]

    def shown(p: Polynomial, exactly: bool = exact) -> sympy.Expr:
        return expression(p.substituted(inverse), symbols, exactly)

    squares = []
    blocks = layout.block_bases, layout.bases.owners, identity.grams, identity.faces
    for rows, owner, S, W in zip(*blocks, strict=True):
        for weight, vector in _factored(S, exact):
            base = shown(Polynomial.of(rows, vector if W is None else W @ vector))
            squares.append(Square(number(ratios[owner] * weight), base, constraints[owner]))
    # Lowering γ by the loss adds loss·D, of which the Gram matrices hold only the constant loss.
    for row, value in (layout.denominator - Polynomial.constant(1)).times(loss or 0).terms():
        root = Polynomial.of([(0, *row[::2])], [1])
        squares.append(Square(number(unit * value), shown(root), constraints[0]))
    multipliers = enumerate(_multipliers(layout, identity), len(program.inequalities) + 1)
    multiples = [Multiple(shown(p.times(ratios[k])), constraints[k]) for k, p in multipliers if p]
    bound = number(framed.original(identity.gamma - (loss or 0)))
    denominator = shown(layout.denominator, True)
    left = denominator * (expression(program.objective, symbols) - bound)
    return Decomposition(
        left, program.sense * bound, denominator, tuple(squares), tuple(multiples), exact
    )


def _factored(S: Array, exact: bool) -> Iterator[tuple[Fraction, Array]]:
    """S as Σ weight · v vᵀ: by eigenvectors, or exactly by elimination from the last row."""
    if not exact:
        values, vectors = eigh(S)
        for k in np.flatnonzero(values > 1e-10)[::-1]:
            v = vectors[:, k]
            largest = v[abs(v).argmax()]
            yield Fraction(values[k] * largest**2), np.where(abs(v) > 1e-11, v / largest, 0)
        return
    rest = S
    for k in reversed(range(len(S))):
        if rest[k, k]:
            column = rest[: k + 1, k] / rest[k, k]
            yield rest[k, k], np.append(column, np.zeros(len(S) - k - 1, object))
            rest = rest[:k, :k] - np.outer(column[:k], rest[k, :k])


def _multipliers(layout: MomentLayout, identity: Identity) -> list[Polynomial]:
    """The factor of each equality. Those of ±1 variables are implicit, and come by division."""
    factors = identity.equality_multipliers(layout)
    if not layout.program.signs.any():
        return factors
    rest = identity.residual(layout)
    for k, h in enumerate(layout.program.equalities):
        while (i := sign_variable(h)) and (twice := (rest.monomials == i).sum(axis=1) > 1).any():
            top = rest.only(twice)
            rows, first = top.monomials.copy(), (top.monomials == i).argmax(axis=1)
            rows[np.arange(len(rows)), first] = rows[np.arange(len(rows)), first + 1] = 0
            quotient = Polynomial.collect(np.sort(rows), top.integers, top.denominator)
            quotient = quotient.times(-1 / h.offset)
            factors[k], rest = factors[k] + quotient, rest - quotient * h
    return factors
