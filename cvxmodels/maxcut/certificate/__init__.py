"""Bounds on the optimum, proved from the data and any point.

A sceptic reads these modules, which evaluate a bound from a witness, and the `data` that they use.
The Goemans-Williamson relaxation, with or without triangles, needs only two:

    semidefinite   the bound that a dual point gives
    vectors        the objective at a primal point

The odd-cycle relaxation needs only one:

    odd_cycles     both of its ends

MAX-CUT itself, and so a QUBO or an Ising problem, needs `semidefinite` and:

    cuts           both of its ends
    lattice        the rounding of a bound down to a value that a cut can have

If its dual point has steps of presolve or search trees, it also needs `odd_cycles` and:

    presolve       for those steps, the reductions that leave a smaller graph, its kernel
    subproblem     for a tree, its nodes
    exact          for a tree, the best cut of a graph of few nodes or of small treewidth

`repair` mends witnesses, `relaxations` picks among them and copies their bounds into a certificate,
`witnesses` stores presolve and the trees, and `conditions` reports on a point.
"""
