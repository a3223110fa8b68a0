"""Runs that are stopped or killed go on to the same bits."""

import contextlib
import os
import random
import shutil
import signal
import time

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from program import ranks_of, slow_job

# Every kind of progress: sums, rounds of a percentile, tables, a take, nested loops, records, and each way to write.
EVERYTHING = """
inputs: {a: 'in.h5:/a', key: 'in.h5:/key'}
steps:
  smooth: {op: median_filter, input: a, size: 5, mode: wrap}
  level: {op: percentile, input: smooth, q: 99}
  mesh: {op: refine, input: smooth, tolerance: 2 * std(smooth), root: 16}
  peaks: {op: find_peaks, input: a, threshold: level}
  some: {op: take, input: smooth, where: key > 0}
  profile: {op: mean, input: some, axes: [1]}
  outer:
    op: iterate
    state: {u: mesh.image, n: 0}
    steps:
      inner: {op: iterate, state: {v: u}, steps: {c: {op: laplace, input: v}}, next: {v: v + 0.1 * c}, times: 7}
    next: {u: inner.v - mean(inner.v) + smooth, n: n + 1}
    times: 4
    record: {frames: {value: inner.v, every: 2}, top: max(u)}
  calm:
    op: iterate
    state: {w: outer.u, k: 1}
    next: {w: w / 2, k: k + 1}
    times: 99
    until: k == 5
    record: {halves: {value: w, every: 2}}
  last: {op: gaussian_filter, input: outer.u, sigma: 3}
  energy: {op: dot, input: [last, a]}
outputs:
  plain.h5: [smooth, mesh, energy, profile, outer.frames, outer.top, calm.halves]
  packed.h5: {save: [smooth, last, some], compression: gzip, chunks: [16, 64], copy: 'in.h5:/key'}
  movie.h5: {save: outer.frames, compression: gzip, chunks: [1, 64, 500]}
  peaks.csv: peaks
  last.npy: last
  mesh.png: mesh
  mesh.vtkhdf: mesh
"""


# Keyed state of each kind, and the loops of a watershed.
OBJECTS = """
inputs: {a: 'in.h5:/a', key: 'in.h5:/key'}
steps:
  smooth: {op: mean_filter, input: a, size: 5}
  solid: {op: fill_holes, input: smooth > 0}
  depth: {op: distance_transform, input: solid}
  seeds: {op: label, input: depth > 2}
  basins: {op: watershed, input: -depth, markers: seeds.labels, mask: solid}
  table: {op: regionprops, input: basins, intensity: a}
  middle: {op: median, input: a, by: basins - 1}
  halves: {op: mean, input: a, axes: [0], by: key > 0}
outputs:
  plain.h5: [seeds, basins, middle, halves]
  measures.csv: table
  labels.png: {save: [a, basins], labels: true}
"""


# Redistributions between the axes of a transform, and each way to write a store.
TRANSFORMS = """
inputs: {a: 'in.h5:/a', key: 'in.h5:/key'}
steps:
  waves: {op: rfft, input: a}
  calm: {op: irfft, input: waves / (1 + abs(waves))}
  turned: {op: rotate, input: calm, angle: 20, order: 3}
  blurred: {op: convolve, input: turned, weights: [[1, 2, 3], [4, 5, 6]], method: fft}
  fading: {op: iterate, state: {u: blurred}, next: {u: u / 2}, times: 3, record: {frames: u}}
outputs:
  plain.zarr: {save: [waves, turned], chunks: [20, 100], shards: [40, 200]}
  movie.zarr: {save: fading.frames, chunks: [1, 50, 500]}
  levels.ome.zarr: {save: blurred, chunks: [64, 64], levels: 3}
  plain.nc: {save: calm, spacing: 2}
  last.tif: {save: fading.u, compression: gzip}
"""


def chunks_in(store):
    files = sorted(path for path in store.rglob("*") if path.is_file() and path.name != "zarr.json")
    return {str(path.relative_to(store)): np.fromfile(path, "u1") for path in files}


