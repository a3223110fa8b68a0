"""HDF5 as the tools of the field write it."""

import fcntl
import json
import shutil
import subprocess
import zlib

import h5py
import numpy as np
import pytest

SHAPE = (7, 33, 50)
RAMP = np.arange(np.prod(SHAPE)).reshape(SHAPE)
NOISE = np.random.default_rng(1).integers(0, 900, SHAPE)


def plugin(name, **settings):
    return dict(getattr(pytest.importorskip("hdf5plugin"), name)(**settings))


FILTERS = {
    "gzip": lambda: {"compression": "gzip"},
    "shuffle+gzip+fletcher32": lambda: {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "fletcher32": lambda: {"fletcher32": True},
    "shuffle+lzf": lambda: {"compression": "lzf", "shuffle": True},
    "szip": lambda: {"compression": "szip"},
    "scaleoffset+lzf": lambda: {"scaleoffset": 0, "compression": "lzf"},
    "zstd": lambda: plugin("Zstd"),
    "lz4": lambda: plugin("LZ4", nbytes=1000),
    "blosc": lambda: plugin("Blosc", cname="zstd", shuffle=2),
    "bitshuffle": lambda: plugin("Bitshuffle", cname="none"),
    "bitshuffle-lz4": lambda: plugin("Bitshuffle", nelems=256),
    "bitshuffle-zstd": lambda: plugin("Bitshuffle", cname="zstd"),
}


@pytest.mark.parametrize("name", FILTERS)
def test_filters(on_cpu, name):
    arrays = {f"a{i}": NOISE.astype(dtype) for i, dtype in enumerate(["u1", "<u2", ">i4", "<f4", ">f8"])}
    arrays["incompressible"] = np.random.default_rng(2).integers(0, 2**63, SHAPE)
    on_cpu.write("in.h5", arrays, chunks=(3, 31, 47), **FILTERS[name]())
    on_cpu.assert_reads({f"in.h5:{path}": array for path, array in arrays.items()}, ranks=2)
    assert on_cpu.inspect("in.h5")["/a1"]["compression"] == name


def test_a_chunk_that_was_stored_without_its_shuffle(on_cpu):
    values = np.arange(200, dtype="f4").reshape(4, 50)
    on_cpu.write("in.h5", {"a": values}, chunks=(2, 50), shuffle=True, compression="gzip")
    with h5py.File(on_cpu.folder / "in.h5", "r+") as file:
        file["a"].id.write_direct_chunk((2, 0), zlib.compress(values[2:].tobytes()), filter_mask=1)
    on_cpu.assert_reads({"in.h5": values})


PACKED = {"chunks": (2, 5, 7), "compression": "gzip"}


@pytest.mark.parametrize("layout", [{}, {"chunks": (2, 5, 7)}, PACKED, PACKED | {"shuffle": True}])
def test_types_and_byte_orders_behind_a_user_block(slabflow, layout):
    arrays = {f"a{i}": (RAMP - 99).astype(dtype) for i, dtype in enumerate([">i2", ">u8", ">f4", "<f8", "i1"])}
    halves = np.arange(RAMP.size * 6, dtype="u2")[::6].view("f2").reshape(SHAPE)
    arrays |= {"half": halves, "swapped_half": halves.astype(">f2"), "flags": RAMP % 3 == 0}
    with h5py.File(slabflow.folder / "scan 1 é.raw", "w", userblock_size=1024) as file:
        for path, array in arrays.items():
            file.create_dataset(path, data=array, **layout)
        file.create_dataset("unwritten", SHAPE, "f4", fillvalue=7, **layout)[2, 3, 4] = 1
        file.create_dataset("untouched", SHAPE, "u2", fillvalue=3, **layout)
        arrays |= {name: file[name][()] for name in ("unwritten", "untouched")}
    inputs = {f"scan 1 é.raw:/{path}": array for path, array in arrays.items()}
    slabflow.assert_reads(inputs)
    slabflow.assert_reads(inputs, "--memory", "1M", select=np.s_[1::2, 30, 3:47:9], ranks=3)


def test_large_chunks_behind_a_user_block_and_a_link(on_cpu):
    noise = np.random.default_rng(3).integers(0, 60_000, (20, 100, 200), "u2")
    with h5py.File(on_cpu.folder / "data.h5", "w", userblock_size=512) as file:
        for name, array in {"a": noise[::-1], "b": noise}.items():
            file.create_dataset(name, data=array, chunks=(1, 100, 200), shuffle=True, compression="gzip")
    with h5py.File(on_cpu.folder / "master.h5", "w") as file:
        file["a"] = h5py.ExternalLink("data.h5", "/b")
    on_cpu.assert_reads({"master.h5:/a": noise, "data.h5:/a": noise[::-1]}, "--threads=3")
    with open(on_cpu.folder / "data.h5") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        on_cpu.assert_reads({"data.h5:/a": noise[::-1], "master.h5:/a": noise})


def test_missing_is_matched_in_float16(on_cpu):
    on_cpu.write("in.h5", {"a": np.array([1, -9999, 2], "f2")})
    job = "inputs: {a: {file: in.h5, missing: -9999}}\nsteps: {s: {op: sum, input: a, skip_nan: true}}"
    assert on_cpu.report(job)["results"]["s"] == 3


def test_links_are_followed_from_any_folder(on_cpu):
    (on_cpu.folder / "far").mkdir()
    on_cpu.write("far/data.h5", {"/x/y": RAMP})
    with h5py.File(on_cpu.folder / "far" / "master.h5", "w") as file:
        file["outer"] = h5py.ExternalLink("data.h5", "/x")
        file["soft"] = h5py.SoftLink("/outer/y")
        file["gone"] = h5py.ExternalLink("lost.h5", "/x")
        file["dangling"] = h5py.SoftLink("/nowhere")
    on_cpu.assert_reads({"far/master.h5:/outer/y": RAMP, "far/master.h5:/soft": RAMP}, ranks=3)
    assert "leads to lost.h5:/x, which is missing" in on_cpu.refusal_of("far/master.h5:/gone/y")
    assert "leads to /nowhere" in on_cpu.refusal_of("far/master.h5:/dangling")
    assert "lost.h5" in on_cpu.inspect("far/master.h5")["/gone"]["problem"]


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_virtual_dataset(on_cpu, interleaved):
    layout = h5py.VirtualLayout((16, *SHAPE[1:]), "u2")
    for i in range(2):
        on_cpu.write(f"part{i}.h5", {"data": (NOISE + i).astype("u2")}, chunks=(2, 20, 20), **plugin("Bitshuffle"))
        place = np.s_[i:14:2] if interleaved else np.s_[8 * i : 8 * i + 7]
        layout[place] = h5py.VirtualSource(f"part{i}.h5", "data", SHAPE)
    layout[15, 2:9, 5] = h5py.VirtualSource("part0.h5", "data", SHAPE)[:, 4, 4]
    with h5py.File(on_cpu.folder / "master.h5", "w") as file:
        file.create_virtual_dataset("all", layout, fillvalue=9)
    with h5py.File(on_cpu.folder / "master.h5") as file:
        expected = file["all"][()]
    assert expected[2].any() and expected[15, 0, 0] == 9
    on_cpu.assert_reads({"master.h5": expected}, ranks=3)
    on_cpu.assert_reads({"master.h5": expected}, select=np.s_[3::3, 1:, ::5])

    if not interleaved:
        on_cpu.write("part1.h5", {"data": NOISE[:5].astype("u2")})
        assert "part1.h5:data is 5x33x50, which does not fit" in on_cpu.refusal_of("master.h5")
    on_cpu.write("part1.h5", {"other": [1]})
    assert "part1.h5:data is missing" in on_cpu.refusal_of("master.h5")
    (on_cpu.folder / "part1.h5").unlink()
    assert "source file part1.h5 is missing" in on_cpu.refusal_of("master.h5")


@pytest.mark.parametrize("style", ["default", "one group", "old"])
def test_the_nexus_signal(on_cpu, style):
    with h5py.File(on_cpu.folder / "scan.nxs", "w") as file:
        file["entry/plot/angle"] = np.arange(7.0)
        file["entry/detector/counts"] = RAMP
        file["entry/plot/counts"] = h5py.SoftLink("/entry/detector/counts")
        file["entry/plot"].attrs["NX_class"] = np.bytes_("NXdata")
        if style == "old":
            file["entry/plot/counts"].attrs["signal"] = 1
        else:
            file["entry/plot"].attrs["signal"] = "counts"
        if style == "default":
            file.copy("entry", "another")
            file.attrs["default"] = "entry"
            file["entry"].attrs["default"] = "plot"
    on_cpu.assert_reads({"scan.nxs": RAMP, "scan.nxs:/entry": RAMP})


def test_netcdf4_is_decoded_as_xarray_decodes_it(on_cpu):
    xarray = pytest.importorskip("xarray")
    field = np.where(NOISE % 7 == 0, np.nan, NOISE / 8 + 200)
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 250.0, "_FillValue": -32767}
    data = xarray.Dataset({"t": (("time", "y", "x"), field)})
    data.to_netcdf(on_cpu.folder / "a.nc", encoding={"t": packing | {"zlib": True, "fletcher32": True}})
    on_cpu.run("inputs: {t: a.nc}\noutputs: {out.h5: t}", ranks=2)
    with xarray.open_dataset(on_cpu.folder / "a.nc") as file:
        np.testing.assert_allclose(on_cpu.read("out.h5")["t"], file["t"].values, rtol=1e-7)

    data.to_netcdf(on_cpu.folder / "b.nc", encoding={"t": packing | {"scale_factor": 0.02}})
    with xarray.open_dataset(on_cpu.folder / "a.nc") as first, xarray.open_dataset(on_cpu.folder / "b.nc") as second:
        joined = xarray.concat([first["t"], second["t"]], "time").values
    np.testing.assert_allclose(on_cpu.read_input("*.nc", join=0)[0], joined, rtol=1e-7)


