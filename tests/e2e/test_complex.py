"""Complex arrays in formulas, shape operations and files, against NumPy."""

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from numpy.testing import assert_allclose

TYPES = ["complex64", "complex128"]


def noise(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1]).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_formulas(slabflow, dtype):
    z, w = noise((7, 130), dtype), noise((130,), dtype, 1)
    z[0, :6] = [0, -4, complex(-4, -0.0), 9, 2j, w[5]]
    x = z.real[::-1].copy()
    formulas = {
        "z + w - 2": z + w - 2,
        "x - z * w * x": x - z * w * x,
        "z / w + x / w + z / 3": z / w + x / w + z / 3,
        "(z * 1e25) / (w * 1e25)": z / w,
        "-conj(z)": -z.conj(),
        "exp(z)": np.exp(z),
        "sqrt(z)": np.sqrt(z),
        "abs(z) + angle(z) * real(w) - imag(z)": abs(z) + np.angle(z) * w.real - z.imag,
        "angle(x) + imag(x) + conj(x)": np.angle(x) + x,
        "where(x > 0, z, 1)": np.where(x > 0, z, 1),
        "complex(x, 2) * complex(0, 1)": (x + 2j) * 1j,
        "z - mean(z)": z - z.mean(),
        "z == w": z == w,
        "z != x or isnan(z) or not isfinite(z)": z != x,
    }
    got = slabflow.compute({"z": z, "w": w, "x": x}, {f"r{i}": text for i, text in enumerate(formulas)}, ranks=2)
    for i, (text, expected) in enumerate(formulas.items()):
        assert got[f"r{i}"].dtype == expected.dtype, text
        eps = np.finfo(dtype).eps
        assert_allclose(got[f"r{i}"], expected, rtol=16 * eps, atol=16 * eps, err_msg=text)


@pytest.mark.parametrize("length", [1, 6, 7])
def test_fftfreq(on_cpu, length):
    job = {"inputs": {"f": {"formula": f"fftfreq(index(), {length})", "shape": [length]}}, "outputs": {"f.h5": "f"}}
    on_cpu.run(job)
    assert_same_bits(on_cpu.read("f.h5")["f"], np.fft.fftfreq(length))


@pytest.mark.parametrize("dtype", TYPES)
def test_shape_operations_and_sums(slabflow, dtype):
    z = np.round(noise((40, 35, 6), dtype) * 100)
    cases = [
        ({"op": "transpose"}, z.T),
        ({"op": "select", "select": "::-2, 3"}, z[::-2, 3]),
        ({"op": "flip"}, np.flip(z)),
        ({"op": "roll", "shift": [3, 0, 1]}, np.roll(z, (3, 1), (0, 2))),
        ({"op": "pad", "width": 1, "cval": 5}, np.pad(z, 1, constant_values=5)),
        ({"op": "reshape", "shape": [-1, 3]}, z.reshape(-1, 3)),
        ({"op": "take", "indices": [3, 1], "axis": 1}, z[:, [3, 1]]),
        ({"op": "stack", "input": ["z", "real(z)"]}, np.stack([z, z.real])),
        ({"op": "concatenate", "input": ["z", "z"], "axis": 2}, np.concatenate([z, z], 2)),
        ({"op": "sum", "axes": [0]}, z.sum(0)),
        ({"op": "sum"}, z.sum(dtype=complex)),
        ({"op": "mean", "input": "z * 8400"}, z.sum(dtype=complex)),
        ({"op": "cumsum", "axis": 1}, z.cumsum(1)),
        ({"op": "flip", "dtype": "complex128"}, np.flip(z).astype(complex)),
    ]
    steps = {f"r{i}": {"input": "z", **step} for i, (step, _) in enumerate(cases)}
    got = slabflow.compute({"z": z}, steps, ranks=3)
    for i, (step, expected) in enumerate(cases):
        assert got[f"r{i}"].dtype == expected.dtype, step
        assert np.array_equal(got[f"r{i}"], expected), step


