"""Bounds on the optimum, proved from the data and any point.

Every proof rests on the products in `data`, and on

    products      enclosures of Ax - b and of Aᴴν

A proof for one of the four convex problems, or of infeasibility, also rests on

    enclosures    that an exactly feasible point lies near x
    multipliers   that an exact multiplier lies near ν
    bounds        the objectives at those points, with weights and groups, and Farkas's lemma
    origin        both bounds where σ is at least ‖b‖, or nearly

and the bounds of `Sparsest` on

    sparsity      its statement, and that a point meets it
    isolation     a lower bound from one solution
    supports      a lower bound by exhaustive search, with minors and projection

The others compute no bound. `repair` and `completion` choose points, and any point gives true
bounds. `feasibility`, `dual_points`, `intervals`, `rounded_fit` and `counts` choose which proofs to
try, by the budgets in `effort` and the estimates in `round_off`. They are trusted only to pass on a
result of those unchanged, or else one with a caveat from `last_digits`. `conditions` and
`uniqueness` describe a point. Two of them decide a status, though no bound: `conditions` makes the
KKT report, and `round_off.is_exact_fit` lets an interval from 0 to the level of rounding be
optimal.
"""
