"""A global minimum with a proof: Lasserre's hierarchy on three classical problems."""

import sympy

import cvxmodels as cm

# A concave quadratic on three strips. Order 1 gives -3; order 2 is tight, with three minimizers.
strips = cm.PolynomialProblem(
    "-(x1 - 1)^2 - (x1 - x2)^2 - (x2 - 3)^2",
    ["(x1 - 1)^2 <= 1", "(x1 - x2)^2 <= 1", "(x2 - 3)^2 <= 1"],
)
print(cm.hierarchy(strips), cm.solve(strips), sep="\n\n", end="\n\n")

# The moment and sum-of-squares sides, solved apart, meet.
print(cm.compare(strips.relaxation(2)), end="\n\n")

# The six-hump camel has six local minima. The bound shows which two are global, and the identity
# behind it can be checked with nothing but algebra.
camel = cm.solve(cm.PolynomialProblem("4x^2 - 2.1x^4 + x^6/3 + x*y - 4y^2 + 4y^4"))
identity = camel.sos(exact=True)
print(camel, identity, sep="\n\n")
print("f - bound - squares =", sympy.expand(identity.polynomial - identity.as_expr()), end="\n\n")

# Motzkin's polynomial is never negative, yet it is no sum of squares until it has a denominator.
motzkin = "x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1"
print(cm.is_sos(motzkin), cm.hierarchy(cm.PolynomialProblem(motzkin)), sep="\n\n", end="\n\n")
print(cm.is_sos(f"(1 + x^2 + y^2)*({motzkin})"), end="\n\n")

# No point of the unit disc has xy ≥ 1: these constraints make a negative number a sum of squares.
empty = cm.solve(cm.PolynomialProblem("x", ["x^2 + y^2 <= 1", "x*y >= 1"]))
print(empty.status, "since", sympy.expand(empty.sos(exact=True).as_expr()), "would be >= 0")