def test_the_text_false_is_not_true(on_cpu):
    with h5py.File(on_cpu.folder / "in.h5", "w") as file:
        file["a"] = np.array([-128, -2, 4], "i1")
        file["a"].attrs.update(_FillValue=np.int8(-128), scale_factor=0.5, add_offset=10.0, _Unsigned="false")
    on_cpu.assert_reads({"in.h5": np.array([np.nan, 9, 12])}, ranks=2)


def test_what_is_not_read_is_named(on_cpu):
    with h5py.File(on_cpu.folder / "in.mat", "w") as file:
        file["records"] = np.zeros(3, "i4,f8")
        file["nothing"] = np.array([0, 3], "u8")
        file["nothing"].attrs["MATLAB_empty"] = 1
        file["group/x"] = file["group/y"] = [1, 2]
        file.create_dataset("exotic", (4,), "u1", compression=32999, allow_unknown_filter=True)
    for path, words in {
        ":/records": "compound records",
        ":/nothing": "empty MATLAB array",
        ":/exotic": "filter 32999",
        ":/group": "/group/x, /group/y",
        ":/grup/x": "did you mean '/group/x'",
        "": "holds 4 arrays",
    }.items():
        assert words in on_cpu.refusal_of("in.mat" + path)
    assert "unreadable: the dataset holds compound records" in on_cpu.command("inspect", "in.mat").stdout


