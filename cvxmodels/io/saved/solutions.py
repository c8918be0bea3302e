"""`save`, `load` and `verify`. The kernel family is imported only for a file that needs it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from cvxmodels.core.certificate import Side, Status
from cvxmodels.core.hard_problem import HardProblem
from cvxmodels.core.model import Model
from cvxmodels.core.solution import Attempt, Solution, Step
from cvxmodels.core.validation import number
from cvxmodels.errors import InvalidInput, NotCertified, TooLarge
from cvxmodels.io.files import FilePath
from cvxmodels.io.saved import archive
from cvxmodels.io.saved.claims import Claims, claimed, objection
from cvxmodels.io.saved.values import Json, decode, encode
from cvxmodels.numerics.arrays import Array

if TYPE_CHECKING:
    from cvxmodels.kernel.multiclass.ensemble import Ensemble
    from cvxmodels.kernel.solutions.preprocessed import Preprocessing

# The parts of a document that say what was solved.
_STEPS = ("encoded", "standardized")
_SUBJECT = ("problem", *_STEPS, "ensemble")
_RECORD = ("solver", "side", "attempts", "seconds", "history")


class Opened(NamedTuple):
    """The solution recomputed from a file.

    objection       for a file of another release, the sentence that says which claim does not hold
    subject, data   what was solved, as the file describes it, and the arrays that this refers to
    """

    solution: Solution | Ensemble
    objection: str | None
    subject: dict[str, Json]
    data: list[Array]

    def fingerprint(self) -> str:
        """A SHA-256 of the problem as it is stored, which is the same in every release."""
        digest = hashlib.sha256(json.dumps(self.subject).encode())
        for values in self.data:
            # Indices come as 32 or 64 bits, depending on the platform.
            dtype = np.dtype("<i8") if values.dtype.kind == "i" else values.dtype.newbyteorder("<")
            digest.update(f"{dtype.str}{values.shape}".encode())
            digest.update(np.ascontiguousarray(values, dtype).ravel().view(np.uint8).data)
        return digest.hexdigest()


def save(solution: Solution | Ensemble, path: FilePath) -> None:
    """Write a solution. If that fails, a file already at `path` is left as it was."""
    arrays: list[Array] = []

    def section(values: Mapping[str, object]) -> dict[str, Json]:
        return {name: encode(value, arrays, name) for name, value in values.items()}

    def proof(solution: Solution) -> dict[str, Json]:
        return {
            "primal": section(solution.certificate.primal),
            "dual": section(solution.certificate.dual),
            "claims": section(claimed(solution)._asdict()),
            "record": section({name: getattr(solution, name) for name in _RECORD}),
        }

    if isinstance(solution, Solution):
        document = section({"problem": solution.problem})
        if steps := preprocessing_of(solution):
            document |= {name: section(step) for name, step in steps.steps().items()}
        document |= proof(solution)
    else:
        from cvxmodels.io.saved.ensembles import describe

        document = section({"problem": solution.data})
        document["ensemble"] = section(describe(solution))
        document["parts"] = [proof(part.outline) for part in solution.parts]
    archive.write(path, document, arrays)


def load(path: FilePath) -> Solution | Ensemble:
    """Open a saved solution, and prove it again from its data and witnesses with no solver.

    The status, the bounds and the KKT report are recomputed. Raises `NotCertified` if the file was
    altered or does not prove what it claims, and `InvalidInput` if it is damaged or too new.

    Earlier releases accepted some claims that this one does not. A file that another release
    wrote with such a claim opens with what it does prove, and a warning.
    """
    opened = verify(path)
    if opened.objection:
        warnings.warn(opened.objection, stacklevel=2)
    return opened.solution


def verify(path: FilePath, tol: float | None = None) -> Opened:
    """`load`, with any objection returned in place of a warning.

    The claims are held to the file's own tolerance. The solution is judged at `tol`, if given.
    """
    document, arrays = archive.read(path)
    unused: list[Array | None] = list(arrays)

    def section(name: str, within: archive.Document = document) -> dict[str, Any]:
        return {key: decode(node, unused) for key, node in within[name].items()}

    def prove(
        stored: archive.Document, problem: Model | HardProblem
    ) -> tuple[Solution, str | None]:
        claims = _claims(**section("claims", stored))
        point = section("primal", stored), section("dual", stored)
        ray = claims.status in ("infeasible", "unbounded")
        proof = problem.prove_again(*point, min(claims.tol, tol or claims.tol), ray=ray)
        record = _record(**section("record", stored))
        solution = problem.solution_type(problem, proof, claims.tol, *record)
        return dataclasses.replace(solution, tol=tol or claims.tol), objection(solution, claims)

    solution: Solution | Ensemble
    try:
        with np.errstate(all="ignore"):
            problem = decode(document["problem"], unused)
            if not isinstance(problem, Model | HardProblem):
                raise InvalidInput("it names no problem")
            given = {name: section(name) for name in _STEPS if name in document}
            data = [values for values, left in zip(arrays, unused, strict=True) if left is None]
            if "ensemble" in document:
                if given:
                    raise InvalidInput("an ensemble is neither encoded nor standardized")
                from cvxmodels.io.saved.ensembles import rebuild

                proofs = [partial(prove, part) for part in document["parts"]]
                solution, reason = rebuild(problem, proofs, **section("ensemble"))
            else:
                solution, reason = prove(document, problem)
                solution = _preprocessing(**given).around(solution) if given else solution
    except TooLarge:
        raise
    except Exception as error:  # A malformed file may hold any value in any place.
        cause = str(error) if isinstance(error, InvalidInput) else repr(error)
        raise InvalidInput(f"{path} holds no valid solution: {cause[:400].rstrip('.')}.") from error
    if reason:
        reason = f"{path} does not prove what it claims: {reason.rstrip('.')}."
        if document.get("written_by") == archive.WRITER:
            raise NotCertified(reason, solution)
        reason += (
            " Another release wrote it, whose checks may have been weaker, so it is opened with "
            "what it does prove. Solve its problem again for a new proof."
        )
        if isinstance(solution, Solution):
            solution = dataclasses.replace(solution, remarks=(*solution.remarks, reason))
    subject = {key: document[key] for key in _SUBJECT if key in document}
    return Opened(solution, reason, subject, data)


def preprocessing_of(fit: Solution | Ensemble) -> Preprocessing | None:
    """How a kernel machine's raw rows are encoded and standardized, if they are."""
    return vars(fit).get("preprocessing")


