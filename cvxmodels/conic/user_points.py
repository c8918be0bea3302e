"""The points of a user's problem: read from its variables, validated, and shown by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.data.hidden import AUXILIARY, FACE, HIDDEN, REDUCTIONS, TANGENT, VECTOR
from cvxmodels.conic.data.layout import Layout, Slot
from cvxmodels.conic.data.program import Program
from cvxmodels.core.certificate import Point
from cvxmodels.core.lazy import cp
from cvxmodels.core.validation import array
from cvxmodels.errors import InvalidInput

_OF_A_PROOF = (AUXILIARY, VECTOR, FACE, TANGENT, REDUCTIONS)


class NamedPoint(Mapping[Any, Any]):
    """A point by name, or by CVXPY variable or constraint. It lists only the user's own entries.

    Among multipliers, a variable stands for the one constraint that its attributes state.
    """

    def __init__(self, layout: Layout, point: Point, program: Program | None = None) -> None:
        self.layout, self.whole, self._program = layout, point, program

    def proof_for(self, layout: Layout, program: Program) -> dict[str, Any]:
        """The hidden entries that repeat this point's proof, if it was made for that problem."""
        ours, theirs = (list(each.shapes().items()) for each in (self.layout, layout))
        if ours != theirs or not (self._program and self._program.has_data_of(program)):
            return {}
        return {key: self.whole[key] for key in _OF_A_PROOF if key in self.whole}

    def __getitem__(self, key: Any) -> Any:
        name = key if isinstance(key, str) else self.layout.name_of(key)
        if name is None or name not in self.whole:
            raise KeyError(f"{key} is none of {_listed(self.layout)}")
        return self.whole[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.whole if name not in HIDDEN)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


class Held(NamedTuple):
    """What a problem held when it was compiled, by CVXPY's ids.

    no_optimum   whether CVXPY's last solve found it infeasible or unbounded
    """

    values: dict[int, Any]
    multipliers: dict[int, Any]
    parameters: dict[int, Any]
    no_optimum: bool = False

    @classmethod
    def by(cls, problem: cp.Problem) -> Held:
        # A constraint that is listed twice holds only one of its two multipliers.
        listed = Counter(constraint.id for constraint in problem.constraints)
        values = {variable.id: value_of(variable) for variable in problem.variables()}
        emptied = any(value is None for value in values.values())
        return cls(
            values,
            {c.id: c.dual_value for c in problem.constraints if listed[c.id] == 1},
            {parameter.id: copy(value_of(parameter)) for parameter in problem.parameters()},
            emptied and problem.status in cp.settings.INF_OR_UNB,
        )

    def points(self, variables: Layout, multipliers: Layout) -> tuple[Point, Point]:
        return _by_name(variables, self.values), _by_name(multipliers, self.multipliers)


def _by_name(layout: Layout, values: dict[int, Any]) -> dict[str, Any]:
    held = ((slot, values.get(slot.id)) for slot in layout.slots if not slot.implied)
    return {
        slot.name: _mirrored(value) if slot.kind == "psd" else value
        for slot, value in held
        if value is not None and all(part is not None for part in slot.parts(value))
    }


def _mirrored(dual: Any) -> Any:
    """CVXOPT gives one triangle of a semidefinite constraint's multiplier."""
    if np.ndim(dual) != 2 or (np.triu(dual, 1).any() and np.tril(dual, -1).any()):
        return dual
    return dual + dual.conj().T - np.diag(dual.diagonal())


def validated(
    side: str, layout: Layout, given: object, program: Program | None = None
) -> dict[str, Any]:
    """A copy of a user's point, keyed by name, with finite values in the right shapes.

    A solution's own point keeps its proof if it is one of `program`. None stands for no entries.
    """
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{side} must be a dict with any of the keys {_listed(layout)}.")
    point = {}
    for key, value in given.items():
        if (name := layout.name_of(key)) is None:
            raise InvalidInput(f"{side} has no entry {str(key)!r} here. It has {_listed(layout)}.")
        point[name] = _shaped(f"{side}[{name!r}]", layout.slots[layout.numbers[name]], value)
    return point | (
        given.proof_for(layout, program) if program and isinstance(given, NamedPoint) else {}
    )


def require_every_variable(variables: Layout, x: Point) -> None:
    if missing := [slot.name for slot in variables.slots if slot.name not in x]:
        raise InvalidInput(
            f"certify needs a value for the variable {missing[0]}. Solve the problem first, "
            "set the variable's .value, or give primal= with every variable."
        )


def _shaped(label: str, slot: Slot, value: Any) -> Any:
    """A value for one slot: an array, or one for each argument of a cone."""
    several = len(slot.shapes) > 1
    if several and not (isinstance(value, tuple | list) and len(value) == len(slot.shapes)):
        raise InvalidInput(f"{label} must be a list of arrays with the shapes {slot.shapes}.")
    parts = []
    for part, shape, is_complex in zip(slot.parts(value), slot.shapes, slot.complex, strict=True):
        entries = array(label, part, complex_ok=is_complex)
        if entries.squeeze().shape != tuple(n for n in shape if n != 1):
            raise InvalidInput(
                f"{label} has shape {entries.shape}, but this problem needs {shape}."
            )
        if slot.kind == "logarithmic" and not (entries > 0).all():
            raise InvalidInput(
                f"{label} must be positive, since the problem is a geometric program."
            )
        parts.append(entries.reshape(shape))
    return tuple(parts) if several else parts[0]


def _listed(layout: Layout) -> str:
    shown = [repr(slot.name) for slot in layout.slots[:12]]
    return f"[{', '.join(shown)}{', ...' if len(layout.slots) > 12 else ''}]"
