"""Kernels that are compiled at run time compile, for the oldest GPU and for Hopper. It needs no GPU."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import job_parts
from filter_cases import FILTERS, filter_cases
from program import BUILD
from reduction_cases import REDUCTIONS, reduction_cases

COMPILER = BUILD / "bin" / "compile_kernels"
COUNT = int(os.environ.get("SLABFLOW_KERNELS", 4))
pytestmark = pytest.mark.skipif(not COMPILER.exists(), reason="built without CUDA")


def compile_job(program, inputs, steps, capability, environment=None, under=(), may_end_with=None):
    """Gives the number of launches. No kernel runs, so results are all zero, and some operations then fail."""
    job = program.job_file(program.job_of(inputs, steps))
    launcher, *words = [*under, COMPILER, job, capability]
    settings = {"SLABFLOW_CACHE_DIR": os.environ.get("SLABFLOW_CACHE_DIR", "cache"), **(environment or {})}
    with program.start(*words, program=launcher, environment=settings) as process:
        launches, error = process.communicate()
    assert process.returncode == 0 or (may_end_with and may_end_with in error), error
    return int(launches)


@pytest.mark.parametrize("capability", [75, 90])
@pytest.mark.parametrize("family", [*FILTERS, *REDUCTIONS])
def test_random_steps(on_cpu, family, capability):
    cases = (filter_cases if family in FILTERS else reduction_cases)(family, capability, COUNT)
    ending = "every element is NaN" if family == "extreme" else None
    assert compile_job(on_cpu, *job_parts(cases), capability, may_end_with=ending) >= 1


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
@pytest.mark.parametrize(
    "step",
    [
        "where(a > 1, a // 3, log(a) ** a) + random(1) + index(0) % 7",
        {"op": "add", "input": ["a", "a"]},
        {"op": "dot", "input": ["a", "a"]},
        {"op": "refine", "input": "a", "tolerance": 1, "tag": "a > 0"},
        {"op": "median_filter", "input": "a", "size": 15},
        {"op": "cumsum", "input": "a", "axis": 0},
        {"op": "cumsum", "input": "a", "axis": 1},
        {"op": "sort", "input": "a"},
    ],
    ids=["formula", "add", "dot", "refine", "ranks", "columns", "rows", "sort"],
)
def test_other_steps(on_cpu, step, dtype):
    # Refinement also has kernels that are compiled ahead of time, and the first of them needs a GPU.
    ending = "(refine): the GPU failed to"
    assert compile_job(on_cpu, {"a": np.ones((40, 40), dtype)}, {"s": step}, 90, may_end_with=ending) >= 1


@pytest.mark.parametrize(("dtype", "capability"), [("bool", 90), ("int16", 75), ("float32", 90), ("float64", 75)])
def test_lookups_long_lines_and_accurate_differences(on_cpu, dtype, capability):
    inputs = {"a": np.ones((200, 9, 20), dtype), "line": np.ones((70_000, 2), dtype), "table": np.ones(3, dtype)}
    steps = {
        "frames": {"op": "take", "input": "a", "indices": [[1, 2]]},
        "looked_up": {"op": "take", "input": "table", "indices": "(a > 0) + 0"},
        "mean": "mean(a, axis=0, skip_nan=true) + max(a, axis=0)",
        "first": {"op": "argmin", "input": "a", "axis": 0},
        "down": {"op": "cumsum", "input": "line", "axis": 0},
        "flat": {"op": "reshape", "input": "line", "shape": [-1]},
        "along": {"op": "cumsum", "input": "flat"},
        "slope": {"op": "gradient", "input": "a", "axis": "all", "accuracy": 6},
        "curve": {"op": "laplace", "input": "a", "accuracy": 4},
    }
    assert compile_job(on_cpu, inputs, steps, capability) >= len(steps)


@pytest.mark.parametrize(("dtype", "capability"), [("uint8", 75), ("float32", 90), ("float64", 90)])
def test_fusions_and_long_windows(on_cpu, dtype, capability):
    loop = {
        "op": "iterate",
        "state": {"u": "a * 1.0", "t": 1.0},
        "steps": {"m": {"op": "median_filter", "input": "u", "size": 3}, "d": {"op": "dot", "input": ["m", "a"]}},
        "next": {"u": "u + t * m", "t": "d / max(m)"},
        "times": 20,
    }
    wide = {"op": "gaussian_filter", "input": "a", "sigma": 20}
    steps = {"loop": loop, "wide": wide, "low": {"op": "minimum_filter", "input": "a", "size": 50}}
    assert compile_job(on_cpu, {"a": np.ones((70, 200), dtype)}, steps, capability) >= 20


@pytest.mark.parametrize(("dtype", "capability"), [("uint8", 75), ("float32", 90)])
def test_groups_and_objects(on_cpu, dtype, capability):
    inputs = {"a": np.ones((20, 9, 40), dtype), "k": np.ones((20, 9, 40), "int32"), "month": np.ones(20, "int8")}
    steps = {
        "found": {"op": "label", "input": "a", "connectivity": 2, "wrap": True},
        "filled": {"op": "fill_holes", "input": "a"},
        "thick": {"op": "local_thickness", "input": "a"},
        "basins": {"op": "watershed", "input": "a", "markers": "k"},
        "table": {"op": "regionprops", "input": "k", "intensity": "a"},
        "means": {"op": "mean", "input": "a", "by": "k", "groups": 5},
        "usual": {"op": "mean", "input": "a", "by": "month", "axes": [0], "groups": 5},
        "eroded": {"op": "minimum_filter", "input": "a > 0", "footprint": "ball", "size": 3},
        "middle": {"op": "median_filter", "input": "a", "footprint": "ball", "size": 3},
    }
    assert compile_job(on_cpu, inputs, steps, capability) >= 3 * len(steps)


@pytest.mark.parametrize(("dtype", "capability"), [("float32", 90), ("float64", 75)])
def test_transforms_and_tomography(on_cpu, dtype, capability):
    inputs = {"a": np.ones((40, 11, 48), dtype), "w": np.ones((3, 3, 3), dtype), "k": np.ones((11, 48), "int32")}
    steps = {
        "points": {"op": "rfft", "input": "a"},
        "turned": "exp(points / conj(points))",
        "back": {"op": "irfft", "input": "turned", "axes": [2], "length": 49},
        "smooth": {"op": "convolve", "input": "a", "weights": "w", "method": "fft"},
        "moved": {"op": "shift", "input": "a", "shift": 0.5},
        "slanted": {"op": "rotate", "input": "a", "angle": 10, "order": 3},
        "even": {"op": "tomo.remove_stripes", "input": "a", "size": 3},
        "slices": {"op": "tomo.fbp", "input": "a", "angles": list(range(40))},
        "rings": {"op": "mean", "input": "a", "by": "k", "axes": [1, 2], "groups": 5},
    }
    assert compile_job(on_cpu, inputs, steps, capability) >= len(steps)


def test_the_kernels_of_a_pipeline_are_known_before_it_runs(on_cpu):
    steps = {
        "clean": {"op": "median_filter", "input": "-log(a / max(a))", "size": [1, 5, 5]},
        "smooth": {"op": "gaussian_filter", "input": "clean", "sigma": 2},
        "edges": {"op": "sobel", "input": "smooth / std(smooth)"},
        "energy": {"op": "dot", "input": ["edges", "edges"]},
    }
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones((20, 100, 128), "u2")}, steps, ["energy"]))
    result = on_cpu.command(job, 90, program=COMPILER, environment={"SLABFLOW_CACHE_DIR": "cache"})
    assert int(result.stdout) >= 6
    assert "not compiled ahead" not in result.stderr


def test_the_cache_is_used_and_a_damaged_entry_is_rebuilt(on_cpu, monkeypatch):
    monkeypatch.setenv("SLABFLOW_CACHE_DIR", "cache")
    job = ({"a": np.ones(9)}, {"s": "a + 1"}, 90)
    compile_job(on_cpu, *job)
    (entry,) = (on_cpu.folder / "cache").iterdir()
    whole, written = entry.read_bytes(), entry.stat().st_mtime_ns
    compile_job(on_cpu, *job)
    assert entry.stat().st_mtime_ns == written
    entry.write_bytes(whole[:-9])
    compile_job(on_cpu, *job)
    assert entry.read_bytes() == whole


def test_an_entry_that_cannot_be_read_is_compiled_again(on_cpu):
    """A folder opens and then fails to be read, as a file does that has gone stale on NFS."""
    job = ({"a": np.ones(9)}, {"s": "a + 1"}, 90, {"SLABFLOW_CACHE_DIR": "cache"})
    compile_job(on_cpu, *job)
    (entry,) = (on_cpu.folder / "cache").iterdir()
    entry.unlink()
    entry.mkdir()
    assert compile_job(on_cpu, *job) == 1


def test_a_toolkit_that_only_cuda_home_names(on_cpu):
    prefix = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
    library = next(prefix.glob("lib*/libnvrtc.so.*"), None)
    if library is None or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("the toolkit cannot be moved")
    # The nvcc on the path may be a wrapper beside links to the toolkit, and such links would not survive the move.
    home = library.resolve().parents[1]
    (on_cpu.folder / "moved").mkdir()
    move = f'mount --bind "{home}" moved && mount -t tmpfs none "{home}" && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", move, "sh"]
    job = ({"a": np.ones(9)}, {"s": "a + 1"}, 90)
    # The other folders stay, since a cluster's modules may provide libraries that the program needs.
    folders = [
        each for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if not any(Path(each).glob("libnvrtc*"))
    ]
    settings = {"SLABFLOW_CACHE_DIR": "cache", "LD_LIBRARY_PATH": ":".join(folders), "CUDA_HOME": "nowhere"}
    with pytest.raises(AssertionError, match="cannot load libnvrtc"):
        compile_job(on_cpu, *job, settings, under)
    assert compile_job(on_cpu, *job, settings | {"CUDA_HOME": str(on_cpu.folder / "moved")}, under) == 1
