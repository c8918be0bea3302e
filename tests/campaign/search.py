"""Draw an instance, judge it, and mutate it toward the least slack between bound and truth."""

import importlib
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import cvxmodels as cm
from tests.campaign.awkward import mutated
from tests.campaign.claims import Claims, FalseClaim

FAMILIES = [
    name
    for name in ("conic", "kernel", "maxcut", "nonconvex", "polynomial", "sensing", "sos")
    if Path(__file__).with_name(f"{name}.py").exists()
]
FAULTS = ("false claim", "raw exception")


class Kind(NamedTuple):
    """`draw(rng)` gives a dict of data. `judge(claims, **data)` solves them and checks the answer.

    A mutation changes the floats and float arrays of the dict, so `judge` takes any such values.
    """

    draw: Callable
    judge: Callable


class Result(NamedTuple):
    kind: str
    seed: int
    outcome: str
    slack: float
    cause: str
    data: dict


def results(family, seeds, mutations=0, only=None):
    """A result for each seed's instance, and for each of its `mutations`."""
    kinds = importlib.import_module(f"tests.campaign.{family}").KINDS
    names = [name for name in kinds if only is None or only in name]
    for seed in seeds:
        name, rng = names[seed % len(names)], np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            data = kinds[name].draw(rng)
        yield (best := judged(kinds, name, seed, data))
        for _ in range(mutations):
            if best.outcome in FAULTS:
                break
            with np.errstate(all="ignore"):
                data = mutated(rng, best.data)
            yield (found := judged(kinds, name, seed, data))
            if found.outcome in FAULTS or found.slack <= best.slack:
                best = found


def judged(kinds, name, seed, data):
    claims, cause = Claims(), ""
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            kinds[name].judge(claims, **data)
    except cm.InvalidInput as error:
        claims.outcome, cause = "refused", str(error)
    except Exception as error:
        claims.outcome, cause = FAULTS[not isinstance(error, FalseClaim)], repr(error)
    return Result(name, seed, claims.outcome, float(claims.slack), cause, data)


@contextmanager
def weakened(share):
    """Cut every rounding margin to a share of its size, to show that the campaign notices."""
    from cvxmodels.numerics.verified.ball import Ball

    lower = Ball.lower.fget

    def narrowed(ball):
        return lower(Ball(ball.mid - share * ball.rad))

    with mock.patch.object(Ball, "lower", property(narrowed)):
        yield
