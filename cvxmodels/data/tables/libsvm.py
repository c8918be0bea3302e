"""LIBSVM text: a target, then `index:value` for each feature that is not zero."""

from __future__ import annotations

import bisect
import io
import re

import numpy as np
import scipy.sparse as sp

from cvxmodels.data.arrays import Array, Matrix
from cvxmodels.data.tables.cells import whole_if_possible
from cvxmodels.errors import InvalidInput
from cvxmodels.machine import require_memory

_ROW = re.compile(r"^[ \t]*[-+]?[\d.][\d.,e+-]*[ \t]+(qid|\d+):[^\s:;]+(?=\s|$)", re.M | re.I)


def recognizes(text: str) -> bool:
    return _ROW.search(text, 0, 2**16) is not None


def read(text: str, labels: bool) -> tuple[Matrix, Array]:
    content = text.replace("\xa0", " ").encode(errors="replace")
    if (parsed := _parse(content)) is None:
        lines = content.split(b"\n")
        # The library names no line, so look for the shortest beginning that it refuses.
        k = bisect.bisect(
            range(len(lines)), 0, key=lambda k: not _parse(b"\n".join(lines[: k + 1]))
        )
        raise InvalidInput(
            f"line {k + 1} ({lines[k].decode()[:40]!r}) is not LIBSVM text. Write a number, then "
            "index:value pairs with rising indices and finite values; begin other lines with #."
        )
    X, y = parsed
    require_memory(64.0 * X.shape[1], f"feature number {X.shape[1]:,}", "Renumber the features.")
    return X, whole_if_possible(y) if labels else y


def _parse(content: bytes) -> tuple[Matrix, Array] | None:
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(content))
    except (ValueError, OverflowError, IndexError):
        return None
    return (sp.csr_array(X), y) if np.isfinite(X.data).all() and np.isfinite(y).all() else None
