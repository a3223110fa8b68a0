"""Lazy arrays, against NumPy, SciPy and the command line."""

import inspect
import json
import subprocess
import sys
import time
import traceback
from pathlib import Path

import h5py
import numpy as np
import pytest
import slabflow as sf
from cases import assert_same_bits
from program import BUILD, EXECUTABLE, OUTSIDE
from scipy import ndimage

A = np.random.default_rng(0).normal(size=(6, 20, 30)).astype("float32")
B = np.random.default_rng(1).integers(1, 9, (20, 30)).astype("int32")

EXACT = [
    "a + a[0] * 2 - 1",
    "3 / (abs(a) + 1)",
    "-a",
    "A - a",
    "np.float32(2) * a",
    "(-2) ** 2 * a",
    "b // 3 + b % 4 + b ** 2 + 7 % b",
    "(a > 0) & (b < 5) | ~(a <= 1) ^ (b == 2)",
    "np.maximum(a, 0)",
    "np.sqrt(np.abs(a))",
    "a.clip(-1, 1)",
    "a[1]",
    "a[-1, 2, 3]",
    "a[::-2, None, ..., 3:17:4]",
    "a[np.int64(2), :np.int64(5)]",
    "a[[4, 0, -1]]",
    "a[..., [1, 2], :]",
    "a[2, np.array([3, 3, 1])]",
    "a[:, b[:, 0] > 4]",
    "a[a > 1]",
    "a[:, B[:, 0] > 4, 2]",
    "a.T",
    "a.transpose(1, 0, 2)",
    "a.reshape(-1, 30)",
    "np.reshape(b, (30, 20))",
    "a.max(axis=(0, 2))",
    "np.min(a, axis=1, keepdims=True)",
    "a.argmax()",
    "a.argmin(axis=1)",
    "b.sum()",
    "b.cumsum()",
    "b[0] @ b[1]",
    "(a > 2).any(axis=0)",
    "(a > -9).all()",
    "(a * 1j).imag",
    "a.astype('float64')",
    "a - a.max()",
]


@pytest.mark.parametrize("text", EXACT)
def test_it_means_what_numpy_means(backend, text):
    names = {"np": np, "A": A, "B": B}
    lazy = eval(text, {**names, "a": sf.asarray(A), "b": sf.asarray(B)})
    expected = eval(text, {**names, "a": A, "b": B})
    found = lazy.compute(backend=backend)
    assert isinstance(lazy, sf.Array) and found.dtype == lazy.dtype
    assert found.shape == expected.shape and all(n in (None, m) for n, m in zip(lazy.shape, found.shape, strict=True))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "array",
    [
        A[::-1, 3:, ::2],
        np.asfortranarray(A),
        np.broadcast_to(B, (3, 20, 30)),
        A.astype(">f8"),
        A.astype("float16"),
        np.frombuffer(bytes(1) + A.tobytes(), "float32", offset=1),
        np.zeros((0, 4), "uint8"),
        np.array(3.5),
        A > 0,
        A + 1j,
        memoryview(B),
        [[1, 2], [3, 4]],
    ],
)
def test_any_layout_goes_in_and_comes_out(backend, array):
    found = sf.asarray(array).compute(backend=backend)
    np.testing.assert_array_equal(found, np.asarray(array))
    assert found.ndim == 0 or (found.flags.c_contiguous and found.flags.writeable)


@pytest.mark.parametrize("mode", ["reflect", "wrap", "constant"])
@pytest.mark.parametrize("memory", [None, "1M"])
def test_a_filter_reads_memory_in_place_and_leaves_it_alone(backend, mode, memory):
    array = np.random.default_rng(2).random((700, 512), "float32")
    before = array.copy()
    found = sf.median_filter(array, 3, mode=mode).compute(backend=backend, memory=memory)
    assert_same_bits(found, ndimage.median_filter(array, 3, mode=mode), mode)
    assert_same_bits(array, before, "the input")


def test_results_outlive_later_runs(backend):
    results = [(sf.asarray(A) + n).compute(backend=backend) for n in range(5)]
    sf.free_memory()
    for n, result in enumerate(results):
        np.testing.assert_array_equal(result, A + n)


