"""Many classes from binary classifiers, solved in parallel and each certified."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cvxmodels import machine
from cvxmodels.api import new_job, solve
from cvxmodels.core.progress import progress_bar
from cvxmodels.core.table import Table, Tabular
from cvxmodels.data.arrays import Array, integer
from cvxmodels.data.features import new_rows
from cvxmodels.data.gram import Gram
from cvxmodels.data.kernels import Precomputed
from cvxmodels.data.threads import alone
from cvxmodels.errors import InvalidInput
from cvxmodels.models.kernel.classifier import BinaryClassifier
from cvxmodels.models.kernel.inputs import LINEAR
from cvxmodels.models.kernel.multiclass import MulticlassSVM
from cvxmodels.models.kernel.solutions import ClassifierSolution
from cvxmodels.models.kernel.svm import SVM

# Smaller problems spend their time in Python, where threads only get in each other's way.
_WORTH_THREADS = 2500


class Part(NamedTuple):
    """One binary problem. `negative` and `positive` index the classes; None is all the rest."""

    negative: int | None
    positive: int
    rows: Array
    solution: ClassifierSolution


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Tabular):
    """Binary classifiers that decide together. `predict` is the class with the highest score."""

    classes: Array
    codes: Array
    gram: Gram
    parts: tuple[Part, ...]
    seconds: float

    @property
    def solutions(self) -> tuple[ClassifierSolution, ...]:
        return tuple(part.solution for part in self.parts)

    @property
    def status(self) -> str:
        """It is "optimal" only if every binary problem is."""
        statuses = {solution.status for solution in self.solutions}
        return next(s for s in ("infeasible", "bracketed", "optimal") if s in statuses)

    @property
    def gap(self) -> float:
        """The largest of the binary problems' gaps."""
        return max(solution.gap for solution in self.solutions)

    @property
    def proved(self) -> bool:
        return all(solution.proved for solution in self.solutions)

    @property
    def support(self) -> Array:
        """The rows that are a support vector in any binary problem."""
        return np.unique(np.concatenate([part.rows[part.solution.support] for part in self.parts]))

    @property
    def _pairwise(self) -> bool:
        return self.parts[0].negative is not None

    def binary_scores(self, X: Any) -> Array:
        """Each binary problem's f(x), a column each. Every kernel value is computed once."""
        X, points = new_rows(X, self.gram), [solution.primal for solution in self.solutions]
        offsets = np.array([point["b"] for point in points])
        if "w" in points[0]:
            return X @ np.column_stack([point["w"] for point in points]) + offsets
        if not self._pairwise:
            return (
                self.gram.apply(X, np.column_stack([point["coef"] for point in points])) + offsets
            )
        scores = np.repeat(offsets[:, None], X.shape[0], axis=1)
        # A class's rows take part in only k - 1 of the k(k - 1)/2 problems.
        for k in range(len(self.classes)):
            mine = [j for j, part in enumerate(self.parts) if k in part[:2]]
            coef = np.zeros((self.gram.n, len(mine)))
            coef[self.codes == k] = np.column_stack(
                [points[j]["coef"][self.codes[self.parts[j].rows] == k] for j in mine]
            )
            scores[mine] += self.gram.apply(X, coef).T
        return scores.T

    def decision_function(self, X: Any) -> Array:
        """A score for each class: its f(x) against the rest, or its votes among the pairs.

        The sum of a class's f(x) over its pairs, squeezed into ±⅓, is added to break ties in votes.
        """
        scores = self.binary_scores(X)
        if not self._pairwise:
            return scores
        votes, confidence = np.zeros((2, len(self.classes), len(scores)))
        for (negative, positive, *_), score in zip(self.parts, scores.T, strict=True):
            votes[positive] += score > 0
            votes[negative] += score <= 0
            confidence[positive] += score
            confidence[negative] -= score
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T

    def predict(self, X: Any) -> Array:
        """The class with the highest score. An exact tie goes to the first in sorted order."""
        return self.classes[self.decision_function(X).argmax(axis=1)]

    def tables(self) -> Sequence[Table]:
        names, figures = (
            self.classes.tolist(),
            ("status", "lower", "upper", "gap", "proved", "solver"),
        )
        rows = [
            [names[positive], "the rest" if negative is None else names[negative]]
            + [getattr(solution, figure) for figure in figures]
            for negative, positive, _, solution in self.parts
        ]
        title = f"One against {'one' if self._pairwise else 'the rest'}: {self.status}"
        return [Table(title, ("class", "against", *figures), rows)]


