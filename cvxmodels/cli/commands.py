"""Run a command: check where its output goes, get a solution, and report it."""

from __future__ import annotations

import _thread
import dataclasses
import os
import signal
import threading
from argparse import Namespace
from pathlib import Path
from typing import Any

import cvxmodels as cm
from cvxmodels.cli import problems
from cvxmodels.cli.exits import Exit, Report
from cvxmodels.cli.problems import given
from cvxmodels.cli.results import as_json, as_text, fields, findings
from cvxmodels.core.solution import Solution
from cvxmodels.core.storage.files import replacing, writable
from cvxmodels.errors import Error, InvalidInput, NotCertified

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg", "eps", "webp")


def run(options: Namespace) -> Report:
    if options.command == "demo":
        from cvxmodels.cli.demo import demo

        return demo(options.json)
    from cvxmodels.api import new_job

    new_job(**given(options, "solver", "tol", "time_limit", "seed"))
    _check_outputs(options)
    solution, facts, doubt = _verify(options) if options.command == "verify" else _solve(options)
    # The result is printed whatever becomes of the steps that follow it.
    comparison, failures = None, []
    for step in (_save, _compare, _plot):
        try:
            comparison = step(solution, options) or comparison
        except Error as error:
            failures.append(str(error))
    if comparison and comparison.verdict not in ("strong", "infeasible"):
        doubt = doubt or f"not certified: the comparison's verdict is {comparison.verdict}."
    facts = facts | findings(solution, clusters=options.command == "cluster")
    result = solution, facts, comparison
    text = as_json(fields(*result)) if options.json else as_text(*result)
    code = Exit.BAD_INPUT if failures else Exit.NOT_CERTIFIED if doubt else Exit.CERTIFIED
    return Report(text, code, "\n".join(filter(None, [doubt, *failures])))


def _solve(options: Namespace) -> tuple[Solution, dict[str, Any], str]:
    problem, facts = getattr(problems, options.command)(options)
    try:
        solution = cm.solve(problem, **_solving(options))
    except NotCertified as error:
        return error.solution, facts, str(error).replace(", in this error's .solution,", "")
    if solution.status != "bracketed":
        return solution, facts, ""
    mend = "Give --time-limit" if options.time_limit is None else "Raise --time-limit"
    return (
        solution,
        facts,
        f"not certified as optimal, but both bounds hold. {mend} to narrow them.",
    )


def _verify(options: Namespace) -> tuple[Solution, dict[str, Any], str]:
    from cvxmodels.core.storage import fingerprint

    if given(options, "solver", "seed") and not options.compare:
        raise InvalidInput("verify uses no solver. --solver and --seed apply only with --compare.")
    solution, doubt = _load(options.file, options.time_limit), ""
    if options.tol is not None:
        solution = dataclasses.replace(solution, tol=options.tol)
        if solution.status == "bracketed":
            doubt = f"the file's bounds hold, but it is not optimal to --tol {options.tol:g}."
    return solution, {"verified": True, "fingerprint": fingerprint(solution.problem)}, doubt


def _load(path: str, time_limit: float | None) -> Solution:
    """A replayed search has no clock of its own, so the limit arrives the way that Ctrl-C does."""
    if time_limit is None or time_limit > threading.TIMEOUT_MAX:
        return cm.load(path)
    late = threading.Event()

    def ring() -> None:
        late.set()
        _thread.interrupt_main()

    def stop(*_: Any) -> None:
        raise KeyboardInterrupt

    alarm, handler = threading.Timer(time_limit, ring), signal.signal(signal.SIGINT, stop)
    try:
        try:
            alarm.start()
            return cm.load(path)
        finally:
            alarm.cancel()
            alarm.join()
    except BaseException:
        if late.is_set():
            raise NotCertified(f"{path} was not verified within --time-limit.", None) from None
        raise
    finally:
        signal.signal(signal.SIGINT, handler)


def _solving(options: Namespace) -> dict[str, Any]:
    """With --compare, the solve and the comparison have half of the time each."""
    chosen = given(options, "solver", "tol", "time_limit", "seed")
    if options.compare and "time_limit" in chosen:
        chosen["time_limit"] /= 2
    return chosen


def _compare(solution: Solution, options: Namespace) -> Any:
    if not options.compare:
        return None
    problem = solution.problem
    if not isinstance(problem, cm.Model):
        # A polynomial's least relaxation may say little: take the one that gave the bound.
        order = getattr(solution, "order", None)
        problem = problem.relaxation(order) if order else problem.relaxation()
    return cm.compare(problem, **_solving(options))


def _save(solution: Solution, options: Namespace) -> None:
    if options.save is not None:
        solution.save(options.save)


def _plot(solution: Solution, options: Namespace) -> None:
    if options.plot is None:
        return
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure = cm.plot(solution).figure
    try:
        with replacing(options.plot) as file:
            figure.savefig(file, format=_format(options.plot), dpi=150, bbox_inches="tight")
    finally:
        pyplot.close(figure)


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower() or "png"


def _check_outputs(options: Namespace) -> None:
    taken = {f"the input {path}": Path(path) for path in given(options, "file", "b").values()}
    for option, path in given(options, "save", "plot").items():
        target = writable(path)
        for role, other in taken.items():
            both = os.path.exists(target) and os.path.exists(other)
            if target == other or (both and target.samefile(other)):
                raise InvalidInput(
                    f"--{option} {path} would overwrite {role}. Choose another path."
                )
        taken[f"the file of --{option}"] = target
    if options.plot is not None and _format(options.plot) not in _PICTURES:
        raise InvalidInput(f"--plot {options.plot} must end in one of .{', .'.join(_PICTURES)}.")
