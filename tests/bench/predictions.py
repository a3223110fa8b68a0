#!/usr/bin/env python3
"""Probes this machine, and sets the predicted time of the benchmarks' jobs beside the time that they take."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SLABFLOW_BUILD", ROOT / "build")) / "bin" / "slabflow"
Job = dict[str, Any]


def example(path: str, **params: object) -> Job:
    job: Job = yaml.safe_load((ROOT / path).read_text())
    return {**job, "params": job["params"] | params}


def jobs(frames: int, on_gpu: bool) -> Iterator[tuple[str, Job, list[str]]]:
    """Each with its further arguments. Those without a name only make files for the others."""
    noise = "100 + 50 * sin(index(2) / 99) + 30 * random(1) * random(2)"
    counts = {"a": {"formula": noise, "shape": [frames, 2048, 2048], "dtype": "uint16"}}
    packing = {"save": "a", "compression": "gzip", "chunks": [1, 512, 512]}
    yield "write a stack", {"inputs": counts, "outputs": {"plain.h5": "a"}}, []
    steps = {"b": {"op": "mean_filter", "input": "-log(a / 4000)", "size": 3}, "c": {"op": "dot", "input": ["b", "b"]}}
    filtering = {"inputs": {"a": "plain.h5:/a"}, "steps": steps}
    yield "formula, 3×3×3 mean and dot", filtering, []
    yield "the same, saved", {**filtering, "outputs": {"out.h5": "b"}}, []
    yield "write gzip level 4", {"inputs": counts, "outputs": {"packed.h5": {**packing, "level": 4}}}, []
    yield "write gzip level 2", {"inputs": counts, "outputs": {"out.h5": packing}}, []
    yield "write Zarr", {"inputs": counts, "outputs": {"out.zarr": "a"}}, []
    packed = {"a": "packed.h5:/a"}
    yield "read gzip on one thread", {"inputs": packed, "steps": {"c": "sum(a)"}}, ["--threads=1"]
    median = {"b": {"op": "median", "input": "a", "axes": [0]}, "c": "sum(b)"}
    yield "median along gzip frames", {"inputs": packed, "steps": median}, [f"--memory={max(2 * frames, 32)}M"]
    made = {"a": {"formula": "random(1)", "shape": [frames * (128 if on_gpu else 1), 2048, 2048]}}
    median = {"b": {"op": "median_filter", "input": "a", "size": [1, 5, 5]}, "c": "sum(b)"}
    yield "5×5 median", {"inputs": made, "steps": median}, []
    heat = example("jobs/heat.yaml", edge=32 * frames, calm=0)
    heat["steps"]["heat"]["times"] = 6000 if on_gpu else 600
    yield "heat.yaml", {**heat, "outputs": {}}, []
    yield (
        "strong.yaml",
        example("cluster/studies/strong.yaml", planes=4 * frames if on_gpu else frames, rounds=300 if on_gpu else 50),
        [],
    )
    edge = 2048 if on_gpu else 512
    yield "", example("jobs/make_scan.yaml", angles=edge * 7 // 8, rows=max(frames // 2, 4), columns=edge), []
    yield "reconstruct.yaml", example("jobs/reconstruct.yaml", group="/"), []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--folder", default=".", help="on the storage to measure")
    parser.add_argument("--machine", type=Path, help="a file of slabflow probe, in place of a new probe")
    parser.add_argument("--shrink", type=int, default=1, help="divides the work, and the time of the probe")
    options = parser.parse_args()
    on_gpu = options.backend == "cuda"
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        machine = (options.machine or folder / "machine.json").absolute()

        def slabflow(*words: object) -> str:
            command = [str(word) for word in (PROGRAM, *words, f"--backend={options.backend}")]
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        def seconds_from_the_disk(more: list[str]) -> float:
            for path in folder.glob("*.h5"):
                with path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            return float(
                json.loads(slabflow("run", "job.yaml", "--json", "--quiet", "--force", *more))["seconds"]["total"]
            )

        if not options.machine:
            print(slabflow("probe", f"--seconds={max(60 // options.shrink, 1)}"))
        print("| Job | Seconds | Predicted | Off by | Bound by |\n" + "|---" * 5 + "|")
        for title, job, more in jobs(max((512 if on_gpu else 128) // options.shrink, 4), on_gpu):
            (folder / "job.yaml").write_text(json.dumps(job))
            plan = json.loads(slabflow("check", "job.yaml", "--json", "--force", f"--machine={machine}", *more))
            # On a GPU, the first run compiles the kernels.
            seconds = [seconds_from_the_disk(more) for _ in range(2 if on_gpu and "steps" in job else 1)][-1]
            (folder / "out.h5").unlink(missing_ok=True)
            predicted = plan["predicted_seconds"]["total"]
            bound = max(plan["passes"], key=lambda each: each["predicted_seconds"])["bound"]
            if title:
                print(
                    f"| {title} | {seconds:.2f} | {predicted:.2f} | {predicted / seconds - 1:+.0%} | {bound} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
