"""What was made for a release, in tests/compat, works with today's build."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from program import BUILD, ROOT, read_arrays
from scipy import ndimage

RELEASED = ROOT / "tests" / "compat" / "format-1"
FIRST_RELEASE = ROOT / "tests" / "compat" / "0.1.0"
CORRECTED = ROOT / "tests" / "compat" / "corrected"
INTERFACE = json.loads((FIRST_RELEASE / "interface.json").read_text())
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


def resume_first_release(program, name, ranks):
    outputs = sorted(path.name for path in (FIRST_RELEASE / f"{name}.checkpoint").iterdir())
    for output in outputs:
        shutil.copytree(FIRST_RELEASE / f"{name}.checkpoint" / output, program.folder / f".{output}.unfinished")
    run = program.run(FIRST_RELEASE / f"{name}.yaml", "--resume", "--json", ranks=ranks)
    assert program.files() == outputs
    return json.loads(run.stdout), run.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_released_checkpoint_in_a_loop(on_cpu, ranks):
    _, said = resume_first_release(on_cpu, "in-a-loop", ranks)
    assert "loop after 291 rounds" in said
    u = np.arange(600).reshape(20, 30) ** 2 % 1009
    for n in range(5000):
        u = (u * 5 + np.maximum(u, np.maximum(np.roll(u, 1, 0), np.roll(u, -1, 0))) + n) % 1009
    got = on_cpu.read("in-a-loop.h5")
    assert_same_bits(got["loop.u"], u)
    assert (got["loop.n"], got["loop.iterations"], got["loop.converged"]) == (5000, 5000, False)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_released_checkpoint_in_a_pass_with_compressed_outputs(on_cpu, ranks):
    report, said = resume_first_release(on_cpu, "in-a-pass", ranks)
    a = (np.arange(48)[:, None, None] + np.arange(500)[:, None] // 100 + np.zeros(600)).astype("u1")
    b = ndimage.median_filter(a, (3, 1, 1))
    assert "resuming from" in said and 0 < report["bytes"]["write"] < 0.9 * 5 * b.size
    assert_same_bits(on_cpu.read("in-a-pass.h5")["b"], b)
    assert_same_bits(on_cpu.read("half.h5")["half"], b / np.float32(2))
    assert report["results"]["total"] == b.sum()
    assert report["checksums"] == on_cpu.report(FIRST_RELEASE / "in-a-pass.yaml", "--force")["checksums"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_released_checkpoint_after_a_table(on_cpu, ranks):
    _, said = resume_first_release(on_cpu, "after-a-table", ranks)
    assert "about 52% done" in said
    spikes = np.arange(0, 4000 * 2000, 100003)
    a = np.repeat(np.arange(40, dtype="u1"), 100 * 2000)
    a[spikes] += 50
    total = ndimage.median_filter(a.reshape(4000, 2000), (1, 7)).sum(dtype=int) + a.size * len(spikes)
    got = on_cpu.read("after-a-table.h5")
    assert_same_bits(got["peaks.index"], np.stack(np.divmod(spikes, 2000), 1))
    assert_same_bits(got["scaled"], a[spikes].astype(int) + total)


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_released_checkpoint_is_continued_only_if_its_results_were_right(on_cpu, is_corrected):
    if is_corrected:
        shutil.copytree(CORRECTED / "after-otsu.checkpoint", on_cpu.folder / ".after-otsu.h5.unfinished")
        run = on_cpu.run(FIRST_RELEASE / "after-otsu.yaml", "--resume", "--json", ranks=2)
        report = json.loads(run.stdout)
        assert "about 33% done" in run.stderr
    else:
        report, said = resume_first_release(on_cpu, "after-otsu", 2)
        assert "starting afresh since" in said and "'level'" in said
    a = np.arange(4000 * 2000).reshape(4000, 2000) % 7 + 1000 * (np.arange(4000)[:, None] % 2)
    a[0, 0] += 2000
    assert report["results"]["level"] == 6
    assert_same_bits(on_cpu.read("after-otsu.h5")["above"], a > 6)


def test_a_released_checkpoint_with_half_a_picture(on_cpu):
    _, said = resume_first_release(on_cpu, "in-a-picture", 3)
    assert "resuming from" in said
    resumed = (on_cpu.folder / "in-a-picture.png").read_bytes()
    on_cpu.run(FIRST_RELEASE / "in-a-picture.yaml", "--force")
    assert resumed == (on_cpu.folder / "in-a-picture.png").read_bytes()


def types_in(report, path=""):
    """The type of every value, by its path. All items of a list have one path."""
    if isinstance(report, dict):
        parts = [types_in(value, f"{path}/{key}") for key, value in report.items()]
    elif isinstance(report, list):
        parts = [types_in(value, f"{path}[]") for value in report]
    else:
        parts = []
    return {path: type(report).__name__} | {key: kind for part in parts for key, kind in part.items()}


def words_of(line):
    names = {"JOB": RELEASED / "everything.yaml", "OUTPUT": RELEASED / "everything.h5"}
    return [names.get(word, word) for word in line.split()]


@pytest.mark.parametrize("line", INTERFACE["reports"])
def test_a_report_keeps_its_keys_and_their_types(on_cpu, line):
    now = types_in(json.loads(on_cpu.command(*words_of(line)).stdout))
    assert {path: now.get(path) for path in INTERFACE["reports"][line]} == INTERFACE["reports"][line]


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_keeps_its_flags(on_cpu, command):
    offered = re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", on_cpu.command(command, "--help").stdout, re.MULTILINE)
    assert set(INTERFACE["flags"][command]) <= set(offered)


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
    assert on_cpu.command(*words_of(line)).stdout
