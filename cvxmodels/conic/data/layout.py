"""Where each of a user's named arrays lies in a flat real vector of a cone program."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.conic.data.hidden import AUXILIARY, FACE, VECTOR, offered, packed, unpacked
from cvxmodels.conic.data.program import Witness
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.core.certificate import Point, Shapes
from cvxmodels.numerics.arrays import Array


class Slot(NamedTuple):
    """One variable, or the multiplier of one constraint.

    id        CVXPY's, of the variable or constraint; for an attribute, of its variable
    shapes    one for each part: a cone's multiplier has a part for each argument
    complex   which parts are; their imaginary entries follow their real ones
    kind      of a constraint's cone. A variable's is "structured" if it has fewer coordinates than
              entries, and "logarithmic" if its coordinates are their logarithms
    implied   whether a variable's attribute states the constraint
    """

    name: str
    id: int
    shapes: tuple[tuple[int, ...], ...]
    complex: tuple[bool, ...] = (False,)
    kind: str = ""
    implied: bool = False

    @property
    def size(self) -> int:
        return sum(math.prod(s) * (1 + c) for s, c in zip(self.shapes, self.complex, strict=True))

    def flat(self, value: Any) -> Array:
        pieces = []
        for part, is_complex in zip(self.parts(value), self.complex, strict=True):
            entries = np.ravel(part, order="F")
            pieces += [entries.real, entries.imag] if is_complex else [entries.real]
        flat = np.concatenate(pieces)
        return np.log(flat) if self.kind == "logarithmic" else flat

    def parts(self, value: Any) -> tuple[Any, ...]:
        return tuple(value) if len(self.shapes) > 1 else (value,)

    def shaped(self, flat: Array) -> Any:
        parts, flat = [], np.exp(flat) if self.kind == "logarithmic" else flat
        for shape, is_complex in zip(self.shapes, self.complex, strict=True):
            n = math.prod(shape)
            part = flat[:n] + 1j * flat[n : 2 * n] if is_complex else flat[:n]
            parts.append(part.reshape(shape, order="F"))
            flat = flat[n * (1 + is_complex) :]
        if len(parts) > 1:
            return tuple(parts)
        return parts[0] if self.shapes[0] or self.complex[0] else float(parts[0])


@dataclass(frozen=True, eq=False)
class Layout:
    """A vector begins with the coordinates of each slot in turn. The rest of it is auxiliary.

    starts   where each slot's coordinates begin, then where the auxiliary ones do
    pairs    for each coordinate, the one or two entries that it adds to, with the slots' entries
             laid end to end. A symmetric matrix has one coordinate for two entries
    """

    slots: tuple[Slot, ...]
    starts: Array
    size: int
    pairs: RowMap

    @classmethod
    def none(cls, size: int) -> Layout:
        return cls((), np.zeros(1, int), size, RowMap.stack([], 0))

    @classmethod
    def plain(cls, *slots: Slot) -> Layout:
        """For slots whose coordinates are their entries, and nothing else."""
        starts = np.cumsum([0, *(slot.size for slot in slots)])
        size = int(starts[-1])
        return cls(slots, starts, size, RowMap.select(np.arange(size), size))

    @property
    def named(self) -> int:
        """How many coordinates belong to slots."""
        return int(self.starts[-1])

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {slot.name: k for k, slot in enumerate(self.slots)}

    @cached_property
    def from_entries(self) -> RowMap:
        """The map to the shortest coordinates that give those entries."""
        sources, weights, width = self.pairs
        # A complex matrix stands twice in its real form, so two coordinates share each entry.
        uses = np.bincount(sources.ravel(), (weights != 0).ravel(), width)[sources[0]]
        squares = (weights**2).sum(axis=0) * uses
        return RowMap(sources, weights / np.where(squares > 0, squares, 1.0), width)

    def shapes(self) -> Shapes:
        return {s.name: s.shapes[0] if len(s.shapes) == 1 else None for s in self.slots}

    def spans(self) -> Iterator[tuple[Slot, slice]]:
        """Each slot, and where its entries lie."""
        start = 0
        for slot in self.slots:
            yield slot, slice(start, start := start + slot.size)

    def coordinates(self) -> Iterator[tuple[Slot, int, int]]:
        """Each slot, and where its coordinates begin and end."""
        return zip(self.slots, self.starts[:-1], self.starts[1:], strict=True)

    def complex_equations(self) -> list[Array]:
        """For each complex equality, the coordinates of its real part over those of the other."""
        return [
            np.arange(start, stop).reshape(2, -1)
            for slot, start, stop in self.coordinates()
            if slot.kind == "zero" and slot.complex == (True,)
        ]

    def point(self, vector: Array) -> dict[str, Any]:
        entries = self.pairs.transposed(vector[: self.named])
        point = {slot.name: slot.shaped(entries[span]) for slot, span in self.spans()}
        if self.size > self.named:
            point[AUXILIARY] = vector[self.named :].copy()
        return point

    def of(self, witness: Witness) -> dict[str, Any]:
        return self.point(witness.vector) | packed(witness)

    def beside(self, shown: Witness, given: Witness) -> dict[str, Any]:
        """A point with the named entries of one witness, whose proof starts from another."""
        return self.point(shown.vector) | offered(given)

    def entries(self, point: Point) -> Array:
        """The slots' entries, with 0 for those that the point lacks."""
        entries = np.zeros(self.pairs.width)
        for slot, span in self.spans():
            if slot.name in point:
                entries[span] = slot.flat(point[slot.name])
        return entries

    def vector(self, point: Point) -> Array:
        auxiliary = point.get(AUXILIARY, np.zeros(self.size - self.named))
        return np.concatenate([self.from_entries(self.entries(point)), auxiliary])

    def witness(self, point: Point) -> Witness:
        vector = point[VECTOR] if VECTOR in point else self.vector(point)
        return unpacked(np.asarray(vector, float).reshape(self.size), point.get(FACE, ()))

    def given(self, point: Point) -> Array:
        """A mask of the coordinates that a point has."""
        present = [slot.name in point for slot in self.slots] + [AUXILIARY in point]
        return np.repeat(present, np.diff(self.starts, append=self.size))

    def slot_of(self, coordinates: Array) -> Array:
        """The number of each coordinate's slot."""
        return np.searchsorted(self.starts, coordinates, side="right") - 1

    def name_of(self, key: object) -> str | None:
        """The entry that a name, or a CVXPY variable or constraint, stands for."""
        if isinstance(key, str):
            return key if key in self.numbers else None
        names = self._by_id.get(getattr(key, "id", None), [])
        return names[0] if len(names) == 1 else None

    @cached_property
    def _by_id(self) -> dict[int | None, list[str]]:
        names: dict[int | None, list[str]] = {}
        for slot in self.slots:
            names.setdefault(slot.id, []).append(slot.name)
        return names