def one_vs_one(
    X: Any,
    y: Any,
    C: float = 1.0,
    kernel: Any = LINEAR,
    sample_weight: Any = None,
    class_weight: Any = None,
    **options: Any,
) -> Ensemble:
    """A binary classifier for each pair of classes, on the rows of those two.

    The arguments are those of `SVM`. Among the options, `model` is the binary model, `n_jobs` the
    number of threads (all cores if the problems are large), and `time_limit` is for them all.
    `solver`, `side`, `tol`, `seed`, `progress` and `start` (an earlier result) are as for `solve`.
    """
    data = MulticlassSVM(X, y, C, kernel, sample_weight, class_weight)
    return _ensemble(data, list(itertools.combinations(range(len(data.classes)), 2)), **options)


def one_vs_rest(
    X: Any,
    y: Any,
    C: float = 1.0,
    kernel: Any = LINEAR,
    sample_weight: Any = None,
    class_weight: Any = None,
    **options: Any,
) -> Ensemble:
    """A binary classifier for each class against all others. The arguments are `one_vs_one`'s."""
    data = MulticlassSVM(X, y, C, kernel, sample_weight, class_weight)
    return _ensemble(data, [(None, k) for k in range(len(data.classes))], **options)


def _ensemble(
    data: MulticlassSVM,
    pairs: Sequence[tuple[int | None, int]],
    *,
    model: Any = SVM,
    n_jobs: int | None = None,
    progress: bool | None = None,
    start: Ensemble | None = None,
    **options: Any,
) -> Ensemble:
    if not (isinstance(model, type) and issubclass(model, BinaryClassifier)):
        raise InvalidInput("model must be cm.SVM, cm.RegularizedBiasSVM or cm.LeastSquaresSVM.")
    if not isinstance(start, Ensemble | None):
        raise InvalidInput("start must be an earlier result of one_vs_one or one_vs_rest.")
    if unknown := options.keys() - {"solver", "side", "tol", "time_limit", "seed"}:
        raise InvalidInput(f"There is no option {min(unknown)!r}. See help(cm.one_vs_one).")
    large = (data.n if pairs[0][0] is None else 2 * data.n / len(data.classes)) >= _WORTH_THREADS
    clock, workers = new_job(**options), _workers(n_jobs, data, large)
    earlier = {part[:2]: part.solution for part in (start.parts if start else ())}
    weights = 1.0 * (data.costs > 0) if data.hard else data.costs / data.C
    uniform = bool((weights == 1).all())
    begun: list[object] = []

    def part(pair: tuple[int | None, int]) -> Part:
        negative, positive = pair
        share = min(1.0, 2 * workers / (len(pairs) - len(begun)))
        begun.append(pair)
        if negative is None:
            rows, X, y = np.arange(data.n), data.X, data.codes == positive
        else:
            rows = np.flatnonzero((data.codes == negative) | (data.codes == positive))
            X, y = data.X[rows], data.y[rows]
            X = X[:, rows] if isinstance(data.kernel, Precomputed) else X
        binary = model(X, y, data.C, data.kernel, None if uniform else weights[rows])
        settings = options | {"time_limit": share * clock.remaining(), "start": earlier.get(pair)}
        return Part(negative, positive, rows, solve(binary, progress=False, **settings))  # type: ignore[arg-type]

    def state() -> tuple[float, str]:
        done = max(0, len(begun) - workers)
        return done / len(pairs), f"{done} of {len(pairs)}"

    with progress_bar("Binary problems", state, progress):
        parts = _each(part, pairs, workers, large)
    return Ensemble(data.classes, data.codes, data.gram, tuple(parts), clock.elapsed())


def _workers(n_jobs: int | None, data: MulticlassSVM, large: bool) -> int:
    if n_jobs is None:
        # A user's function may not be thread safe.
        safe = data.kernel.mercer or isinstance(data.kernel, Precomputed)
        return machine.cores() if safe and large else 1
    if isinstance(n_jobs, int) and n_jobs < 0:  # As in joblib: -1 is all cores, -2 all but one.
        return max(1, machine.cores() + 1 + n_jobs)
    return integer("n_jobs", n_jobs)


def _each(
    task: Callable[[Any], Part], items: Sequence[Any], workers: int, large: bool
) -> list[Part]:
    def on_one_core(item: Any) -> Part:
        with alone():
            return task(item)

    if workers == 1 and large:
        return list(map(task, items))
    with machine.single_blas_thread():
        if workers == 1:
            return list(map(on_one_core, items))
        pool = ThreadPoolExecutor(workers)
        try:
            return list(pool.map(on_one_core, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # An error or Ctrl-C need not wait.
