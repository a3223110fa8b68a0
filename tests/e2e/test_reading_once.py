"""Jobs whose blocks cut across an input's chunks or files still read it once, by the kernel's count of bytes."""

import subprocess

import numpy as np
import pytest
import scipy.ndimage
from cases import assert_same_bits
from program import EXECUTABLE

FRAMES = np.random.default_rng(5).integers(0, 4000, (150, 120, 360), dtype="u2")
ALONG_FRAMES = {
    "mean": ({"op": "mean", "axes": [0]}, lambda a: a.mean(0).astype("f4")),
    "median": ({"op": "median", "axes": [0]}, lambda a: np.median(a, 0).astype("f4")),
    "transpose": ({"op": "transpose"}, lambda a: a.T),
    "window": ({"op": "maximum_filter", "size": [41, 1, 1]}, lambda a: scipy.ndimage.maximum_filter1d(a, 41, 0)),
}


def job_for(program, step):
    program.write("in.h5", {"a": FRAMES}, chunks=(1, 120, 360), compression="lzf")
    return {"inputs": {"a": "in.h5"}, "steps": {"b": {"input": "a", **step}}, "outputs": {"out.h5": "b"}}


def traced(program, job, calls, *arguments, ranks=1):
    """Runs the job, and gives these system calls of all its ranks."""
    if subprocess.run("strace true", shell=True, capture_output=True).returncode:
        pytest.skip("strace cannot run")
    # LeakSanitizer cannot work in a process that is traced.
    tracer = f'LSAN_OPTIONS=detect_leaks=0 exec strace -ff -y -s 0 -e trace={calls} -o trace "$@"'
    command = ["-c", tracer, "sh", EXECUTABLE, "run", program.job_file(job), "--backend", program.backend, *arguments]
    program.command(*command, program="sh", ranks=ranks)
    return [line for trace in program.folder.glob("trace.*") for line in trace.read_text().splitlines()]


@pytest.mark.parametrize(("ranks", "memory"), [(1, "4M"), (4, "4M"), (4, "256M")])
@pytest.mark.parametrize("name", ["mean", "median", "transpose"])
def test_chunks_are_decoded_once(on_cpu, name, ranks, memory):
    step, reference = ALONG_FRAMES[name]
    job = job_for(on_cpu, step)
    calls = traced(on_cpu, job, "read,pread64", f"--memory={memory}", "--threads=2", ranks=ranks)
    read = sum(int(call.split()[-1]) for call in calls if "/in.h5>" in call)
    assert 0.95 < read / (on_cpu.folder / "in.h5").stat().st_size < 1.05
    assert_same_bits(on_cpu.read("out.h5")["b"], reference(FRAMES))
    planned = on_cpu.plan(job, f"--memory={memory}", "--threads=2", f"--ranks={ranks}")["bytes"]["read"]
    assert planned == pytest.approx(FRAMES.nbytes, rel=0.02)


@pytest.mark.parametrize("ranks", [1, 4])
def test_the_mean_of_many_frames_needs_no_scratch(slabflow, ranks):
    frames = np.tile(FRAMES, (4, 1, 1))
    slabflow.write("in.h5", {"a": frames}, chunks=(1, 120, 360), compression="lzf")
    job = {"inputs": {"a": "in.h5"}, "steps": {"b": "mean(a, axis=0)"}, "outputs": {"out.h5": "b"}}
    moved = slabflow.report(job, "--memory=16M", "--threads=2", ranks=ranks)["bytes"]
    assert (moved["decode"], moved["spill"]) == (frames.nbytes, 0)
    assert_same_bits(slabflow.read("out.h5")["b"], frames.mean(0).astype("f4"))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("step", [{"op": "median", "axes": [0]}, {"op": "transpose"}, {"op": "sort", "axis": 0}])
def test_an_array_of_ten_times_the_memory_passes_through_scratch_once(on_cpu, step, ranks):
    frames = np.tile(FRAMES, (4, 1, 1))
    on_cpu.write("in.h5", {"a": frames}, chunks=(1, 120, 360), compression="lzf")
    job = {"inputs": {"a": "in.h5"}, "steps": {"b": {"input": "a", **step}}, "outputs": {"out.h5": "b"}}
    planned = on_cpu.plan(job, "--memory=5M", "--threads=2", f"--ranks={ranks}")["bytes"]
    moved = on_cpu.report(job, "--memory=5M", "--threads=2", ranks=ranks)["bytes"]
    assert moved["read"] == moved["decode"] == moved["spill"] == moved["reload"] == frames.nbytes
    assert (moved["exchange"] > frames.nbytes / 2) == (ranks > 1)
    assert planned == pytest.approx({key: moved[key] for key in planned}, rel=0.02)
    expected = {"median": np.median(frames, 0).astype("f4"), "transpose": frames.T, "sort": np.sort(frames, 0)}
    assert_same_bits(on_cpu.read("out.h5")["b"], expected[step["op"]])