def test_a_damaged_chunk_is_named(on_cpu):
    on_cpu.write("in.h5", {"a": NOISE}, chunks=(1, 33, 50), fletcher32=True)
    on_cpu.damage_chunk("in.h5", "a", 5)
    said = on_cpu.run("inputs: {a: in.h5}\noutputs: {out.h5: a}", ranks=4, status=1).stderr
    assert said.count("in.h5:/a: the chunk at [5, 0, 0] is damaged: its fletcher32 checksum is wrong") == 1
    assert on_cpu.files() == ["in.h5", "job.yaml"]


def test_jobs_share_a_file_that_another_program_holds(on_cpu):
    on_cpu.write("in.h5", {"a": [1, 2, 3]})
    job = on_cpu.job_file("inputs: {a: in.h5}\nsteps: {s: sum(a)}")
    with h5py.File(on_cpu.folder / "in.h5"):
        jobs = [on_cpu.start("run", job, "--json", "--backend", "cpu") for _ in range(4)]
        assert [json.loads(process.communicate()[0])["results"]["s"] for process in jobs] == [6] * 4


@pytest.mark.parametrize("limit, size", [(["--memory=64M", "--threads=3"], 3), (["--memory=2M", "--threads=1"], 1)])
def test_each_chunk_is_read_once_where_memory_allows(on_cpu, limit, size):
    data = np.random.default_rng(3).integers(0, 2**15, (48, 512, 512), dtype="u2")
    on_cpu.write("in.h5", {"a": data}, chunks=(8, 128, 128), compression="lzf")
    on_cpu.write("tiny.h5", {"a": data[:1, :8, :8]}, compression="lzf")
    job = {"params": {"f": "in.h5"}, "inputs": {"a": "${f}"}}
    job["steps"] = {"m": {"op": "maximum_filter", "input": "a", "size": size}, "s": "sum(m)"}

    def bytes_read(file):
        with on_cpu.start("run", on_cpu.job_file(job), "--backend=cpu", *limit, "--set", f"f={file}") as run:
            run.stdout.read()
            with open(f"/proc/{run.pid}/io") as counters:
                return int(counters.readline().split()[1])

    assert 0.9 < (bytes_read("in.h5") - bytes_read("tiny.h5")) / data.nbytes < 1.05


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_compressed_outputs_open_in_stock_tools(slabflow, compression):
    pytest.importorskip("hdf5plugin")
    job = slabflow.job_of({"a": NOISE.astype("f4"), "few": np.array([1, 2])}, {"b": "a + 1", "c": "few + 1"})
    job["outputs"]["out.h5"] = {"save": ["b", "c"], "compression": compression, "chunks": [2, 20, 50]}
    slabflow.run(job, ranks=4)
    with h5py.File(slabflow.folder / "out.h5") as file:
        assert np.array_equal(file["b"], NOISE + 1) and list(file["c"]) == [2, 3]
        assert file["b"].id.get_storage_size() < file["b"].nbytes / 2
    if shutil.which("h5dump"):
        plugins = {"HDF5_PLUGIN_PATH": pytest.importorskip("hdf5plugin").PLUGIN_PATH}
        flags = ["-d", "c"] if compression == "gzip" else ["-pH"]
        dump = subprocess.check_output(
            [shutil.which("h5dump"), *flags, slabflow.folder / "out.h5"], env=plugins, text=True
        )
        assert ("(0): 2, 3" if compression == "gzip" else "FILTER_ID 32015") in dump


