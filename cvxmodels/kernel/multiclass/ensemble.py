"""Certified binary classifiers that decide among many classes together."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Certificate, Status
from cvxmodels.core.model import Model
from cvxmodels.core.table import Table, Tabular
from cvxmodels.errors import NoPoint
from cvxmodels.kernel.base.classifier import Classifier
from cvxmodels.kernel.data.features import explicit_vector
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.kernels import Precomputed, Rows
from cvxmodels.kernel.multiclass_svm import MulticlassSVM
from cvxmodels.kernel.solutions.predictors import ClassifierSolution
from cvxmodels.kernel.solutions.support import Block, Predictor
from cvxmodels.numerics.arrays import Array, Matrix

Pair: TypeAlias = tuple[int | None, int]


def binary_pairs(classes: int, pairwise: bool) -> list[Pair]:
    """The `negative` and the `positive` class of each binary problem, in their order."""
    if pairwise:
        return list(itertools.combinations(range(classes), 2))
    return [(None, k) for k in range(classes)]


class Part(NamedTuple):
    """One binary problem. `negative` and `positive` index the classes; None is all the rest.

    support   the rows that prediction needs, as indices into `rows`
    outline   its solution with only the bounds and their witnesses, and with the model of all
              classes for its problem. Its own problem would hold another copy of its rows
    """

    negative: int | None
    positive: int
    rows: Array
    support: Array
    outline: ClassifierSolution


def outlined(
    data: Model, negative: int | None, positive: int, rows: Array, fit: ClassifierSolution
) -> Part:
    proof, support = fit.certificate, rows[:0]
    if proof.primal and not proof.verdict:
        primal = {name: value for name, value in proof.primal.items() if name != "slack"}
        dual, support = {"alpha": proof.dual["alpha"]}, fit._needed[0]
        rest = proof.scale, proof.conditions, proof.caveats
        proof = Certificate(proof.lower, proof.upper, primal, dual, *rest, rounding=proof.rounding)
    return Part(negative, positive, rows, support, replace(fit, problem=data, certificate=proof))


def binary_problem(
    data: MulticlassSVM, model: type[Classifier], negative: int | None, positive: int
) -> tuple[Array, Classifier]:
    """The rows that take part, and the model on them, with the weights as they were given.

    Against the rest, a class's factor goes into its rows' weights. That product is rounded, as is a
    "balanced" factor. The costs of `data` enclose both the rounded and the exact ones.
    """
    weights, factors, by_label = data.sample_weight, data.class_factors, None
    if negative is None:
        rows, X, y = np.arange(data.n), data.X, data.codes == positive
        if data.class_weight is not None:
            product = factors[data.codes] * (1.0 if weights is None else weights)
            weights = 1.0 * (data.costs > 0) if data.hard else product
    else:
        rows = np.flatnonzero((data.codes == negative) | (data.codes == positive))
        X = data.X[np.ix_(rows, rows) if isinstance(data.kernel, Precomputed) else rows]
        y, weights = data.y[rows], None if weights is None else weights[rows]
        if data.class_weight is not None:
            pair = [negative, positive]
            by_label = dict(zip(data.classes[pair].tolist(), factors[pair].tolist(), strict=True))
    names = data.feature_names if X.shape[1] == data.X.shape[1] else None
    known: dict[str, object] = {"_from_file": data._from_file}
    if negative is None and not data.kernel.mercer:  # The same matrix needs no second test.
        known["gram"] = data.gram
    given = {"sample_weight": weights, "class_weight": by_label, "feature_names": names}
    binary = model._knowing(known, X=X, y=y, C=data.C, kernel=data.kernel, **given)
    binary._set(_costs=data._costs.on(rows))
    return rows, binary


def joined(data: Classifier, parts: Sequence[Part], used: Sequence[Array]) -> Predictor:
    """The parts' functions, each on the `used` ones of its rows, kept in order of class."""
    points = [part.outline.certificate.primal for part in parts]
    rows = [part.rows[own] for part, own in zip(parts, used, strict=True)]
    kept = np.bincount(np.concatenate(rows)).nonzero()[0]
    kept = kept[data.codes[kept].argsort(kind="stable")]
    # A class's rows take part in only k - 1 of the k(k - 1)/2 pairs, so each class has a block.
    split = len(parts) > 1 and parts[0].negative is not None
    sizes = np.bincount(data.codes[kept]).tolist() if split else [len(kept)]
    blocks, vectors = [], [explicit_vector(point) for point in points]
    for k, (start, stop) in enumerate(itertools.pairwise([0, *itertools.accumulate(sizes)])):
        mine = [j for j, part in enumerate(parts) if not split or k in part[:2]]
        coef = np.zeros((len(mine), data.n))
        for row, j in zip(coef, mine, strict=True):
            if vectors[j] is None:
                row[rows[j]] = points[j]["coef"][used[j]]
        blocks.append(Block(slice(start, stop), np.array(mine), coef.take(kept[start:stop], 1).T))
    zero = next((0 * v for v in vectors if v is not None), None)
    w = None if zero is None else np.column_stack([zero if v is None else v for v in vectors])
    return Predictor(data.gram, kept, blocks, np.array([point["b"] for point in points]), w)


