"""What was made for a release, in tests/compat, works with today's build."""

import json
import shutil

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from program import BUILD, ROOT, read_arrays
from scipy import ndimage

RELEASED = ROOT / "tests" / "compat" / "format-1"
MAY_CHANGE_IN_LAST_BITS = {"summed", "average", "boxed", "blurred", "convolved", "edges", "curved", "sloped", "binned"}


@pytest.mark.parametrize("headers", ["frozen", "current"])
def test_a_plugin(slabflow, headers):
    library = BUILD / "lib" / "tests" / f"compat_{headers}_plugin.so"
    said = slabflow.run(RELEASED / "plugin.yaml", "--set", f"library={library}", "--memory=80K", ranks=3).stderr
    assert "top: found the top" in said
    flat = np.arange(1200.0).reshape(30, 40)
    a, got = flat * 7 % 11, slabflow.read("plugin.h5")
    assert_same_bits(got["blended"], -((a + flat[0]) * 10 + flat))
    assert_same_bits(got["tapped"], a + 2 * np.roll(a, 2, 0) + 3 * np.roll(a, 4, 0))
    assert (got["top.value"], got["top.count"]) == (10, (a == 10).sum())


@pytest.mark.parametrize("headers", ["frozen", "current"])
def test_a_program_that_calls_the_library(on_cpu, headers):
    printed = on_cpu.command(program=BUILD / "lib" / "tests" / f"compat_{headers}_caller", ranks=3).stdout
    assert printed.startswith("0 7.5 5 2.5 2 absent.yaml: ")


def test_a_job_gives_what_it_gave(slabflow):
    slabflow.run(RELEASED / "everything.yaml")
    with h5py.File(RELEASED / "everything.h5") as old, h5py.File(slabflow.folder / "everything.h5") as new:
        assert new.attrs["slabflow_format"] == 1 and set(old["slabflow"]) <= set(new["slabflow"])
        for name, array in read_arrays(RELEASED / "everything.h5").items():
            then, now = old[name.replace(".", "/")], new[name.replace(".", "/")]
            assert (now.dtype, now.shape) == (then.dtype, then.shape) and set(then.attrs) <= set(now.attrs), name
            if name in MAY_CHANGE_IN_LAST_BITS:
                np.testing.assert_allclose(now[()], array, rtol=1e-5, atol=1e-4, err_msg=name)
            else:
                assert_same_bits(now[()], array, name)
                assert now.attrs.get("checksum") == then.attrs.get("checksum"), name


def test_an_output_opens_whole(on_cpu):
    arrays = read_arrays(RELEASED / "everything.h5")
    on_cpu.assert_reads({f"{RELEASED}/everything.h5:/{name.replace('.', '/')}": arrays[name] for name in arrays})


def resume(program, name, output):
    shutil.copytree(RELEASED / f"{name}.checkpoint", program.folder / f".{output}.unfinished")
    run = program.run(RELEASED / f"{name}.yaml", "--resume", "--json", ranks=3)
    assert "resuming from" in run.stderr and program.files() == [output]
    return json.loads(run.stdout), run.stderr


def test_a_checkpoint_from_the_middle_of_a_pass(on_cpu):
    report, _ = resume(on_cpu, "in-a-pass", "in-a-pass.h5")
    assert 0 < report["bytes"]["write"] < 0.9 * 4000 * 2000
    spikes = np.arange(0, 4000 * 2000, 1000003)
    a = np.repeat(np.arange(40, dtype="u1"), 100 * 2000)
    a[spikes] += 50
    a, got = a.reshape(4000, 2000), on_cpu.read("in-a-pass.h5")
    assert_same_bits(got["b"], ndimage.maximum_filter(a, (1, 3)))
    assert got["energy"] == (a.astype(int) * got["b"]).sum()
    assert_same_bits(got["peaks.index"], np.stack(np.divmod(spikes, 2000), 1))


def test_a_checkpoint_from_the_middle_of_a_loop(on_cpu):
    _, said = resume(on_cpu, "in-a-loop", "in-a-loop.npy")
    assert "loop after" in said
    u = np.arange(600).reshape(20, 30)
    for n in range(20_000):
        u = (u * 5 + n) % 1009
    assert_same_bits(np.load(on_cpu.folder / "in-a-loop.npy"), u)


@pytest.mark.parametrize(
    "line",
    [
        "run JOB --set rows=20 --backend cpu --memory 64M --threads 2 --scratch . --force --json --quiet",
        "run JOB --resume --checkpoint-every 60 --output-dir elsewhere",
        "check JOB --set rows=20 --backend cuda --memory 1G --threads 2 --ranks 64 --force --json",
        "submit JOB --set rows=20 --dry-run",
        "scale JOB --ranks 1,2 --weak rows --repeat 2 --out study --submit --dry-run",
        "inspect OUTPUT --json",
        "ops dot",
        "ops --markdown",
        "ops --schema",
        "info",
        "--version",
    ],
)
def test_a_command_line(on_cpu, line):
    names = {"JOB": RELEASED / "everything.yaml", "OUTPUT": RELEASED / "everything.h5"}
    assert on_cpu.command(*(names.get(word, word) for word in line.split())).stdout
