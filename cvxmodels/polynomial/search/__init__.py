"""The search that closes the interval of a polynomial problem. Begin at `driver`.

the upper end   `incumbent` keeps the best points, from the descents of `algebra.newton`
relaxations     `schedule` lists them, and `bounding` solves one for its bound alone
the tree        `branching` gives it turns, and `tree` bounds boxes by `linear` or `shor`
no optimum      `curves` looks for a descent without end
"""
