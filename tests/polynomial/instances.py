"""Small polynomial problems and relaxations. `s` is the unit of the objective."""

import cvxmodels as cm

WELLS = "x^4 + y^4 - 4*x*y + x/2"
CHAIN = "(a^2 - 1)^2 + (b^2 - a)^2 + (c^2 - b)^2 + c"
TRIANGLE = "3*a*b + 2*b*c + a*c + a - 1"


def problem(objective, constraints=(), **options):
    return lambda s=1.0: cm.PolynomialProblem(f"{float(s)!r}*({objective})", constraints, **options)


def relaxed(build, *arguments):
    return lambda s=1.0: build(s).relaxation(*arguments)


disc = problem(WELLS, ["x^2 + y^2 <= 4"])
sphere = problem("3 + x*y + z", ["x^2 + y^2 + z^2 == 2", "x >= 0.1"], maximize=True)
binary = problem(TRIANGLE, ["a^2 == 1", "b^2 == 1", "c^2 == c"])

INSTANCES = {
    "polynomial on a disc": disc,
    "polynomial maximized on a sphere": sphere,
    "polynomial in two-valued variables": binary,
    "polynomial with a denominator": problem("x^4*y^2 + x^2*y^4 - 3*x^2*y^2"),
    "lasserre unconstrained": relaxed(problem(WELLS)),
    "lasserre on a disc": relaxed(disc),
    "lasserre maximized on a sphere": relaxed(sphere, 2),
    "lasserre two-valued": relaxed(binary, 2),
    "lasserre correlative": relaxed(problem(CHAIN), 2, "correlative"),
    "lasserre term": relaxed(problem(CHAIN, ["a^2 + b^2 + c^2 <= 3"]), 2, "term"),
}