def test_copies_and_attributes_reach_xarray(on_cpu):
    xarray = pytest.importorskip("xarray")
    x = xarray.Variable("x", np.linspace(0, 1, 50), {"units": "mm"})
    xarray.Dataset({"t": (("y", "x"), NOISE[0])}, {"x": x}).to_netcdf(on_cpu.folder / "in.nc")
    on_cpu.write("scan.h5", {"/exchange/theta": np.arange(4.0), "/sample/mass": 2.5})
    job = """
        inputs: {t: 'in.nc:t'}
        steps: {hot: t > 400, twice: 2 * t, total: sum(t)}
        outputs:
          out.h5:
            save: [twice, hot, total]
            copy: {x: 'in.nc:/x', /exchange/theta: 'scan.h5:/exchange/theta', about: 'scan.h5:/sample'}
            attributes:
              twice: {units: µK, coordinates: x, valid_range: [0, 1800], gain: 2.5, run: '007'}
              /: {title: 'Twice, as warm'}
          plain.h5: {save: twice, copy: ['scan.h5:/exchange'], compression: gzip}
    """
    on_cpu.run(job, ranks=2)
    for engine, options in {"netcdf4": {}, "h5netcdf": {"phony_dims": "sort"}}.items():
        with xarray.open_dataset(on_cpu.folder / "out.h5", engine=engine, **options) as file:
            assert np.array_equal(file["twice"], 2 * NOISE[0]) and file["twice"].units == "µK"
            assert np.array_equal(file["twice"].coords["x"], x) and file["x"].units == "mm"
            assert file.title == "Twice, as warm"
    with h5py.File(on_cpu.folder / "out.h5") as file:
        assert file["about/mass"][()] == 2.5 and list(file["exchange/theta"]) == [0, 1, 2, 3]
        attributes = file["twice"].attrs
        assert (list(attributes["valid_range"]), attributes["gain"], attributes["run"]) == ([0, 1800], 2.5, "007")
    assert list(on_cpu.read("plain.h5")["exchange.theta"]) == [0, 1, 2, 3]

    for output, words in {
        "out.h5: {save: t, copy: 'scan.h5:/exchange/teta'}": "did you mean '/exchange/theta'",
        "out.h5: {save: t, copy: 'in.nc:/t'}": "would collide",
        "out.h5: {save: t, attributes: {u: {units: K}}}": "holds no array or group of that name",
        "scan.h5: {save: t, copy: 'scan.h5:/sample'}": "is an input",
    }.items():
        assert words in on_cpu.run(f"inputs: {{t: 'in.nc:t'}}\noutputs:\n  {output}", "--force", status=2).stderr


