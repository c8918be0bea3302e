"""Solvers for the continuous relaxation of a box. What they return is only offered for proof."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.optimality import ConeCertificate
from cvxmodels.conic.data.program import Witness
from cvxmodels.conic.model import ConeProblem
from cvxmodels.conic.solvers.call import call
from cvxmodels.conic.solvers.table import SOLVERS
from cvxmodels.core.branching import Arrays
from cvxmodels.core.job import Job
from cvxmodels.core.solving import best_effort
from cvxmodels.nonconvex.certificate.region import Box, Root
from cvxmodels.numerics.arrays import Array

_MIP_NODES = 500  # for HiGHS's own search, which is asked only for a good point
_RAY = {"ray": np.ones(1)}


class Offer(NamedTuple):
    """A witness for `Box.bound`, and the relaxation's minimizer and value if it has them."""

    witness: Arrays
    x: Array | None = None
    value: float = math.inf


class Relaxations:
    """HiGHS's simplex method for a linear program, from its last basis, and otherwise Clarabel."""

    def __init__(self, root: Root, job: Job) -> None:
        self.root, self.job = root, job
        # HiGHS's tolerances are absolute, so it gets costs whose median is 1.
        costs = abs(root.program.c)
        self._unit = float(np.median(costs[costs > 0])) if costs.any() else 1.0
        self._highs = self._model() if root.linear and job.solver in (None, "highs") else None
        self.simplex = self._highs is not None

    def offers(self, box: Box) -> Iterator[Offer]:
        """From the quickest to prove to the slowest."""
        if self._highs:
            yield from self._by_simplex(box, self._highs)
        if not self._highs and self.job.solver in (None, "clarabel"):
            prover = box.prover()
            answer = call(
                prover.solvable, SOLVERS["clarabel"], "primal", self.job.tol / 1000, self.job
            )
            if answer.point:
                x, y = answer.point
                yield Offer({"y": y, "w": x}, x, prover.program.value(x))
            elif answer.claim == "infeasible" and answer.y is not None:
                yield Offer({"y": answer.y, **_RAY})
        yield from self._by_prover(box)

    def _by_prover(self, box: Box) -> Iterator[Offer]:
        """From a full solve of the relaxation, which sees what a solver's tolerance hides."""
        prover = box.prover()
        job = self.job.inner(0.5, tol=self.job.tol / 10)
        proof = best_effort(ConeProblem(prover.form), job, progress=False).certificate
        if proof.verdict == "infeasible":
            yield Offer(_named(prover.form.multipliers.witness(proof.dual)) | _RAY)
        elif isinstance(proof, ConeCertificate) and proof.below.tangent is not None:
            x = proof.above.witness.vector
            witness = _named(proof.below.witness) | {"w": proof.below.tangent}
            yield Offer(witness, x, min(proof.above.value, proof.below.value))

    def _by_simplex(self, box: Box, highs: Any) -> Iterator[Offer]:
        import highspy

        program, n = self.root.program, len(box.lower)
        highs.changeColsBounds(n, np.arange(n, dtype=np.int32), box.lower, box.upper)
        highs.setOptionValue("time_limit", highs.getRunTime() + self.job.remaining())
        highs.run()
        status, found = highs.getModelStatus(), highs.getSolution()
        if status == highspy.HighsModelStatus.kInfeasible:
            y, x, value, flag = -np.array(highs.getDualRay()[2]), None, math.inf, _RAY
        elif status == highspy.HighsModelStatus.kOptimal:
            y, x, flag = -self._unit * np.array(found.row_dual), np.array(found.col_value), {}
            value = program.value(x)
        else:
            return
        yield Offer({"prices": y, **flag}, x, value)
        # A column that lacks a bound needs a reduced cost of exactly 0, and so the equations.
        r = (not flag) * program.c + y @ program.operator
        above, below, fixed = box.sides(self.root.boxed)
        y = np.concatenate([y, np.maximum(-r[above], 0), np.maximum(r[below], 0), -r[fixed]])
        yield Offer({"y": y, **flag}, x, value)

    def integer_point(self) -> Array | None:
        """The best point of a short search by HiGHS."""
        highs, integers = self._model(), self.root.integers.astype(np.int32)
        highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
        highs.setOptionValue("mip_max_nodes", _MIP_NODES)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("presolve", "on")
        highs.setOptionValue("time_limit", self.job.remaining() / 3)
        highs.run()
        found = highs.getSolution()
        return np.array(found.col_value) if found.value_valid else None

    def _model(self) -> Any:
        """None if HiGHS refuses the data, as it does a bound that it takes for infinite."""
        import highspy

        program, box, highs = self.root.program, self.root.box, highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")  # It would leave no ray.
        highs.setOptionValue("dual_feasibility_tolerance", 1e-9)
        highs.setOptionValue("large_matrix_value", math.inf)
        A, n = sp.csr_array(program.A), len(program.c)
        highs.addVars(n, box.lower, box.upper)
        highs.changeColsCost(n, np.arange(n, dtype=np.int32), program.c / self._unit)
        least = np.where(program.cones.equalities, program.b, -np.inf)
        highs.addRows(len(least), least, program.b, A.nnz, A.indptr, A.indices, A.data)
        return highs if (highs.getNumRow(), highs.getNumCol()) == A.shape else None


def _named(y: Witness) -> dict[str, Array]:
    return {"y": y.vector, "tight": y.tight}
