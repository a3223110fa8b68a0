"""Records, and what a user sees of a loop while it runs."""

import os
import re
import signal
import threading
import time

import numpy as np
import pytest
import tifffile
from cases import assert_same_bits
from program import OUTSIDE, ranks_of
from scipy import ndimage

START = np.random.default_rng(3).integers(0, 200, (40, 130)).astype("f4")


def erosion(times, **more):
    """Whole numbers keep each round exact."""
    steps = {"low": {"op": "minimum_filter", "input": "u", "size": 3}, "raised": "(u + low) // 2 + 1"}
    return {"op": "iterate", "state": {"u": "a"}, "steps": steps, "next": {"u": "raised"}, "times": times, **more}


def rounds_of(times):
    """The state before the first round, and after each."""
    states = [START]
    for _ in range(times):
        states.append((states[-1] + ndimage.minimum_filter(states[-1], 3)) // 2 + 1)
    return np.array(states)


RECORDS = {
    "change": "max(abs(raised - u))",
    "before": {"value": "u", "every": 4},
    "after": {"value": "raised", "every": 11},
    "profile": {"value": "max(low, axis=1)", "every": 3},
    "never": {"value": "u", "every": 99},
}


@pytest.mark.parametrize("until", [False, True])
@pytest.mark.parametrize(("ranks", "memory"), [(1, "1G"), (3, "300K")])
def test_records_see_what_until_sees(slabflow, ranks, memory, until):
    states = rounds_of(23)
    ending = {"until": f"sum(raised) == {states[-1].sum():.0f}"} if until else {}
    steps = {
        "loop": erosion(50 if until else 23, record=RECORDS, **ending),
        "peak": "max(loop.before, axis=0)",
        "drift": {"op": "gradient", "input": "loop.before", "axis": 0},
    }
    saved = slabflow.compute({"a": START}, steps, f"--memory={memory}", ranks=ranks)
    expected = {
        "loop.u": states[-1],
        "loop.change": np.abs(np.diff(states, axis=0)).max((1, 2)).astype(float),
        "loop.before": states[3:23:4],
        "loop.after": states[11::11],
        "loop.profile": ndimage.minimum_filter(states[2:23:3], (1, 3, 3)).max(2),
        "loop.never": states[:0],
        "peak": states[3:23:4].max(0),
        "drift": np.gradient(states[3:23:4], axis=0),
    }
    for name, array in expected.items():
        assert_same_bits(saved[name], array, name)


@pytest.mark.parametrize("ranks", [1, 2])
def test_snapshots_cost_only_their_bytes(slabflow, ranks):
    job = slabflow.job_of({"a": START}, {"loop": erosion(200, record={"frames": {"value": "raised", "every": 2}})})
    packed = {"save": "loop.frames", "compression": "gzip", "chunks": [1, 16, 130]}
    job["outputs"] = {"out.h5": "loop.frames", "packed.h5": packed, "out.npy": "loop.frames", "out.tif": "loop.frames"}
    report = slabflow.report(job, "--memory=1M", ranks=ranks)
    frames = rounds_of(200)[2::2]
    assert frames.nbytes > 1 << 20
    assert (report["bytes"].get("spill", 0), report["bytes"]["write"]) == (0, 4 * frames.nbytes)
    assert_same_bits(slabflow.read("out.h5")["loop.frames"], frames, "plain")
    assert_same_bits(slabflow.read("packed.h5")["loop.frames"], frames, "packed")
    assert_same_bits(np.load(slabflow.folder / "out.npy"), frames, "npy")
    assert_same_bits(tifffile.imread(slabflow.folder / "out.tif"), frames, "tif")
    copied = {"inputs": {"frames": "out.npy"}, "outputs": {"copy.h5": "frames"}}
    assert slabflow.report(copied)["checksums"]["frames"] == report["checksums"]["loop.frames"]


def test_a_loop_that_ends_early_takes_no_room_for_the_records_that_it_might_have_made(slabflow):
    loop = erosion(10**9, until="min(u) >= 4", record={"frames": "u", "least": "min(u)"})
    saved = slabflow.compute({"a": START}, {"loop": loop}, "--memory=8M")
    assert_same_bits(saved["loop.frames"], rounds_of(4), "frames")
    assert list(saved["loop.least"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"u": "u"}, "this loop already has a result called 'u'"),
        ({"r": {"value": "u", "every": 0}}, "every"),
        ({"r": {"every": 2}}, "a record needs 'value'"),
        ({"r": {"value": "u", "evry": 2}}, "did you mean 'every'"),
        (["u"], "records"),
    ],
)
def test_mistakes_in_records(on_cpu, record, message):
    job = on_cpu.job_file(on_cpu.job_of({"a": START}, {"loop": erosion(3, record=record)}))
    assert re.match(rf".*job.yaml:\d+:\d+: .*{message}", on_cpu.command("check", job, status=2).stderr)


def test_check_counts_the_rounds_of_a_record_and_names_it(on_cpu):
    loop = erosion(3000, record={"profile": {"value": "max(u, axis=0)", "every": 100}})
    passes = on_cpu.plan(on_cpu.job_of({"a": START}, {"loop": loop}))["passes"]
    assert [each["rounds"] for each in passes if "loop.profile" in each["computes"]] == [30]


