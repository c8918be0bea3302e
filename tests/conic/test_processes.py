"""Solvers as guests in the user's process: they stop when told, and leave nothing behind."""

import itertools
import multiprocessing
import os
import subprocess
import sys
import textwrap
import time
from functools import partial
from types import SimpleNamespace

import clarabel
import cvxpy as cp
import joblib
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
import scs

import cvxmodels as cm
from benchmarks.polynomial import as_text, ball, dense_quartic
from cvxmodels.conic.solvers import child, direct, worker
from cvxmodels.conic.solvers.table import SOLVERS
from cvxmodels.polynomial.routes import Stages

posix = pytest.mark.skipif(os.name != "posix", reason="uses signals or fork")
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses a feature of Linux")

# Few nonzeros, but a factor that fills in: a step takes seconds and hundreds of megabytes.
FILLING = """
import os, signal, threading, time, numpy as np, psutil, scipy.sparse as sp, cvxmodels as cm
rng, m, n = np.random.default_rng(0), 8000, 24000
A = sp.coo_array((rng.normal(size=5 * n), (rng.integers(0, m, 5 * n), np.arange(5 * n) // 5)))
program = cm.LinearProgram(rng.random(n), A, A @ rng.random(n))
cm.solve(cm.LinearProgram([1], [[1]], [1]))
"""


def python(code, setup=""):
    line = [sys.executable, "-c", setup + textwrap.dedent(code)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[-500:]
    return done.stdout.strip()


def call(function, *arguments, seconds=60):
    return child.call(partial(function, *arguments), "os", seconds)


def ends(pid):
    for _ in range(200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_a_child_is_reused_until_it_overruns():
    pid = call(os.getpid)
    assert call(os.getpid) == pid != os.getpid()
    assert call(time.sleep, 600, seconds=0.2) is None
    assert ends(pid)


def test_errors_output_and_crashes_stay_in_the_child():
    with pytest.raises(ValueError, match="invalid literal"):
        call(int, "x")
    assert call(os.write, 1, b"noise") == 5
    with pytest.raises(RuntimeError, match="ended with code 7"):
        call(os._exit, 7)
    assert call(abs, -2) == 2


def test_an_idle_child_ends(monkeypatch):
    monkeypatch.setattr(child, "_IDLE_SECONDS", 0.05)
    assert ends(call(os.getpid))
    assert call(abs, -2) == 2


def test_a_killed_parent_leaves_no_orphan():
    # Only on Linux is the child ended while it holds Python's lock, as this sum does.
    work = "sum, range(10**13)" if sys.platform == "linux" else "time.sleep, 600"
    pid = python(f"""
        import os, threading, time
        from functools import partial
        from cvxmodels.conic.solvers import child
        print(child.call(os.getpid, "os", 60), flush=True)
        threading.Timer(0.3, os._exit, [0]).start()
        child.call(partial({work}), "os", 60)
    """)
    assert ends(int(pid))


@pytest.mark.parametrize("solver", [*SOLVERS, "scipy"])
def test_a_solver_gives_the_same_answer_in_a_child(solver, monkeypatch):
    if solver in SOLVERS and not SOLVERS[solver].installed():
        pytest.skip("not installed")
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(4, 9)), cp.Variable(2)
    problems = cm.BasisPursuit(A, A[:, 0]), cp.Problem(cp.Minimize(x[0]), [x >= 2, x[0] >= x[1]])
    here = [cm.solve(problem, solver=solver).value for problem in problems]
    calls, real = [], child.call
    monkeypatch.setattr(worker, "_INSTANT_ORDER", -1)
    monkeypatch.setattr(worker, "_INSTANT_STEP_ORDER", -1)
    monkeypatch.setattr(worker, "_SHORT", -1)
    monkeypatch.setattr(child, "call", lambda *given: calls.append(1) or real(*given))
    assert [cm.solve(problem, solver=solver).value for problem in problems] == pytest.approx(here)
    assert len(calls) >= 2


@pytest.mark.parametrize("solver", ["ecos", "osqp", "scs", "moment-scs"])
def test_a_solver_that_can_lose_ctrl_c_runs_in_a_child_unless_it_ends_at_once(solver, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    def model(n):
        if solver == "moment-scs":
            return cm.PolynomialProblem(as_text(*dense_quartic(n)), [ball(1, n)]).relaxation(2)
        return cm.Lasso(np.eye(n**2), np.ones(n**2), 0.1)

    if solver in SOLVERS and not SOLVERS[solver].installed():
        pytest.skip("not installed")
    monkeypatch.setattr(child, "call", interrupt)
    assert cm.solve(model(2), solver=solver, tol=1e-3).status == "optimal"
    with pytest.raises(KeyboardInterrupt):
        cm.solve(model(9), solver=solver)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, type("Timeout", (BaseException,), {})])