def contents(program, folder="."):
    files = {}
    for path in sorted((program.folder / folder).glob("[plm]*")):
        if path.is_dir():
            files[path.name] = chunks_in(path)
        else:
            files[path.name] = program.read(path) if h5py.is_hdf5(path) else {"": np.fromfile(path, "u1")}
    return files


def assert_same_outputs(program, expected):
    got = contents(program)
    assert {name: list(arrays) for name, arrays in got.items()} == {
        name: list(arrays) for name, arrays in expected.items()
    }
    for name, arrays in expected.items():
        for key, array in arrays.items():
            assert_same_bits(got[name][key], array, f"{name} {key}")


@pytest.mark.parametrize(
    "job, share", [(EVERYTHING, 1), (OBJECTS, 0.4), (TRANSFORMS, 0.4)], ids=["everything", "objects", "transforms"]
)
def test_runs_that_are_killed_at_random_moments(slabflow, job, share):
    noise = np.random.default_rng(0).normal(size=(1500, 1000)).astype("f4")
    slabflow.write("in.h5", {"a": noise, "key": noise[:, 0]})
    whole = slabflow.report(job, "--output-dir", "whole")
    expected = contents(slabflow, "whole")
    dice = random.Random(1)
    kills = resumes = 0
    wanted = share * int(os.environ.get("SLABFLOW_KILLS", 50))
    # On a slow machine, many kills come before the first checkpoint, and leave nothing to resume.
    while kills < wanted or resumes <= wanted / 3:
        assert kills < wanted + 40, f"only {resumes} runs resumed"
        limits = [
            "--memory",
            dice.choice(["8M" if job == TRANSFORMS else "3M", "12M", "1G"]),
            "--threads",
            dice.choice([1, 2]),
        ]
        options = ["--backend", slabflow.backend, "--resume", "--checkpoint-every=0.02", *limits]
        with slabflow.start("run", "job.yaml", *options, ranks=dice.choice([1, 1, 2, 3, 4])) as process:
            said = process.stderr.readline() + process.stderr.readline()
            time.sleep(dice.uniform(0, 0.5))
            if process.poll() is None:
                for rank in ranks_of(process.pid):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(rank, signal.SIGKILL)
                kills += 1
            said += process.communicate()[1]
        assert process.returncode in (0, signal.SIGKILL, -signal.SIGKILL, 128 + signal.SIGKILL), said
        resumes += "resuming from" in said
        if process.returncode == 0:
            assert_same_outputs(slabflow, expected)
            for name in expected:
                (shutil.rmtree if name.endswith(".zarr") else os.unlink)(slabflow.folder / name)
    final = slabflow.report(job, "--resume", ranks=2)
    assert final["results"] == whole["results"]
    assert_same_outputs(slabflow, expected)
    assert [name for name in slabflow.files() if "unfinished" in name] == []


def stop(program, job, *arguments, by=signal.SIGUSR1, ranks=1, after=0.3):
    with program.start(
        "run", program.job_file(job), "--backend=cpu", "--memory=1M", *arguments, ranks=ranks
    ) as process:
        assert any("running on" in line for line in process.stderr)
        time.sleep(after)
        os.kill(ranks_of(process.pid)[-1], by)
        said = process.communicate()[1]
    assert process.returncode == 75 and said.count("--resume continues") == 1, said


@pytest.mark.parametrize("by, ranks", [(signal.SIGTERM, 1), (signal.SIGUSR1, 3)])
def test_what_was_done_is_not_done_again(on_cpu, by, ranks):
    job = slow_job(seconds=60)
    stop(on_cpu, job, by=by, ranks=ranks)
    assert "out.h5" not in on_cpu.files()
    (on_cpu.folder / "hurry").touch()
    job["slurm"] = {"nodes": 7}
    report = on_cpu.report(job, "--resume", ranks=2)
    assert report["bytes"]["write"] < 4000 * 500 * 4 and report["results"]["total"] == sum(range(4000 * 500))
    assert np.array_equal(on_cpu.read("out.h5")["b"].ravel(), np.arange(4000 * 500))
    assert report["checksums"] == on_cpu.report(job, "--force")["checksums"]


