"""Support vector clustering: one ball in feature space is several islands among the data.

A narrower kernel splits the islands. Where clusters touch, as two species of iris do, leaving many
rows outside the ball parts their cores.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_iris, make_circles
from sklearn.decomposition import PCA

import cvxmodels as cm
from cvxmodels.kernels import RBF

X, _ = make_circles(300, noise=0.04, factor=0.4, random_state=0)
figure, panels = plt.subplots(1, 3, figsize=(13, 4.5), layout="constrained")
for gamma, axes in zip((0.5, 12, 60), panels, strict=True):
    ball = cm.solve(cm.EnclosingBall(X, kernel=RBF(gamma)))
    count = ball.clusters().max() + 1
    print(f"gamma = {gamma:<3}: {len(ball.support):3} support vectors, clusters: {count}")
    cm.plot(ball, axes).set_title(f"γ = {gamma}")
figure.savefig("support_vector_clustering.png", dpi=120)

iris = load_iris()
ball = cm.solve(cm.EnclosingBall(PCA(3).fit_transform(iris.data), 1 / (0.7 * 150), RBF(7)))
species = iris.target_names[iris.target]
print("", ball, sep="\n")
print(pd.crosstab(ball.clusters(), species, rownames=["cluster"], colnames=["species"]))
