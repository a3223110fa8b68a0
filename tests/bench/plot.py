#!/usr/bin/env python3
"""Draws the figures of `kernels.py --json FILE`. Usage: plot.py FILE PICTURE"""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

figures = json.loads(Path(sys.argv[1]).read_text())
rows = [row for row in figures["rows"] if row["peers"] and not re.search(r"\^|0\.1%|10%", row["name"])][::-1]
places = range(len(rows))
fastest = [min(row["peers"].items(), key=lambda peer: peer[1]) for row in rows]

figure, axes = plt.subplots(figsize=(8, 0.27 * len(rows) + 1), layout="constrained")
axes.scatter([row["limit_ms"] for row in rows], places, marker="|", s=120, color="black", label="memory bandwidth")
axes.scatter([ms for _, ms in fastest], places, color="#d9822b", label="fastest peer")
axes.scatter([row["ms"] for row in rows], places, color="#26609c", s=18, label="slabflow")
for place, (name, ms) in zip(places, fastest, strict=True):
    axes.annotate(name, (ms, place), (7, -3), textcoords="offset points", fontsize=8)
axes.set(xscale="log", xlim=(0.15, 200), xlabel=f"milliseconds for 2²⁸ elements, {figures['hardware']}")
axes.set_yticks(places, [row["name"] for row in rows], fontsize=9)
axes.xaxis.set_major_formatter("{x:g}")
axes.grid(axis="y", alpha=0.2)
axes.legend(loc="upper right")
figure.savefig(sys.argv[2], dpi=100)