def votes(scores: Array, classes: int) -> Array:
    """Each class's votes among the pairs, plus the sum of its scores squeezed into ±⅓."""
    signs, scores = _incidence(classes), scores.T
    # Class k is the negative one in classes - 1 - k pairs, and wins those that are not positive.
    count = signs @ (scores > 0) + np.arange(classes - 1, -1, -1)[:, None]
    confidence = signs @ scores
    return (count + confidence / (3 * (np.abs(confidence) + 1))).T


@lru_cache(maxsize=4)
def _incidence(classes: int) -> Matrix:
    """A column for each pair, with -1 at its negative class and +1 at its positive one."""
    pairs = np.array(binary_pairs(classes, True))
    pointers = 2 * np.arange(len(pairs) + 1)
    signs = sp.csc_array((np.tile([-1.0, 1.0], len(pairs)), pairs.ravel(), pointers))
    return signs.toarray() if classes < 5 else signs  # A sparse product has a large fixed cost.


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Tabular):
    """Binary classifiers that decide together. `predict` is the class with the highest score."""

    data: MulticlassSVM
    model: type[Classifier]
    parts: tuple[Part, ...]
    seconds: float

    @property
    def classes(self) -> Array:
        return self.data.classes

    @property
    def codes(self) -> Array:
        return self.data.codes

    @property
    def gram(self) -> Gram:
        return self.data.gram

    @cached_property
    def solutions(self) -> tuple[ClassifierSolution, ...]:
        """Each binary problem's whole solution, proved again from its witnesses on first use."""
        return tuple(map(self.solution, self.parts))

    def solution(self, part: Part) -> ClassifierSolution:
        fit = self._with_problem(part)
        if fit.certificate.verdict:
            return fit
        return replace(fit, certificate=fit.problem.prove(fit.primal, fit.dual, fit.tol))

    def start(self, pair: Pair) -> ClassifierSolution | None:
        """As much of a pair's solution as a warm start needs, if it has one here."""
        return next((self._with_problem(part) for part in self.parts if part[:2] == pair), None)

    def _with_problem(self, part: Part) -> ClassifierSolution:
        return replace(part.outline, problem=binary_problem(self.data, self.model, *part[:2])[1])

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in self.__dict__.items() if k not in ("solutions", "_predictor")}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the data and each binary problem's witnesses, for `load` and `cvxmodels verify`."""
        from cvxmodels.io.saved import save

        save(self, path)

    @property
    def status(self) -> Status:
        """It is "optimal" only if every binary problem is."""
        statuses = {part.outline.status for part in self.parts}
        order: tuple[Status, ...] = "infeasible", "bracketed", "optimal"
        return next(status for status in order if status in statuses)

    @property
    def gap(self) -> float:
        """The largest of the binary problems' gaps."""
        return max(part.outline.gap for part in self.parts)

    @property
    def proved(self) -> bool:
        return all(part.outline.proved for part in self.parts)

    @property
    def support(self) -> Array:
        """The rows that are a support vector in any binary problem."""
        return np.unique(np.concatenate([part.rows[part.support] for part in self.parts]))

    @property
    def pairwise(self) -> bool:
        return self.parts[0].negative is not None

    @property
    def strategy(self) -> str:
        return "one_vs_one" if self.pairwise else "one_vs_rest"

    def binary_scores(self, X: Rows) -> Array:
        """Each binary problem's f(x), a column each."""
        return self._predictor(self.data.new_rows(X))

    @cached_property
    def _predictor(self) -> Predictor:
        if self.status == "infeasible":
            raise NoPoint("No margin separates some of the classes, so there is no classifier.")
        return joined(
            self.data, self.parts, [np.flatnonzero(p.outline.primal["coef"]) for p in self.parts]
        )

    def decision_function(self, X: Rows) -> Array:
        """A score for each class: its f(x) against the rest, or its votes among the pairs.

        The sum of a class's f(x) over its pairs, squeezed into ±⅓, is added to break ties in votes.
        """
        scores = self.binary_scores(X)
        return votes(scores, len(self.classes)) if self.pairwise else scores

    def predict(self, X: Rows) -> Array:
        """The class with the highest score. An exact tie goes to the first in sorted order."""
        return self.classes[self.decision_function(X).argmax(axis=1)]

    def tables(self) -> Sequence[Table]:
        names = self.classes.tolist()
        figures = "status", "lower", "upper", "gap", "proved", "solver"
        rows = [
            [names[positive], "the rest" if negative is None else names[negative]]
            + [getattr(outline, figure) for figure in figures]
            for negative, positive, *_, outline in self.parts
        ]
        title = f"One against {'one' if self.pairwise else 'the rest'}: {self.status}"
        return [Table(title, ("class", "against", *figures), rows)]
