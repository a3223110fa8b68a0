"""Inputs that are joined from several files, or have no header."""

import h5py
import numpy as np
import pytest
from cases import assert_same_bits

VALUES = np.arange(11 * 6 * 9, dtype="i2").reshape(11, 6, 9)


def write_packed(program, name, values, **attributes):
    with h5py.File(program.folder / name, "w") as file:
        file.create_dataset("tas", data=values).attrs.update(attributes)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("ranks", [1, 3])
def test_files_of_different_lengths_are_joined(slabflow, axis, ranks):
    for number, part in zip((2, 9, 10, 11), np.split(VALUES, [1, 1, 6], axis), strict=True):
        slabflow.write(f"tas_{number}.h5", {"tas": part}, **({"compression": "gzip"} if number == 10 else {}))
    got, _ = slabflow.read_input("tas_*.h5", ranks, dataset="tas", join=axis, select="::-2, 1:, ::3")
    assert_same_bits(got, VALUES[::-2, 1:, ::3])


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_file_is_decoded_by_its_own_attributes(slabflow, ranks):
    write_packed(slabflow, "a1.h5", np.int16([2, 4, 7]), scale_factor=0.001, add_offset=10.0)
    write_packed(slabflow, "a2.h5", np.int16([2, 4, -1]), scale_factor=2.0, add_offset=100.0, _FillValue=np.int16(-1))
    write_packed(slabflow, "a3.h5", np.float32([0.5, 7, -1]))
    expected = np.array([[2 * 0.001 + 10, 4 * 0.001 + 10, np.nan], [104, 108, np.nan], [0.5, np.nan, -1]])
    assert_same_bits(slabflow.read_input("a*.h5", ranks, join=0, missing=7)[0], expected.ravel())
    assert_same_bits(slabflow.read_input("a[12].h5", ranks, missing=7)[0], expected[:2])
    assert_same_bits(slabflow.read_input("a[12].h5", ranks, join=0, decode=False)[0], np.int16([2, 4, 7, 2, 4, -1]))


def test_long_files_that_differ_in_their_packing(on_cpu):
    stored = np.random.default_rng(0).integers(0, 255, (2, 300, 401), "u1")
    for number, part in enumerate(stored):
        write_packed(on_cpu, f"a{number}.h5", part, scale_factor=np.float32(number + 2))
    expected = np.concatenate([stored[0] * np.float32(2), stored[1] * np.float32(3)], 1)
    assert_same_bits(on_cpu.read_input("a*.h5", join=1)[0], expected)


def test_a_list_keeps_its_order(on_cpu):
    for number, frame in enumerate(VALUES):
        np.save(on_cpu.folder / f"f{number}.npy", frame)
    names = ["f7.npy", "f1*.npy", "f7.npy"]
    assert_same_bits(on_cpu.read_input(names, 2)[0], VALUES[[7, 1, 10, 7]])
    assert_same_bits(on_cpu.read_input(names, join=1)[0], np.concatenate(VALUES[[7, 1, 10, 7]], 1))
    assert_same_bits(on_cpu.read_input(["f3.npy"])[0], VALUES[3:4])


@pytest.mark.parametrize("spelling", [">u2", "<i4", ">f8", "float32", "u1", ">f2"])
def test_raw_data(slabflow, spelling):
    stored = VALUES.astype(spelling)
    for name in ("a1.raw", "a2.raw"):
        (slabflow.folder / name).write_bytes(b"\x89PNG" + bytes(9) + stored.tobytes())
    expected = stored.astype("f4" if spelling == ">f2" else stored.dtype.newbyteorder("="))
    options = {"raw": spelling, "shape": list(VALUES.shape), "offset": 13}
    assert_same_bits(slabflow.read_input("a1.raw", 2, **options, select="1:, 2")[0], expected[1:, 2])
    assert_same_bits(slabflow.read_input("a*.raw", **options)[0], np.stack([expected] * 2))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"file": "a.raw", "raw": ">u2", "shape": [3, 4]}, "a.raw has 26 bytes, but 3x4 elements of 2 bytes after"),
        ({"file": "a.raw", "raw": ">u2", "shape": [14]}, "make 28"),
        ({"file": "a.raw", "raw": ">u2"}, "needs 'shape'"),
        ({"file": "a.raw", "raw": "u3", "shape": [13]}, "not 'u3'"),
        ({"file": "a.raw", "shape": [13]}, "also give its type, as in raw:"),
        ({"file": "b.raw", "raw": "u1", "shape": [13]}, "there is no file b.raw"),
        ({"file": "p*.npy", "join": 1}, "may differ only along axis 1, but p1.npy is 2x3"),
        ({"file": "p*.npy", "join": 2}, "'join' names axis 2, but p1.npy has 2 axes"),
        ({"file": ["p1.npy", "p3.npy"], "join": 0}, "there is no file p3.npy"),
        ({"file": []}, "the list of files is empty"),
    ],
)
def test_mistakes(on_cpu, entry, cause):
    (on_cpu.folder / "a.raw").write_bytes(bytes(26))
    np.save(on_cpu.folder / "p1.npy", np.ones((2, 3)))
    np.save(on_cpu.folder / "p2.npy", np.ones((4, 3)))
    said = on_cpu.refusal_of(entry)
    assert said.startswith("job.yaml:") and said.count("job.yaml") == 1 and cause in said


@pytest.mark.parametrize("other", ["complex128", "float32"])
def test_complex_files_of_different_types_are_refused(on_cpu, other):
    on_cpu.write("a1.h5", {"z": np.ones(5, other)})
    on_cpu.write("a2.h5", {"z": np.ones(5, "complex64")})
    assert "must have the same type" in on_cpu.refusal_of({"file": "a*.h5", "dataset": "z", "join": 0})


@pytest.mark.parametrize("units, step, words", [("degC", 1, "different units"), ("K", -1, "along axis lat")])
def test_files_that_describe_their_values_differently_get_a_warning(on_cpu, units, step, words):
    for name, own_units, own_step in ("a1.h5", "K", 1), ("a2.h5", units, step):
        with h5py.File(on_cpu.folder / name, "w") as file:
            file["lat"] = np.array([10.0, 20, 40])[::own_step]
            file["lat"].make_scale("lat")
            file["t"] = np.ones((2, 3))
            file["t"].attrs["units"] = own_units
            file["t"].dims[1].attach_scale(file["lat"])
    _, [warning] = on_cpu.read_input("a*.h5", dataset="t", join=0)
    assert words in warning
