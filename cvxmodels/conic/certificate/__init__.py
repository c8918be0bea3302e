"""Proved bounds and rays for any cone program, from arrays alone. It needs no solver and no CVXPY.

A proof rests on these files, on `data.cones` and `data.program`, and on `data.geometry.matrices`:

    interval       the entry point: the bounds and rays of a user's named points
    weak_duality   the theorems: bounds and rays of a program, at exactly feasible points
    feasibility    an enclosure of an exactly feasible point beside a given one
    equations      an enclosure of a solution of equations that may depend on each other
    faces          membership of cones, and their restriction to a face
    curvature      a lower bound on a quadratic form
    box            the bounds on the variables that the constraints imply
    factored       quadratic constraints that are held through a rounded factor

`repair_strategy` and `dependence` only choose among valid proofs. `cancellation` decides whether
data get an answer with a caveat. `optimality` judges the interval, with `kkt` and `near_zero`. Its
`_best_ends` is trusted to pass on a proved or a trivial bound unchanged. `circuits` proves that a
set of conflicting constraints is irreducible.
"""
