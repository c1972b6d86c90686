"""Draws density.png, the picture in density.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from nearbayes import KNNDensity, NeighborIndex

K = 10
QUERY = np.array([0.55, 0.1])
CLASSES = {"A": (60, -0.7, "#0072b2", "o"), "B": (40, 1.0, "#d55e00", "^")}


def draw_ball(axes, random):
    groups = [random.normal((x, 0), 0.8, (n, 2)) for n, x, *_ in CLASSES.values()]
    radius = NeighborIndex(np.concatenate(groups)).search([QUERY], K)[0][0, -1]
    axes.add_patch(plt.Circle(QUERY, radius, facecolor="0.93", edgecolor="0.3"))
    for (name, (n, _, colour, marker)), points in zip(CLASSES.items(), groups, strict=True):
        inside = np.linalg.norm(points - QUERY, axis=1) <= radius * (1 + 1e-9)
        axes.scatter(*points[~inside].T, 22, colour, marker=marker, alpha=0.3, linewidths=0)
        label = f"{name}: {inside.sum()} of its {n} rows"
        axes.scatter(*points[inside].T, 30, colour, marker=marker, label=label)
    axes.scatter(*QUERY, 70, "black", marker="+", label="the query x")
    axes.set(title=f"One ball, grown to hold k = {K} rows", xticks=[], yticks=[])
    axes.set(xlim=(-1.3, 2.3), ylim=(-1.2, 1.3), aspect="equal")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)


def draw_estimates(axes, random):
    points = random.normal(size=(2000, 1))
    x = np.linspace(-4, 4, 500)
    for k, colour in (20, "0.75"), (200, "#009e73"):
        density = np.exp(KNNDensity(k).fit(points).score_samples(x[:, None]))
        axes.plot(x, density, color=colour, linewidth=1.3, label=f"k = {k}")
    axes.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), "k--", linewidth=1, label="true")
    axes.set(title="k / (nV) on 2,000 normal points", ylabel="density", ylim=0, xlim=(-4, 4))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)


if __name__ == "__main__":
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4), layout="constrained")
    draw_ball(left, np.random.default_rng(1))
    draw_estimates(right, np.random.default_rng(0))
    figure.savefig(Path(__file__).with_name("density.png"), dpi=110)