def test_it_has_the_bits_of_the_command_line(program):
    counts = np.random.default_rng(3).integers(1, 4000, (5, 60, 70), "uint16")
    steps = {"smooth": {"op": "gaussian_filter", "input": "-log(raw / max(raw))", "sigma": [0, 2, 2]}}
    expected = program.compute({"raw": counts}, {**steps, "spread": "std(smooth)"})
    for raw in (sf.open("in.h5:/raw"), sf.asarray(counts)):
        smooth = sf.gaussian_filter(-sf.log(raw / raw.max()), sigma=[0, 2, 2])
        whole, frame, spread = sf.compute(smooth, smooth[3], smooth.std(), backend=program.backend)
        assert_same_bits(whole, expected["smooth"], "whole")
        assert_same_bits(frame, expected["smooth"][3], "frame")
        assert spread == expected["spread"]


def test_a_frame_reads_only_itself(program):
    program.write("in.h5", {"a": A}, chunks=(1, 20, 30), compression="gzip")
    program.damage_chunk("in.h5", "a", 0)
    smooth = sf.median_filter(sf.open("in.h5:/a"), [1, 3, 3])
    np.testing.assert_array_equal(smooth[4].compute(backend=program.backend), ndimage.median_filter(A[4], 3))
    with pytest.raises(sf.RunError, match=r"in\.h5"):
        smooth.compute(backend=program.backend)


def test_several_results_and_tables(backend):
    labels, count = sf.label(sf.asarray(A) > 1)
    expected, number = ndimage.label(A > 1)
    table = sf.regionprops(labels, intensity=A)
    assert table.area.shape == (None,)
    found, columns, large = sf.compute(count, table, table.label[table.area > 2], backend=backend)
    areas = np.bincount(expected.ravel())[1:]
    assert found == number and columns["area"].tolist() == areas.tolist()
    assert large.tolist() == (np.flatnonzero(areas > 2) + 1).tolist()
    sf.save({"objects": table}, "table.csv", backend=backend)
    assert np.genfromtxt("table.csv", delimiter=",", names=True)["area"].tolist() == areas.tolist()


def test_options_take_arrays_and_results(backend):
    a, weights = sf.asarray(A[0]), np.arange(6.0).reshape(2, 3)
    cross = ndimage.generate_binary_structure(2, 1)
    linear, eroded, (counts, _), sums, joined = sf.compute(
        sf.correlate(a, weights),
        sf.minimum_filter(a, footprint=cross),
        sf.histogram(a, bins=5, range=[a.min(), 1]).counts.reshape(1, -1)[[0, 0]],
        sf.sum(B, by=B),
        sf.concatenate([a, A[1]], axis=1),
        backend=backend,
    )
    np.testing.assert_allclose(linear, ndimage.correlate(A[0], weights), atol=1e-5)
    np.testing.assert_array_equal(eroded, ndimage.minimum_filter(A[0], footprint=cross))
    assert counts.tolist() == np.histogram(A[0].astype(float), 5, (float(A[0].min()), 1))[0].tolist()
    assert sums.tolist() == np.bincount(B.ravel(), B.ravel()).tolist()
    np.testing.assert_array_equal(joined, np.hstack(A[:2]))


def test_formulas(backend):
    ramp = sf.formula("index(0) * step + b", step=-2, b=B)
    np.testing.assert_array_equal(ramp.compute(backend=backend), np.arange(20)[:, None] * -2 + B)
    assert sf.formula("index()", shape=[2, 2], dtype="uint8").compute(backend=backend).tolist() == [[0, 1], [2, 3]]


def test_loops_nest_record_and_end(backend):
    def halve(x, k):
        inner = sf.iterate(lambda x: {"x": x * 2}, {"x": x}, 2).x / 8
        return {"x": inner, "k": k + 1, "peak": inner.max(), "until": inner.max() < 0.1}

    found = sf.iterate(halve, {"x": np.full(5, 8.0), "k": 0}, 100).compute(backend=backend)
    assert found["peak"].tolist() == [8 / 2**n for n in range(1, 8)] and found["x"].tolist() == [8 / 2**7] * 5
    assert (found["k"], found["iterations"], found["converged"]) == (7, 7, True)