def test_a_loop_carries_complex_arrays_and_scalars(slabflow):
    z = noise((30, 128), "complex128")
    loop = {
        "op": "iterate",
        "state": {"a": "z", "c": "complex(1, 0)"},
        "next": {"a": "a * 0.5 + c * z", "c": "c * complex(0, 1)"},
        "times": 301,
    }
    printed = slabflow.report(slabflow.job_of({"z": z}, {"loop": loop}))["results"]
    a, c = z, 1
    for _ in range(301):
        a, c = a * 0.5 + c * z, c * 1j
    assert_allclose(slabflow.read("out.h5")["loop.a"], a, rtol=1e-14)
    assert complex(printed["loop.c"]) == c


@pytest.mark.parametrize("dtype", TYPES)
def test_files(on_cpu, dtype):
    z = noise((9, 20), dtype)
    swapped = z.astype(z.dtype.newbyteorder())
    named = z.view([("real", z.real.dtype), ("imag", z.real.dtype)])
    on_cpu.write("plain.h5", {"z": z})
    on_cpu.write("others.h5", {"swapped": swapped, "matlab": named})
    on_cpu.write("packed.h5", {"z": z, "swapped": swapped}, chunks=(4, 7), compression="gzip", shuffle=True)
    np.save(on_cpu.folder / "z.npy", np.asfortranarray(swapped))
    addresses = ["plain.h5", "others.h5:/swapped", "others.h5:/matlab", "packed.h5:/z", "packed.h5:/swapped", "z.npy"]
    on_cpu.assert_reads(dict.fromkeys(addresses, z), ranks=2)
    outputs = {"copy.npy": "z", "small.h5": {"save": "z", "compression": "gzip"}}
    alone = on_cpu.report({"inputs": {"z": "plain.h5"}, "outputs": outputs})
    shared = on_cpu.report({"inputs": {"z": "plain.h5"}, "outputs": outputs}, "--force", ranks=3)
    assert alone["checksums"] == shared["checksums"]
    assert_same_bits(np.load(on_cpu.folder / "copy.npy"), z)
    assert_same_bits(on_cpu.read("small.h5")["z"], z)
    on_cpu.command("verify", "job.yaml")
    assert on_cpu.inspect("plain.h5")["/z"]["dtype"] == dtype


def test_a_complex_dataset_leaves_the_only_real_one_the_default(on_cpu):
    with h5py.File(on_cpu.folder / "both.h5", "w") as file:
        file["real"], file["complex"] = np.arange(3.0), np.ones(3, complex)
    on_cpu.assert_reads({"both.h5": np.arange(3.0)})


@pytest.mark.parametrize(
    ("step", "output", "words"),
    [
        ({"op": "median_filter", "input": "z", "size": 3}, "out.h5", "median_filter cannot take 'z', which is complex"),
        ({"op": "rfft", "input": "z"}, "out.h5", "rfft cannot take 'z'"),
        ({"op": "take", "input": "z", "indices": "z"}, "out.h5", "take cannot take 'z'"),
        ({"op": "pad", "input": "z", "width": 1, "cval": "sum(z)"}, "out.h5", "use real(), imag() or abs()"),
        ("max(z)", "out.h5", "max cannot take 'z'"),
        ("z < 1", "out.h5", "'<' does not work on complex numbers"),
        ("log(z)", "out.h5", "'log' does not work on complex"),
        ("where(z, 1, 2)", "out.h5", "'where' does not work on complex"),
        ({"formula": "z", "dtype": "float32"}, "out.h5", "float32 cannot hold complex numbers"),
        ("z", "out.csv", "a .csv file cannot hold"),
        ("z", "out.tif", "a .tif file cannot hold"),
    ],
)
def test_what_cannot_take_them_says_so_at_the_check(on_cpu, step, output, words):
    job = on_cpu.job_of({"z": np.ones(4, "complex64")}, {"s": step}) | {"outputs": {output: "s"}}
    said = on_cpu.command("check", on_cpu.job_file(job), status=2).stderr
    assert words in said and "job.yaml:" in said


def test_a_nan_in_one_part_skips_the_whole_element(slabflow):
    values = np.array([1 + 2j, complex(np.nan, 50), complex(70, np.nan), 3 + 6j], "complex64")
    got = slabflow.compute({"a": values}, {"total": "sum(a, skip_nan=true)", "usual": "mean(a, skip_nan=true)"})
    assert (got["total"], got["usual"]) == (np.nansum(values), np.nanmean(values)) == (4 + 8j, 2 + 4j)
