"""The order of the files that a pattern stacks, and what it costs to open them."""

import collections
import re
import shutil

import numpy as np
import pytest
from program import EXECUTABLE, SANITIZED


@pytest.mark.parametrize(
    "names, words",
    [
        ("z-10 z-2 z-1 z0 z1 z+2 z10", "slabflow: .*read as a minus sign.*from z-10.npy to z10.npy"),
        ("t1_z-2 t1_z-1 t2_z-1 t2_z1", "read as a minus sign"),
        ("scan-1 scan-2 scan-10", None),
        ("2024-01-31 2024-02-01 2024-10-01", None),
        ("a-1 a-2 b1 b2", None),
        ("t0.5 t0.25", r"warning: .*t0.5.npy is stacked before t0.25.npy"),
        ("t0.25 t0.50 t1.00", None),
        ("z-1.5 z-0.5 z0.5", "read as a minus sign"),
    ],
)
def test_the_order_of_names(on_cpu, names, words):
    for position, name in enumerate(names.split()):
        np.save(on_cpu.folder / f"{name}.npy", position)
    said = on_cpu.run({"inputs": {"a": "*.npy"}, "outputs": {"out.h5": "a"}}, ranks=2).stderr
    assert on_cpu.read("out.h5")["a"].tolist() == list(range(len(names.split())))
    remarks = re.findall(r".*\*\.npy.*", said)
    assert len(remarks) == bool(words) and all(re.search(words, remark) for remark in remarks)


@pytest.fixture
def frames(on_cpu):
    for i in range(60):
        on_cpu.write(f"f{i}.h5", {"a": np.full((4, 5), i)}, compression="gzip" if i > 40 else None)
    return on_cpu.job_file({"inputs": {"a": "f*.h5"}, "steps": {"total": "sum(a)"}})


def test_check_names_the_first_and_the_last_file(on_cpu, frames):
    assert "a stacks 60 files, from f0.h5 to f59.h5" in on_cpu.command("check", frames).stdout
    assert on_cpu.plan(on_cpu.folder / frames)["arrays"]["a"]["files"] == {
        "count": 60,
        "first": "f0.h5",
        "last": "f59.h5",
    }


@pytest.mark.skipif(SANITIZED or not shutil.which("strace"), reason="it needs strace")
def test_ranks_share_the_opening_of_a_stack(on_cpu, frames):
    trace = ["-ff", "-o", "trace", "-e", "trace=%file", EXECUTABLE, "run", frames, "--backend=cpu", "--threads=1"]
    assert on_cpu.command(*trace, program="strace", ranks=4).stdout == f"total = {20 * sum(range(60))}\n"
    openers = collections.defaultdict(set)
    for log in on_cpu.folder.glob("trace.*"):
        for name in re.findall(r'open\w*\(.*"(f\d+\.h5)"', log.read_text()):
            openers[name].add(log.name)
    # One rank checks a file, and one thread reads it. Only the first is opened by all.
    assert len(openers) == 60 and [name for name in openers if len(openers[name]) > 2] == ["f0.h5"]


def test_a_bad_file_in_the_share_of_any_rank_is_reported_once(on_cpu, frames):
    on_cpu.write("f50.h5", {"a": np.zeros((5, 4), int)})
    (on_cpu.folder / "f58.h5").write_text("")
    said = on_cpu.run(on_cpu.folder / frames, ranks=4, status=2).stderr
    assert said.count("f0.h5 is 4x5 int64 and f50.h5 is 5x4 int64\n") == 1 and "f58" not in said


def test_ranks_whose_jobs_differ_do_not_wait_for_one_another(on_cpu, frames):
    job = {"params": {"files": "f*.h5"}, "inputs": {"a": "${files}"}, "steps": {"total": "sum(a)"}}
    same_files = on_cpu.report(job, ranks=3, on_last_rank="""set -- "$@" --set 'files=./f*.h5'""" + " ")
    assert same_files["results"] == {"total": 20 * sum(range(60))}
    for setting, words in [("files=f?.h5", "see different jobs"), ("other=1", "unknown param")]:
        assert words in on_cpu.run(job, ranks=3, status=2, on_last_rank=f"""set -- "$@" --set '{setting}' """).stderr
