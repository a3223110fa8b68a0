#!/usr/bin/env python3
"""Runs the example of every operation at two sizes, ten times apart, and fails if its time grows far faster."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

PROGRAM = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build")) / "bin" / "slabflow"
Job = dict[str, Any]
# Sorting and transforms add a logarithm to the factor of ten, and leaving the cache adds more.
MOST_GROWTH = 30
# Shorter times say more about the machine's noise than about the operation.
LEAST_SECONDS = 0.01


@dataclass(frozen=True)
class Setting:
    title: str
    height: int
    width: int
    more_axes: tuple[int, ...] = ()
    is_tight: bool = False

    def depth(self, elements: int) -> int:
        return max(elements // (self.height * self.width * 2 ** len(self.more_axes)), 8)


SETTINGS = [
    Setting("Ample memory", 128, 128),
    Setting("Little memory", 128, 128, is_tight=True),
    Setting("Thin", 10, 9),
    Setting("Six axes", 32, 32, (2, 2, 2)),
]


def reference() -> tuple[Job, dict[str, Job]]:
    """Gives the job that makes the arrays for the examples, and the examples by operation."""
    page = subprocess.check_output([PROGRAM, "ops", "--markdown"], text=True)
    job = yaml.safe_load(re.findall(r"^# examples\.yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[0])
    steps = [yaml.safe_load(step) for step in re.findall(r"^Example: `(.+)`$", page, re.MULTILINE)]
    return job, {step["op"]: step for step in steps}


def with_more_axes(step: Job, count: int) -> Job:
    """Options that list a value for each of three axes give the new axes that of the first."""
    longer = dict(step)
    for name, value in step.items():
        if isinstance(value, list) and len(value) == 3 and not isinstance(value[0], list):
            longer[name] = value + (list(range(3, 3 + count)) if name == "axes" else value[:1] * count)
    return longer


class Arrays:
    """The examples' arrays at one size, in a file."""

    def __init__(self, maker: Job, setting: Setting, depth: int, folder: Path, backend: str) -> None:
        self.setting, self.folder, self.backend = setting, folder, backend
        self.params = {"depth": depth, "height": setting.height, "width": setting.width}
        inputs = {
            name: array | {"shape": array["shape"] + list(setting.more_axes) * (len(array["shape"]) == 3)}
            for name, array in maker["inputs"].items()
        }
        file = f"{setting.title} {depth}.h5"
        self.inputs = {name: f"{file}:/{name}" for name in inputs}
        self.run({"inputs": inputs, "outputs": {file: list(inputs)}}).check_returncode()

    def run(self, job: Job, *arguments: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "job.yaml").write_text(json.dumps({"params": self.params, **job}))
        command = [str(PROGRAM), "run", "job.yaml", "--json", "--force", f"--backend={self.backend}", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def seconds(self, step: Job) -> float | None:
        """Gives None if the operation does not take such a shape."""
        job = {"inputs": self.inputs, "steps": {"it": with_more_axes(step, len(self.setting.more_axes))}}
        job["outputs"] = {"it.h5": "it"}
        for megabytes in (2, 4, 8, 16, 32, 64) if self.setting.is_tight else (4096,):
            ran = self.run(job, f"--memory={megabytes}M", "--threads=1")
            if "too little" not in ran.stderr:
                break
        if ran.returncode == 2 and self.setting.more_axes:
            return None
        if ran.returncode != 0:
            raise SystemExit(f"{step}: {ran.stderr}")
        return float(json.loads(ran.stdout)["seconds"]["total"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--elements", type=int, default=2**19, help="of the smaller arrays")
    parser.add_argument("--only", default="", help="a regular expression for the operations")
    parser.add_argument("--folder", default="/dev/shm", help="for the arrays")
    options = parser.parse_args()
    maker, examples = reference()
    steep = []
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        pairs = [
            [
                Arrays(maker, setting, times * setting.depth(options.elements), Path(name), options.backend)
                for times in (1, 10)
            ]
            for setting in SETTINGS
        ]
        print("| Seconds, and growth |", " | ".join(setting.title for setting in SETTINGS), "|\n" + "|---" * 5 + "|")
        for op, step in examples.items():
            if not re.search(options.only, op):
                continue
            cells = []
            for setting, pair in zip(SETTINGS, pairs, strict=True):
                # On a GPU, the first run compiles the kernels.
                small, large = (
                    [arrays.seconds(step) for _ in range(1 + (options.backend == "cuda"))][-1] for arrays in pair
                )
                cells.append(f"{large:.3f}, {large / small:.0f}×" if small and large else "refused")
                if small and large and large > MOST_GROWTH * max(small, LEAST_SECONDS):
                    steep.append(f"{op} ({setting.title.lower()})")
            print(f"| {op} |", " | ".join(cells), "|", flush=True)
    if steep:
        raise SystemExit(f"ten times the work took over {MOST_GROWTH} times as long: {', '.join(steep)}")


if __name__ == "__main__":
    main()
