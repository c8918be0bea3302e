"""Products of cones, their faces and their duals. The inner product is the plain sum of products.

kind         rows             the cone
zero         s                s = 0
nonneg       s                s ≥ 0
soc          t, z             ‖z‖ ≤ t
rotated      u, w, z          ‖z‖² ≤ 2uw, with u, w ≥ 0
psd          upper triangle   S ⪰ 0. The entries are unscaled, in the order of `np.triu_indices`
entropy      p, y, z          y log(y/z) ≤ p, with y, z ≥ 0: the exponential cone at (-p, y, z)
power        u, w, z          |z| ≤ uᵃ w¹⁻ᵃ, with u, w ≥ 0
dual power   u, w, z          |z| ≤ (u/a)ᵃ (w/(1-a))¹⁻ᵃ, with u, w ≥ 0

A row that its cone keeps at least 0, such as a diagonal entry, is called *signed*.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.numerics.arrays import Array

LINEAR = ("zero", "nonneg")
_SIGNED = {"zero": [], "nonneg": [0], "soc": [0], "entropy": [1, 2]}  # otherwise u and w
_DUAL = {"power": "dual power", "dual power": "power"}


@dataclass(frozen=True, eq=False)
class Block:
    """Cones of one kind and size. Each row of `rows` lists the program's rows in one cone."""

    kind: str
    rows: Array
    alpha: Array | None = None  # the exponent a of each power cone

    @property
    def order(self) -> int:
        """Of a semidefinite block's matrices."""
        return math.isqrt(2 * self.rows.shape[1])

    @property
    def signed(self) -> Array:
        """The places of the signed rows in each cone."""
        if self.kind == "psd":
            k = np.arange(self.order)
            return k * self.order - k * (k - 1) // 2
        return np.array(_SIGNED.get(self.kind, [0, 1]), int)

    def some(self, chosen: Array) -> Block:
        alpha = None if self.alpha is None else self.alpha[chosen]
        return Block(self.kind, self.rows[chosen], alpha)

    def face(self, tight: Array) -> Iterator[Block]:
        """The members of these cones that are 0 in the signed rows of the mask `tight`."""
        touched = np.asarray(tight[self.rows[:, self.signed]].any(axis=1))
        yield self.some(~touched)
        rows = self.rows[touched]
        if self.kind == "psd":
            i, j = np.triu_indices(self.order)
            for cone in rows:  # A zero on the diagonal clears its row and column.
                kept = ~tight[cone[self.signed]]
                yield linear("zero", cone[~(kept[i] & kept[j])])
                yield Block("psd" if kept.sum() > 1 else "nonneg", cone[kept[i] & kept[j]][None])
        elif self.kind in ("nonneg", "soc"):
            yield linear("zero", rows)
        elif len(rows):
            # In an entropy cone y vanishes, and in the others z does. Two half-lines are left.
            left = np.array([0, 2] if self.kind == "entropy" else [0, 1])
            yield linear("zero", np.delete(rows, left, axis=1))
            yield from linear("nonneg", rows[:, left]).face(tight)


def linear(kind: str, rows: Array) -> Block:
    """Equalities or inequalities on the given rows."""
    return Block(kind, rows.reshape(-1, 1))


