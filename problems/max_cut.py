"""MAX-CUT on a random graph: the relaxation's bound, its rounded cuts, and a proved optimum.

Goemans and Williamson showed that a random hyperplane cuts at least 0.87856 of the relaxation on
average. The picture sets ten thousand such cuts against that guarantee.
"""

import matplotlib.pyplot as plt
import networkx as nx

import cvxmodels as cm

problem = cm.MaxCut(nx.gnp_random_graph(50, 0.25, seed=1))

relaxed = cm.solve(problem.relaxation())
rounding = relaxed.round(seed=0, hyperplanes=10_000)
best = cm.solve(problem, time_limit=10)
print(relaxed, rounding, best, cm.hierarchy(problem), sep="\n\n")

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
edges = [k - 0.5 for k in range(int(rounding.cuts.min()), int(rounding.cuts.max()) + 2)]
axes.hist(rounding.cuts, bins=edges, color="0.75", label="rounded cuts")
for label, value, color, style in [
    ("guarantee on the mean", rounding.guarantee, "#D55E00", ":"),
    ("exact mean", rounding.expected, "#0072B2", "--"),
    ("maximum cut", best.lower, "#009E73", "-"),
    ("relaxation", relaxed.upper, "black", "-."),
]:
    axes.axvline(value, color=color, linestyle=style, label=f"{label}: {value:.1f}")
axes.set(xlabel="weight of the cut", ylabel="hyperplanes", title="Hyperplane rounding")
figure.legend(loc="outside right upper")
figure.savefig("max_cut.png", dpi=120)
