import pytest

from tests.campaign import FAMILIES, FAULTS, outcomes


@pytest.mark.parametrize("family", FAMILIES)
def test_a_slice_of_the_campaign_finds_no_false_claim(family):
    results = list(outcomes(family, range(100)))
    assert [result for result in results if result[1] in FAULTS] == []
    assert sum(outcome == "open" for _, outcome, _ in results) <= 3
