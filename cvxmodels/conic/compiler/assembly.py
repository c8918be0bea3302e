"""CVXPY's conic data as a `ConeForm`, with the user's variables and constraints first.

No number changes here, except where a matrix is symmetrized, as in CVXPY, or a caveat says so.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.compiler.copier import FactoredByIds
from cvxmodels.conic.compiler.parametrization import Parametrization
from cvxmodels.conic.compiler.reduction import Reduced, Rows
from cvxmodels.conic.compiler.statements import Arranged, Statement, arranged
from cvxmodels.conic.data.cone_form import ConeForm, Factored
from cvxmodels.conic.data.cones import Block, Cones
from cvxmodels.conic.data.layout import Layout, Slot
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.conic.data.units import row_max, sizes_in_doubt
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

_NO_ROWS = np.zeros(0, int)


def assembled(
    data: Reduced,
    variables: list[tuple[Slot, Parametrization]],
    statements: list[tuple[Slot, Statement]],
    quadratics: list[FactoredByIds],
    maximizes: bool,
) -> ConeForm:
    columns, variable_layout = _columns(data, variables)
    by_id = {rows.id: rows.places for rows in data.constraints}
    carriers = [carrier.id for _, one in statements for carrier in one.carriers]
    carried = np.concatenate([_NO_ROWS, *(by_id.get(key, _NO_ROWS) for key in carriers)])
    stated, taken = [one.cones for _, one in statements], set(carriers)
    pairs = _side_by_side([cones.rows for cones in stated])
    added = [
        (rows.id, cones)
        for rows in data.constraints
        if rows.id not in taken
        for cones in _cones_of(data, rows)
    ]
    every = stated + [cones for _, cones in added]
    starts = np.array([0, *(cones.rows.sources.shape[1] for cones in every)]).cumsum()
    blocks = [
        Block(cones.kind, np.arange(start, stop).reshape(-1, cones.size), cones.alpha)
        for cones, start, stop in zip(every, starts, starts[1:], strict=False)
    ]
    maps = [pairs._replace(sources=carried[pairs.sources]), *(cones.rows for _, cones in added)]
    rows, m = RowMap.stack(maps, len(data.b)), int(starts[-1])
    A, b, P = _columns_of(rows.times(data.A), columns), rows(data.b), data.P
    if P is not None:
        P = _columns_of(columns.times(P), columns) if abs(P).max() != 0 else None
    layout = Layout(tuple(slot for slot, _ in statements), starts[: len(stated) + 1], m, pairs)

    place = np.zeros(len(data.c), int)
    place[columns.sources[0, columns.weights[0] != 0]] = columns.weights[0].nonzero()[0]
    factored = []
    for cone, relative, variable, absolute in quadratics:
        held = _NO_ROWS if variable is None else place[data.columns.get(variable, _NO_ROWS)]
        for (key, cones), start in zip(added, starts[len(stated) :], strict=False):
            if key == cone:
                assert cones.kind == "rotated" and b[start + 1] == 2
                factored.append(Factored(int(start), relative, held, absolute))
    program = _finite(Program(A, b, Cones.of(blocks, m), columns(data.c), P, data.offset))
    program, caveat = _last_digits(program, layout)
    return ConeForm(program, variable_layout, layout, maximizes, False, tuple(factored), caveat)


def _columns(data: Reduced, variables: list[tuple[Slot, Parametrization]]) -> tuple[RowMap, Layout]:
    """The map that puts the user's variables first, and their names."""
    n, places, maps = len(data.c), [], []
    for _, (coordinates, _, pairs) in variables:
        # A variable that cancelled out has no columns there, and gets empty ones.
        places.append(data.columns.get(coordinates.id, np.full(coordinates.size, n)))
        maps.append(pairs or RowMap.select(np.arange(coordinates.size), coordinates.size))
    named, added = np.concatenate([_NO_ROWS, *places]), np.ones(n + 1, bool)
    added[named] = False
    order = np.concatenate([named, np.flatnonzero(added[:n])])
    slots, starts = tuple(slot for slot, _ in variables), np.array([0, *map(len, places)]).cumsum()
    layout = Layout(slots, starts, len(order), _side_by_side(maps))
    return RowMap.select(order % n, n, order < n), layout


