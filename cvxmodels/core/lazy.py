"""Libraries that take long to load. `cp` is CVXPY, imported on first use."""

import importlib
import sys
from functools import cache
from typing import TYPE_CHECKING, Any, TypeGuard

__all__ = ["cp", "is_instance"]

if TYPE_CHECKING:
    import cvxpy as cp
else:
    _imported = cache(importlib.import_module)

    class _Cvxpy:
        # importlib's LazyLoader is not thread safe before Python 3.12.3.
        def __getattr__(self, name):
            return getattr(_imported("cvxpy"), name)

    cp = _Cvxpy()


def is_instance(value: object, library: str, name: str) -> TypeGuard[Any]:
    """`isinstance` that imports nothing: an instance can exist only once its library is loaded."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))
