"""The KKT conditions of a cone program, under the names of the user's constraints and variables.

Each residual is relative to the terms that make it up. Complementarity, and the price of a violated
equality, are relative to the size that the gap is judged by, so they pass once the gap is closed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.cones import LINEAR
from cvxmodels.conic.data.geometry import largest, shortfall, total
from cvxmodels.conic.data.layout import Layout, Slot
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.subsystems import owners
from cvxmodels.conic.data.units import ROOM, Units
from cvxmodels.core.kkt import Condition, Kind
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS


@dataclass(frozen=True, eq=False)
class Residuals:
    """One for each row, or for each column in the case of stationarity."""

    primal_feasibility: Array
    dual_feasibility: Array
    complementarity: Array
    stationarity: Array

    def within(self, tol: float) -> bool:
        of_rows, of_columns = self._largest
        return of_rows <= tol and of_columns <= math.sqrt(tol)

    @cached_property
    def _largest(self) -> tuple[float, float]:
        by_row = self.primal_feasibility, self.dual_feasibility, self.complementarity
        return float(np.concatenate(by_row).max(initial=0)), float(self.stationarity.max(initial=0))


class Typical(NamedTuple):
    """The sizes against which an entry of x or y, or an objective, that should be 0 is judged."""

    x: Array | float = 0.0
    y: Array | float = 0.0
    objective: float = 0.0
    room: Array | float = math.inf

    @classmethod
    def of(cls, program: Program, units: Units, x: Array, y: Array) -> Typical:
        """The largest entry in the program's natural units, but at most 1.

        It is at least the size at which the smallest constant begins to matter beside its row.
        """
        rows, columns, objective = units[:3]

        def size(point: Array, constants: Array, reach: Array) -> float:
            used = (constants > 0) & (reach > 0)
            least = (constants[used] / reach[used]).min(initial=1.0)
            return float(min(1.0, max(abs(point).max(initial=0), least)))

        of_x = size(x / columns, abs(program.b), program.absolute @ columns)
        slopes = objective * (abs(program.c) + of_x * program.diagonal * columns)
        of_y = size(y * objective / rows, slopes, rows @ program.absolute)
        return cls(of_x * columns, of_y * rows / objective, of_x * of_y / objective, ROOM * columns)


def residuals(
    program: Program,
    x: Array,
    y: Array,
    size: float,
    typical: Typical,
    x_proved: bool,
    y_proved: bool,
) -> Residuals:
    """Judge x and y for a gap relative to `size`. What is proved feasible is not tested again."""
    cones, A, size = program.cones, program.absolute, max(size, typical.objective)
    slack, terms = program.slack(x), program.constants + A @ abs(x)
    priced = _ratio(abs(total(cones, y * slack)) - total(cones, LAST_DIGITS * abs(y) * terms), size)
    primal = dual = np.zeros(len(y))
    if not x_proved:
        # A point that has run off far beyond the data's own size gains no tolerance by that.
        reach = program.constants + A @ (np.minimum(abs(x), typical.room) + typical.x)
        violation = shortfall(cones, slack) - LAST_DIGITS * largest(cones, terms)
        primal = np.maximum(_ratio(violation, largest(cones, reach)), priced * cones.equalities)
    if not y_proved:
        M, duals = cones.dual
        dual = _ratio(shortfall(duals, M(y)), largest(cones, abs(y) + typical.y))
    # A hundredth of the typical multiplier excuses a solver's noise, but no error of 1% in y.
    slopes = abs(program.c) + (abs(y) + typical.y / 100) @ A
    gradient = program.gradient(x)
    if program.P is not None:
        # A gap of g leaves entry j of the gradient at up to √(2g Pⱼⱼ).
        slopes = slopes + abs(gradient - program.c) + np.sqrt(2 * size * abs(program.diagonal))
    stationarity = _ratio(abs(gradient + y @ program.operator), slopes)
    return Residuals(primal, dual, priced * ~cones.equalities, stationarity)


def _ratio(excess: Array, size: Array | float) -> Array:
    """It is 0 where there is no excess, and infinite in place of NaN."""
    return np.where(excess <= 0, 0.0, np.fmin(excess / size, np.inf))


def conditions(form: ConeForm, found: Residuals) -> tuple[Condition, ...]:
    """The worst residual of each kind for each constraint, and for each variable."""
    variables, multipliers, (rows, columns) = form.variables, form.multipliers, owners(form)
    stated = np.arange(len(rows)) < multipliers.named

    def by_constraint(kind: Kind, places: Array, values: Array) -> list[Condition]:
        named = []
        for number, place, residual in _worst(multipliers, places, values):
            if number < 0:
                named.append(Condition(kind, "objective", residual))
            else:
                slot = multipliers.slots[number]
                length = multipliers.starts[number + 1] - multipliers.starts[number]
                named.append(Condition(kind, slot.name, residual, _index(slot, place, length)))
        return named

    signed = stated & ~form.program.cones.equalities
    # An atom's multipliers are its subgradient. Their slackness is of second order in its error.
    atoms = np.concatenate([rows[~stated], columns])
    slackness = np.sqrt(np.maximum(found.complementarity, found.dual_feasibility)[~stated])
    subgradient = np.concatenate([slackness, found.stationarity[variables.named :]])
    entries, (sources, weights, _) = np.zeros(variables.pairs.width), variables.pairs
    np.maximum.at(entries, sources, np.where(weights, found.stationarity[: variables.named], 0.0))
    gradient = []
    for slot, span in variables.spans():
        if slot.size:
            residual, index = float(entries[span].max()), _index(slot, int(entries[span].argmax()))
            gradient.append(Condition("stationarity", slot.name, residual, index))
    return (
        *by_constraint("primal_feasibility", rows, found.primal_feasibility),
        *by_constraint("dual_feasibility", rows[signed], found.dual_feasibility[signed]),
        *gradient,
        *by_constraint("stationarity", atoms, subgradient),
        *by_constraint("complementarity", rows[signed], found.complementarity[signed]),
    )


def _worst(layout: Layout, places: Array, values: Array) -> list[tuple[int, int, float]]:
    """For each slot that has any: its number, and the place in it and size of its largest value."""
    slots = layout.slot_of(places)
    order = np.lexsort((-values, slots))
    first = order[np.diff(slots[order], prepend=-2) > 0]
    within = places[first] - layout.starts[slots[first]]
    return list(zip(slots[first].tolist(), within.tolist(), values[first].tolist(), strict=True))


def _index(slot: Slot, place: int, rows: int = 0) -> int | tuple[int, ...] | None:
    """The entry at a place or, in a constraint of `rows` rows with several cones, the cone."""
    shape = slot.shapes[0]
    if rows and slot.kind not in LINEAR:
        count = math.prod(shape[:-2] if slot.kind == "psd" else shape)
        return int(place * count // rows) if count > 1 else None
    if not shape or len(slot.shapes) > 1:
        return None
    index = np.unravel_index(place % math.prod(shape), shape, order="F")
    return int(index[0]) if len(shape) == 1 else tuple(map(int, index))
