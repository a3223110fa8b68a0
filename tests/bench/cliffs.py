#!/usr/bin/env python3
"""Times jobs that cut across their files or their memory, each beside its easy twin, and checks that both agree."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

BUILD = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build"))
Job = dict[str, Any]


@dataclass(frozen=True)
class Cliff:
    name: str
    hard: Callable[[], Job]
    memory: str | None = None
    easy: Callable[[], Job] | None = None  # if it is not the same job in the default memory


def frame(number: int, shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(number).integers(1000, 1064, shape).astype("f4")


@cache
def compressed(count: int, *shape: int) -> str:
    """Frames of float32 noise, a chunk each, with shuffle and gzip."""

    def chunk(number: int) -> bytes:
        return zlib.compress(frame(number, shape).view("u1").reshape(-1, 4).T.tobytes(), 1)

    name = f"frames_{count}.h5"
    with h5py.File(name, "w") as file, ThreadPoolExecutor() as pool:
        data = file.create_dataset("a", (count, *shape), "f4", chunks=(1, *shape), compression="gzip", shuffle=True)
        for number, stored in enumerate(pool.map(chunk, range(count))):
            data.id.write_direct_chunk((number, 0, 0), stored)
    return name


@cache
def plain(dtype: str, *shape: int) -> str:
    name = f"plain_{dtype}_{shape[0]}.npy"
    np.save(name, np.random.default_rng(0).integers(0, 255, shape, "u1").astype(dtype))
    return name


def small_files() -> str:
    for number in range(0 if Path("small_0.npy").exists() else 10_000):
        np.save(f"small_{number}.npy", frame(number, (64, 64)))
    return "small_*.npy"


def one_step(make_input: Callable[[], str], op: str, **options: Any) -> Callable[[], Job]:
    return lambda: {"inputs": {"a": make_input()}, "steps": {"b": {"op": op, "input": "a", **options}}}


def chain(length: int) -> Job:
    steps = {f"s{i + 1}": f"s{i} - 0.5 * mean(s{i})" for i in range(length)}
    return {"inputs": {"s0": plain("f4", 2048, 2048)}, "steps": steps | {"b": f"s{length}"}}


def pyramid(*factors: int) -> Job:
    steps = {f"by{factor}": {"op": "bin", "input": "a", "factor": factor} for factor in factors}
    return {"inputs": {"a": plain("f4", 512, 512, 512)}, "steps": steps}


def cliffs(with_large: bool) -> Iterator[Cliff]:
    frames = partial(compressed, 600, 120, 360)
    yield Cliff("mean along 600x120x360, gzip", one_step(frames, "mean", axes=0), "16M")
    yield Cliff("median along it", one_step(frames, "median", axes=0), "16M")
    if with_large:
        yield Cliff("median along 4 GiB, gzip", one_step(partial(compressed, 1024, 1024, 1024), "median", axes=0), "1G")
    yield Cliff("median along 10,000 files", one_step(small_files, "median", axes=0), "16M")
    large_frames = partial(compressed, 32, 2048, 2048)
    yield Cliff("Gaussian 1 on 32x2048x2048, gzip", one_step(large_frames, "gaussian_filter", sigma=1), "256M")
    cube = partial(plain, "f4", 300, 300, 300)
    yield Cliff("Gaussian 10 on 300x300x300", one_step(cube, "gaussian_filter", sigma=10), "16M")
    yield Cliff("transpose of 512x512x512", one_step(partial(plain, "f4", 512, 512, 512), "transpose"), "51M")
    yield Cliff("250 steps with a mean; 25", partial(chain, 250), easy=partial(chain, 25))
    for dtype in ("u1", "f4"):
        yield Cliff(
            f"median 5x5 of {dtype} colours; of planes",
            one_step(partial(plain, dtype, 4096, 4096, 3), "median_filter", size=[5, 5, 1]),
            easy=one_step(partial(plain, dtype, 3, 4096, 4096), "median_filter", size=[1, 5, 5]),
        )
    yield Cliff("three levels of bin; one", partial(pyramid, 2, 4, 8), "16M", partial(pyramid, 2))


def run(job: Job, memory: str | None, options: argparse.Namespace) -> dict[str, Any]:
    """Gives the report of the fastest of some runs."""
    saved = ["b"] if "b" in job["steps"] else list(job["steps"])
    Path("job.yaml").write_text(json.dumps(job | {"outputs": {"out.h5": saved}}))
    command = [str(BUILD / "bin" / "slabflow"), "run", "job.yaml", "--json", "--force", "--quiet"]
    command += [f"--backend={options.backend}", *([f"--memory={memory}"] if memory else [])]
    reports = [json.loads(subprocess.check_output(command)) for _ in range(options.repeat)]
    return dict(min(reports, key=lambda report: report["seconds"]["total"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="times only the jobs whose name matches")
    parser.add_argument("--large", action="store_true", help="also times a stack of 4 GiB")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--folder", help="for the inputs, the outputs and scratch")
    options = parser.parse_args()
    agree = True
    print(f"{'job':<38}{'memory':>7}{'s':>8}{'twin, s':>9}{'ratio':>7}{'read, MiB':>11}{'spilled':>9}")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chdir(folder)
        for cliff in cliffs(options.large):
            if not re.search(options.only, cliff.name):
                continue
            hard = run(cliff.hard(), cliff.memory, options)
            easy = run((cliff.easy or cliff.hard)(), None, options)
            differs = cliff.easy is None and hard["checksums"] != easy["checksums"]
            agree = agree and not differs
            seconds, twin = hard["seconds"]["total"], easy["seconds"]["total"]
            read, spilled = (hard["bytes"].get(key, 0) >> 20 for key in ("read", "spill"))
            print(
                f"{cliff.name:<38}{cliff.memory or '':>7}{seconds:>8.2f}{twin:>9.2f}{seconds / twin:>7.1f}{read:>11}"
                f"{spilled:>9}{'  OTHER BITS' if differs else ''}",
                flush=True,
            )
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
