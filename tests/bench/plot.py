#!/usr/bin/env python3
"""Draws every row of `kernels.py --json FILE` that has a peer. Usage: plot.py FILE PICTURE"""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

LOSS = "#b3261e"


def fastest(row: dict[str, Any], ours: bool) -> list[dict[str, Any]]:
    """The fastest peer of this kind whose answer was right, if there is one."""
    peers = [peer for peer in row["peers"] if peer["right"] and peer["ours"] == ours]
    return sorted(peers, key=lambda peer: peer["ms"])[:1]


figures = json.loads(Path(sys.argv[1]).read_text())
rows = [row for row in figures["rows"] if row["peers"]][::-1]
places = range(len(rows))

figure, axes = plt.subplots(figsize=(10, 0.23 * len(rows) + 1.3), layout="constrained")
if bandwidth := figures["rated_bandwidth"]:
    bounds = [1000 * row["bytes"] / bandwidth for row in rows]
    axes.scatter(bounds, places, marker="|", s=120, color="black", label=f"the rated {bandwidth / 1e12:.2f} TB/s")
for ours, label, fill in ((False, "fastest library call", "#d9822b"), (True, "fastest peer that we wrote", "none")):
    points = [(peer["ms"], place) for place in places for peer in fastest(rows[place], ours)]
    if points:
        times, heights = zip(*points, strict=True)
        axes.scatter(times, heights, s=50, facecolors=fill, edgecolors="#d9822b", label=label)
axes.scatter([row["ms"] for row in rows], places, color="#26609c", s=16, label="slabflow")
axes.set(xscale="log", ylim=(-1, len(rows)), xlabel=f"milliseconds, {figures['hardware']}; red where a peer is faster")
axes.xaxis.set_major_formatter("{x:g}")
axes.grid(axis="y", alpha=0.2)

names = axes.secondary_yaxis("right")
shown = [fastest(row, False) + fastest(row, True) for row in rows]
names.set_yticks(places, ["; ".join(peer["name"] for peer in peers) for peers in shown], fontsize=8)
axes.set_yticks(places, [row["name"] + ("" if row["right"] else " (WRONG)") for row in rows], fontsize=9)
for row, peers, tick in zip(rows, shown, axes.get_yticklabels(), strict=True):
    if any(peer["ms"] < row["ms"] for peer in peers):
        tick.set_color(LOSS)
axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=9, frameon=False)
figure.savefig(sys.argv[2], dpi=100)
