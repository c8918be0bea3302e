"""A long seeded search for false claims: `python -m tests.campaign [FAMILY ...] --count 2000`.

Each family's `trial(seed)` solves one awkward instance by default, and checks the result against
enumeration, a planted optimum or exact arithmetic. It returns "certified", "open" or "ill-posed".
"""

import argparse
import importlib
import sys
import warnings
from collections import Counter
from pathlib import Path

FAMILIES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/campaign.py"))
FAULTS = ("false claim", "raw exception")


def outcomes(family, seeds):
    """Each seed with its outcome and, for a fault, the cause."""
    trial = importlib.import_module(f"tests.{family}.campaign").trial
    for seed in seeds:
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                result = trial(seed), ""
        except Exception as error:
            result = FAULTS[not isinstance(error, AssertionError)], repr(error)
        yield seed, *result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES)
    parser.add_argument("--count", type=int, default=2000, help="instances of each family")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    seeds, faults = range(arguments.first, arguments.first + arguments.count), 0
    for family in arguments.families:
        tally = Counter()
        for seed, outcome, cause in outcomes(family, seeds):
            tally[outcome] += 1
            if outcome in ("open", *FAULTS):
                print(f"  {family} {seed}: {outcome} {cause}", flush=True)
        share = tally["certified"] / max(len(seeds) - tally["ill-posed"], 1)
        print(f"{family}: {dict(tally)}; {share:.2%} of the well-posed certified", flush=True)
        faults += sum(tally[fault] for fault in FAULTS)
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
