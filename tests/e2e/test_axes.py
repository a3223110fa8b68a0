"""Names, coordinates and units on their way through steps, and in the files that xarray, netCDF and NeXus read."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from program import JOBS

xarray = pytest.importorskip("xarray")
netcdf = pytest.importorskip("netCDF4")
cftime = pytest.importorskip("cftime")

LAT = np.array([-70, -40, -5, 10, 45, 80], "f4")
LON = np.arange(8) * 45.0
CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def write_field(path, values, days, since="2000-01-01", calendar="standard", form="NETCDF4", unit="days"):
    with netcdf.Dataset(path, "w", format=form) as file:
        for name, axis, units in (
            ("time", days, f"{unit} since {since}"),
            ("lat", LAT, "degrees_north"),
            ("lon", LON, "degrees_east"),
        ):
            file.createDimension(name, None if name == "time" else len(axis))
            file.createVariable(name, axis.dtype, [name])[:] = axis
            file[name].units = units
        file["time"].calendar = calendar
        file.createVariable("tas", "f4", ["time", "lat", "lon"])[:] = values
        file["tas"].setncatts({"units": "K", "long_name": "air temperature"})


@pytest.fixture
def field(on_cpu):
    write_field(on_cpu.folder / "in.nc", np.random.default_rng(0).random((10, 6, 8)), np.arange(10) ** 2 + 0.5)
    return opened(on_cpu, "in.nc").tas


def opened(program, name, **options):
    return xarray.load_dataset(program.folder / name, decode_times=False, **options)


def job_with(steps, outputs):
    return {"inputs": {"a": "in.nc:/tas"}, "steps": steps, "outputs": outputs}


def op(name, **options):
    return {"op": name, "input": "a", **options}


def test_each_step_passes_on_what_still_holds(on_cpu, field):
    bare = xarray.DataArray(field.values, field.coords)
    cases = {
        "cut": (op("select", select="8:1:-2, 3, 2:"), field[8:1:-2, 3, 2:].drop_vars("lat")),
        "turned": (op("transpose", axes=["lon", "time", "lat"]), field.transpose("lon", "time", "lat")),
        "flipped": (op("flip", axes=["lat"]), field[:, ::-1]),
        "rolled": (op("roll", shift={"lon": 3}), field.roll(lon=3, roll_coords=True)),
        "binned": (
            op("bin", factor={"time": 3, "lon": 2}),
            field.coarsen(time=3, lon=2, boundary="trim").mean(keep_attrs=True),
        ),
        "zonal": (op("mean", axes=["lon"]), field.mean("lon", keep_attrs=True)),
        "spread": (op("var", axes=["time"]), bare.var("time")),
        "some": (op("take", axis="lat", indices=[4, -1]), field[:, [4, -1]]),
        "late": (op("take", where="max(coordinate(a, time), axis=(1, 2)) > 20"), field[5:]),
        "twice": ({"op": "concatenate", "input": ["a", "a"], "axis": "lat"}, xarray.concat([field, field], "lat")),
        "ranked": (op("sort", axis="time"), field.copy(data=np.sort(field, 0)).drop_vars("time")),
        "summed": (op("cumsum", axis="lat"), bare.copy(data=np.cumsum(field.values, 1))),
        "least": (op("minimum_filter", size={"lat": 1}), field),
        "departure": ("a - mean(a, axis=time)", (field - field.mean("time")).assign_attrs(units="K")),
        "celsius": ("a - 273.15", bare - np.float32(273.15)),
        "scaled": ("a * index(lat) / size(a, lon)", bare * np.arange(6)[:, None] / 8),
    }
    steps = {name: step for name, (step, _) in cases.items()}
    on_cpu.run(job_with(steps, {f"{name}.nc": name for name in cases}), ranks=2)
    for name, (_, expected) in cases.items():
        got = opened(on_cpu, f"{name}.nc")[name]
        xarray.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
        assert got.attrs.get("units") == expected.attrs.get("units"), name
    assert opened(on_cpu, "binned.nc").time.attrs["units"] == "days since 2000-01-01"
    assert opened(on_cpu, "zonal.nc").zonal.attrs["long_name"] == "air temperature"


def test_coordinates_that_no_longer_hold_are_dropped(on_cpu, field):
    steps = {
        "later": op("select", select="1:"),
        "earlier": op("select", select=":-1"),
        "change": "later - earlier",
        "padded": op("pad", width={"lat": 1, "lon": 2}, mode="wrap"),
        "folded": op("reshape", shape=[2, 5, 6, 8]),
        "waves": op("rfft", axes=["lon"]),
        "power": "abs(waves)",
        "zoomed": op("zoom", zoom={"lon": 2}),
    }
    on_cpu.run(job_with(steps, {f"{name}.nc": name for name in ("change", "padded", "folded", "power", "zoomed")}))
    for name, dims, coordinates in [
        ("change", ("time", "lat", "lon"), {"lat", "lon"}),
        ("padded", ("time", "lat", "lon"), {"time", "lon"}),
        ("folded", ("dim_0", "dim_1", "lat", "lon"), {"lat", "lon"}),
        ("power", ("time", "lat", "dim_2"), {"time", "lat"}),
    ]:
        got = opened(on_cpu, f"{name}.nc")[name]
        assert (got.dims, set(got.coords)) == (dims, coordinates)
    assert_array_equal(opened(on_cpu, "padded.nc").lon, np.arange(-2, 10) * 45)
    assert_array_equal(opened(on_cpu, "zoomed.nc").lon, (np.arange(16) / 2 - 0.25) * 45)


def test_axes_of_one_name_share_a_dimension_only_if_they_agree(on_cpu, field):
    steps = {
        "north": op("select", select=":, 3:"),
        "lat": "max(a, axis=(0, 2))",
        "warm": "a > 0.5",
        "both": op("argmax"),
    }
    job = job_with(steps, {"out.nc": ["a", "north", "lat", "warm", "both", "time"]})
    job["inputs"]["time"] = "in.nc:/time"
    on_cpu.run(job)
    got = opened(on_cpu, "out.nc")
    assert got.a.dims == ("time", "lat_2", "lon") and got.north.dims == ("time", "lat_3", "lon")
    assert_array_equal(got.lat_3, LAT[3:])
    assert_array_equal(got.time, field.time)
    assert got.warm.dtype == bool and got.both_index == field.values.argmax()
    with netcdf.Dataset(on_cpu.folder / "out.nc", "a") as file:
        file.history = "netCDF can add to it"
    if shutil.which("ncdump"):
        header = subprocess.check_output(["ncdump", "-h", on_cpu.folder / "out.nc"], text=True)
        assert "float a(time, lat_2, lon)" in header and '\t\ta:units = "K"' in header


def test_hdf5_and_nexus_gain_scales(on_cpu, field):
    outputs = {
        "plain.h5": "a",
        "copied.h5": {"save": "a", "copy": {"/time": "in.nc:/time", "/lat": "in.nc:/lon"}},
        "moved.nxs": {"save": {"/entry/result/counts": "a"}},
        "simple.nxs": "a",
    }
    on_cpu.run(job_with({}, outputs))
    xarray.testing.assert_equal(opened(on_cpu, "plain.h5", engine="netcdf4").a, field)
    assert opened(on_cpu, "copied.h5", engine="h5netcdf", phony_dims="sort").a.dims == ("time", "lat_2", "lon")
    for name, signal in (("moved.nxs", "counts"), ("simple.nxs", "a")):
        with h5py.File(on_cpu.folder / name) as file:
            entry = file[file.attrs["default"]]
            data = entry[entry.attrs["default"]]
            assert (data.attrs["NX_class"], data.attrs["signal"]) == ("NXdata", signal)
            assert list(data.attrs["axes"]) == ["time", "lat", "lon"] and data["lat"].attrs["units"] == "degrees_north"
            assert_array_equal(data[signal], field)
    for name in ("plain.h5", "moved.nxs", "simple.nxs"):
        assert on_cpu.plan({"inputs": {"a": name}, "outputs": {"x.npy": "a"}})["arrays"]["a"]["dims"] == list(
            field.dims
        )


def test_a_variable_that_is_copied_into_netcdf_keeps_its_dimensions(on_cpu, field):
    # Each length is also that of an axis of the field.
    grid = xarray.Dataset(
        {"area": (("y", "x"), np.arange(48.0).reshape(8, 6)), "edges": (("lat", "side"), np.ones((6, 10)))},
        {"y": ("y", np.arange(8) * 3, {"units": "km"}), "lat": field.lat, "site": ("y", list("abcdefgh"))},
    )
    grid.to_netcdf(on_cpu.folder / "grid.nc", engine="netcdf4")
    on_cpu.write("plain.h5", {"weights": np.arange(6)})
    copies = ["grid.nc:/area", "grid.nc:/edges", "grid.nc:/site", "plain.h5:/weights"]
    outputs = {
        "out.nc": {"save": "a", "copy": copies},
        "with_y.nc": {"save": "a", "copy": ["grid.nc:/y", *copies]},
        "whole.nc": {"save": "a", "copy": {"/grid": "grid.nc:/"}},
    }
    on_cpu.run(job_with({}, outputs))
    for name in ("out.nc", "with_y.nc"):
        got = opened(on_cpu, name, engine="netcdf4")
        xarray.testing.assert_equal(got.a, field)
        xarray.testing.assert_identical(got[["area", "edges"]], grid.assign_attrs(slabflow_format=1))
        assert got.weights.dims == ("dim_0",)
    xarray.testing.assert_equal(opened(on_cpu, "whole.nc", engine="netcdf4", group="grid"), grid)


def test_an_axis_cannot_take_the_name_of_a_stores_metadata(on_cpu):
    xarray.DataArray([1.0, 2.0], {"zarr.json": [5, 6]}, name="a").to_netcdf(on_cpu.folder / "in.nc", engine="netcdf4")
    on_cpu.run({"inputs": {"a": "in.nc:/a"}, "outputs": {"out.zarr": "a"}})
    on_cpu.run({"inputs": {"a": "out.zarr:/a"}, "outputs": {"back.nc": "a"}})
    xarray.testing.assert_equal(opened(on_cpu, "back.nc").a, xarray.DataArray([1.0, 2.0], {"zarr.json_2": [5, 6]}))


def test_check_warns_that_a_copy_will_lose_damaged_coordinates(on_cpu, field):
    with h5py.File(on_cpu.folder / "grid.h5", "w") as file:
        file["area"] = np.arange(5.0)
        scale = file.create_dataset("x", data=np.arange(5.0), compression="gzip")
        scale.make_scale("x")
        file["area"].dims[0].attach_scale(scale)
        scale.id.write_direct_chunk((0,), b"not gzip")
    job = job_with({}, {"out.nc": {"save": "a", "copy": ["grid.h5:/area"]}})
    (warning,) = on_cpu.plan(job)["warnings"]
    assert "grid.h5:/area cannot be read, so its copy has none" in warning
    on_cpu.run(job)
    got = opened(on_cpu, "out.nc", engine="netcdf4").area
    assert (got.dims, got.values.tolist()) == (("dim_0",), [0, 1, 2, 3, 4])


def test_nexus_axes_may_be_edges(on_cpu):
    on_cpu.write("in.nxs", {"entry/data/counts": np.ones((3, 2)), "entry/data/q": [0, 1, 3, 7.0]})
    with h5py.File(on_cpu.folder / "in.nxs", "a") as file:
        file["entry/data"].attrs.update(NX_class="NXdata", signal="counts", axes=["q", "."])
    job = {"inputs": {"a": "in.nxs"}, "steps": {"profile": op("sum", axes=[1])}}
    on_cpu.run(job | {"outputs": {"out.csv": {"save": {"I, total": "profile"}, "coordinates": True}}}, ranks=2)
    assert (on_cpu.folder / "out.csv").read_text() == 'q,"I, total"\n0.5,2.0\n2.0,2.0\n5.0,2.0\n'


def test_a_table_takes_a_further_column(on_cpu):
    steps = {"h": op("histogram", bins=2, range=[0, 4]), "share": "h.counts / 4"}
    on_cpu.run(on_cpu.job_of({"a": np.array([0.0, 1, 1, 3])}, steps) | {"outputs": {"out.csv": ["h", "share"]}})
    assert np.loadtxt(on_cpu.folder / "out.csv", delimiter=",", skiprows=1).tolist() == [
        [3, 0, 2, 0.75],
        [1, 2, 4, 0.25],
    ]


def test_a_job_names_axes_and_a_param_wins(on_cpu):
    stack = {
        "formula": "index(y)",
        "shape": [2, 3, 4],
        "dims": ["z", "y", "x"],
        "spacing": {"y": 0.5, "x": 2},
        "unit": "nm",
    }
    job = {
        "params": {"z": 2},
        "inputs": {"a": stack},
        "steps": {"x": op("sum", axes=["x"]), "b": op("sum", axes=["z"])},
    }
    job["outputs"] = {"out.nc": {"save": "b", "dims": ["frame", "row"], "spacing": {"frame": 10}}}
    arrays = on_cpu.plan(job)["arrays"]
    assert [arrays[name]["dims"] for name in "xb"] == [["z", "y"]] * 2
    assert (arrays["a"]["spacing"], arrays["a"]["unit"]) == ([None, 0.5, 2], ["", "nm", "nm"])
    assert "axes z, y (every 0.5 nm), x (every 2 nm)" in on_cpu.command("check", "job.yaml").stdout
    on_cpu.run(job)
    got = opened(on_cpu, "out.nc")
    assert (got.frame.values.tolist(), got.row.values.tolist(), got.b[0].values.tolist()) == (
        [0, 10],
        [0, 0.5, 1],
        [0, 4, 8],
    )


def test_lining_up_different_axes_is_a_warning(on_cpu):
    inputs = {"a": {"formula": "1", "shape": [3, 3], "dims": ["y", "x"]}}
    (warning,) = on_cpu.plan({"inputs": inputs, "steps": {"s": "sum(a - mean(a, axis=x))"}})["warnings"]
    assert "'y'" in warning and "lined up with the axis 'x'" in warning


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (op("mean", axes=["tme"]), "did you mean 'time'"),
        (op("gaussian_filter", sigma={"lat": 1, 1: 2}), "names axis 1 twice"),
        (op("affine_transform", matrix=[1, 1, 1], output_shape={"lat": 3}), "a value for every axis"),
        ("coordinate(mean(a, axis=0, keepdims=true), time)", "has no coordinates"),
        ({"op": "calendar", "input": "mean(a, axis=time)"}, "needs units such as"),
    ],
)
def test_mistakes(on_cpu, field, step, words):
    assert words in on_cpu.run(job_with({"b": step}, {"out.h5": "b"}), status=2).stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
def test_calendar(slabflow, calendar):
    hours = np.concatenate([np.arange(-9000, 9000, 7.5), np.random.default_rng(0).uniform(-2e7, 9e6, 3000).round()])
    units = "hours since 1999-12-30T18:00:00-06:00"
    slabflow.write("in.h5", {"time": hours})
    with h5py.File(slabflow.folder / "in.h5", "a") as file:
        file["time"].attrs.update(units=units, calendar=calendar)
    slabflow.run({"inputs": {"a": "in.h5"}, "steps": {"date": op("calendar")}, "outputs": {"out.h5": "date"}})
    got = slabflow.read("out.h5")
    dates = cftime.num2date(hours, units, calendar)
    for part in ("year", "month", "day", "hour"):
        assert got[f"date.{part}"].tolist() == [getattr(date, part) for date in dates], part
    expected = [(date - date.replace(month=1, day=1)).days + 1 for date in dates]
    assert got["date.dayofyear"].tolist() == expected
    assert_allclose(got["date.elapsed"], hours / 24, rtol=1e-15)


@pytest.mark.parametrize("form", CLASSIC)
def test_classic_netcdf(on_cpu, form):
    values = np.random.default_rng(1).random((5, 6, 8)).astype("f4")
    write_field(on_cpu.folder / "in.nc", values, np.arange(5, dtype="i2"), form=form)
    with netcdf.Dataset(on_cpu.folder / "single.nc", "w", format=form) as file:
        file.createDimension("t", None)
        file.createDimension("x", 3)
        packed = file.createVariable("packed", "i2", ["t", "x"], fill_value=-9)
        packed.scale_factor = 0.5
        packed[:] = np.ma.masked_equal([[1, 2.5, 7], [4, 5, 6]], 7)
        file.createVariable("partly", "f8", ["x"])[0] = 1
        file.createVariable("word", "S1", ["x"])
    on_cpu.assert_reads({"in.nc": values, "in.nc:time": np.arange(5, dtype="i2")}, select=slice(1, None, 2), ranks=2)
    assert_array_equal(on_cpu.read_input("single.nc:/packed")[0], [[1, 2.5, np.nan], [4, 5, 6]])
    assert_array_equal(on_cpu.read_input("single.nc:/partly")[0], [1, np.nan, np.nan])
    assert "holds text" in on_cpu.refusal_of("single.nc:/word") and "name one" in on_cpu.refusal_of("single.nc")
    assert on_cpu.inspect("in.nc")["/tas"]["unit"] == ["days since 2000-01-01", "degrees_north", "degrees_east"]
    whole = (on_cpu.folder / "in.nc").read_bytes()
    for length in (40, len(whole) - 9):
        (on_cpu.folder / "short.nc").write_bytes(whole[:length])
        assert "short.nc" in (said := on_cpu.refusal_of("short.nc")) and "cut short" in said


def test_the_climate_job(slabflow):
    random = np.random.default_rng(2)
    for year, form in zip((1999, 2000, 2001), ("NETCDF4", *CLASSIC[:2]), strict=True):
        days = np.arange(365 + (year == 2000)) + 0.5
        values = 280 + year % 10 + np.sin(days / 58)[:, None, None] * LAT[:, None] + random.random((len(days), 6, 8))
        in_hours = year != 2000
        write_field(
            slabflow.folder / f"tas_{year}.nc",
            values,
            days * (24 if in_hours else 1),
            f"{year}-1-1",
            form=form,
            unit="hours" if in_hours else "days",
        )
    slabflow.run(JOBS / "climate.yaml", ranks=3)
    got = xarray.load_dataset(slabflow.folder / "climate.nc")
    tas = xarray.concat(
        [xarray.load_dataset(path).tas for path in sorted(slabflow.folder.glob("tas_*"))], "time"
    ).astype(float)
    climatology = tas.groupby("time.month").mean()
    anomaly = (tas.groupby("time.month") - climatology).drop_vars("month")
    xarray.testing.assert_allclose(got.climatology, climatology, rtol=1e-6)
    xarray.testing.assert_allclose(got.anomaly, anomaly, atol=1e-4)
    xarray.testing.assert_allclose(
        got.global_anomaly, anomaly.weighted(np.cos(np.radians(tas.lat))).mean(["lat", "lon"]), atol=1e-4
    )
    design = np.column_stack([np.arange(1096) / 3652.5, *(tas.time.dt.month == month for month in range(1, 13))])
    assert_allclose(got.trend.values.ravel(), np.linalg.lstsq(design, tas.values.reshape(1096, -1), None)[0][0], 1e-4)
    assert got.trend.dims == ("lat", "lon") and got.anomaly.attrs["units"] == got.global_anomaly.attrs["units"] == "K"


def test_take_by_a_mask_on_coordinates(on_cpu):
    a = np.arange(24.0).reshape(2, 4, 3)
    job = on_cpu.job_of(
        {"a": a}, {"north": {"op": "take", "input": "a", "axis": "y", "where": "coordinate(a, y) > 15"}}
    )
    job["inputs"]["a"] = {"file": "in.h5:/a", "dims": ["t", "y", "x"], "spacing": [1, 10, 1]}
    on_cpu.run(job)
    assert np.array_equal(on_cpu.read("out.h5")["north"], a[:, 2:])


@pytest.mark.filterwarnings("ignore")
def test_one_reference_date_in_two_calendars(on_cpu):
    for number, calendar in enumerate(["standard", "proleptic_gregorian"]):
        write_field(on_cpu.folder / f"a{number}.nc", 0, np.array([730120.0]), "0001-01-01", calendar)
    job = {"inputs": {"a": {"file": "a*.nc", "join": "time"}}, "steps": {"date": op("calendar")}}
    on_cpu.run({**job, "outputs": {"out.h5": "date"}})
    got = on_cpu.read("out.h5")
    assert (got["date.year"].tolist(), got["date.day"].tolist()) == ([1999, 2000], [31, 2])


@pytest.mark.parametrize("ranks, dtype", [(1, "int64"), (3, "int64"), (3, "uint64")])
def test_joined_nanoseconds_keep_every_digit(on_cpu, ranks, dtype):
    times = (1_700_000_000_000_000_001 + np.arange(8) ** 2).astype(dtype)
    for number, own in enumerate(times.reshape(4, 2)):
        time = ("time", own, {"units": "nanoseconds since 1970-01-01"})
        xarray.Dataset({"a": ("time", np.ones(2))}, {"time": time}).to_netcdf(on_cpu.folder / f"a{number}.nc")
    job = {"inputs": {"a": {"file": "a*.nc", "join": "time"}}, "steps": {"odd": op("select", select="1::2")}}
    on_cpu.run({**job, "outputs": {"all.nc": "a", "odd.nc": "odd"}}, ranks=ranks)
    for name, expected in [("all.nc", times), ("odd.nc", times[1::2])]:
        with h5py.File(on_cpu.folder / name) as file:
            assert file["time"][()].tolist() == expected.tolist()


def test_times_that_differ_by_a_nanosecond_do_not_share_a_dimension(on_cpu):
    times = {"a": 1_700_000_000_000_000_001 + np.arange(3) * 10**9}
    times["b"] = times["a"] + 1
    for name, own in times.items():
        time = ("time", own, {"units": "nanoseconds since 1970-01-01"})
        xarray.Dataset({name: ("time", np.ones(3))}, {"time": time}).to_netcdf(on_cpu.folder / f"{name}.nc")
    outputs = {"both.nc": ["a", "b"], "copied.nc": {"save": "a", "copy": ["b.nc:/time", "b.nc:/b"]}}
    on_cpu.run({"inputs": {"a": "a.nc", "b": "b.nc"}, "outputs": outputs})
    for output in outputs:
        with netcdf.Dataset(on_cpu.folder / output) as file:
            for name, own in times.items():
                assert file[file[name].dimensions[0]][:].tolist() == own.tolist()


def test_a_date_without_dashes_is_refused_and_weeks_are_counted(on_cpu):
    job = {"inputs": {"a": "a.nc"}, "steps": {"date": op("calendar")}, "outputs": {"out.h5": "date"}}
    write_field(on_cpu.folder / "a.nc", 0, np.array([5.0]), "19500101")
    assert "is not written as 1970-01-01" in on_cpu.run(job, status=2).stderr
    write_field(on_cpu.folder / "a.nc", 0, np.array([5.0]), "1950-01-01", unit="weeks")
    on_cpu.run(job)
    assert on_cpu.read("out.h5")["date.dayofyear"].tolist() == [36]


def test_a_gradient_by_coordinates(on_cpu, field):
    by_index = {"g": op("gradient", axis="lat")}
    assert "gradient measures in elements" in on_cpu.run(job_with(by_index, {"out.h5": "g"})).stderr
    by_degree = {"g": op("gradient", axis="lat", spacing="coordinate(a, lat)")}
    assert "in elements" not in on_cpu.run(job_with(by_degree, {"out.h5": ["a", "g"]}), "--force").stderr
    got = on_cpu.read("out.h5")
    assert_allclose(got["g"], np.gradient(got["a"].astype(float), LAT, axis=1), atol=1e-5)
