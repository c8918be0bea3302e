"""Many classes from binary classifiers, solved in parallel and each certified."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from cvxmodels.core.job import new_job
from cvxmodels.core.progress import progress_bar
from cvxmodels.core.solving import solve_within
from cvxmodels.core.validation import integer
from cvxmodels.errors import InvalidInput
from cvxmodels.kernel.base.classifier import Classifier
from cvxmodels.kernel.kernels import LINEAR, KernelLike, Rows
from cvxmodels.kernel.multiclass.ensemble import (
    Ensemble,
    Pair,
    Part,
    binary_pairs,
    binary_problem,
    outlined,
)
from cvxmodels.kernel.multiclass_svm import MulticlassSVM
from cvxmodels.kernel.solutions.predictors import ClassifierSolution
from cvxmodels.kernel.svm import SVM
from cvxmodels.numerics import machine
from cvxmodels.numerics.threads import each_on_one_core

__all__ = ["Ensemble", "one_vs_one", "one_vs_rest"]

# Problems with fewer rows spend most of their time holding the GIL, so threads slow them down.
_WORTH_THREADS = 1000
# From this many rows on, a problem can keep all cores busy, and is not solved `together`.
_LARGE = 2500


def one_vs_one(
    X: Rows, y: ArrayLike, C: float = 1.0, kernel: KernelLike = LINEAR, **options: Any
) -> Ensemble:
    """A binary classifier for each pair of classes, on the rows of those two.

    sample_weight, class_weight, feature_names   as for `SVM`
    model        the binary model: `SVM`, `RegularizedBiasSVM` or `LeastSquaresSVM`
    n_jobs       the number of threads: by default all cores, if the problems are large
    time_limit   seconds for all of the problems
    max_iter     steps for each of them

    `solver`, `side`, `tol`, `seed`, `progress` and `start` (an earlier result) are as for `solve`.
    """
    return _ensemble(_data(X, y, C, kernel, options), True, **options)


def one_vs_rest(
    X: Rows, y: ArrayLike, C: float = 1.0, kernel: KernelLike = LINEAR, **options: Any
) -> Ensemble:
    """A binary classifier for each class against all others. The arguments are `one_vs_one`'s."""
    return _ensemble(_data(X, y, C, kernel, options), False, **options)


def _data(
    X: Rows, y: ArrayLike, C: float, kernel: KernelLike, options: dict[str, Any]
) -> MulticlassSVM:
    given = (options.pop(name, None) for name in ("sample_weight", "class_weight", "feature_names"))
    return MulticlassSVM(X, y, C, kernel, *given)


def _ensemble(
    data: MulticlassSVM,
    pairwise: bool,
    /,
    *,
    model: type[Classifier] = SVM,
    n_jobs: int | None = None,
    progress: bool | None = None,
    start: Ensemble | None = None,
    max_iter: int | None = None,
    **options: Any,
) -> Ensemble:
    from cvxmodels.kernel.multiclass import together

    if not (isinstance(model, type) and issubclass(model, Classifier) and model.binary):
        raise InvalidInput("model must be cm.SVM, cm.RegularizedBiasSVM or cm.LeastSquaresSVM.")
    if not isinstance(start, Ensemble | None):
        raise InvalidInput("start must be an earlier result of one_vs_one or one_vs_rest.")
    if unknown := options.keys() - {"solver", "side", "tol", "time_limit", "seed"}:
        raise InvalidInput(f"There is no option {min(unknown)!r}. See help(cm.one_vs_one).")
    pairs = binary_pairs(len(data.classes), pairwise)
    size = 2 * data.n / len(data.classes) if pairwise else data.n  # of a usual problem
    large = size >= _LARGE
    clock, workers = new_job(**options), _workers(n_jobs, data, size)
    parts: dict[Pair, Part] = {}

    def advance(start: Ensemble | None, waiting: int, pair: Pair) -> None:
        rows, binary = binary_problem(data, model, *pair)
        # Twice a fair share of the time, since most problems will not use theirs.
        limit = min(1.0, 2 * workers / waiting) * clock.remaining()
        settings = options | {"time_limit": limit, "start": start and start.start(pair)}
        fit = solve_within(binary, max_iter, progress=False, **settings)
        assert isinstance(fit, ClassifierSolution)
        if pair not in parts or fit.gap < parts[pair].outline.gap or fit.status != "bracketed":
            parts[pair] = outlined(data, *pair, rows, fit)

    def state() -> tuple[float, str]:
        return len(parts) / len(pairs), f"{len(parts)} of {len(pairs)}"

    with progress_bar("Binary problems", state, progress):
        limited = max_iter is not None or clock.time_limit is not None
        plain = model is SVM and not (large or limited or start or clock.solver or clock.side)
        todo = list(pairs)
        if plain and together.suits(data, pairs, size):
            parts |= together.solved_together(data, pairs, clock, workers)
            start = Ensemble(data, model, tuple(parts.values()), clock.elapsed())
            # The room to spare lets a problem's own certificate, which rounds otherwise, close too.
            if not (todo := [p for p in pairs if not parts[p].outline.gap <= 0.8 * clock.tol]):
                return start
        while True:
            tasks = [partial(advance, start, len(todo) - k, pair) for k, pair in enumerate(todo)]
            _each(tasks, workers, large)
            start = Ensemble(data, model, tuple(parts[pair] for pair in pairs), clock.elapsed())
            # Those that used up their share go on, with the time that the others left.
            unfinished = [pair for pair in todo if parts[pair].outline.status == "bracketed"]
            if not 0 < len(unfinished) < len(todo) or clock.expired() or max_iter is not None:
                return start
            todo = unfinished


def _workers(n_jobs: object, data: MulticlassSVM, size: float) -> int:
    if n_jobs is None:
        return machine.cores() if size >= _WORTH_THREADS and data.gram.blocks.thread_safe else 1
    if isinstance(n_jobs, numbers.Integral) and n_jobs < 0:  # As in joblib, -1 is all cores.
        return max(1, machine.cores() + 1 + int(n_jobs))
    return integer("n_jobs", n_jobs)


def _each(tasks: Sequence[Callable[[], None]], workers: int, large: bool) -> None:
    if workers == 1 and large:  # Each then has all cores.
        for task in tasks:
            task()
        return
    # Held here, the limit also binds the routes that would take all BLAS threads for themselves.
    with machine.single_blas_thread():
        each_on_one_core(tasks, workers)