def test_a_copy_keeps_many_and_odd_attributes_but_no_references(on_cpu):
    record = np.array([(1, "one"), (2, "two")], [("n", ">i2"), ("word", h5py.string_dtype())])
    kept = {f"n{i}": i for i in range(12)} | {"long": np.arange(20_000.0), "µ": "µm", "record": record}
    kept |= {"fixed": np.bytes_("abc"), "flag": True}
    with h5py.File(on_cpu.folder / "in.h5", "w", libver="latest") as file:
        file["x"] = np.arange(3.0)
        file["x"].make_scale("x")
        file["group/t"] = np.ones(3)
        file["group/t"].dims[0].attach_scale(file["x"])
        file["group/again"] = h5py.SoftLink("/group/t")
        for name in ("group", "group/t"):
            file[name].attrs.update(kept | {"nothing": h5py.Empty("f4")})
    on_cpu.run({"inputs": {"a": "in.h5:/x"}, "outputs": {"out.h5": {"save": "a", "copy": ["in.h5:/group"]}}})
    with h5py.File(on_cpu.folder / "out.h5") as file:
        for name in ("group", "group/t", "group/again"):
            attributes = dict(file[name].attrs)
            assert attributes.pop("nothing") == h5py.Empty("f4")
            assert attributes.pop("record").tolist() == [(1, b"one"), (2, b"two")]
            np.testing.assert_equal(attributes, {key: value for key, value in kept.items() if key != "record"})


def test_a_copy_follows_links_of_every_kind(on_cpu):
    on_cpu.write("other.h5", {"far": [7]})
    with h5py.File(on_cpu.folder / "in.h5", "w", libver="latest") as file:
        file["x"] = [1, 2]
        file["g/sub/y"] = [3]
        file["g/short"], file["g/sub/up"] = h5py.SoftLink("/x"), h5py.SoftLink("/g")
        file["g/nowhere"], file["g/outside"] = h5py.SoftLink("/gone"), h5py.ExternalLink("other.h5", "/far")
    on_cpu.run({"inputs": {"a": "in.h5:/x"}, "outputs": {"out.h5": {"save": "a", "copy": {"new/g": "in.h5:/g"}}}})
    (on_cpu.folder / "other.h5").unlink()
    with h5py.File(on_cpu.folder / "out.h5") as file:
        group = file["new/g"]
        assert list(group) == ["outside", "short", "sub"] and group["sub/up"] == group
        assert [list(group[name]) for name in ("outside", "short", "sub/y")] == [[7], [1, 2], [3]]


def test_a_virtual_dataset_behind_a_link_is_not_copied_as_zeros(on_cpu):
    on_cpu.write("frames.h5", {"x": np.arange(4.0)})
    layout = h5py.VirtualLayout((4,), "f8")
    layout[:] = h5py.VirtualSource("frames.h5", "x", (4,))
    with h5py.File(on_cpu.folder / "far.h5", "w") as file:
        file.create_group("g").create_virtual_dataset("v", layout)
        file["g/again"] = h5py.ExternalLink("in.h5", "/entry")
    with h5py.File(on_cpu.folder / "in.h5", "w") as file:
        file["entry/detector"] = h5py.ExternalLink("far.h5", "/g")
    job = {"steps": {"one": 1}, "outputs": {"out.h5": {"save": "one", "copy": ["in.h5:/entry"]}}}
    assert "/entry/detector/v is a virtual or external dataset" in on_cpu.run(job, status=2).stderr


def test_a_copy_keeps_the_class_and_name_of_an_image(on_cpu):
    attributes = {"CLASS": "IMAGE", "NAME": "sample 7"}
    with h5py.File(on_cpu.folder / "in.h5", "w") as file:
        file.create_dataset("photo", data=np.ones((2, 2))).attrs.update(attributes)
    on_cpu.run({"steps": {"one": 1}, "outputs": {"out.h5": {"save": "one", "copy": ["in.h5:/photo"]}}})
    with h5py.File(on_cpu.folder / "out.h5") as file:
        assert dict(file["photo"].attrs) == attributes