MISTAKES = {
    "sf.gaussian_filter(a, sigma=[1, 2])": "has 2 values, but the array has 3 axes",
    "sf.gaussian_filter(a, 1, mdoe='wrap')": "did you mean 'mode'",
    "sf.gaussian_filter(a)": "sigma",
    "a + np.ones(7)": "6x20x30",
    "a[6]": "6",
    "a[1.5]": "1.5",
    "a[[0], [1]]": "one list",
    "a[0, :, [1]]": "two steps",
    "a & a": "take bools",
    "np.sinh(a)": "numpy.sinh",
    "sf.open('missing.h5')": "missing.h5",
    "sf.asarray(['a'])": "must hold numbers",
    "sf.asarray(np.ma.masked_less(A, 0))": "mask",
    "sf.asarray(np.ones([1] * 7))": "6 axes",
    "sf.label(a) if 0 else a * sf.label(a)": r"\.labels",
    "a.mean(axis='time')": "no axis 'time'",
    "bool(a > 0)": "not a single value",
    "a.compute(memory='lots')": "lots",
    "a.compute(backend='gpu')": "gpu",
    "a.compute(comm=3)": "mpi4py",
    "a.compute(rank=3)": "unknown option 'rank'",
    "sf.save({'a': a}, 'a.doc')": ".doc",
    "sf.to_yaml({'a': a}, 'a.h5')": "in memory",
    "sf.iterate(lambda u: {'u': u.compute()}, {'u': a}, 2)": "inside iterate",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_raises_at_its_line(line):
    with pytest.raises(sf.JobError, match=MISTAKES[line]) as raised:
        eval(compile(line, "cell", "eval"), {"sf": sf, "np": np, "a": sf.asarray(A), "A": A})
    assert "cell" in [frame.filename for frame in traceback.extract_tb(raised.tb)]
    assert "job:" not in str(raised.value)


def test_a_long_chain_takes_time_in_proportion():
    def seconds_to_build(steps):
        start, total = time.process_time(), sf.asarray(B)
        for n in range(steps):
            total = total + n
        return time.process_time() - start, total

    short, (long, total) = seconds_to_build(150)[0], seconds_to_build(1500)
    assert long < 30 * short
    np.testing.assert_array_equal(total.compute(backend="cpu"), B + sum(range(1500)))


def test_run_takes_a_path_text_or_a_dictionary(backend):
    job = {
        "params": {"size": 1, "limit": 0},
        "inputs": {"raw": {"file": "absent.h5", "dims": ["t", "y", "x"]}},
        "steps": {
            "calm": {"op": "median_filter", "input": "raw", "size": "${size}"},
            "peak": "minimum(max(calm), limit)",
        },
    }
    job["steps"]["profile"] = {"op": "max", "input": "calm", "axes": ["t", "y"]}
    Path("job.yaml").write_text(json.dumps(job))
    expected = ndimage.median_filter(A, (1, 3, 3))
    for given in (job, json.dumps(job), "job.yaml", Path("job.yaml")):
        done = sf.run(given, {"size": (1, 3, 3), "limit": np.inf}, {"raw": A}, ["calm", "profile"], backend=backend)
        assert done.keys() == {"calm", "peak", "profile"} and done["peak"] == expected.max()
        np.testing.assert_array_equal(done["calm"], expected)
        np.testing.assert_array_equal(done["profile"], expected.max((0, 1)))
    with pytest.raises(sf.JobError, match=r"job\.yaml:1:\d+: .*absent\.h5"):
        sf.run("job.yaml")
    with pytest.raises(sf.JobError, match="did you mean 'calm'"):
        sf.run(job, inputs={"raw": A}, keep="clam")


def test_save_and_to_yaml_write_the_same(program):
    folder = Path("a ${b} ä: #c")
    folder.mkdir()
    program.write(folder / "in.h5", {"a": A})
    a = sf.open(folder / "in.h5", dataset="a", dims=["t", "y", "x"])
    smooth = sf.correlate(a, np.ones((1, 3, 3)))
    arrays = {"smooth": smooth, "again": smooth, "/entry/mean": a.mean("t"), "things": sf.label(a > 1), "file_1": a + 1}
    sf.save(arrays, folder / "saved.h5", compression="gzip", backend=program.backend)
    with pytest.raises(sf.JobError, match="exists"):
        sf.save(arrays, folder / "saved.h5")
    text = sf.to_yaml(arrays, "written.h5", slurm={"nodes": 2, "time": "10:00"})
    program.run(text, ranks=2)
    saved, written = program.read(folder / "saved.h5"), program.read("written.h5")
    assert saved.keys() >= {"smooth", "again", "entry.mean", "things.labels", "things.count", "file_1"}
    for name, array in saved.items():
        assert_same_bits(written[name], array, name)
    np.testing.assert_allclose(saved["smooth"], ndimage.correlate(A, np.ones((1, 3, 3))), atol=1e-5)
    with h5py.File(folder / "saved.h5") as file:
        assert file["smooth"].compression == "gzip"
    assert "--nodes=2" in program.command("submit", "job.yaml", "--dry-run", "--force").stdout


def test_warnings_point_at_the_caller():
    with pytest.warns(sf.JobWarning, match="NaN") as caught:
        sf.mean_filter(np.where(A > 1, np.nan, A), 3).compute(backend="cpu")
    assert caught[0].filename == __file__ and "job:" not in str(caught[0].message)


def test_a_saved_file_may_be_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    sf.save(sf.asarray(A), "~/a.npy", backend="cpu")
    assert (np.load(tmp_path / "a.npy") == A).all()


def test_a_data_array_keeps_its_axes(backend):
    xr = pytest.importorskip("xarray")
    days = np.datetime64("2000-01-30", "ns") + np.arange(6) * np.timedelta64(1, "D")
    coordinates = {"time": days, "y": ("y", np.linspace(0, 1, 20), {"units": "m"}), "x": list("ab" * 15)}
    given = xr.DataArray(A, coordinates, ["time", "y", "x"], attrs={"units": "K"})
    lazy = sf.asarray(given)
    assert lazy.dims == ("time", "y", "x")
    found = lazy[1:, ::2].max("x").compute(backend=backend)
    xr.testing.assert_equal(found, given[1:, ::2].max("x"))
    assert (found.attrs["units"], found.y.attrs["units"]) == ("K", "m")
    assert np.asarray(sf.calendar(lazy).month).ravel().tolist() == [1, 1, 2, 2, 2, 2]
    sf.save({"t": lazy}, "t.nc", backend=backend)
    xr.testing.assert_equal(sf.open("t.nc:/t").compute(into=xr), given.drop_vars("x"))


def test_every_operation_has_a_function_from_its_schema():
    listed = subprocess.run([EXECUTABLE, "ops"], capture_output=True, text=True, check=True).stdout
    for name, about in (line.split(None, 1) for line in listed.splitlines() if line):
        assert " ".join(eval(f"sf.{name}").__doc__.split()).startswith(about)
    parameters = inspect.signature(sf.gaussian_filter).parameters
    assert list(parameters)[:2] == ["input", "sigma"] and parameters["mode"].default == "reflect"


def test_a_plugin_gets_functions_too(backend):
    sf.load_plugin(OUTSIDE / "example" / "masked.so")
    found = sf.masked.mean(A, A > 0, radius=1).count.compute(backend=backend)
    np.testing.assert_array_equal(found, ndimage.correlate((A > 0).astype(int), np.ones((1, 3, 3))))
    assert "masked.so" in sf.to_yaml({"a": sf.formula("1", shape=3)}, "a.h5")


def test_the_stubs_find_a_wrong_call():
    Path("use.py").write_text(
        "import slabflow as sf\n"
        "good: sf.Array = sf.tomo.fbp(sf.log(sf.gaussian_filter(sf.open('a'), 2, mode='wrap') + 1), angles=[0, 1])\n"
        "sf.gaussian_filter(good, 2, mode='around')\n"
    )
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--cache-dir", BUILD / "stub-cache", "use.py"]
    errors = [
        line for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines() if "error:" in line
    ]
    assert [line.split(":")[:2] for line in errors] == [["use.py", "3"]], errors


def test_dlpack_takes_the_wishes_of_the_array_api():
    lazy = sf.flip(np.arange(4))
    assert np.from_dlpack(lazy, device="cpu", copy=True).tolist() == [3, 2, 1, 0]