def _columns_of(A: Matrix, columns: RowMap) -> Matrix:
    if columns.weights[0].all() and np.array_equal(columns.sources[0], np.arange(columns.width)):
        return A
    return columns(A.T).T if isinstance(A, np.ndarray) else sp.csr_array(A @ columns.matrix().T)


def _side_by_side(maps: list[RowMap]) -> RowMap:
    """The block-diagonal map."""
    if len(maps) == 1:
        return maps[0]
    *starts, width = accumulate((each.width for each in maps), initial=0)
    shifted = [RowMap(m.sources + s, m.weights, width) for m, s in zip(maps, starts, strict=True)]
    return RowMap.stack(shifted, width)


def _cones_of(data: Reduced, rows: Rows) -> Iterator[Arranged]:
    """CVXPY spells z² ≤ uw as ‖(u - w, 2z)‖ ≤ u + w. That is undone wherever it can be exactly.

    In a rotated cone u and w can have units of their own, and a face lies along the axes.
    """
    _, kind, places, alpha = rows
    if kind == "soc" and places.shape[1] > 2:
        first, second = abs(data.A[places[:, 0]]), abs(data.A[places[:, 1]])
        constants = abs(data.b[places[:, :2]])
        # The sum and the difference of two numbers of one magnitude are exact.
        spelled = (abs(first - second).sum(axis=1) == 0) & (constants[:, 0] == constants[:, 1])
        if spelled.any():
            cones = arranged("rotated", places[spelled], len(data.b))
            sources, weights, size = *cones.rows[:2], cones.size
            sources[1, ::size], sources[1, 1::size] = sources[0, 1::size], sources[0, ::size]
            weights[:, ::size], weights[:, 1::size] = 0.5, [[-1.0], [1.0]]
            yield cones
            places = places[~spelled]
    if len(places):
        yield arranged(kind, places, len(data.b), alpha)


def _finite(program: Program) -> Program:
    """Refuse NaN. An inequality with an infinite bound becomes 0 ≤ 1 or 0 ≤ -1."""
    if (endless := np.isinf(program.b) & program.cones.inequalities).any():
        program = _cleared(program, endless, np.sign(program.b))
    numbers = program.c, program.A, program.b, program.offset, program.P
    values = (part.data if isinstance(part, sp.csr_array) else part for part in numbers)
    if not all(np.isfinite(part).all() for part in values if part is not None):
        raise InvalidInput(
            "problem has NaN or infinite data, in a constant or a Parameter. Only the bound of an "
            "inequality may be infinite: drop or fill the other entries that are not finite."
        )
    return program


def _last_digits(program: Program, layout: Layout) -> tuple[Program, str | None]:
    """Each equality gets the size of its constraint's largest constant.

    Where the real or the imaginary part of a complex equation is all round-off, as in the middle
    row of a Fourier matrix, that part is left out.
    """
    sizes, noise = abs(program.b), np.zeros(len(program.b), bool)
    for slot, start, stop in layout.coordinates():
        if slot.kind == "zero" and stop > start:
            sizes[start:stop] = sizes[start:stop].max()
            if slot.complex == (True,):
                tops = row_max(program.absolute[start:stop]).reshape(2, -1)
                noise[start:stop] = ((tops > 0) & (tops <= LAST_DIGITS * tops[::-1])).ravel()
        elif slot.kind == "nonneg" and stop > start + 1:
            sizes[start:stop] = sizes_in_doubt(program, slice(start, stop))
    program = program.replace(sizes=sizes)
    if not (noise := noise & (abs(program.b) <= LAST_DIGITS * sizes)).any():
        return program, None
    size = max(row_max(program.absolute)[noise].max(), abs(program.b[noise]).max())
    reason = f"a part of a complex equation is all round-off, up to {size:.1e}, and is taken as 0"
    return _cleared(program, noise, 0 * sizes), reason


def _cleared(program: Program, rows: Array, b: Array) -> Program:
    """With no variable in the rows of a mask, and their constants taken from b."""
    kept = RowMap.select(np.arange(len(b)), len(b), ~rows)
    return program.replace(A=kept.times(program.A), b=np.where(rows, b, program.b))
