"""Each command as a whole process, at a tiny, a usual and ten times the usual size."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, wanted

SIZES = {
    "svm": (100, 2_000, 20_000),  # rows
    "svr": (100, 2_000, 20_000),
    "cluster": (50, 500, 5_000),
    "sense": (50, 500, 5_000),  # unknowns
    "maxcut": (20, 800, 8_000),  # nodes
    "minimize": (2, 10, 100),  # variables
}
# A child's peak memory counts that of the process it was forked from, so a small one does that.
_LAUNCHER = """
import os, sys
child = os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, "-m", "cvxmodels", *sys.argv[1:]])
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), file=sys.stderr)
"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if wanted("command", "help"):
            yield _timed("help", "--help", ["--help"])
        if wanted("command", "demo"):
            empty = {"NUMBA_CACHE_DIR": str(folder / "cache")}
            yield _timed("demo", "with no compiled cache", ["demo"], empty)
        for command, sizes in SIZES.items():
            for label, n in zip(("tiny", "usual", "tenfold"), sizes, strict=True):
                if wanted("command", command, label):
                    saved = str(folder / "saved.cvx")
                    words = [command, *_arguments(command, n, folder), "--save", saved, "--json"]
                    yield _timed(command, f"{label} ({n:,})", words)
                    yield _timed("verify", f"{command}, {label}", ["verify", saved, "--json"])


def _timed(group: str, case: str, words: list[str], extra: dict[str, str] | None = None) -> Row:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *words],
        env=os.environ | (extra or {}),
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, note = time.perf_counter() - began, f"peak {float(done.stderr.split()[-1]):,.0f} MB"
    if "--json" in words:
        result = json.loads(done.stdout)
        note += f", {result.get('error') or result['status']}"
        if group != "verify" and "seconds" in result:
            note += f", of which the solve {result['seconds']:.2f} s"
    return Row(group, case, seconds, note=note)


def _arguments(command: str, n: int, folder: Path) -> list[str]:
    """Write a seeded input of size n, and return the words that solve it."""
    rng, path = np.random.default_rng(n), folder / "input.csv"
    if command == "minimize":
        terms = (f"(x{k}^2 - 1)^2 + {rng.normal():.2f}*x{k}*x{k + 1} + x{k}/4" for k in range(1, n))
        return [" + ".join([*terms, f"x{n}^4"])]
    if command == "maxcut":
        np.savetxt(path, rng.integers(n, size=(5 * n, 2)), "%d")
        return [str(path), "--format", "edges"]
    if command == "sense":
        X = rng.normal(size=(n // 4, n))
        y, options = X[:, : n // 25].sum(axis=1), []
    elif command == "cluster":
        y = rng.integers(3, size=n)
        X, options = rng.normal(size=(n, 2)) + 8 * np.eye(3, 2)[y], ["--gamma", "0.2"]
    else:
        X = rng.normal(size=(n, 20))
        y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(size=n) / 5
        y, options = np.sign(y) if command == "svm" else y, ["--kernel", "rbf", "--standardize"]
    header = ",".join([*(f"x{k}" for k in range(X.shape[1])), "y"])
    np.savetxt(path, np.c_[X, y], "%.17g", ",", header=header, comments="")
    return [str(path), "--target", "y", *options]
