"""What a file says of its numbers is applied, or else the user is told."""

from pathlib import Path

import h5py
import numpy as np
import pytest

NAN = np.nan
STORED = np.array([5, -99, 20, 100], "i2")


def write(program, attributes, data=STORED):
    with h5py.File(program.folder / "a.h5", "w") as file:
        file.create_dataset("a", data=data).attrs.update(attributes)


@pytest.mark.parametrize(
    "attributes, expected",
    [
        ({"missing_value": "-99"}, [5, NAN, 20, 100]),
        ({"missing_value": np.bytes_("-99.f")}, [5, NAN, 20, 100]),
        ({"missing_value": "-99, 100"}, [5, NAN, 20, NAN]),
        ({"missing_value": np.array([b"-99", b" 5"])}, [NAN, NAN, 20, 100]),
        ({"missing_value": -99.0}, [5, NAN, 20, 100]),
        ({"_FillValue": "-99"}, [5, NAN, 20, 100]),
        ({"scale_factor": "0.5", "add_offset": "1e1"}, [12.5, -39.5, 20, 60]),
        ({"_Unsigned": "TRUE"}, [5, 65437, 20, 100]),
        ({"_Unsigned": np.int8(1)}, [5, 65437, 20, 100]),
        ({"_Unsigned": True, "missing_value": "-99"}, [5, NAN, 20, 100]),
        ({"offset": 0, "scaling_factor": 1.0}, STORED),
        ({"offset": [0.0, 0.0, 2.0], "transformation_type": "rotation"}, STORED),
    ],
    ids=str,
)
def test_an_attribute_in_either_type(on_cpu, attributes, expected):
    write(on_cpu, attributes)
    values, warnings = on_cpu.read_input("a.h5")
    np.testing.assert_array_equal(values, expected)
    assert warnings == []
    assert np.array_equal(on_cpu.read_input("a.h5", decode=False)[0], STORED)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_missing_value_is_matched_in_the_stored_type(on_cpu, dtype):
    write(on_cpu, {"missing_value": "-99.9"}, np.array([1, -99.9], dtype))
    np.testing.assert_array_equal(on_cpu.read_input("a.h5")[0], [1, NAN])


@pytest.mark.parametrize(
    "attributes, words",
    [
        ({"missing_value": "none"}, "missing_value is ignored, since 'none' is not a number"),
        ({"missing_value": "-99,5"}, "'-99,5' could be one number or two"),
        ({"valid_range": [50, 0]}, "valid_range is ignored, since its ends, 50 and 0, are reversed"),
        ({"valid_min": 50, "valid_max": "0"}, "reversed"),
        ({"valid_range": [0, 1, 2]}, "valid_range is ignored, since it has 3 numbers"),
    ],
    ids=str,
)
@pytest.mark.parametrize("options", [{}, {"decode": "all"}], ids=str)
def test_what_makes_no_sense_is_ignored_with_a_warning(on_cpu, attributes, words, options):
    write(on_cpu, attributes)
    values, [warning] = on_cpu.read_input("a.h5", **options)
    assert values.dtype == STORED.dtype and np.array_equal(values, STORED) and words in warning


def assert_applied_only_by_all(program, address, name, usual, applied):
    values, [warning] = program.read_input(address)
    np.testing.assert_array_equal(values, usual)
    assert name in warning and "decode: all" in warning and address.split(":")[0] in warning
    assert warning.removeprefix("warning: ") in program.plan(Path("job.yaml"), "--force")["warnings"]
    values, warnings = program.read_input(address, decode=True)
    np.testing.assert_array_equal(values, usual)
    assert warnings == program.read_input(address, decode=False)[1] == []
    values, warnings = program.read_input(address, decode="all")
    np.testing.assert_allclose(values, applied, rtol=1e-14)
    assert warnings == []


@pytest.mark.parametrize(
    "attributes, name, usual, applied",
    [
        ({"valid_range": np.array([5, 20], "i2")}, "valid_range", STORED, [5, NAN, 20, NAN]),
        ({"valid_range": "5 20"}, "valid_range", STORED, [5, NAN, 20, NAN]),
        ({"valid_min": 0}, "valid_min", STORED, [5, NAN, 20, 100]),
        ({"valid_max": "19.5"}, "valid_max", STORED, [5, -99, NAN, NAN]),
        ({"valid_range": [0, 20], "scale_factor": 2.0}, "valid_range", STORED * 2, [10, NAN, 40, NAN]),
        ({"valid_range": [0.0, 20.0], "scale_factor": 2.0}, "valid_range", STORED * 2, [10, NAN, NAN, NAN]),
        (
            {"valid_range": np.array([6, -2], "i2"), "_Unsigned": "true"},
            "valid_range",
            STORED.view("u2"),
            [NAN, 65437, 20, 100],
        ),
        ({"offset": 1, "scaling_factor": 0.5}, "offset with scaling_factor", STORED, [3, -49, 10.5, 50.5]),
        ({"scaling_factor": "1e-5"}, "scaling_factor", STORED, STORED * 1e-5),
    ],
    ids=str,
)
def test_a_further_convention_in_attributes(slabflow, attributes, name, usual, applied):
    write(slabflow, attributes)
    assert_applied_only_by_all(slabflow, "a.h5", name, usual, applied)


