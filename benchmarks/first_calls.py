"""What a new process pays: the import, and each first small solve with nothing compiled yet."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, best_of, wanted
from benchmarks.problems import KINDS


def rows() -> Iterator[Row]:
    if wanted("import"):
        peer = {"import cvxpy": best_of(partial(_run, "import cvxpy"))[0]}
        yield Row(
            "import", "import cvxmodels", best_of(partial(_run, "import cvxmodels"))[0], peer, 1
        )
    cases = [(name, kind.sizes[0]) for name, kind in KINDS.items()]
    # These are large enough for a compiled engine.
    cases += [(name, KINDS[name].sizes[1]) for name in ("SVM, RBF", "Goemans-Williamson", "MaxCut")]
    for name, n in cases:
        if wanted("first", name):
            script = f"from benchmarks.problems import *; cm.solve(KINDS[{name!r}].data({n})())"
            with tempfile.TemporaryDirectory() as cache:
                run = partial(_run, script, NUMBA_CACHE_DIR=cache)
                cold, again = best_of(run, 1)[0], best_of(run, 1)[0]
            yield Row("first call", f"{name} ({n:,})", cold, note=f"the next process {again:.2f} s")


def _run(script: str, **environment: str) -> None:
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)