def test_a_signal_between_clarabels_steps_is_not_lost(kind, capfd):
    def interrupt():
        raise kind

    arrays, cones = (np.ones(1), -np.eye(1), np.zeros(1)), [clarabel.NonnegativeConeT(1)]
    with pytest.raises(kind):
        child.guarded(lambda: direct.run_clarabel(None, *arrays, cones, {}, interrupt))
    assert not capfd.readouterr().err


def test_the_start_of_a_child_counts_against_a_stages_time(monkeypatch):
    def start_slowly(work, module, seconds):
        monkeypatch.setattr(worker, "time", SimpleNamespace(time=lambda: time.time() + 2000))
        return work()

    limits, solver = [], scs.SCS
    monkeypatch.setattr(child, "call", start_slowly)
    monkeypatch.setattr(scs, "SCS", lambda *a, **given: limits.append(given) or solver(*a, **given))
    problem = cm.PolynomialProblem(as_text(*dense_quartic(6)), [ball(1, 6)]).relaxation(2)
    cm.solve(problem, solver="moment-scs", time_limit=10_000)
    assert 0 < limits[0]["time_limit_secs"] <= 10_000 * (1 - Stages.reserve) - 2000


@pytest.mark.parametrize("stages", [0, 1, 2])
@pytest.mark.parametrize("steps", [30, 20_000])
def test_a_stage_that_overruns_leaves_valid_bounds(stages, steps, monkeypatch):
    problem = cm.PolynomialProblem(as_text(*dense_quartic(6)), [ball(1, 6)]).relaxation(2)
    best, calls = cm.solve(problem, solver="moment-ipm"), itertools.count()
    monkeypatch.setattr(child, "call", lambda work, *_: work() if next(calls) < stages else None)
    monkeypatch.setattr(Stages, "most_steps", steps)
    try:
        found = cm.solve(problem, solver="moment-scs")
    except cm.NotCertified as error:
        found = error.solution
    assert found.proved and found.lower <= best.upper and found.upper >= best.lower
    assert "Error" not in found.attempts[0].outcome


def test_only_a_factor_that_may_fill_in_needs_a_child():
    n, rng = 20_000, np.random.default_rng(0)
    banded = sp.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(n, n), format="csr")
    shuffled = sp.vstack([banded[rng.permutation(n)], np.ones((1, n))])
    scattered = sp.random_array((n, n), density=4 / n, rng=rng)
    short = partial(worker._is_short, SOLVERS["clarabel"])
    assert short(None, [shuffled], ()) and short(None, [np.ones((300, 300))], ())
    assert not short(None, [scattered], ())
    assert not short(scattered + scattered.T, [sp.csr_array((1, n))], ())


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_workers_have_children_of_their_own(backend):
    if backend == "multiprocessing" and multiprocessing.get_start_method() != "fork":
        pytest.skip("other workers cannot import this module")
    ours = call(os.getpid)
    tasks = (joblib.delayed(child.call)(os.getpid, "os", 60) for _ in range(2))
    assert ours not in joblib.Parallel(2, backend=backend)(tasks)
    assert call(os.getpid) == ours


@pytest.mark.slow
@posix
@pytest.mark.parametrize("solver", ["clarabel", "ecos", "highs", "scs", "scipy"])
def test_a_time_limit_leaves_nothing_running_and_ctrl_c_is_heard(solver):
    if solver in SOLVERS and not SOLVERS[solver].installed():
        pytest.skip("not installed")
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(cm.solve(program, solver={solver!r}, time_limit=4).status)
        def used():
            family = psutil.Process(), *psutil.Process().children()
            return sum(process.cpu_times().user for process in family)
        time.sleep(1); before = used(); time.sleep(1)
        print(used() - before < 0.2)
        threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try: cm.solve(program, solver={solver!r})
        except KeyboardInterrupt: print("heard")
    """
    assert python(code, FILLING).split() == ["bracketed", "True", "heard"]


@pytest.mark.slow
@linux
def test_a_memory_cap_does_not_abort_python():
    code = """
        cap = psutil.Process().memory_info().vms + 250 * 2**20
        psutil.Process().rlimit(psutil.RLIMIT_AS, (cap, cap))
        try: cm.solve(program, time_limit=8)
        except cm.Error: pass
        print("alive")
    """
    assert python(code, FILLING) == "alive"


@pytest.mark.slow
@linux
def test_a_fork_during_a_solve_can_solve():
    code = """
        import multiprocessing, os, threading, time, numpy as np, cvxmodels as cm
        from cvxmodels.conic.solvers import worker
        A = np.random.default_rng(0).normal(size=(10, 25))
        small = cm.Lasso(A, A[:, 0], 0.1)
        cm.solve(small, solver="scs")
        def solve_for_ever():
            while True: cm.solve(small, solver="scs")
        threading.Thread(target=solve_for_ever, daemon=True).start()
        while not worker._interrupt_handler.locked(): time.sleep(1e-4)
        fork = multiprocessing.get_context("fork")
        forked = fork.Process(target=lambda: cm.solve(small, solver="scs"))
        forked.start(); forked.join(30)
        print(forked.exitcode, flush=True); forked.kill(); os._exit(0)
    """
    assert python(code) == "0"
