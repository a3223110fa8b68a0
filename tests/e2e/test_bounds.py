"""Memory, descriptors and threads stay within their limits, or the user is told which limit to change."""

import fcntl
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from program import EXECUTABLE, SANITIZED, slow_job

MIB = 1 << 20
measures_memory = pytest.mark.skipif(SANITIZED, reason="sanitizers take memory and addresses of their own")


def limited(which, amount):
    return {"preexec_fn": lambda: resource.setrlimit(which, (amount, amount))}


def many_outputs(names, shape, **options):
    job = {"inputs": {"a": {"formula": "index() % 251", "shape": shape, "dtype": "float32"}}}
    return job | {"outputs": {name: {"save": "a", **options} for name in names}}


@measures_memory
@pytest.mark.parametrize(
    "count, shape, ending, options",
    [
        (1000, [20, 30], "h5", {}),
        (300, [30, 40], "h5", {"compression": "gzip"}),
        (40, [700, 1000], "png", {}),
        (200, [20, 30], "txt", {}),
    ],
    ids=str,
)
def test_many_outputs_take_little_memory_and_few_descriptors(on_cpu, count, shape, ending, options):
    names = [f"{i}.{ending}" for i in range(count)]
    report = on_cpu.report(
        many_outputs(names, shape, **options), "--memory=16M", **limited(resource.RLIMIT_NOFILE, 100)
    )
    assert report["peak_bytes"]["resident"] < 80 * MIB and on_cpu.files() == sorted([*names, "job.yaml"])
    first, last = (on_cpu.folder / name for name in (names[0], names[-1]))
    if ending == "png":
        assert first.read_bytes() == last.read_bytes() and len(Image.open(last).getcolors(10**6)) > 100
    else:
        values = on_cpu.read(last.name)["a"] if ending == "h5" else np.loadtxt(last)
        assert np.array_equal(values.ravel(), np.arange(np.prod(shape)) % 251)


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"write": "mpi-io"}], ids=str)
def test_outputs_that_are_closed_between_writes_resume(on_cpu, options):
    job = slow_job(seconds=100)
    job["inputs"]["a"] |= {"formula": "index(0)", "shape": [4000, 20]}
    job["outputs"] = {f"{i}.h5": {"save": "b", **options} for i in range(12)}
    few = {"ranks": 2, "on_last_rank": "ulimit -n 100"}
    with on_cpu.start("run", on_cpu.job_file(job), "--backend=cpu", "--memory=12M", "--threads=1", **few) as process:
        assert any("running on" in line for line in process.stderr)
        process.send_signal(signal.SIGUSR1)
        time.sleep(0.5)
        (on_cpu.folder / "hurry").touch()
        assert "--resume continues" in process.communicate()[1]
    assert "resuming from" in on_cpu.run(job, "--resume", **few).stderr
    for name in job["outputs"]:
        assert np.array_equal(on_cpu.read(name)["b"], np.arange(4000 * 20).reshape(4000, 20) // 20)


def test_a_run_outlives_the_reader_of_its_log(on_cpu):
    job = on_cpu.job_file(slow_job(seconds=1))
    line = f"'{EXECUTABLE}' run {job} --backend=cpu --threads=1 2>&1 | head -1"
    assert on_cpu.command("-o", "pipefail", "-c", line, program="bash").stdout.startswith("slabflow: running on")
    assert np.array_equal(on_cpu.read("out.h5")["b"].ravel(), np.arange(4000 * 500))


def test_results_that_cannot_be_printed_are_a_failure(on_cpu):
    with open("/dev/full", "w") as full:
        assert "standard output" in on_cpu.run({"steps": {"one": 1}}, stdout=full, status=1).stderr


def test_a_run_that_waited_for_a_lock_looks_again_before_it_computes(on_cpu):
    folder = on_cpu.folder / ".out.h5.unfinished"
    folder.mkdir()
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with on_cpu.start("run", on_cpu.job_file(slow_job(seconds=0)), "--backend=cpu") as process:
            # The run opens the lock file once it has found no output.
            while (
                str(folder)
                not in subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True, text=True).stdout
            ):
                assert process.poll() is None
            (on_cpu.folder / "out.h5").write_text("the first run's")
            lock.close()
            said = process.communicate()[1]
    assert process.returncode == 2 and "out.h5 exists" in said and "running on" not in said
    assert sorted(os.listdir(on_cpu.folder)) == ["job.yaml", "out.h5"]


@measures_memory
@pytest.mark.parametrize("which", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["-v", "-d"])
def test_the_default_memory_heeds_ulimit(on_cpu, which):
    job = {"inputs": {"a": {"formula": "1", "shape": [2**27], "dtype": "float32"}}}
    job["steps"] = {
        "loop": {"op": "iterate", "state": {"u": "a"}, "next": {"u": "u + 1"}, "times": 2},
        "s": "sum(loop.u)",
    }
    assert on_cpu.report(job, **limited(which, 800 * MIB))["results"]["s"] == 3 * 2**27


@measures_memory
def test_more_threads_than_the_system_allows(on_cpu):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [20000, 20000]}}, "steps": {"s": "sum(a)"}}
    said = on_cpu.run(job, "--threads=4096", "--memory=1G", status=1, **limited(resource.RLIMIT_AS, 2500 * MIB)).stderr
    assert "threads" in said.splitlines()[-1] and "fewer --threads" in said


def masked(length, where="a > 0.5"):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [length]}}}
    return job | {"steps": {"kept": {"op": "take", "input": "a", "where": where}, "s": "sum(kept)"}}


@pytest.mark.parametrize("command", [["check"], ["run"], ["submit", "--dry-run"]], ids=str)
def test_a_mask_that_no_rank_could_hold_is_refused(on_cpu, command):
    said = on_cpu.command(*command, on_cpu.job_file(masked(10**13)), status=2).stderr
    assert said.startswith("job.yaml:") and "mask" in said and "'kept'" in said and "18.2 TiB" in said


@measures_memory
def test_a_mask_that_keeps_more_positions_than_a_rank_can_hold(on_cpu):
    said = on_cpu.run(masked(10**8, "a >= 0"), status=1, **limited(resource.RLIMIT_AS, 900 * MIB)).stderr
    assert "the 100000000 positions that the mask of 'kept' keeps" in said


@measures_memory
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_long_row_is_read_in_little_memory(on_cpu, encoding):
    thousand = ",".join(f"{i}.5" for i in range(1000))
    (on_cpu.folder / "row.csv").write_text(",".join([thousand] * 4000), encoding)
    job = {"inputs": {"a": "row.csv"}, "steps": {"wrong": "sum(a != index() % 1000 + 0.5)", "count": "size(a, 0)"}}
    report = on_cpu.report(job, "--memory=8M")
    assert report["results"] == {"wrong": 0, "count": 4_000_000} and report["peak_bytes"]["resident"] < 45 * MIB


@measures_memory
@pytest.mark.parametrize(
    "start, words", [(b"", "neither HDF5"), (b"0" * 40000, "without a separator")], ids=["zeros", "digits"]
)
def test_a_huge_file_with_no_lines_is_refused_at_once(on_cpu, start, words):
    with open(on_cpu.folder / "zeros.dat", "wb") as file:
        file.write(start)
        file.truncate(100 << 30)
    job = on_cpu.job_file({"inputs": {"a": "zeros.dat"}, "steps": {"s": "sum(a)"}})
    began = time.monotonic()
    assert words in on_cpu.command("check", job, status=2, **limited(resource.RLIMIT_AS, 300 * MIB)).stderr
    assert time.monotonic() - began < 5
