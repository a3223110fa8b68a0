"""What decides whether a job scales: its messages, its collectives, and how it writes."""

import re
import shutil
import struct
import time

import numpy as np
import pytest
from program import BUILD, SANITIZED
from scipy import ndimage

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers must be the first library to be preloaded")
OTHER_SITE = {"LD_PRELOAD": str(BUILD / "lib" / "tests" / "other_site.so")}


def loop(steps, next_values, times, shape=(60, 50), **more):
    states = dict.fromkeys(next_values, "a")
    return {
        "inputs": {"a": {"formula": "random(1)", "shape": list(shape)}},
        "steps": {
            "it": {"op": "iterate", "state": states, "steps": steps, "next": next_values, "times": times, **more},
            **{f"total_{name}": f"sum(it.{name})" for name in states},
        },
    }


def traffic_of_a_round(program, job_for):
    """The messages and collectives of the busiest of three ranks, from two runs of different lengths.

    They include the collectives with which the ranks look out for failures twenty times a second.
    """
    counts = []
    for rounds in (200, 1200):
        log = program.folder / f"counts-{rounds}"
        report = program.report(job_for(rounds), ranks=3, environment={**OTHER_SITE, "SITE_COUNTS": str(log)})
        counts.append(np.loadtxt(log).max(0))
    assert report["results"] == program.report(job_for(rounds))["results"]
    return (counts[1] - counts[0]) / 1000


def test_the_reductions_of_a_round_share_its_only_collective(slabflow):
    steps = {"l": {"op": "laplace", "input": "u"}, "d": {"op": "dot", "input": ["l", "u"]}}
    blend = {"u": "(u + l / 8 - min(u)) / (max(u) + mean(u)) + d / 1e9"}
    _, collectives = traffic_of_a_round(slabflow, lambda times: loop(steps, blend, times, until="std(u) < 0"))
    assert 0.85 < collectives < 1.3


def test_a_stencil_needs_no_collective(slabflow):
    steps = {"l": {"op": "laplace", "input": "u"}}
    messages, collectives = traffic_of_a_round(slabflow, lambda times: loop(steps, {"u": "u + l / 8"}, times))
    assert messages <= 1 and collectives < 0.2


def test_halos_travel_during_a_reduction_and_together(on_cpu):
    """With so slow a network, only the waits count. A collective of two ranks takes as long as a message."""
    steps = {"m": {"op": "mean_filter", "input": "u - mean(u)", "size": 3}, "l": {"op": "laplace", "input": "v"}}
    slow = {**OTHER_SITE, "SITE_LATENCY_US": "5000"}
    jobs = [loop(steps, {"u": "m + v", "v": "v + l / 8"}, times) for times in (50, 250)]
    reports = [on_cpu.report(job, ranks=2, environment=slow) for job in jobs]
    assert reports[1]["results"] == on_cpu.report(jobs[1])["results"]
    waits = (reports[1]["seconds"]["total"] - reports[0]["seconds"]["total"]) / 200 / 0.005
    assert 1 <= waits < 1.8


@pytest.mark.parametrize("options", [{}, {"write": "mpi-io"}, {"compression": "gzip", "chunks": [8, 64]}])
def test_a_pass_that_writes_works_while_its_halos_travel(slabflow, options):
    steps = {"l": {"op": "laplace", "input": "u"}}
    job = loop(steps, {"u": "u + l / 8"}, 2, shape=(700, 300))
    job["steps"]["calm"] = {"op": "median_filter", "input": "it.u", "size": 5, "mode": "wrap"}
    job["outputs"] = {"out.h5": {"save": ["calm", "it.u"], **options}}
    slabflow.run(job, "--memory", "3M", ranks=3, environment={**OTHER_SITE, "SITE_LATENCY_US": "2000"})
    saved = slabflow.read("out.h5")
    np.testing.assert_array_equal(saved["calm"], ndimage.median_filter(saved["it.u"], 5, mode="wrap"))


