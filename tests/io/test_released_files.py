"""Files that a release wrote keep opening, with their data and with what they prove."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.api import as_problem
from cvxmodels.core.certificate import Caveat
from cvxmodels.io.saved import verify
from tests.io.samples import COLOURS, FITS, FORMAT_1, SAMPLES, X, y

RELEASED = sorted(FORMAT_1.parent.glob("format*/*.cvx"))
# These hold a solution for each binary problem.
ENSEMBLES = [file for file in RELEASED if file.stem.startswith("one_vs")]
RELEASED = [file for file in RELEASED if file not in ENSEMBLES]
OPTIMA = {
    "maxcut": 12,
    "goemans_williamson": 12.5,
    "lasserre_cut": 4,
    "polynomial_problem": -1.5,
    "sparsest": 2,
    "linear_program": 3,
    "linear_program_unbounded": -np.inf,
    "svm_infeasible": np.inf,
    "polynomial_infeasible": np.inf,
    "polynomial_branched": 16,
    "cvxpy_problem_infeasible": np.inf,
}


def data(problem):
    """The arrays among a problem's arguments."""
    arguments = problem.arguments()
    arguments |= {"graph": arguments["graph"].weights} if "graph" in arguments else {}
    return {
        name: (value.toarray() if sp.issparse(value) else value).tolist()
        for name, value in arguments.items()
        if sp.issparse(value) or isinstance(value, np.ndarray)
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("file", RELEASED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_it_opens_with_its_data_and_its_claim_and_no_solver(file, monkeypatch, unpacked):
    monkeypatch.setattr("cvxmodels.core.dispatch._follow", lambda *_: pytest.fail("a solver ran"))
    loaded, claims = cm.load(file), unpacked(file).document["claims"]
    assert loaded.status == claims["status"] != "bracketed" and not loaded.remarks
    assert loaded.proved >= claims["proved"]
    assert loaded.value == pytest.approx(OPTIMA.get(file.stem, claims["upper"]), rel=3e-6)
    if file.stem == "standardized":
        assert loaded.preprocessing.standardized.scale == pytest.approx(X.std(axis=0))
        assert loaded.predict([[0.5, 0.5], [2, 2]]).tolist() == ["no", "yes"]
    elif file.stem == "encoded":
        assert loaded.predict(COLOURS).tolist() == y.tolist()
    else:
        problem = as_problem(SAMPLES[file.stem]())
        assert type(loaded.problem) is type(problem) and data(loaded.problem) == data(problem)


@pytest.mark.parametrize("file", ENSEMBLES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_fit_of_many_classes_opens_proved_and_predicts_as_before(file):
    loaded, fresh = cm.load(file), FITS[file.stem]()
    assert all(part.status == "optimal" and part.proved for part in loaded.solutions)
    assert loaded.decision_function(X) == pytest.approx(fresh.decision_function(X), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("lasso", "daefeb16646a22c6"),
        ("maxcut", "5486aec66db3bd7f"),
        ("standardized", "d9a41d1e6323171e"),
        ("lasserre_relaxation", "29a3901626a218a9"),
    ],
)
def test_the_fingerprint_is_the_one_that_release_0_1_0_printed(name, fingerprint):
    assert verify(FORMAT_1 / f"{name}.cvx").fingerprint().startswith(fingerprint)


@pytest.mark.parametrize(
    ("name", "claim", "reason"),
    [
        ("linear_program", {"status": "infeasible"}, "says infeasible"),
        ("linear_program", {"lower": 3.5, "upper": 3.5}, "lower bound is 3.5"),
        ("standardized", {"upper": 0}, "upper bound is 0"),
    ],
)
def test_a_false_claim_in_format_1_opens_with_what_is_proved(
    name, claim, reason, unpacked, path, run
):
    honest, file = cm.load(FORMAT_1 / f"{name}.cvx"), unpacked(FORMAT_1 / f"{name}.cvx")
    file.document["claims"] |= claim
    with pytest.warns(UserWarning, match=reason) as warned:
        loaded = cm.load(file.write(path))
    assert (type(loaded), loaded.lower, loaded.upper) == (type(honest), honest.lower, honest.upper)
    assert loaded.remarks == (str(warned[0].message),) and warned[0].filename == __file__
    assert reason in " ".join(str(loaded).split())

    code, out, err = run("verify", path)
    assert code == 1 and "not verified" in out and "Verified" not in out and reason in err
    code, out, _ = run("verify", path, "--json", "--save", "again.cvx")
    assert (code, out["verified"], out["remarks"]) == (1, False, list(loaded.remarks))
    assert run("verify", "again.cvx")[0] == 0

    with pytest.raises(cm.NotCertified, match="was altered"):
        cm.load(file.write(path, refresh=False))
    file.document["written_by"] = f"cvxmodels {cm.__version__}"
    with pytest.raises(cm.NotCertified, match=reason):
        cm.load(file.write(path))


@pytest.mark.parametrize("earlier", [True, False])
def test_a_claim_of_proof_that_has_a_caveat(earlier, unpacked, path, monkeypatch):
    def doubtful(self, *arguments):
        proof = prove(self, *arguments)
        return dataclasses.replace(proof, caveats=(Caveat("upper", "it is an estimate"),))

    prove, file = cm.MaxCut.prove, unpacked(FORMAT_1 / "maxcut.cvx")
    monkeypatch.setattr(cm.MaxCut, "prove", doubtful)
    file.document["written_by"] = f"cvxmodels {'0.1.0' if earlier else cm.__version__}"
    outcome = pytest.warns if earlier else pytest.raises
    with outcome(UserWarning if earlier else cm.NotCertified, match="says proved.*estimate"):
        cm.load(file.write(path))


def test_a_feasible_program_that_release_0_1_0_called_infeasible(unpacked, run):
    file = FORMAT_1.with_name("false_infeasible.cvx")
    assert unpacked(file).document["claims"]["status"] == "infeasible"
    with pytest.warns(UserWarning, match="says infeasible"):
        loaded = cm.load(file)
    assert loaded.status == "bracketed" and loaded.problem.A.shape[0] == 16
    assert run("verify", file)[0] == 1
    solved = cm.solve(loaded.problem)
    assert (solved.status, solved.proved) == ("optimal", True)
    assert loaded.lower <= solved.upper and solved.lower <= loaded.upper


def test_a_file_of_format_2_opens_when_the_scale_around_zero_has_become_stricter(unpacked, run):
    """Release 0.2.0 wrote it. Its point is poor, and a penalty made it pass as optimal."""
    file = FORMAT_1.with_name("optimal_near_zero.cvx")
    document = unpacked(file).document
    assert (document["format"], document["claims"]["status"]) == (2, "optimal")
    with pytest.warns(UserWarning, match="says optimal.*Another release"):
        loaded = cm.load(file)
    assert (loaded.status, loaded.lower, loaded.x.tolist()) == ("bracketed", 0, [1, 0])
    assert loaded.upper == pytest.approx(9e-8) and "says optimal" in loaded.remarks[0]
    assert run("verify", file)[0] == 1
