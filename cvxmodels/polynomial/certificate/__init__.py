"""Bounds on the optimum, proved from the data and any witness.

What a polynomial problem's `proved` rests on:
    interval      both ends, and a curve of unbounded descent
    point         the upper end, from a feasible point, with equalities by Krawczyk's test
    witness       the lower end or a refutation, from one of these two, as the dual point shows:
      identity    a sum-of-squares identity, in floats or in fractions
      region      a search tree, by `propagation` over the columns of `lifting`
    combination   a refutation from one multiplier for each constraint, in fractions

A relaxation's own ends and rays need `moment_problem` too.

The rest cannot make a bound false. `repair`, `rational` and `restoration` only offer witnesses, and
`near_zero`, `second_order`, `wells` and `confinement` measure a gap. `contradiction` says how much
is too slight for "infeasible", and `least_violation` then admits a point that is not proved.
"""
