"""A `PolyProgram` from what a user gives: strings, SymPy objects or tables of coefficients."""

from __future__ import annotations

import math
import numbers
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from cvxmodels.errors import InvalidInput
from cvxmodels.polynomial.algebra import expansion, parser
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.expansion import Expander, Radical, Refusal, Sum
from cvxmodels.polynomial.algebra.parser import NAME, parse
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram

if TYPE_CHECKING:
    import sympy

# Text, a number, a dict from tuples of exponents to coefficients, or a SymPy object.
Expression: TypeAlias = "str | float | Mapping[tuple[int, ...], float | Fraction] | sympy.Basic"
Variables: TypeAlias = "str | sympy.Symbol | Iterable[str | sympy.Symbol] | None"
Symbols: TypeAlias = "Mapping[str, sympy.Basic]"

# SymPy's assumptions that are refused. The first that holds is the one that the user wrote.
_REFUSED = "prime even odd rational irrational algebraic imaginary positive negative nonzero"
_SIGNS = {"nonnegative": ">=", "nonpositive": "<="}


class Statement:
    """A problem's arguments as strings, which is how it keeps them.

    names     the variables if they were listed, or else None
    symbols   the SymPy symbols that were met, by name
    radicals  if roots of numbers are allowed, those that `read_program` has met, or else None
    texts     the one relation that each constraint from `read_program` was typed as
    """

    def __init__(
        self,
        objective: Expression,
        constraints: object,
        variables: Variables = None,
        roots: bool = False,
    ) -> None:
        self.radicals: dict[str, Radical] | None = {} if roots else None
        self.symbols: dict[str, sympy.Basic] = {}
        self.texts: dict[Polynomial, str] = {}
        self.names = None if variables is None else self.listed_names("variables", variables)
        self.objective = self._text("objective", objective)
        self.constraints = tuple(
            self._text(f"constraints[{k}]", part)
            for k, given in enumerate(listed(constraints))
            for part in (given.args if type(given).__name__ == "And" else [given])
        )

    def listed_names(self, label: str, variables: Variables) -> tuple[str, ...]:
        if isinstance(variables, str):
            variables = variables.replace(",", " ").split()
        if isinstance(variables, set | frozenset):
            variables = sorted(variables, key=lambda name: _natural(str(name)))
        given = listed(variables)
        names = tuple(self._text(label, v) if _is_sympy(v) else str(v) for v in given)
        if bad := [name for name in names if not NAME.fullmatch(name)]:
            raise InvalidInput(f"{label} has {bad[0][:40]!r}. Use names such as x, x1 or x_1.")
        if len(set(names)) < len(names):
            raise InvalidInput(f"{label} names one variable twice. List each once.")
        return names

    def _text(self, label: str, given: object) -> str:
        if isinstance(given, str):
            return str(given)
        try:
            if isinstance(given, bool | np.bool_):
                raise Refusal(f"it is just {given}. In SymPy, write an equality as Eq(left, right)")
            if _is_sympy(given):
                return self._from_sympy(given)
            if isinstance(given, Mapping):
                return _from_table(given, self.names)
            if isinstance(given, numbers.Real):
                return _from_number(given)
            raise Refusal(f"it is a {type(given).__name__}. Give a string or a SymPy expression")
        except Refusal as refusal:
            raise InvalidInput(f"{label} cannot be read: {refusal}.") from None
        except (RecursionError, ValueError):
            raise InvalidInput(
                f"{label} is too deep or not one expression. Give a string."
            ) from None

    def _from_sympy(self, node: sympy.Basic) -> str:
        read = self._from_sympy
        if node.is_Poly:
            return read(node.as_expr())
        if node.is_Relational:
            return f"{read(node.lhs)} {node.rel_op} {read(node.rhs)}"
        if node.is_Boolean and node.is_Atom:  # SymPy decides q >= 0 at once if q is nonnegative.
            return "0 >= 0" if node else "0 >= 1"
        if node.is_Symbol or getattr(node, "is_Indexed", False):
            if not NAME.fullmatch(name := str(node)):
                raise Refusal(f"the symbol {name[:40]!r} needs a plain name, such as x, x1 or x_1")
            if self.symbols.setdefault(name, node) != node:
                raise Refusal(f"two different symbols are named {name[:40]!r}. Create it once")
            return name
        if node.is_Rational:
            expansion.check(bits=max(int(node.p).bit_length(), int(node.q).bit_length()))
            return str(node) if node.is_Integer and node >= 0 else f"({node})"
        if node.is_Float:
            is_float = node._prec <= 53 and (node - float(node)).is_zero  # It may be out of range.
            return _from_number(float(node)) if is_float else f"({node})"
        if node.is_Add:
            return " + ".join(map(read, node.args))
        if node.is_Mul:
            return "*".join(f"({read(a)})" if a.is_Add else read(a) for a in node.args)
        if node.is_Pow and node.exp.is_Number and (node.exp % 1).is_zero and node.exp >= 0:
            base = read(node.base)
            return f"{base if node.base.is_Symbol else f'({base})'}^{int(node.exp)}"
        if node.is_Pow and node.base.is_Rational and node.exp.is_Rational and self.radicals == {}:
            return f"{read(node.base)}^{read(node.exp)}"
        if node.is_number and node.is_real:
            raise Refusal(
                f"the number {str(node)[:60]!r} is not a fraction"
                f"{' or a root of one' * (self.radicals is not None)}. "
                "Round it, as .evalf(30) does, and the answer holds for the rounded number"
            )
        raise Refusal(f"the term {str(node)[:60]!r} is not a polynomial with rational coefficients")


