"""Recover a photograph that scikit-learn ships from a third of its pixels."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import cvxmodels as cm
from cvxmodels.sensing import samples

image = load_sample_image("flower.jpg").mean(axis=2)[80:400, 160:480]

# The unknowns are the image's cosine coefficients. A is never formed: it would take 28 GB.
A = samples(image.shape, image.size // 3, "cosine")
b = A.measure(image)
print(f"{A.shape[0]:,} pixels are known, and {A.shape[1]:,} coefficients are not.\n")

# A photograph is only nearly sparse, so let each known pixel be off by about two grey levels.
l1 = cm.solve(cm.BasisPursuit(A, b, sigma=2 * np.sqrt(len(b))))
l2 = cm.solve(cm.LeastNorm(A, b))
print(l1, end="\n\n")

pictures = {"Original": image}
for name, solution in {"Least L2 norm": l2, "Least L1 norm": l1}.items():
    picture = A.signal(solution.x)
    decibels = 10 * np.log10(255**2 / np.mean((picture - image) ** 2))
    pictures[title := f"{name}: {decibels:.1f} dB"] = picture
    print(title)

figure, axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig("image_recovery.png")