def test_the_ends_of_a_range_are_valid_in_the_stored_type(on_cpu):
    write(on_cpu, {"valid_range": [-0.1, 0.1]}, np.array([-0.1, 0.1, 0.2], "f4"))
    np.testing.assert_array_equal(on_cpu.read_input("a.h5", decode="all")[0], np.array([-0.1, 0.1, NAN], "f4"))


@pytest.mark.parametrize("prefix", ["", "counts_"])
def test_the_fields_of_nexus(on_cpu, prefix):
    with h5py.File(on_cpu.folder / "a.nxs", "w") as file:
        data = file.create_group("entry/data")
        data.attrs.update(NX_class="NXdata", signal="counts")
        data.update({"counts": STORED, "x": STORED, f"{prefix}offset": -5, f"{prefix}scaling_factor": [2.0]})
    assert_applied_only_by_all(on_cpu, "a.nxs", "scaling_factor", STORED, (STORED - 5) * 2)
    assert on_cpu.read_input("a.nxs:/entry/data/x")[1] == []

    with h5py.File(on_cpu.folder / "a.nxs", "r+") as file:
        del file[f"entry/data/{prefix}offset"]
        file[f"entry/data/{prefix}offset"] = STORED
    assert "it is an array" in on_cpu.read_input("a.nxs")[1][0]
    assert "it is an array" in on_cpu.refusal_of({"file": "a.nxs", "decode": "all"})


IMAGE = np.array([[5, 99], [20, 100]], "u2")
GDAL_XML = (
    '<GDALMetadata><Item sample="0" role="scale">0.5</Item><Item sample="0" role="offset">-1</Item></GDALMetadata>'
)


@pytest.mark.parametrize(
    "tag, text, name, applied",
    [
        (42113, "99", "42113", [[5, NAN], [20, 100]]),
        (42112, GDAL_XML, "42112", IMAGE * 0.5 - 1),
        (270, "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n", "ImageJ", IMAGE - 32768.0),
        (270, "ImageJ=1.54f\ncf=1\nc0=1\nc1=-2\nc2=1.0E-5\n", "ImageJ", 1 - 2.0 * IMAGE + 1e-5 * IMAGE**2.0),
        (270, "ImageJ=1.54f\ncf=5\nc0=3\nc1=-2\n", "ImageJ", 3 * IMAGE**-2.0),
    ],
    ids=range(5),
)
def test_a_convention_of_tiff(on_cpu, tag, text, name, applied):
    options = {"description": text} if tag == 270 else {"extratags": [(tag, "s", 0, text)]}
    pytest.importorskip("tifffile").imwrite(on_cpu.folder / "a.tif", IMAGE, metadata=None, **options)
    assert_applied_only_by_all(on_cpu, "a.tif", name, IMAGE, applied)


def test_a_stack_warns_once_and_so_do_submit_and_inspect(on_cpu):
    for i in range(5):
        with h5py.File(on_cpu.folder / f"{i}.h5", "w") as file:
            file.create_dataset("a", data=STORED).attrs.update({"valid_max": i} if i > 2 else {})
    [warning] = on_cpu.read_input("[0-9].h5", ranks=3)[1]
    assert "3.h5:/a: valid_max" in warning
    assert warning in on_cpu.command("submit", "job.yaml", "--dry-run", "--force").stderr
    assert "valid_max" in on_cpu.command("inspect", "3.h5").stderr


def test_the_lowest_float32_as_gdal_prints_it(on_cpu):
    image = np.array([[1, np.finfo("f4").min]], "f4")
    pytest.importorskip("tifffile").imwrite(on_cpu.folder / "a.tif", image, extratags=[(42113, "s", 0, "-3.40282e+38")])
    np.testing.assert_array_equal(on_cpu.read_input("a.tif", decode="all")[0], [[1, NAN]])