@dataclass(frozen=True, eq=False)
class Cones:
    """A product of cones on `size` rows. A row that is in no block is free."""

    blocks: tuple[Block, ...]
    size: int

    @classmethod
    def of(cls, blocks: Iterable[Block], size: int) -> Cones:
        """With the blocks of each kind and size merged into one."""
        groups = defaultdict(list)
        for block in blocks:
            if block.rows.size:
                groups[block.kind, block.rows.shape[1]].append(block)
        merged = []
        for (kind, _), group in groups.items():
            exponents = [block.alpha for block in group if block.alpha is not None]
            rows = np.concatenate([block.rows for block in group])
            merged.append(Block(kind, rows, np.concatenate(exponents) if exponents else None))
        return cls(tuple(merged), size)

    def rows_of(self, *kinds: str) -> Array:
        """A mask of the rows in cones of these kinds."""
        mask = np.zeros(self.size, bool)
        for block in self.blocks:
            if block.kind in kinds:
                mask[block.rows] = True
        return mask

    @cached_property
    def equalities(self) -> Array:
        return self.rows_of("zero")

    @cached_property
    def inequalities(self) -> Array:
        return self.rows_of("nonneg")

    @cached_property
    def curved(self) -> Array:
        return ~(self.equalities | self.inequalities)

    @cached_property
    def signed(self) -> Array:
        mask = np.zeros(self.size, bool)
        for block in self.blocks:
            mask[block.rows[:, block.signed]] = True
        return mask

    @cached_property
    def first_rows(self) -> Array:
        """For each row, the first row of its cone."""
        first = np.arange(self.size)
        for block in self.blocks:
            first[block.rows] = block.rows.min(axis=1, keepdims=True)
        return first

    @cached_property
    def polyhedral(self) -> bool:
        return all(block.kind in LINEAR for block in self.blocks)

    def semidefinite(self) -> Iterator[tuple[Block, Array]]:
        """The block and the rows of each semidefinite matrix."""
        return ((b, rows) for b in self.blocks if b.kind == "psd" for rows in b.rows)

    def face(self, tight: Array) -> Cones:
        """The members that are 0 in the signed rows of the mask `tight`."""
        if not tight.any():
            return self
        return Cones.of((part for block in self.blocks for part in block.face(tight)), self.size)

    @cached_property
    def dual(self) -> tuple[RowMap, Cones]:
        """M and C such that y is in the dual cone exactly when My is in C.

        M halves the entries off a diagonal, each of which stands for two in a trace. The dual of
        the entropy cone holds (p, y, z) when the cone itself holds (p + y, p, z).
        """
        M, free = RowMap.select(np.arange(self.size), self.size), np.ones(self.size, bool)
        for block in self.blocks:
            free[block.rows] = False
            if block.kind in ("zero", "psd"):
                M.weights[0, block.rows] = 0.5 * (block.kind == "psd")
                M.weights[0, block.rows[:, block.signed]] = 1.0
            elif block.kind == "entropy":
                p, y, _ = block.rows.T
                M.sources[1, p], M.weights[1, p], M.sources[0, y] = y, 1.0, p
        blocks = [block for block in self.blocks if block.kind != "zero"]
        blocks += [linear("zero", np.flatnonzero(free))] if free.any() else []
        duals = (
            Block(_DUAL.get(block.kind, block.kind), block.rows, block.alpha) for block in blocks
        )
        return M, Cones(tuple(duals), self.size)

    def extended(self, kind: str, count: int) -> Cones:
        """With `count` more rows of a linear kind at the end."""
        added = linear(kind, self.size + np.arange(count))
        return Cones.of([*self.blocks, added], self.size + count)

    def on_rows(self, rows: Array) -> Cones:
        """The cones on the rows of a mask, which must not split any, renumbered."""
        number, kept = np.cumsum(rows) - 1, (b.some(rows[b.rows[:, 0]]) for b in self.blocks)
        return Cones.of((Block(b.kind, number[b.rows], b.alpha) for b in kept), int(rows.sum()))

    @cached_property
    def bounding_rows(self) -> tuple[Array, Array, Array]:
        """For each row, two signed rows and a share a such that |row| ≲ firstᵃ second¹⁻ᵃ.

        That holds to within a factor √2. An entropy cone's p is given y, though y does not bound
        it. An equality or a free row is given itself.
        """
        first, second, share = np.arange(self.size), np.arange(self.size), np.full(self.size, 0.5)
        for block in self.blocks:
            places = np.arange(block.rows.shape[1])
            if block.kind == "psd":
                one, other = (block.signed[k] for k in np.triu_indices(block.order))
            elif block.kind == "entropy":
                one = other = np.array([1, 1, 2])
            elif block.kind in ("zero", "nonneg", "soc"):
                one = other = 0 * places
            else:
                one, other = 1 * (places == 1), 1 * (places > 0)
            first[block.rows], second[block.rows] = block.rows[:, one], block.rows[:, other]
            if block.alpha is not None:
                share[block.rows[:, 2]] = block.alpha
        return first, second, share