def first_written(folder):
    """The file and the place where the numbers 1 and 2 were written, or else a compressed chunk."""
    if (folder / "partial").is_dir():
        path = min(path for path in (folder / "partial").rglob("*") if path.is_file())
        return path, path.stat().st_size // 2
    for path in (folder / "spare", folder / "partial"):
        if path.exists() and (place := path.read_bytes().find(np.array([1, 2], "f4").tobytes())) >= 0:
            return path, place
    with h5py.File(path) as file:
        chunk = file["b"].id.get_chunk_info(0)
    return path, chunk.byte_offset + chunk.size // 2


@pytest.mark.parametrize(
    "name, options",
    [
        ("b.h5", {}),
        ("b.h5", {"compression": "gzip", "chunks": [7, 300]}),
        ("b.h5", {"compression": "zstd", "chunks": [7, 300]}),
        ("b.npy", {}),
        ("b.tif", {"compression": "gzip"}),
        ("b.txt", {}),
        ("b.zarr", {"chunks": [10, 100], "shards": [20, 500]}),
    ],
    ids=str,
)
def test_changed_bytes_in_an_unfinished_output(on_cpu, name, options):
    job = slow_job(seconds=20) | {"outputs": {name: {"save": "b", **options}}}
    stop(on_cpu, job, "--threads=1", after=1)
    (on_cpu.folder / "hurry").touch()
    path, place = first_written(on_cpu.folder / f".{name}.unfinished")
    whole = path.read_bytes()
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    said = on_cpu.run(job, "--resume", ranks=2, status=2).stderr
    assert said.count(f"is damaged: what the stopped run wrote of 'b' for {name}") == 1, said

    path.write_bytes(whole)
    assert "resuming from" in on_cpu.run(job, "--resume", "--memory=1M", ranks=3).stderr
    assert np.array_equal(on_cpu.read_input(name)[0].ravel(), np.arange(4000 * 500))


def test_changed_bytes_in_an_unfinished_record(on_cpu):
    job = """
inputs: {a: {formula: index(), shape: [50, 50], dtype: float32}}
steps: {slow: {op: iterate, state: {u: a}, next: {u: u + 0}, times: 1e8, record: {frames: {value: u, every: 1e4}}}}
outputs: {b.h5: slow.frames}
"""
    stop(on_cpu, job, after=1.5)
    path, place = first_written(on_cpu.folder / ".b.h5.unfinished")
    with path.open("r+b") as file:
        file.seek(place)
        file.write(b"?")
    assert "wrote of 'slow.frames' for b.h5 has changed since" in on_cpu.run(job, "--resume", status=2).stderr


def test_a_table_that_was_finished_between_two_checkpoints(on_cpu):
    job = slow_job(seconds=1.6)
    job["inputs"]["a"]["formula"] = "index(0) % 10 == 5 and index(1) == 7"
    job["steps"] = {
        "b": job["steps"]["b"],
        "peaks": {"op": "find_peaks", "input": "b", "threshold": 0.5},
        "scaled": "a * max(peaks.value)",
        "c": {"op": "faulty.copy", "input": "scaled", "seconds_per_row": 0.02},
    }
    job["outputs"] = {"peaks.csv": "peaks", "c.npy": "c"}
    stop(on_cpu, job, "--threads=1", "--checkpoint-every=1.2", after=3)
    (on_cpu.folder / "hurry").touch()
    assert on_cpu.report(job, "--resume")["results"]["peaks.count"] == 400
    assert np.loadtxt(on_cpu.folder / "peaks.csv", int, delimiter=",", skiprows=1, usecols=0).tolist() == list(
        range(5, 4000, 10)
    )


def test_an_unfinished_output_that_another_job_has_begun_again(on_cpu):
    first, second = (slow_job(seconds=60) | {"outputs": {name: "b", "both.npy": "b"}} for name in ("1.h5", "2.h5"))
    second["inputs"]["a"]["formula"] = "-1"
    stop(on_cpu, first)
    stop(on_cpu, second)
    (on_cpu.folder / "hurry").touch()
    assert "another run has begun both.npy again" in on_cpu.run(first, "--resume", status=2).stderr
    assert "resuming from" in on_cpu.run(second, "--resume").stderr
    assert (np.load(on_cpu.folder / "both.npy") == -1).all() and not list(on_cpu.folder.glob(".both*"))


