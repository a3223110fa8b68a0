"""A fault ends every rank at once, with one message. It changes no file, and leaves none behind."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from program import SANITIZED, Program, slow_job

SMALL_BLOCKS = ["--memory=1M", "--threads=1"]
NOISE = np.random.default_rng(0).random((400, 500), "f4")
HEAT = {"op": "iterate", "state": {"u": "a"}, "next": {"u": "u * 0.5"}, "times": 2}


class Scene(Program):
    """A folder with an input and an earlier output, and a number of ranks."""

    def __init__(self, folder, backend, ranks):
        super().__init__(folder, backend)
        self.ranks = ranks
        self.write("in.h5", {"a": NOISE}, chunks=(20, 500), compression="gzip")
        (folder / "out.h5").write_text("an earlier result")

    def contents(self):
        paths = [path for path in self.folder.rglob("*") if path.name != "job.yaml"]
        return {path: path.read_bytes() if path.is_file() else None for path in paths}

    def begin(self, job, *arguments, **more):
        options = ["--backend", self.backend, "--force", *arguments]
        return self.start("run", self.job_file(job), *options, ranks=self.ranks, **more)

    @contextlib.contextmanager
    def running(self, job, *arguments):
        with self.begin(job, *(arguments or SMALL_BLOCKS)) as process:
            try:
                assert any("running on" in line for line in process.stderr)
                yield process
            finally:
                (self.folder / "hurry").touch()
                if process.returncode is None:
                    process.communicate()
        (self.folder / "hurry").unlink()

    def assert_ends(self, process, status, words, before):
        start = time.monotonic()
        said = process.communicate(timeout=60)[1]
        # Open MPI adds a notice of its own, between rules, and now and then a warning from its event library.
        lines = [line for line in re.sub(r"(?ms)^-{70,}$.*?^-{70,}$", "", said).splitlines() if line.strip()]
        messages = [line for line in lines if not line.startswith(("slabflow: ", "[warn] Epoll "))]
        assert process.returncode == status and len(messages) == 1 and re.search(words, messages[0]), said
        assert time.monotonic() - start < 10
        assert self.contents() == before

    def assert_fails(self, job, status, words, *arguments, **more):
        before = self.contents()
        with self.begin(job, *arguments, **more) as process:
            self.assert_ends(process, status, words, before)


@pytest.fixture(params=[1, 4], ids="{} ranks".format)
def scene(request, tmp_path):
    return Scene(tmp_path, "cpu", request.param)


@pytest.fixture(params=[1, 4], ids="{} ranks".format)
def any_scene(request, tmp_path, backend):
    return Scene(tmp_path, backend, request.param)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256K", "small", disk], capture_output=True).returncode:
        pytest.skip("no file system can be mounted")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def copying(address, outputs=None):
    return {"inputs": {"a": address}, "outputs": outputs or {"out.h5": "a"}}


@pytest.mark.parametrize(
    "name, options",
    [
        ("full.h5", {}),
        ("full.h5", {"compression": "gzip"}),
        ("full.h5", {"write": "mpi-io"}),
        ("full.npy", {}),
        ("full.tif", {}),
        ("full.txt", {}),
        ("full.nc", {}),
        ("full.nxs", {"compression": "zstd"}),
        ("full.tif", {"compression": "gzip"}),
        ("full.vtkhdf", {}),
        ("full.png", {}),
        ("full.zarr", {}),
        ("full.ome.zarr", {}),
    ],
    ids=str,
)
def test_a_full_disk_for_an_output(scene, small_disk, name, options):
    earlier = small_disk / name / "zarr.json" if name.endswith(".zarr") else small_disk / name
    earlier.parent.mkdir(exist_ok=True)
    earlier.write_text("an earlier result")
    job = copying("in.h5", {"out.h5": "a", f"disk/{name}": {"save": "a", **options}})
    scene.assert_fails(job, 1, f"{name}.*No space left on device")


def test_a_full_disk_for_the_log_does_not_end_the_job(on_cpu):
    with open("/dev/full", "w") as log:
        on_cpu.run(slow_job(seconds=3), *SMALL_BLOCKS, stderr=log)
    assert np.array_equal(on_cpu.read("out.h5")["b"].ravel(), np.arange(4000 * 500))


def test_a_limit_on_the_files_of_one_rank(scene):
    job = copying({"formula": "random(1)", "shape": [4000, 4000]})
    scene.assert_fails(job, 1, "out.h5: File too large", on_last_rank="ulimit -f 32768")


def test_a_collective_write_that_fails_on_one_rank(tmp_path):
    scene = Scene(tmp_path, "cpu", 4)
    job = copying({"formula": "random(1)", "shape": [4000, 4000]}, {"out.h5": {"save": "a", "write": "mpi-io"}})
    before = scene.contents()
    each_for_itself = {"OMPI_MCA_fcoll": "individual"}
    said = scene.run(job, "--force", ranks=4, status=1, on_last_rank="ulimit -f 32768", environment=each_for_itself)
    assert said.stderr.count("cannot write out.h5 through MPI-IO") == 1 and scene.contents() == before


@pytest.mark.parametrize("setting", ["sigma=2", "times=3", "packing=gzip", "out=other.h5"])
def test_a_rank_that_sees_another_job(tmp_path, setting):
    job = copying("in.h5", {"${out}": {"save": ["b", "heat"], "compression": "${packing}"}})
    job["params"] = {"sigma": 1, "times": 2, "packing": "none", "out": "out.h5"}
    job["steps"] = {"b": {"op": "gaussian_filter", "input": "a", "sigma": "sigma"}, "heat": HEAT | {"times": "times"}}
    differently = f'set -- "$@" --set {setting}'
    Scene(tmp_path, "cpu", 4).assert_fails(job, 2, "the ranks see different jobs", on_last_rank=differently)


@pytest.mark.parametrize(
    "step",
    [
        HEAT,
        {"op": "fft", "input": "a"},
        {"op": "label", "input": "a > 0.6"},
        {"op": "distance_transform", "input": "a > 0.1"},
        {"op": "mean", "input": "a", "by": "keys"},
    ],
    ids=lambda step: step["op"],
)
def test_a_full_disk_for_the_scratch_of_one_rank(any_scene, small_disk, step):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [2000, 2000]}}, "steps": {"it": step}}
    job["inputs"]["keys"] = {"formula": "index() // 4", "shape": [2000, 2000]}
    job["outputs"] = {"out.h5": "it"}
    words = "scratch.*No space left on device"
    any_scene.assert_fails(job, 1, words, "--memory=3M", "--threads=1", on_last_rank='set -- "$@" --scratch=disk')


def test_a_folder_that_one_rank_cannot_write(scene, small_disk):
    read_only = """exec unshare --mount sh -c 'mount -o remount,bind,ro disk && exec "$@"' sh "$@" """
    job = copying("in.h5", {"out.h5": "a", "disk/new/out.h5": "a"})
    scene.assert_fails(job, 2, "cannot write in .*disk: Read-only file system", on_last_rank=read_only)


@pytest.mark.parametrize("name", ["cut.h5", "cut.npy", "cut.tif"])
def test_a_truncated_file(scene, name):
    scene.run(copying("in.h5", {name: "a"}))
    os.truncate(scene.folder / name, NOISE.nbytes // 2)
    scene.assert_fails(copying(name), 2, f"{name}.*(truncated|cut short)")


def test_a_damaged_chunk(any_scene):
    any_scene.damage_chunk("in.h5", "a", 19)
    any_scene.assert_fails(copying("in.h5"), 1, r"in.h5.*the chunk at \[380, 0\] is damaged")


@pytest.mark.parametrize("how", ["in place", "anew"])
def test_an_input_that_is_rewritten(scene, how):
    job = slow_job(seconds=600) | {"inputs": {"a": "in.h5"}}
    before = scene.contents()
    with scene.running(job, "--memory=400K", "--threads=1") as process:
        with h5py.File(scene.folder / "in.h5", "r+" if how == "in place" else "w") as file:
            file.require_dataset("a", NOISE.shape, "f4")[...] = 1
        before[scene.folder / "in.h5"] = (scene.folder / "in.h5").read_bytes()
        scene.assert_ends(process, 1, "in.h5 .* has changed during the run", before)


def test_a_plugin_that_fails(any_scene):
    job = slow_job(200, row=0 if any_scene.ranks == 1 else 3000)
    any_scene.assert_fails(job, 1, r"b \(faulty.copy\): this row is cursed", *SMALL_BLOCKS)


def test_a_result_that_fails_after_the_arrays_are_written(any_scene):
    job = copying({"formula": "index() + 2 ** 62", "shape": [4]}) | {"steps": {"total": "sum(a)"}}
    any_scene.assert_fails(job, 1, "does not fit int64")


@pytest.mark.skipif(SANITIZED, reason="sanitizers need all the address space")
def test_host_memory_that_one_rank_cannot_have(scene):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [scene.ranks, 2**28]}}}
    job["steps"] = {"heat": HEAT, "total": "sum(heat.u)"}
    scene.assert_fails(job, 1, "cannot allocate .* of host memory", "--memory=4G", on_last_rank="ulimit -v 1500000")


@pytest.mark.skipif("SLABFLOW_OWNS_GPU" not in os.environ, reason="it fills the GPU; tests/gpu-host runs it alone")
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_device_memory_that_is_taken_during_the_run(any_scene):
    job = slow_job(seconds=3 * any_scene.ranks) | {"outputs": {"out.h5": "last"}}
    job["inputs"]["wide"] = {"formula": "random(1)", "shape": [2**30]}
    job["steps"] |= {"heat": HEAT | {"state": {"u": "wide + total"}}, "last": "sum(heat.u)"}
    before = any_scene.contents()
    driver, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    try:
        with any_scene.begin(job, "--threads=1") as process:
            assert any("running on" in line for line in process.stderr)
            while driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(2**30)) == 0:
                pass
            any_scene.assert_ends(process, 1, "cannot allocate .* of device memory|out of memory", before)
    finally:
        driver.cuCtxDestroy_v2(context)


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_a_damaged_compile_cache_is_rebuilt(any_scene):
    job = {"inputs": {"a": "in.h5"}, "steps": {"total": "sum(a * 2)"}}
    how = {"ranks": any_scene.ranks, "environment": {"SLABFLOW_CACHE_DIR": "cache"}}
    first = any_scene.report(job, **how)["results"]
    before = any_scene.contents()
    for entry in list((any_scene.folder / "cache").iterdir()):
        entry.write_bytes(entry.read_bytes()[:-99] + bytes(range(99)))
    assert any_scene.contents() != before
    assert any_scene.report(job, **how)["results"] == first and any_scene.contents() == before


@pytest.mark.parametrize(
    "pattern, damage",
    [
        ("checkpoint", lambda data: data[:-20] + b"?" + data[-19:]),
        ("part-*", lambda data: data[:-20] + b"?" + data[-19:]),
        ("part-*", lambda data: data[:-20]),
        ("partial", lambda data: data[:20]),
    ],
    ids=["record", "state", "cut state", "cut output"],
)
def test_a_damaged_checkpoint(scene, pattern, damage):
    job = copying("in.h5", {"out.h5": "heat"}) | {"steps": {"heat": HEAT | {"times": 10**9}}}
    with scene.running(job) as process:
        time.sleep(0.5)
        process.send_signal(signal.SIGUSR1)
        assert "--resume continues" in process.communicate()[1]
    path = max((scene.folder / ".out.h5.unfinished").glob(pattern))
    path.write_bytes(damage(path.read_bytes()))
    with scene.begin(job, "--resume") as process:
        said = process.communicate(timeout=10)[1]
    assert process.returncode == 2 and len(re.findall("is (damaged|missing or cut short).*without --resume", said)) == 1
    assert (scene.folder / "out.h5").read_text() == "an earlier result" and path.exists()


def test_two_jobs_that_write_one_output(scene):
    job = slow_job(seconds=200)
    with scene.running(job) as first:
        start = time.monotonic()
        said = scene.run(job, "--force", ranks=scene.ranks, status=2).stderr
        assert time.monotonic() - start < 10 and said.count("another job is writing out.h5") == 1
    assert first.returncode == 0 and scene.files() == ["in.h5", "job.yaml", "out.h5"]
    assert np.array_equal(scene.read("out.h5")["b"].ravel(), np.arange(4000 * 500))


@pytest.mark.parametrize("path", ["soft.h5", "hard.h5", "here/in.h5", "new/../in.h5"])
def test_an_output_that_is_an_input(scene, path):
    (scene.folder / "soft.h5").symlink_to("in.h5")
    (scene.folder / "hard.h5").hardlink_to(scene.folder / "in.h5")
    (scene.folder / "here").symlink_to(".")
    scene.assert_fails(copying("in.h5", {path: "a"}), 2, "is an input of this job")


def test_an_output_is_replaced_only_by_force(scene):
    before = scene.contents()
    assert "--force" in scene.run(copying("in.h5"), ranks=scene.ranks, status=2).stderr
    assert scene.contents() == before
    scene.run(copying("in.h5"), "--force", ranks=scene.ranks)
    assert np.array_equal(scene.read("out.h5")["a"], NOISE)


def test_arrays_with_no_elements(any_scene):
    steps = {"b": "a + 1", "total": "sum(a)", "average": "mean(a)", "energy": {"op": "dot", "input": ["a", "b"]}}
    for name, options in {
        "median_filter": {"size": 3, "mode": "wrap"},
        "gaussian_filter": {"sigma": 1},
        "sum": {"axes": [0]},
        "histogram": {"bins": 2, "range": [0, 1]},
        "refine": {"tolerance": 1},
        "find_peaks": {"threshold": 0},
    }.items():
        steps[f"by_{name}"] = {"op": name, "input": "a", **options}
    any_scene.write("none.h5", {"a": np.zeros((0, 5), "f4")})
    job = copying("none.h5") | {"steps": steps | {"heat": HEAT}}
    any_scene.assert_fails(job | {"steps": {"m": "max(a)"}}, 2, "max: .*(empty|no elements)")
    any_scene.assert_fails(job | {"outputs": {"a.png": "a"}}, 2, "is 0x5, which makes no picture")

    job["outputs"] = {"out.h5": list(job["steps"]), "b.npy": "b", "packed.h5": {"save": "b", "compression": "gzip"}}
    results = any_scene.report(job, "--force", ranks=any_scene.ranks)["results"]
    assert [results[name] for name in ("total", "average", "energy", "by_refine.count")] == [0, "nan", 0, 0]
    got = any_scene.read("out.h5")
    empty = [got["by_median_filter"], got["heat.u"], np.load(any_scene.folder / "b.npy")]
    assert [array.shape for array in [*empty, any_scene.read("packed.h5")["b"]]] == [(0, 5)] * 4
    assert got["by_sum"].tolist() == [0] * 5 and got["by_histogram.counts"].tolist() == [0, 0]


def test_shapes_whose_bytes_overflow(scene):
    with h5py.File(scene.folder / "vast.h5", "w") as file:
        file.create_dataset("a", (2**30, 2**31), "f8", chunks=(1, 1))
    with open(scene.folder / "vast.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (2**32, 2**32)})
    for address in ["vast.h5", "vast.npy", {"formula": "1", "shape": [2**32, 2**32]}]:
        scene.assert_fails(copying(address), 2, r"more than 2\^56 elements")
    lines = {"x": {"formula": "1", "shape": [2**32, 1]}, "y": {"formula": "1", "shape": [2**32]}}
    scene.assert_fails({"inputs": lines, "steps": {"s": "sum(x * y)"}}, 2, r"more than 2\^56 elements")


def test_a_rank_that_is_killed_ends_the_job_and_the_next_run_clears_up(scene):
    start = time.monotonic()
    with scene.begin(slow_job(200, row=0 if scene.ranks == 1 else 3000, fault="die"), *SMALL_BLOCKS) as process:
        process.communicate()
    assert process.returncode not in (0, 75) and time.monotonic() - start < 10
    assert (scene.folder / "out.h5").read_text() == "an earlier result"
    assert (scene.folder / ".out.h5.unfinished").exists()
    scene.run(slow_job(0), "--force")
    assert sorted(os.listdir(scene.folder)) == ["in.h5", "job.yaml", "out.h5"]


def test_a_log_shows_progress_and_an_interrupt_leaves_nothing(tmp_path):
    scene = Scene(tmp_path, "cpu", 1)
    before = scene.contents()
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with scene.begin(slow_job(200), *SMALL_BLOCKS, **interruptible) as process:
        assert next(line for line in process.stderr if "done" in line).endswith(" left\n")
        assert ".out.h5.unfinished/partial" in scene.files()
        process.send_signal(signal.SIGINT)
    assert scene.contents() == before