def _preprocessing(
    encoded: dict[str, Any] | None = None, standardized: dict[str, Any] | None = None
) -> Preprocessing:
    from cvxmodels.kernel.data.encoding import Encoding
    from cvxmodels.kernel.data.standardization import Standardization
    from cvxmodels.kernel.solutions.preprocessed import Preprocessing

    return Preprocessing(
        None if encoded is None else Encoding(**encoded),
        None if standardized is None else Standardization(**standardized),
    )


def _record(
    solver: str,
    side: Side | None,
    attempts: Sequence[Sequence[Any]],
    seconds: float,
    history: Sequence[Sequence[float]],
) -> tuple[str, Side | None, tuple[Attempt, ...], float, tuple[Step, ...]]:
    """How the answer was found. Nothing can check it, and no claim rests on it."""
    if side not in (*get_args(Side), None):
        raise InvalidInput("its side is neither primal nor dual")
    # In format 1 an attempt has no step.
    tried = tuple(
        Attempt(str(name), its_side, str(outcome), float(gap), float(time), *step)
        for name, its_side, outcome, gap, time, *step in attempts
    )
    steps = tuple(Step(*map(float, step)) for step in history)
    return str(solver), side, tried, float(seconds), steps


def _claims(status: Status, lower: float, upper: float, proved: bool, tol: float) -> Claims:
    if status not in get_args(Status):
        raise InvalidInput("its status is unknown")
    if number("tol", tol) >= 1:
        raise InvalidInput("its tol is not below 1")
    return Claims(status, float(lower), float(upper), bool(proved), float(tol))
