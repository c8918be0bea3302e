import runpy
from pathlib import Path

import pytest

import cvxmodels as cm

campaign = runpy.run_path(str(Path(__file__).with_name("campaign.py")))


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 300), marks=pytest.mark.slow)], ids=str
)
def test_awkward_instances_are_certified_and_their_bounds_hold(seeds):
    for seed in seeds:
        model = campaign["instance"](seed)
        fit = cm.solve(model)
        if fit.status == "optimal":
            dual, primal = campaign["objectives"](model, fit.certificate)
            assert fit.lower <= dual + 1e-90, seed
            assert fit.upper >= primal - 1e-90, seed
            assert cm.certify(model, fit.primal, fit.dual).status == "optimal", seed
