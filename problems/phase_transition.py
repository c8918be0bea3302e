"""Measure where basis pursuit stops recovering, beside the curve of Donoho and Tanner."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

import cvxmodels as cm
from cvxmodels.sensing import donoho_tanner, gaussian

n = 200


def instance(m, k, trial):
    rng = np.random.default_rng([m, k, trial])
    x = np.zeros(n)
    x[rng.choice(n, k, replace=False)] = rng.standard_normal(k)
    return gaussian(m, n, seed=rng), x


def build(**setting):
    A, x = instance(**setting)
    return cm.BasisPursuit(A, A @ x)


def measure(solution, **setting):
    _, x = instance(**setting)
    return {"recovered": np.linalg.norm(solution.x - x) < 1e-4 * np.linalg.norm(x)}


grid = [
    {"m": m, "k": round(rho * m), "trial": trial}
    for m in (40, 70, 100, 130, 160)
    for trial, rho in enumerate(np.linspace(0.1, 0.75, 200))
]
results = cm.sweep(build, grid, measure=measure, keep_solutions=False)
results["delta"], results["rho"] = results.m / n, results.k / results.m
print(f"{(results.status == 'optimal').sum()} of {len(results)} solves are certified.\n")

figure, ax = plt.subplots(layout="constrained")
print("delta   measured   Donoho-Tanner")
for delta, rows in results.groupby("delta"):
    # The transition is where a logistic fit puts the chance of recovery at one half.
    fit = LogisticRegression(C=1e6).fit(rows[["rho"]], rows.recovered)
    half = -fit.intercept_[0] / fit.coef_[0, 0]
    print(f"{delta:5.2f}   {half:8.4f}   {donoho_tanner(delta):.4f}")
    (measured,) = ax.plot(delta, half, "ko")

shares = results.groupby(["delta", "rho"]).recovered.mean().reset_index()
dots = ax.scatter(
    shares.delta, shares.rho, c=shares.recovered, marker="_", s=400, cmap="coolwarm_r"
)
deltas = np.linspace(0.02, 0.95, 60)
(curve,) = ax.plot(deltas, donoho_tanner(deltas), "k")
ax.legend([curve, measured], ["Donoho-Tanner", f"measured at n = {n}"], loc="upper left")
ax.set(xlabel="δ = m/n", ylabel="ρ = k/m")
figure.colorbar(dots, label="share recovered")
figure.savefig("phase_transition.png")