def assumed_constraints(symbols: Symbols) -> list[str]:
    """The constraints that the symbols' assumptions stand for. Any other assumption is refused."""
    texts = []
    for name, symbol in sorted(symbols.items()):
        facts = symbol.assumptions0
        signs = [f"{name} {sign} 0" for fact, sign in _SIGNS.items() if facts.get(fact)]
        # A symbol that is real or whole, or has a closed sign, has no other fact than these imply.
        plain = sys.modules["sympy"].Symbol(
            name,
            **{fact: True for fact in ("complex", "real", "integer", *_SIGNS) if facts.get(fact)},
        )
        if rest := facts.items() - plain.assumptions0.items():
            named = [(key, True) for key in _REFUSED.split()]
            named += [(key, False) for key in ("commutative", "real", "integer")]
            fact = "{}={}".format(*next((pair for pair in named if pair in rest), min(rest)))
            raise InvalidInput(
                f"The symbol {name[:40]} has the assumption {fact}, which a polynomial problem "
                "cannot honour. Use real=True, integer=True, nonnegative=True or nonpositive=True."
            )
        texts += signs
    return texts


def listed(given: object) -> list[Any]:
    """Nothing, one item or several, as a list."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def read_program(
    statement: Statement, maximize: bool = False, constant_ok: bool = False
) -> PolyProgram:
    objective, constraints, variables = statement.objective, statement.constraints, statement.names
    expander, declared = Expander(statement.radicals), frozenset(variables or ())
    (goal, *others), _ = parse("objective", objective, expander, declared)
    if others:
        raise InvalidInput("objective holds a relation. Give relations in constraints.")
    chains = [parse(f"constraints[{k}]", c, expander, declared) for k, c in enumerate(constraints)]
    radicals = statement.radicals or {}
    named = [name for name in expander.names if name not in radicals]
    if variables is None:
        variables = tuple(sorted(named, key=_natural))
    elif missing := [name for name in named if name not in declared]:
        raise InvalidInput(
            f"variables lacks {missing[0][:40]!r}. Add it, or write a product of variables with *."
        )
    if not variables and constant_ok:
        variables = ("x",)
    if not variables:
        raise InvalidInput("objective and constraints have no variable. Use at least one.")
    _refuse_run_together(variables, declared or statement.symbols)
    variables += tuple(radicals)
    place = {name: i for i, name in enumerate(variables, 1)}
    renumber = np.array([0, *(place[name] for name in expander.names)], np.int32)

    def polynomial(side: Sum) -> Polynomial:
        rows = np.sort(renumber[mono.from_tuples(list(side.terms))], axis=1)
        return Polynomial.collect(rows, list(side.terms.values()), side.denominator)

    inequalities: list[Polynomial] = []
    equalities: list[Polynomial] = []
    for k, (sides, relations) in enumerate(chains):
        if not relations:
            raise InvalidInput(f"constraints[{k}] has no relation. Add one, such as >= 0 or == 0.")
        texts = map(" = ".join, parser.sides(constraints[k])) if relations[1:] else [constraints[k]]
        for left, relation, right, text in zip(sides, relations, sides[1:], texts, strict=False):
            big, small = (right, left) if relation == "<=" else (left, right)
            terms = {key: value * small.denominator for key, value in big.terms.items()}
            for key, value in small.terms.items():
                terms[key] = terms.get(key, 0) - value * big.denominator
            difference = polynomial(Sum(terms, big.denominator * small.denominator))
            if len(difference):
                (equalities if relation == "==" else inequalities).append(difference)
                statement.texts[difference] = text
    for name, radical in radicals.items():
        equality, *ends = _defining(radical, place[name])
        equalities.append(equality)
        inequalities += ends
    f = polynomial(goal).times(-1 if maximize else 1)
    return PolyProgram(variables, f, tuple(inequalities), tuple(equalities), maximize)


def _defining(radical: Radical, i: int) -> list[Polynomial]:
    """The equation of a root as the variable i, and two bounds that leave it no other solution.

    Narrow bounds would leave a relaxation no interior.
    """
    mantissa, exponent = math.frexp(float(radical))
    low, high = (Fraction(math.ldexp(round(4 * mantissa) + k, exponent - 2)) for k in (-1, 1))
    assert 0 < low**radical.degree < radical.radicand < high**radical.degree
    rows = [[0] * radical.degree, [i] * radical.degree]
    ends = Polynomial.of([[0], [i]], [-low, 1]), Polynomial.of([[0], [i]], [high, -1])
    return [Polynomial.of(rows, [-radical.radicand, 1]), *ends]


def _refuse_run_together(found: Collection[str], declared: Collection[str]) -> None:
    """Beside x and y, xy is far more likely to be their product than a third variable."""
    known = set(found)
    for name in sorted(known.difference(declared)):
        parts = re.findall(r"[^\W\d_][\d_₀-₉]*", name)
        if len(parts) > 1 and "".join(parts) == name and known.issuperset(parts):
            raise InvalidInput(
                f"{name[:40]!r} could be a product or one variable. Write {'*'.join(parts)[:60]}, "
                "or list it in variables."
            )


def _natural(name: str) -> tuple[list[str], str]:
    """A key that sorts x2 before x10."""
    parts = re.split(r"([0-9]+)", name)
    return [p.zfill(30) if k % 2 else p for k, p in enumerate(parts)], name


def _is_sympy(given: object) -> bool:
    module = sys.modules.get("sympy")  # A SymPy object cannot exist before SymPy is imported.
    return module is not None and isinstance(given, module.Basic)


def _from_number(value: object) -> str:
    """A float stands for the shortest decimal that gives it, which is what was typed."""
    if isinstance(value, numbers.Rational):
        return f"({Fraction(int(value.numerator), int(value.denominator))})"
    if not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise Refusal(f"the coefficient {value!r} is not a finite real number")
    return f"({float(value) if float(value) == value else value!s})"  # as for a long double


def _from_table(table: Mapping[object, object], names: tuple[str, ...] | None) -> str:
    terms = []
    for powers, value in table.items():
        if not isinstance(powers, tuple) or (names and len(powers) != len(names)):
            raise Refusal("a dict must map tuples of exponents, one for each variable, to numbers")
        letters = names or [f"x{i + 1}" for i in range(len(powers))]
        factors = [f"{x}^{_from_number(k)}" for x, k in zip(letters, powers, strict=True) if k]
        terms.append("*".join([_from_number(value), *factors]))
    return " + ".join(terms) or "0"
