import pytest

from cvxmodels.polynomial.search.settings import Budget
from tests.campaign.search import FAMILIES, FAULTS, results, weakened


@pytest.mark.parametrize("family", FAMILIES)
def test_a_slice_of_the_campaign_finds_no_false_claim(family, monkeypatch):
    # A small budget ends the polynomial searches, so that the counts do not depend on the clock.
    monkeypatch.setattr("tests.campaign.polynomial.SECONDS", None)
    for name, value in {"usual": 3e9, "first": 3e9, "per_variable": 0, "levels": 4}.items():
        monkeypatch.setattr(Budget, name, value)
    found = list(results(family, range(40), mutations=1))
    assert [result[:5] for result in found if result.outcome in FAULTS] == []
    assert sum(result.outcome == "proved" for result in found) > len(found) / 2


@pytest.mark.parametrize("family", FAMILIES)
def test_the_campaign_catches_margins_that_are_too_narrow(family):
    with weakened(0.001):
        assert any(r.outcome == "false claim" for r in results(family, range(200), mutations=2))


@pytest.mark.parametrize(
    ("family", "kind", "seed"), [("conic", "penalty", 8000604), ("sensing", "planted", 8000892)]
)
def test_an_instance_that_once_gave_a_fault(family, kind, seed):
    found = list(results(family, [seed], mutations=2))
    assert {result.kind for result in found} == {kind}
    assert [result[:5] for result in found if result.outcome in FAULTS] == []