@pytest.mark.parametrize("chained", [False, True])
def test_all_levels_of_a_pyramid_come_from_one_read(slabflow, chained):
    volume = np.random.default_rng(0).integers(0, 4000, (131, 150, 203), "u2")
    sources = {2: "a", 4: "by2", 8: "by4"}
    steps = {
        f"by{edge}": {"op": "bin", "input": sources[edge] if chained else "a", "factor": 2 if chained else edge}
        for edge in sources
    }
    job = slabflow.job_of({"a": volume}, steps)
    job["outputs"] = {"out.h5": ["by2", "by8"], "packed.h5": {"save": "by4", "chunks": [2, 4, 50]}}
    moved = slabflow.report(job, "--memory=3M", ranks=2)["bytes"]
    assert 0.9 * volume.nbytes < moved["read"] <= volume.nbytes and moved["spill"] == 0
    got = slabflow.read("out.h5") | slabflow.read("packed.h5")
    for edge in sources:
        z, y, x = (length // edge for length in volume.shape)
        cells = volume[: z * edge, : y * edge, : x * edge].reshape(z, edge, y, edge, x, edge)
        assert_same_bits(got[f"by{edge}"], cells.mean((1, 3, 5)).astype("f4"))


def test_check_explains_why_each_pass_ends(on_cpu):
    job = job_for(on_cpu, {"op": "median", "axes": [0]})
    job["steps"] |= {"flat": "b - mean(b)", "soft": {"op": "mean_filter", "input": "flat", "size": 3, "mode": "wrap"}}
    job["outputs"] = {"out.h5": "soft"}
    said = on_cpu.command("check", on_cpu.job_file(job), "--explain", "--memory=4M", "--backend=cpu").stdout
    passes = said.split("\npass ")[1:]
    assert "'a' is read in the order of its chunks" in passes[0] and "decodes 12.4 MiB, spills 12.4 MiB" in passes[0]
    assert "a reduction in 'flat' needs every block" in passes[1]
    assert "'flat' must be complete, since 'soft' wraps around" in passes[2]
    assert "'soft' goes to out.h5" in passes[3]


@pytest.mark.parametrize("name", ALONG_FRAMES)
def test_an_input_that_goes_through_scratch(slabflow, name):
    step, reference = ALONG_FRAMES[name]
    job = job_for(slabflow, step)
    assert slabflow.plan(job, "--memory=3M", "--ranks=3")["passes"][0]["keeps"] == ["a in scratch"]
    slabflow.run(job, "--memory=3M", ranks=3)
    assert_same_bits(slabflow.read("out.h5")["b"], reference(FRAMES))


def test_each_file_of_a_stack_is_opened_for_one_pass(on_cpu):
    for number, frame in enumerate(FRAMES):
        np.save(on_cpu.folder / f"frame{number}.npy", frame)
    job = {"inputs": {"a": "frame*.npy"}, "steps": {"b": {"op": "median", "input": "a", "axes": [0]}}}
    job["outputs"] = {"out.h5": "b"}
    in_one_block = sum("frame70.npy" in call for call in traced(on_cpu, job | {"steps": {"b": "a + 1"}}, "openat"))
    for trace in on_cpu.folder.glob("trace.*"):
        trace.unlink()
    calls = traced(on_cpu, job, "openat", "--memory=2M", "--force")
    assert 0 < sum("frame70.npy" in call for call in calls) <= in_one_block
    assert_same_bits(on_cpu.read("out.h5")["b"], np.median(FRAMES, 0).astype("f4"))


def test_without_room_for_scratch_the_input_is_read_again(on_cpu):
    step, reference = ALONG_FRAMES["median"]
    job = job_for(on_cpu, step)
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("no small disk can be mounted")
    (on_cpu.folder / "small").mkdir()
    mount = ["--mount", "sh", "-c", 'mount -t tmpfs -o size=1m none small && exec "$@"', "sh", EXECUTABLE]
    on_cpu.command(
        *mount, "run", on_cpu.job_file(job), "--backend=cpu", "--memory=4M", "--scratch=small", program="unshare"
    )
    assert_same_bits(on_cpu.read("out.h5")["b"], reference(FRAMES))


def test_check_names_the_memory_that_would_do(on_cpu):
    with open(on_cpu.folder / "a.raw", "wb") as file:
        file.truncate(4 * 300**3)
    job = {"inputs": {"a": {"file": "a.raw", "raw": "f4", "shape": [300, 300, 300]}}}
    job["steps"] = {"b": {"op": "mean_filter", "input": "a", "size": 81, "mode": "constant", "cval": 1}}
    job["outputs"] = {"out.h5": "b"}
    [warning] = on_cpu.plan(job, "--memory=16M", "--threads=2")["warnings"]
    *_, option, limit, _, _ = warning.split()
    assert "times what they need to" in warning and option == "--memory"
    enough = on_cpu.plan(job, option, limit, "--threads=2")
    assert (
        enough["warnings"] == []
        and enough["bytes"]["read"] <= 2 * on_cpu.plan(job, "--memory=256G", "--threads=2")["bytes"]["read"]
    )
