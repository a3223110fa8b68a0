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
NOISE = {"formula": "random(1)", "shape": ["frames", 2048, 2048]}
SCAN = {
    "noise": {"formula": "random(1)", "shape": [450, "frames", 512]},
    "angles": {"formula": "index() * 0.4", "shape": [450]},
}
# Each with its inputs, its step, the result that is summed, and the share of the frames that it takes.
CPU_STUDIES = {
    "median": ({"noise": NOISE}, {"op": "median_filter", "input": "noise", "size": [1, 5, 5]}, "it", 1),
    "label": ({"noise": NOISE}, {"op": "label", "input": "noise < 0.1"}, "it.labels", 4),
    "fft": ({"noise": NOISE}, {"op": "rfft", "input": "noise"}, "real(it)", 2),
    "fbp": (SCAN, {"op": "tomo.fbp", "input": "noise", "angles": "angles"}, "it", 4),
}


def printed(*words: object, folder: Path) -> Any:
    return json.loads(subprocess.check_output([PROGRAM, *map(str, words), "--json"], cwd=folder))


def heat_with(rounds: int, folder: Path) -> Path:
    """The heat job with a fixed number of rounds, and nothing saved."""
    text = HEAT.read_text().replace("times: 100_000", f"times: {rounds}").replace("calm: 0.01", "calm: 0")
    (folder / "heat.yaml").write_text(text[: text.index("outputs:")])
    return folder / "heat.yaml"


def studies(folder: Path, out: Path, frames: int, ranks: str, backend: str) -> None:
    def study(name: str, *words: object) -> None:
        print(name, flush=True)
        subprocess.run([PROGRAM, "scale", *map(str, words), "--repeat=1", "--out", out / name], cwd=folder, check=True)

    for name, (inputs, step, result, share) in CPU_STUDIES.items():
        job = {
            "params": {"frames": frames // share},
            "inputs": inputs,
            "steps": {"it": step, "total": f"sum({result})"},
        }
        (folder / f"{name}.yaml").write_text(json.dumps(job))
        study(name, f"{name}.yaml", "--backend=cpu", "--threads=1", f"--ranks={ranks}")
        # Threads exchange nothing, so their time shows what sharing the machine's memory costs.
        threads = ranks.split(",")[-1]
        seconds = printed("run", f"{name}.yaml", "--backend=cpu", f"--threads={threads}", "--quiet", folder=folder)[
            "seconds"
        ]
        print(f"one rank with {threads} threads takes {seconds['total']:.2f} s", flush=True)
    if backend == "cuda":
        strong = ROOT / "cluster" / "studies" / "strong.yaml"
        study("shared-gpu", strong, "--backend=cuda", "--set=rounds=50", "--ranks=1,2,4")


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


def model(folder: Path, machine: str) -> None:
    """Of the heat job, whose 100,000 rounds are tested every tenth."""

    def plan(ranks: int, edge: int) -> Any:
        return printed("check", HEAT, f"--machine={machine}", f"--ranks={ranks}", f"--set=edge={edge}", folder=folder)

    def round_ms(of: Any) -> float:
        return sum(float(each["predicted_seconds"]) for each in of["passes"] if each["rounds"] > 1) / 100

    alone = round_ms(plan(1, 16384))
    print("| GPUs | Split of 131072² | ms for a round | Efficiency | With 16384² on each, ms | Efficiency |")
    print("|---" * 6 + "|")
    for ranks in (4, 16, 64, 256, 1024):
        strong, weak = plan(ranks, 131072), round_ms(plan(ranks, 16384 * math.isqrt(ranks)))
        cells = [ranks, "×".join(map(str, strong["passes"][0]["split"])), f"{round_ms(strong):.3f}"]
        cells += [f"{alone * 64 / ranks / round_ms(strong):.0%}", f"{weak:.3f}", f"{alone / weak:.0%}"]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="scaling", help="for the studies")
    parser.add_argument("--model", metavar="MACHINE", help="only print what check predicts for this machine")
    parser.add_argument("--frames", type=int, default=256, help="of 2048 x 2048, for the study on the CPU")
    parser.add_argument("--edge", type=int, default=16384, help="of the array whose checkpoints are timed")
    parser.add_argument("--ranks", default="1,2,4,8", help="for the studies on the CPU")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu leaves out what needs a GPU")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.model:
            model(Path(scratch), arguments.model)
        else:
            studies(Path(scratch), arguments.out.absolute(), arguments.frames, arguments.ranks, arguments.backend)
            if arguments.backend == "cuda":
                checkpoint_cost(Path(scratch), arguments.edge)
