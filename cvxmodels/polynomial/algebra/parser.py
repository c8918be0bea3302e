"""Polynomials and relations from text. The text is parsed, never evaluated.

relation   sum (("<=" | ">=" | "==") sum)*
sum        term (("+" | "-") term)*
term       factor (("*" | "/" | nothing) factor)*
factor     ("+" | "-")* (number | name | "(" sum ")") [("^" | "**") factor]
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from fractions import Fraction

from cvxmodels.errors import InvalidInput
from cvxmodels.polynomial.algebra import expansion
from cvxmodels.polynomial.algebra.expansion import Expander, Refusal, Sum, Term

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NAME = re.compile(rf"[^\W\d{_SUPERSCRIPTS}¼-¾⅐-⅞][^\W{_SUPERSCRIPTS}]*(?:\[[0-9]+\])?")
_TOKEN = re.compile(
    rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|{NAME.pattern}|\*\*|[<>=!]=|[{_SUPERSCRIPTS}]+|\S"
)
_SPELLINGS = str.maketrans("−–×·⋅∗÷⩽⩾≦≧{}\ufeff\u200b", "--****/≤≥≤≥()  ")
_DIGITS = str.maketrans(_SUPERSCRIPTS, "0123456789")
_RELATIONS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "==": "==", "=": "=="}
ENDS = {"", "+", "-", ")", "<", ">", "!=", *_RELATIONS}
# Read as variables, these would silently give the answer to another problem.
_CONSTANTS = {"pi", "π", "inf", "infinity", "oo", "nan"}


def parse(
    label: str, text: str, expander: Expander, declared: Collection[str] = ()
) -> tuple[list[Sum], list[str]]:
    """The sides of a chain of relations, and the relations between them."""
    parser = Parser(text, expander, declared)
    try:
        return parser.relation()
    except (Refusal, RecursionError) as refusal:
        starts = (match.start() for match in _TOKEN.finditer(text.translate(_SPELLINGS)))
        at = next(itertools.islice(starts, parser.culprit, None), len(text))
        excerpt = text[max(0, at - 25) : at + 25].strip()
        where = f"character {at + 1}" if at < len(text) else "its end"
        why = refusal if isinstance(refusal, Refusal) else "it is nested too deeply"
        raise InvalidInput(f"{label} cannot be read at {where}, in {excerpt!r}: {why}.") from None


def largest_number(text: str) -> Fraction:
    """The largest number in a text that `parse` has accepted."""
    tokens = set(_TOKEN.findall(text))
    numbers = (_number(token).number() for token in tokens if token[0] in "0123456789.")
    return max([Fraction(1), *filter(None, numbers)])  # A coefficient of 1 is not written.


def sides(text: str) -> Iterator[tuple[str, str]]:
    """The texts to the left and the right of each relation, in one that `parse` has accepted."""
    groups = itertools.groupby(_TOKEN.findall(text.translate(_SPELLINGS)), _RELATIONS.__contains__)
    return itertools.pairwise(" ".join(tokens) for is_relation, tokens in groups if not is_relation)


class Parser:
    """Recursive descent. `at` is the next token, and `culprit` the one that a refusal points to."""

    def __init__(self, text: str, expander: Expander, declared: Collection[str]) -> None:
        self.tokens = [*_TOKEN.findall(text.translate(_SPELLINGS)), "", ""]
        self.expander, self.declared = expander, declared
        self.at = self.culprit = 0
        self.known: dict[str, int] = {}

    def relation(self) -> tuple[list[Sum], list[str]]:
        sides, relations = [self.sum(0)], []
        while token := self.tokens[self.at]:
            self.culprit = self.at
            if token == ")":
                raise Refusal("this ')' closes nothing")
            if token not in _RELATIONS:
                raise Refusal(f"{token!r} does not describe a closed set. Use <=, >= or ==")
            relations.append(_RELATIONS[token])
            self.at += 1
            sides.append(self.sum(0))
        return sides, relations

    def sum(self, depth: int) -> Sum:
        terms = self.term(depth)
        while self.tokens[self.at] in ("+", "-"):
            terms += self.term(depth)
            if len(terms) > 2 * expansion.MAX_TERMS:
                raise Refusal(f"it has over {expansion.MAX_TERMS:,} terms")
        return expansion.summed(terms)

    def term(self, depth: int) -> list[Term]:
        """A product. Numbers and variables, which are most of a long input, take a short cut."""
        tokens, known = self.tokens, self.known
        variables: list[int] = []
        above, below, rest, divide = 1, 1, None, False
        while True:
            start = self.at
            if not divide and tokens[start] in known and tokens[start + 1] in ("*", "+", "-"):
                variables.append(known[tokens[start]])
                self.at += 1
            else:
                factor = self.factor(depth)
                self.culprit = start
                factor = expansion.reciprocal(factor) if divide else factor
                if len(factor.terms) == 1:
                    ((key, value),) = factor.terms.items()
                    variables += key
                    above, below = above * value, below * factor.denominator
                    expansion.check(len(variables), max(above.bit_length(), below.bit_length()))
                else:
                    rest = factor if rest is None else self.expander.product(rest, factor)
            token = tokens[self.at]
            if token in ENDS:
                break
            divide = token == "/"
            if divide or token == "*":
                self.at += 1
            elif token[0] in "0123456789.":
                self.culprit = self.at
                raise Refusal(f"an operator is missing before {token[:20]!r}")
        expansion.check(len(variables))
        key = tuple(sorted(variables))
        if rest is None:
            return [(key, above, below)]
        if (key, above, below) != ((), 1, 1):
            rest = self.expander.product(rest, Sum({key: above}, below))
        return [(key, value, rest.denominator) for key, value in rest.terms.items()]

    def factor(self, depth: int) -> Sum:
        tokens, negative = self.tokens, False
        while tokens[self.at] in ("+", "-"):
            negative ^= tokens[self.at] == "-"
            self.at += 1
        start = self.at
        base, exponent = self.base(depth), self.exponent(depth)
        if exponent != 1:
            self.culprit = start
            base = self.expander.power(base, exponent)
        return Sum({k: -v for k, v in base.terms.items()}, base.denominator) if negative else base

    def base(self, depth: int) -> Sum:
        start = self.culprit = self.at
        if depth > expansion.MAX_NESTING:
            raise Refusal(f"it is nested over {expansion.MAX_NESTING} deep")
        self.at += 1
        if self.tokens[start] != "(":
            return self.atom(self.tokens[start], self.tokens[self.at])
        inside = self.sum(depth + 1)
        if self.tokens[self.at] != ")":
            self.culprit = start
            raise Refusal("this '(' is never closed")
        self.at += 1
        return inside

    def exponent(self, depth: int) -> Fraction | int | None:
        """The power that follows: 1 if there is none, and None if it is not a number."""
        token = self.tokens[self.at]
        if token in ("^", "**"):
            self.at += 1
            return self.factor(depth + 1).number()
        if token and token[0] in _SUPERSCRIPTS:
            self.at += 1
            return _number(token.translate(_DIGITS)).number()
        return 1

    def atom(self, token: str, following: str) -> Sum:
        if token and token != "." and token[0] in "0123456789.":
            if following[:1] == "_" and following[1:2].isdigit():
                raise Refusal("write a number without separators")
            return _number(token)
        if token not in self.known:
            if not NAME.fullmatch(token):
                if token in (",", ";"):
                    raise Refusal("write decimals with a point, and give constraints as a list")
                raise Refusal(f"expected a number, a variable or '(', not {token or 'the end'!r}")
            if token.lower() in _CONSTANTS and token not in self.declared:
                raise Refusal(f"{token} is not a rational number. Write a decimal, or leave it out")
            self.known[token] = self.expander.variable(token)
        if following == "(":
            name = token[:20]
            advice = "root, write 2^(1/2)" if name == "sqrt" else f"product, write {name}*(...)"
            raise Refusal(f"{name}(...) is not a polynomial. For a {advice}")
        return Sum({(self.known[token],): 1})


def _number(token: str) -> Sum:
    digits, _, exponent = token.lower().partition("e")
    whole, _, decimals = digits.partition(".")
    if len(digits) > 4000 or len(exponent) > 6:
        raise Refusal("this number is too long. Round it, or change the units")
    shift = int(exponent or 0) - len(decimals)
    expansion.check(bits=int(3.33 * abs(shift)))
    value = int(whole + decimals) * 10 ** max(shift, 0)
    return Sum({(): value} if value else {}, 10 ** max(-shift, 0))