def test_a_record_that_is_too_long_to_sort_is_named(on_cpu):
    steps = {
        "loop": erosion(10**9, until="min(u) > 3", record={"top": "max(u)"}),
        "s": {"op": "sort", "input": "loop.top"},
    }
    job = on_cpu.job_file(on_cpu.job_of({"a": START}, steps))
    assert "entries of 'loop.top', so a lower 'times'" in on_cpu.command("check", job, "--memory=1G", status=2).stderr


def test_an_inner_loop_cannot_record(on_cpu):
    inner = erosion(2, record={"top": "max(u)"}) | {"state": {"u": "w"}}
    outer = {"op": "iterate", "state": {"w": "a"}, "steps": {"inner": inner}, "next": {"w": "inner.u"}, "times": 2}
    job = on_cpu.job_file(on_cpu.job_of({"a": START}, {"outer": outer}))
    assert "record in the outer loop" in on_cpu.command("check", job, status=2).stderr


@pytest.mark.parametrize(("until", "warns"), [("sqrt(max(u)) > 99", True), ("isnan(sqrt(max(u))) and k > 40", False)])
def test_a_nan_in_until_is_warned_of_once_with_its_round(slabflow, until, warns):
    states = {"state": {"u": "a", "k": 0}, "next": {"u": "u - 10", "k": "k + 1"}}
    job = slabflow.job_of({"a": START}, {"fall": {"op": "iterate", **states, "times": 50, "until": until}})
    warnings = re.findall(r"'until' of fall compares a NaN in round (\d+)", slabflow.run(job).stderr)
    assert warnings == (["21"] if warns else [])


@pytest.mark.parametrize("ranks", [1, 2])
def test_fast_rounds_show_their_records_and_stop_at_a_signal(slabflow, ranks):
    loop = erosion(10**9, record={"spread": {"value": "max(u) - min(u)", "every": 20}})
    job = slabflow.job_file(slabflow.job_of({"a": START}, {"loop": loop}, ["loop.u"]))
    with slabflow.start("run", job, "--backend", slabflow.backend, ranks=ranks) as process:
        deadline = threading.Timer(60, process.terminate)
        deadline.start()
        next(line for line in process.stderr if re.search(r"left; loop after \d+ rounds, spread \d", line))
        os.kill(ranks_of(process.pid)[-1], signal.SIGUSR1)
        start = time.monotonic()
        next(line for line in process.stderr if "with a checkpoint" in line)
        assert time.monotonic() - start < 2
        deadline.cancel()
        process.communicate()


def test_the_window_of_a_plugin_takes_several_rounds_at_once(slabflow):
    plugin = OUTSIDE / "example" / "texture.so"
    steps = {"rough": {"op": "texture.roughness", "input": "u"}}
    loop = {"op": "iterate", "state": {"u": "a"}, "steps": steps, "next": {"u": "u + rough / 64"}, "times": 203}
    job = slabflow.job_of({"a": START}, {"loop": loop}) | {"plugins": [str(plugin)]}
    assert max(each["rounds_at_once"] for each in slabflow.plan(job, "--ranks=2")["passes"]) > 1
    at_once = [slabflow.report(job, "--force", ranks=ranks)["checksums"]["loop.u"] for ranks in (1, 2)]
    loop["record"] = {"top": "max(u)"}
    assert max(each["rounds_at_once"] for each in slabflow.plan(job, "--ranks=2")["passes"]) == 1
    assert at_once == [slabflow.report(job, "--force", ranks=3)["checksums"]["loop.u"]] * 2


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_array_that_only_until_needs_twice(slabflow, ranks):
    loop = {
        "op": "iterate",
        "state": {"u": "a"},
        "steps": {"y": {"op": "gaussian_filter", "input": "u / mean(u)", "sigma": 1}},
        "next": {"u": "(u + 100) / 2"},
        "times": 50,
        "every": 5,
        "until": "max(abs(y - mean(y))) < 0.001",
    }
    got = slabflow.compute({"a": START}, {"s": loop}, ranks=ranks)
    u, rounds = START.astype(float), 0
    while True:
        y = ndimage.gaussian_filter(u / u.mean(), 1)
        u, rounds = (u + 100) / 2, rounds + 1
        if rounds % 5 == 0 and abs(y - y.mean()).max() < 0.001:
            break
    assert got["s.iterations"] == rounds < 50
    np.testing.assert_allclose(got["s.u"], u, rtol=1e-6)


@pytest.mark.parametrize("ranks", [1, 2])
def test_labels_that_only_until_needs(slabflow, ranks):
    loop = {
        "op": "iterate",
        "state": {"u": "a"},
        "steps": {"spots": {"op": "label", "input": "u > 150"}},
        "next": {"u": "u - 4"},
        "times": 50,
        "every": 5,
        "until": "max(spots.labels) == 0",
    }
    got = slabflow.compute({"a": START}, {"s": loop}, ranks=ranks)
    assert got["s.iterations"] == 15
    assert_same_bits(got["s.u"], START - 60)


def test_an_inner_loop_warns_once(on_cpu):
    inner = {"op": "iterate", "state": {"v": "u"}, "next": {"v": "v + 1"}, "times": 2, "until": "v < 0"}
    outer = {"op": "iterate", "state": {"u": "0"}, "steps": {"inner": inner}, "next": {"u": "inner.v"}, "times": 9}
    assert on_cpu.run({"steps": {"outer": outer}}).stderr.count("does not hold") == 1
