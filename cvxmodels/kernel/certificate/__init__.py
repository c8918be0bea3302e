"""Bounds on the optimum, proved from the data and any point.

The bounds of one fit rest on three modules, and on the costs and kernel values that `data` encloses
(`costs`, `rows`, `gram`, `blocks`, `panels`, `panel_loops`, `column_store`, and `mercer` for a
user's kernel):

    programs     the theorems: each model's two objectives, as bounds
    space        enclosures of a vector's norm and of its values on the rows
    bounds       the interval that given points prove, and the caveat of a space that is assumed

Each of these is needed only in its own case:

    precise      a built-in nonlinear kernel's values, where float64 leaves the gap open
    monomials    a polynomial kernel's features, for a point that has "monomials"
    together     the many small problems of an ensemble at once
    overlap      a proof that no hard margin exists

The others choose and report. `points` reads and writes a user's named entries. `repair`, `witness`
and `tube` choose what `bounds` is given, and `proof` copies the best interval into a certificate.
`rays` proposes an α, which `overlap` alone can prove. `conditions` makes the KKT report.
"""
