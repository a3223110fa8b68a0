#!/usr/bin/env python3
"""Scaling studies on one machine, the cost of checkpoints, and a model of the heat job on many GPUs."""

import argparse
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SLABFLOW_BUILD", ROOT / "build")) / "bin" / "slabflow"
HEAT = ROOT / "jobs" / "heat.yaml"
MEDIAN = """
params: {frames: 256}
inputs: {noise: {formula: random(1), shape: [frames, 2048, 2048]}}
steps: {smooth: {op: median_filter, input: noise, size: [1, 5, 5]}, total: sum(smooth)}
"""


def printed(*words: object, folder: Path) -> Any:
    return json.loads(subprocess.check_output([PROGRAM, *map(str, words), "--json"], cwd=folder))


def heat_with(rounds: int, folder: Path) -> Path:
    """The heat job with a fixed number of rounds, and nothing saved."""
    text = HEAT.read_text().replace("times: 100_000", f"times: {rounds}").replace("calm: 0.01", "calm: 0")
    (folder / "heat.yaml").write_text(text[: text.index("outputs:")])
    return folder / "heat.yaml"


def studies(folder: Path, out: Path, frames: int) -> None:
    (folder / "median.yaml").write_text(MEDIAN)
    for name, *words in [
        ("median", "median.yaml", "--backend=cpu", "--threads=1", f"--set=frames={frames}", "--ranks=1,2,4,8"),
        (
            "shared-gpu",
            ROOT / "cluster" / "studies" / "strong.yaml",
            "--backend=cuda",
            "--set=rounds=50",
            "--ranks=1,2,4",
        ),
    ]:
        subprocess.run([PROGRAM, "scale", *map(str, words), "--out", out / name], cwd=folder, check=True)


def checkpoint_cost(folder: Path, edge: int) -> None:
    """Checkpoints are taken often, so that the time of one stands out."""
    command = ["run", heat_with(6000, folder), "--backend=cuda", f"--set=edge={edge}", "--quiet"]
    printed(*command[:3], "--set=edge=256", "--quiet", folder=folder)
    without = printed(*command, folder=folder)
    interval = without["seconds"]["total"] / 4.5
    with_four = printed(*command, f"--checkpoint-every={interval}", folder=folder)
    assert with_four["results"] == without["results"]
    each = (with_four["seconds"]["total"] - without["seconds"]["total"]) / 4
    print(f"a round takes {without['seconds']['total'] / 6:.3f} ms on {edge}^2 elements")
    print(f"a checkpoint of {4 * edge**2 / 2**30:g} GiB takes {each:.2f} s, which is {each / 6:.2f}% of 600 s")


def model(folder: Path, round_ms: float, edge: int = 131072) -> None:
    """Halos cross the bus twice and the network once for each sweep, while the interior is computed."""
    bus, network, message, reduction_step, launches = 39e9, 12.5e9, 30e-6, 5e-6, 50e-6
    print(
        "| GPUs | Split | GiB on each | Halo, KiB | Compute, ms | Exchange, ms | Round, ms | Efficiency |\n"
        + "|---" * 8
        + "|"
    )
    for ranks in (8, 16, 32, 64, 128, 256, 512, 1024):
        plan = printed(
            "check", HEAT, "--backend=cuda", "--memory=64G", f"--ranks={ranks}", f"--set=edge={edge}", folder=folder
        )
        *_, single, deep = (each for each in plan["passes"] if each["rounds"] > 1)
        split = deep["split"]
        # `rounds` counts the sweeps of a pass over all 100,000 rounds, of which every tenth is tested.
        sweeps = (single["rounds"] + deep["rounds"]) / 100_000
        part = [math.ceil(edge / pieces) for pieces in split]
        halo = sum(2 * 4 * math.prod(part) / length for length, pieces in zip(part, split, strict=True) if pieces > 1)
        compute = round_ms * 1e-3 * math.prod(part) / 16384**2
        exchange = sweeps * message + 2 * halo / bus + halo / network
        total = max(compute, exchange) + sweeps * launches + 4 / 10 * reduction_step * math.log2(ranks)
        cells = [ranks, "×".join(map(str, split)), f"{plan['peak_bytes']['device'] / 2**30:.1f}", f"{halo / 1024:.0f}"]
        cells += [f"{1e3 * seconds:.3f}" for seconds in (compute, exchange, total)] + [f"{compute / total:.0%}"]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="scaling", help="for the studies")
    parser.add_argument("--model", type=float, metavar="MS", help="only print the model, from this time of a round")
    parser.add_argument("--frames", type=int, default=256, help="of 2048 x 2048, for the study on the CPU")
    parser.add_argument("--edge", type=int, default=16384, help="of the array whose checkpoints are timed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.model:
            model(Path(scratch), arguments.model)
        else:
            studies(Path(scratch), arguments.out.absolute(), arguments.frames)
            checkpoint_cost(Path(scratch), arguments.edge)
