"""A few tones, sampled at random far below Nyquist's rate, and recovered in three ways."""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import cvxmodels as cm
from cvxmodels.sensing import samples

n, tones, m = 512, 5, 60  # instants in one second, tones, samples
rng = np.random.default_rng(3)

# Cosine number j of the basis makes j/2 cycles in the second.
hertz = np.sort(rng.choice(np.arange(1, n // 2), tones, replace=False))
amplitudes = rng.uniform(0.5, 1.5, tones)
t = (np.arange(n) + 0.5) / n
series = amplitudes @ np.cos(2 * np.pi * hertz[:, None] * t)
print("Tones:", ", ".join(f"{a:.2f} at {f} Hz" for a, f in zip(amplitudes, hertz, strict=True)))

A = samples(n, m, "cosine", seed=1)
b = A.measure(series)
print(f"Nyquist's rate asks for more than {2 * hertz.max()} samples. These are {m}.\n")


def error(x):
    return np.linalg.norm(A.signal(x) - series) / np.linalg.norm(series)


l2 = cm.solve(cm.LeastNorm(A, b), solver="svd")
l1 = cm.solve(cm.BasisPursuit(A, b))
print(f"Least L2 norm, by SVD: error {error(l2.x):.1e}, {len(l2.support)} nonzeros")
print(f"Least L1 norm:         error {error(l1.x):.1e}, at {(l1.support / 2).tolist()} Hz\n")

# |x| is smoothed to sqrt(x² + ε²), and the constraint becomes a penalty. The penalty is exact:
# the residual reaches 0 at a finite weight, which for ε = 0 is at most the multiplier's length.
x, matrix, epsilon = cp.Variable(n, name="x"), A @ np.eye(n), 1e-3
smoothed = cp.sum(cp.norm(cp.vstack([x, np.full(n, epsilon)]), axis=0))
print(f"The multiplier of basis pursuit has length {np.linalg.norm(l1.dual['nu']):.1f}.")
print("weight   residual   error     error without smoothing")
for weight in (4, 4.5, 5, 5.5, 6, 8, 16):
    problem = cp.Problem(cp.Minimize(smoothed + weight * cp.norm(matrix @ x - b)))
    penalized = cm.solve(problem).primal["x"]
    sharp = cm.solve(cm.ExactPenalty(A, b, weight)).x
    residual = np.linalg.norm(A @ penalized - b) / np.linalg.norm(b)
    print(f"{weight:6}   {residual:.1e}    {error(penalized):.1e}   {error(sharp):.1e}")

recovered = {"Least L2 norm": l2.x, "Least L1 norm": l1.x, "Smoothed L1, exact penalty": penalized}
figure, axes = plt.subplots(3, sharex=True, figsize=(10, 7), layout="constrained")
for ax, (name, coefficients) in zip(axes, recovered.items(), strict=True):
    ax.plot(t, series, color="0.75", linewidth=3, label="series")
    ax.plot(t, A.signal(coefficients), linewidth=1, label="recovered")
    ax.plot(t[A.rows], b, "k.", label="samples")
    ax.set(title=f"{name}: error {error(coefficients):.1e}", xlim=(0, 0.3))
axes[0].legend(ncols=3, loc="upper right")
axes[-1].set_xlabel("seconds")
figure.savefig("sparse_time_series.png")