@pytest.mark.parametrize("rank_0_fails", [False, True])
def test_a_failure_ends_a_loop_of_unwatched_reductions(on_cpu, rank_0_fails):
    """The table is too short for the indices of one rank alone, from round 500 on."""
    side = "index(0) < 5" if rank_0_fails else "index(0) > 55"
    steps = {"t": {"op": "take", "input": "table", "indices": "picks"}}
    steps["picks"] = {"formula": f"where({side} and u > 500, 9, 0)", "dtype": "int32"}
    job = loop(steps, {"u": "u + 1 + 0 * mean(t)"}, 10**8, until="max(u) < 0")
    job["inputs"]["table"] = {"formula": "1", "shape": [3], "dtype": "float32"}
    start = time.monotonic()
    assert len(re.findall(r"\(take\).* 9 ", on_cpu.run(job, ranks=3, status=1).stderr)) == 1
    assert time.monotonic() - start < 20


def test_a_sum_that_overflows_in_a_loop_ends_all_ranks(on_cpu):
    job = loop({}, {"u": "u + 1 + 0 * sum(where(u > 300, 2 ** 62, 0))"}, 10**8)
    assert on_cpu.run(job, ranks=3, status=1).stderr.count("int64") == 1


def test_a_reduction_with_its_own_merge_beside_shared_ones(slabflow):
    job = loop({"p": {"op": "argmax", "input": "u"}}, {"u": "u - p.index / 9e4 + sum(u) / 1e5"}, 300)
    assert slabflow.report(job, ranks=3)["results"] == slabflow.report(job)["results"]


@pytest.mark.skipif(SANITIZED or not shutil.which("strace"), reason="it needs strace")
@pytest.mark.parametrize("without", ["romio321", "ompio"])
def test_mpi_io_writes_through_several_ranks_in_large_pieces(on_cpu, without, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_io", f"^{without}")
    job = {"inputs": {"a": {"formula": "index()", "shape": [64, 512, 512], "dtype": "float32"}}}
    job["outputs"] = {"out.npy": {"save": "a", "write": "mpi-io"}}
    command = ["-ff", "-y", "-o", "calls", "-e", "trace=pwrite64,pwritev,write,writev", "mpirun", "-n", "4"]
    on_cpu.command(*command, BUILD / "bin" / "slabflow", "run", on_cpu.job_file(job), "--backend=cpu", program="strace")
    np.testing.assert_array_equal(np.load(on_cpu.folder / "out.npy").ravel(), np.arange(1 << 24))
    sizes = [
        [int(n) for n in re.findall(r"partial>.* = (\d+)$", log.read_text(), re.MULTILINE)]
        for log in on_cpu.folder.glob("calls.*")
    ]
    assert sum(sum(own) > 1 << 20 for own in sizes) > 1
    assert sum(size for own in sizes for size in own if size > 512 << 10) > 48 << 20


@pytest.mark.parametrize(
    "rows, option, stripes", [(4, {}, []), (4, {"stripes": 7}, [7]), (3072, {}, [3]), (3072, {"stripes": 0}, [])]
)
def test_stripes_on_lustre(on_cpu, rows, option, stripes):
    """A large output is left unwritten, since its step fails at once."""
    large = {"formula": "1", "shape": [rows, 512, 512], "dtype": "float32"}
    job = {
        "inputs": {"a": large, "small": {"formula": "index() + 9", "shape": [2]}},
        "steps": {"b": {"op": "take", "input": "small", "indices": "max(small)"}, "c": "a + b"},
        "outputs": {"out.npy": {"save": "c", **option}},
    }
    log = on_cpu.folder / "stripes"
    log.touch()
    on_cpu.run(job, status=1, environment={**OTHER_SITE, "SITE_LUSTRE": str(log)})
    assert list(struct.iter_unpack("<II16xIHH", log.read_bytes())) == [
        (0x0BD10BD0, 1, 16 << 20, n, 0xFFFF) for n in stripes
    ]