def test_jobs_with_no_output_that_differ_in_a_list(on_cpu):
    job = slow_job(seconds=60) | {"params": {"extents": [1, 1]}, "outputs": {}}
    job["inputs"]["a"]["shape"] = "extents"
    settings = ["--set=extents=[4000, 500]", "--set=extents=[4000, 400]"]
    for setting in settings:
        stop(on_cpu, job, setting)
    (on_cpu.folder / "hurry").touch()
    for setting in settings:
        assert "resuming from" in on_cpu.run(job, setting, "--resume").stderr


def test_a_job_with_no_output_and_no_array(on_cpu):
    job = "steps:\n  count: {op: iterate, state: {n: 0}, next: {n: n + 1}, times: 1e12}"
    rounds = []
    for _ in range(2):
        stop(on_cpu, job, "--resume")
        with on_cpu.start("run", "job.yaml", "--backend=cpu", "--resume") as process:
            rounds.append(int(process.stderr.readline().split()[-2]))
            process.terminate()
    assert 0 < rounds[0] < rounds[1]


def test_resuming_refuses_what_has_changed(on_cpu):
    job = slow_job(seconds=60) | {"params": {"gain": 1}}
    on_cpu.write("in.h5", {"x": [1]})
    job["inputs"]["x"] = "in.h5"
    job["steps"]["more"] = "gain * sum(x)"
    stop(on_cpu, job)
    assert "the job or its params have changed" in on_cpu.run(job, "--resume", "--set", "gain=2", status=2).stderr

    record = on_cpu.folder / ".out.h5.unfinished" / "checkpoint"
    whole = record.read_bytes()
    for damaged, words in [
        (whole[:-1], "it is damaged"),
        (whole.replace(b"checkpoint 1", b"checkpoint 2"), "format 2"),
    ]:
        record.write_bytes(damaged)
        assert words in on_cpu.run(job, "--resume", status=2).stderr
    record.write_bytes(whole)
    on_cpu.write("in.h5", {"x": [2]})
    assert "the input 'x' has changed" in on_cpu.run(job, "--resume", status=2).stderr

    (on_cpu.folder / "hurry").touch()
    assert "dropping the checkpoint" in on_cpu.run(job).stderr
    assert not record.parent.exists()


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_resuming_refuses_another_back_end(slabflow):
    job = "steps:\n  count: {op: iterate, state: {n: 0}, next: {n: n + 1}, times: 1e12}"
    stop(slabflow, job)
    assert "from cpu to cuda" in slabflow.run(job, "--resume", status=2).stderr


@pytest.mark.parametrize("scalars", [1, 3000], ids=["in an attribute", "in a file"])
def test_complete_outputs_are_known_and_finished_off(on_cpu, scalars):
    names = ["b.h5", "b.npy", "b.csv", "b.png", "b.tif", "b.txt"]
    job = on_cpu.job_of(
        {"a": np.ones((3, 4))}, {"b": "a + 1"} | {f"long_name_of_scalar_{i}": i for i in range(scalars)}
    )
    job["outputs"] = dict.fromkeys(names, "b")
    first = on_cpu.run(job, "--resume")
    assert "no checkpoint" in first.stderr
    times = [(on_cpu.folder / name).stat().st_mtime_ns for name in names]

    # As a crash between two renamings leaves them.
    for name in names[2:]:
        (on_cpu.folder / f".{name}.unfinished").mkdir()
        (on_cpu.folder / name).rename(on_cpu.folder / f".{name}.unfinished" / "partial")
    for ranks in (2, 1):
        again = on_cpu.run(job, "--resume", ranks=ranks)
        assert "complete already" in again.stderr and again.stdout == first.stdout
        assert [(on_cpu.folder / name).stat().st_mtime_ns for name in names] == times
    assert not list(on_cpu.folder.glob("*.unfinished"))

    (on_cpu.folder / "b.txt").write_text("edited")
    assert "exists" in on_cpu.run(job, "--resume", status=2).stderr
    job["steps"]["b"] = "a + 2"
    assert "have changed since it was made" in on_cpu.run(job, "--resume", status=2).stderr
