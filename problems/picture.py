"""Four kinds of problem, each solved with a proof and drawn by cm.plot. Saves picture.png."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from PIL import Image
from sklearn.datasets import make_moons

import cvxmodels as cm
from cvxmodels.kernels import RBF
from cvxmodels.sensing import gaussian

X, y = make_moons(120, noise=0.22, random_state=1)

signal = np.zeros(150)
signal[[9, 27, 41, 62, 70, 93, 111, 126, 142]] = 0.7, -0.5, 1, 0.45, -0.9, 0.6, -0.7, 0.85, -0.4
A = gaussian(50, 150)

graph = nx.dodecahedral_graph()
rings = [[0, 1, 2, 3, 19], [10, 8, 6, 4, 18], [9, 7, 5, 17, 11], [13, 14, 15, 16, 12]]
places = {}
for ring, radius, turn in zip(rings, (1, 0.7, 0.56, 0.27), (0, 0, 0.5, 0.5), strict=True):
    for k, node in enumerate(ring):
        angle = 2 * np.pi * (k + turn) / 5
        places[node] = radius * np.sin(angle), radius * np.cos(angle)

camel = "4*x^2 - 2.1*x^4 + x^6/3 + x*y - 4*y^2 + 4*y^4"
panels = [
    ("The widest margin", cm.SVM(X, y, C=10, kernel=RBF(gamma=1)), {}),
    ("150 unknowns from 50 equations", cm.BasisPursuit(A, A @ signal), {"truth": signal}),
    ("The largest cut", cm.MaxCut(graph), {"positions": places}),
    ("The deepest of six valleys", cm.PolynomialProblem(camel), {}),
]

figure, axes = plt.subplots(2, 2, figsize=(11.5, 8.6))
figure.subplots_adjust(left=0.06, right=0.965, bottom=0.06, top=0.925, wspace=0.17, hspace=0.27)
for ax, (heading, problem, options) in zip(axes.flat, panels, strict=True):
    solution = cm.solve(problem)
    print(solution, end="\n\n")
    cm.plot(solution, ax, **options)
    above = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center"}
    ax.annotate(heading, (0.5, 1), (0, 23), fontsize=14, fontweight="bold", **above)
axes[1, 0].set_aspect(0.85)

figure.savefig("picture.png", dpi=140)
# A palette makes the file much smaller.
image = Image.open("picture.png").convert("RGB")
image.quantize(255, Image.Quantize.MAXCOVERAGE).save("picture.png", optimize=True)
