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
    tracer = f'exec strace -ff -y -s 0 -e trace={calls} -o trace "$@"'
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
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (300, 300, 300)})
        file.truncate(file.tell() + 4 * 300**3)
    (on_cpu.folder / "a.raw").rename(on_cpu.folder / "a.npy")
    job = {"inputs": {"a": "a.npy"}, "steps": {"b": {"op": "gaussian_filter", "input": "a", "sigma": 10}}}
    job["outputs"] = {"out.h5": "b"}
    [warning] = on_cpu.plan(job, "--memory=16M", "--threads=2")["warnings"]
    *_, option, limit, _, _ = warning.split()
    assert "times what they need to" in warning and option == "--memory"
    enough = on_cpu.plan(job, option, limit, "--threads=2")
    assert (
        enough["warnings"] == []
        and enough["bytes"]["read"] <= 2 * on_cpu.plan(job, "--memory=256G", "--threads=2")["bytes"]["read"]
    )
