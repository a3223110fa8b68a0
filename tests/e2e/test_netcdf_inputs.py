"""netCDF-4 variables hold what the netCDF library reads from them."""

import h5py
import numpy as np
import pytest

netcdf = pytest.importorskip("netCDF4")
NAN = np.nan


@pytest.mark.parametrize("group", ["", "/inner"])
def test_a_variable_that_is_named_like_a_dimension(on_cpu, group):
    values = np.arange(1.0, 7).reshape(2, 3)
    with netcdf.Dataset(on_cpu.folder / "a.nc", "w") as file:
        place = file.createGroup(group) if group else file
        place.createDimension("t", 2)
        place.createDimension("z", 3)
        place.createVariable("z", "f8", ("t", "z"))[:] = values
    on_cpu.assert_reads({f"a.nc:{group}/z": values, "a.nc": values, f"a.nc:{group}/_nc4_non_coord_z": values})
    assert list(on_cpu.inspect("a.nc")) == [f"{group}/z"]
    assert "dimension with no variable" in on_cpu.refusal_of(f"a.nc:{group}/t")

    job = {"steps": {"one": 1}, "outputs": {"out.h5": {"save": "one", "copy": {"z": f"a.nc:{group}/z"}}}}
    on_cpu.run(job)
    assert np.array_equal(on_cpu.read("out.h5")["z"], values)


@pytest.mark.parametrize("ranks", [1, 3])
def test_record_variables_that_are_shorter_than_their_dimension(slabflow, ranks):
    with netcdf.Dataset(slabflow.folder / "a.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("x", 2)
        file.createVariable("u", "f8", "t")[:] = [1, 2, 3]
        file.createVariable("v", "f8", "t")[:1] = [10]
        file.createVariable("t", "f4", "t")[:2] = [7, 8]
        file.createVariable("counts", "i2", ("x", "t"), zlib=True)[:, :1] = [[4], [5]]
        file.createVariable("marked", "i4", "t", fill_value=-1)[:2] = [-1, 6]
        file.createVariable("unwritten", "f4", ("t", "x"))
    expected = {
        "v": np.array([10, NAN, NAN]),
        "t": np.array([7, 8, NAN], "f4"),
        "counts": np.array([[4, NAN, NAN], [5, NAN, NAN]], "f4"),
        "marked": np.array([NAN, 6, NAN]),
        "unwritten": np.full((3, 2), NAN, "f4"),
    }
    slabflow.assert_reads({f"a.nc:/{name}": array for name, array in expected.items()}, ranks=ranks)
    inputs = {"u": "a.nc:/u", "v": "a.nc:/v", "raw": {"file": "a.nc:/counts", "decode": False}}
    slabflow.run({"inputs": inputs, "steps": {"w": "u + v"}, "outputs": {"out.h5": ["w", "raw"]}}, ranks=ranks)
    np.testing.assert_array_equal(slabflow.read("out.h5")["w"], [11, NAN, NAN])
    assert slabflow.read("out.h5")["raw"].tolist() == [[4, -32767, -32767], [5, -32767, -32767]]


def test_the_default_fill_is_missing_wherever_the_result_is_real(on_cpu):
    kinds = {"f4": "f4", "f8": "f8", "packed": "i2", "whole": "i4", "bytes": "u1"}
    with netcdf.Dataset(on_cpu.folder / "a.nc", "w") as file:
        file.createDimension("x", 3)
        for name, dtype in kinds.items():
            file.createVariable(name, dtype, "x")[::2] = [1, 3]
        file["packed"].scale_factor = file["bytes"].scale_factor = 2.0
    on_cpu.assert_reads(
        {
            "a.nc:/f4": np.array([1, NAN, 3], "f4"),
            "a.nc:/f8": np.array([1, NAN, 3]),
            "a.nc:/packed": np.array([2, NAN, 6]),
            "a.nc:/whole": np.array([1, netcdf.default_fillvals["i4"], 3], "i4"),
            "a.nc:/bytes": np.array([2.0, 510, 6]),
        }
    )
    np.testing.assert_array_equal(on_cpu.read_input("a.nc:/whole", decode="all")[0], [1, NAN, 3])
    assert on_cpu.read_input("a.nc:/f8", decode=False)[0][1] == netcdf.default_fillvals["f8"]


def test_plain_hdf5_has_no_default_fill_and_no_record_dimension(on_cpu):
    values = np.array([1, netcdf.default_fillvals["f8"]])
    with h5py.File(on_cpu.folder / "a.h5", "w") as file:
        file["edges"] = [0.0, 1, 2]
        file["edges"].make_scale()
        file.create_dataset("a", data=values, maxshape=[None]).dims[0].attach_scale(file["edges"])
    on_cpu.assert_reads({"a.h5:/a": values})


def test_files_that_h5py_has_changed_or_written(on_cpu):
    values = np.array([1.0, 2, 3])
    with netcdf.Dataset(on_cpu.folder / "a0.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("z", 1)
        for name in "tuvw":
            file.createVariable(name, "f8", "t")[: 5 if name == "w" else 3] = np.resize(values, 5 if name == "w" else 3)
        file.createVariable("z", "f8", ("t", "z"))[:3] = values
    with h5py.File(on_cpu.folder / "a0.nc", "r+") as file, h5py.File(on_cpu.folder / "a1.nc", "w") as other:
        file.copy("t", other)
        other["u"], other["link"] = values, h5py.ExternalLink("a0.nc", "z")
        del file["v"], file["w"]
        file["v"] = np.arange(6.0)
    on_cpu.assert_reads(
        {"a0.nc:/t": values, "a1.nc:/t": values, "a1.nc:/link": values[:, None], "a?.nc:/u": np.stack([values] * 2)}
    )
