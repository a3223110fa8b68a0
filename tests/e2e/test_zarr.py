"""Zarr in both directions, against zarr-python 3, xarray and a validator of OME-NGFF."""

import json
import os
import signal
import time
from random import Random

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from numpy.testing import assert_allclose, assert_array_equal
from program import JOBS, slow_job
from scipy import ndimage

zarr = pytest.importorskip("zarr", "3")
numcodecs = pytest.importorskip("numcodecs")
xarray = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DATA = np.random.default_rng(0).integers(0, 100, (7, 9, 11))


def store(program, name, array=DATA, **options):
    zarr.create_array(program.folder / name, data=array, **{"chunks": (2, 4, 5), **options})
    return name


def test_every_codec_and_type_is_read(on_cpu):
    codecs = zarr.codecs
    version_3 = [
        {},
        {"compressors": None},
        {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()], "serializer": codecs.BytesCodec(endian="big")},
        {"compressors": codecs.BloscCodec(cname="lz4", shuffle="bitshuffle")},
        {"filters": [codecs.TransposeCodec(order=(1, 2, 0)), codecs.TransposeCodec(order=(0, 2, 1))]},
        {"shards": (4, 8, 10)},
        {"shards": {"shape": (6, 4, 15), "index_location": "start"}, "filters": codecs.TransposeCodec(order=(2, 0, 1))},
        {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    ]
    version_2 = [
        {"compressors": each}
        for each in (numcodecs.Zlib(), numcodecs.GZip(), numcodecs.LZ4(), numcodecs.Zstd(), numcodecs.Blosc())
    ]
    version_2 += [
        {"order": "F", "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"filters": numcodecs.Shuffle(8)},
    ]
    arrays = {store(on_cpu, f"3_{i}.zarr", **options): DATA for i, options in enumerate(version_3)}
    arrays |= {store(on_cpu, f"2_{i}.zarr", zarr_format=2, **options): DATA for i, options in enumerate(version_2)}
    for version in (2, 3):
        for dtype in ("?", "i1", ">u2", "u8", "f2", ">f4", "c8", "c16"):
            arrays[store(on_cpu, f"{version}_{np.dtype(dtype).name}.zarr", DATA.astype(dtype), zarr_format=version)] = (
                DATA.astype(dtype)
            )
    on_cpu.assert_reads(arrays, ranks=3)
    on_cpu.assert_reads(arrays, select=(slice(1, None, 3), 5, slice(None, None, -2)))


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}, {"shards": (4,)}])
def test_an_absent_chunk_is_the_fill_value(on_cpu, options):
    arrays = {}
    for name, fill, dtype in (("zero", 0, "i4"), ("seven", 7, "u2"), ("nan", np.nan, "f4"), ("pair", 1 - 2j, "c8")):
        arrays[f"{name}.zarr"] = np.array([fill] * 7 + [5], dtype)
        store(on_cpu, f"{name}.zarr", arrays[f"{name}.zarr"], chunks=(2,), fill_value=fill, **options)
    on_cpu.assert_reads(arrays)


@pytest.mark.parametrize("version", [2, 3])
def test_xarray_in_both_directions(on_cpu, version):
    coordinates = {
        "time": xarray.date_range("2001-02-27", periods=7, calendar="noleap", use_cftime=True),
        "y": np.arange(9.0) ** 2,
        "x": [f"s{i}" for i in range(11)],
    }
    values = np.where(DATA == 3, np.nan, DATA / 2)
    data = xarray.Dataset(
        {name: (list(coordinates), values, {"units": "K"}) for name in ("packed", "marked")}, coordinates
    )
    data.to_zarr(
        on_cpu.folder / "in.zarr",
        zarr_format=version,
        encoding={"packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}, "marked": {"_FillValue": -1e30}},
    )
    inputs = {name: f"in.zarr:/{name}" for name in data}
    steps = {
        "zero": "marked > 200",
        "count": {"formula": "zero", "dtype": "int32"},
        "top": {"op": "argmax", "input": "marked", "skip_nan": True},
    }
    saved = [*inputs, *steps]
    on_cpu.run(
        {
            "inputs": inputs,
            "steps": steps,
            "outputs": {"out.zarr": {"save": saved, "version": version}, "out.h5": saved},
        },
        ranks=2,
    )
    got = xarray.open_zarr(on_cpu.folder / "out.zarr", chunks=None, consolidated=True)
    for name in inputs:
        xarray.testing.assert_equal(got[name], data[name].drop_vars("x"))
        assert got[name].attrs["units"] == "K"
    assert got["count"].dtype == "i4" and not got["count"].any() and got.top_index == np.nanargmax(values)
    with h5py.File(on_cpu.folder / "out.h5") as file:
        assert got.packed.attrs["checksum"] == file["packed"].attrs["checksum"]
    record = zarr.open_group(on_cpu.folder / "out.zarr", mode="r")["slabflow"].attrs
    assert record["job"] == (on_cpu.folder / "job.yaml").read_text() and record["inputs"]["packed"]["shape"] == [
        7,
        9,
        11,
    ]
    assert "name one" in on_cpu.refusal_of("out.zarr") and on_cpu.inspect("out.zarr")["/marked"]["dims"] == [
        "time",
        "y",
        "x",
    ]


def test_ranks_write_chunks_and_shards(slabflow):
    outputs = {
        "shards.zarr": {"chunks": [2, 4, 5], "shards": [4, 8, 100]},
        "gzip.zarr": {"chunks": [3, 3, 3], "compression": "gzip"},
        "old.zarr": {"chunks": [1, 20, 4], "version": 2, "compression": "gzip", "level": 9},
        "plain.zarr": {"compression": "none"},
    }
    outputs = {name: {"save": {"deep/er": "a"}, **options} for name, options in outputs.items()}
    outputs["line.zarr"] = {"save": ["line", "none"], "chunks": [2], "shards": [8]}
    job = slabflow.job_of(
        {"a": DATA, "line": np.arange(1, 11)}, {"none": {"op": "take", "input": "line", "where": "line > 10"}}
    )
    slabflow.run(job | {"outputs": outputs}, ranks=3)
    for name in list(outputs)[:-1]:
        assert_same_bits(zarr.open_array(slabflow.folder / name / "deep/er")[:], DATA)
    line = zarr.open_group(slabflow.folder / "line.zarr")
    assert (line["line"][:].tolist(), line["line"].shards, line["none"].shape) == (list(range(1, 11)), (8,), (0,))
    slabflow.assert_reads(dict.fromkeys(list(outputs)[:-1], DATA))


def test_stores_are_joined(on_cpu):
    for number in (1, 2):
        store(on_cpu, f"part_{number}.zarr", DATA * number)
    assert_array_equal(on_cpu.read_input("part_*.zarr", join=1)[0], np.concatenate([DATA, 2 * DATA], 1))


@pytest.mark.parametrize("options", [{}, {"compressors": None}, {"shards": (4, 8, 10)}, {"zarr_format": 2}])
@pytest.mark.parametrize("kept", [0, -1])
def test_a_file_that_is_cut_short_is_named(on_cpu, options, kept):
    store(on_cpu, "in.zarr", **options)
    name = "in.zarr/1.0.0" if "zarr_format" in options else "in.zarr/c/1/0/0"
    (on_cpu.folder / name).write_bytes((on_cpu.folder / name).read_bytes()[:kept])
    assert (
        f"{name} is damaged"
        in on_cpu.run({"inputs": {"a": "in.zarr"}, "outputs": {"out.zarr": "a"}}, status=1, ranks=2).stderr
    )
    assert not any("out.zarr" in name for name in on_cpu.files())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codecs": [{"name": "bytes"}, {"name": "numcodecs.bz2"}]}, "the codec 'bz2'"),
        ({"data_type": "string"}, "it holds string"),
        ({"shape": [7, -9, 11]}, "where a list of lengths should be"),
        ({"shape": [7]}, "number of axes"),
        ({"chunk_grid": {"name": "regular"}}, "damaged"),
        ({"zarr_format": 4}, "should be 3"),
    ],
)
def test_metadata_that_cannot_be_followed(on_cpu, change, words):
    path = on_cpu.folder / store(on_cpu, "in.zarr") / "zarr.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert "in.zarr/zarr.json" in (said := on_cpu.refusal_of("in.zarr")) and words in said


@pytest.mark.parametrize("multiscales", [{"layout": [{"asset": "0"}]}, []], ids=["GeoZarr", "empty"])
def test_multiscales_of_another_convention(on_cpu, multiscales):
    group = zarr.create_group(on_cpu.folder / "a.zarr", attributes={"multiscales": multiscales})
    group.create_array("0/band", data=DATA)
    on_cpu.assert_reads({"a.zarr:/0/band": DATA})


def test_only_a_store_is_replaced(on_cpu):
    job = {"inputs": {"a": store(on_cpu, "in.zarr")}, "outputs": {"out.zarr": "a"}}
    (on_cpu.folder / "out.zarr").mkdir()
    (on_cpu.folder / "out.zarr/thesis.txt").write_text("mine")
    assert "never replaced" in on_cpu.run(job, "--force", status=2).stderr
    zarr.create_group(on_cpu.folder / "out.zarr")
    assert "--force" in on_cpu.run(job, status=2).stderr
    on_cpu.run(job, "--force", ranks=2)
    assert not any("thesis" in name or "unfinished" in name for name in on_cpu.files())
    assert "complete" in on_cpu.run(job, "--resume").stderr
    assert "is an input" in on_cpu.run(job | {"inputs": {"a": "out.zarr/a"}}, "--force", status=2).stderr


def test_a_stopped_job_resumes(on_cpu):
    outputs = {
        "out.zarr": {"save": "b", "chunks": [10, 100], "shards": [20, 500]},
        "out.nc": {"save": "b", "spacing": 2},
        "out.tif": {"save": "b", "compression": "gzip"},
    }
    job = on_cpu.job_file(slow_job(20) | {"outputs": outputs})
    with on_cpu.start("run", job, "--backend=cpu", "--threads=1", "--memory=4M") as process:
        while not list(on_cpu.folder.glob(".out.zarr.unfinished/partial/b/c/3")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert "with a checkpoint" in process.communicate()[1]
    assert not (on_cpu.folder / "out.zarr").exists()
    (on_cpu.folder / "hurry").touch()
    assert "resuming" in on_cpu.run(on_cpu.folder / job, "--resume", ranks=3).stderr
    expected = np.arange(4000 * 500, dtype="f4").reshape(4000, 500)
    assert_same_bits(zarr.open_array(on_cpu.folder / "out.zarr/b")[:], expected)
    on_cpu.assert_reads(dict.fromkeys(outputs, expected))


def halved(image, axes):
    for axis in axes:
        pairs = np.moveaxis(image.astype(float), axis, 0)[: image.shape[axis] // 2 * 2]
        image = np.moveaxis((pairs[::2] + pairs[1::2]) / 2, 0, axis)
    return image


def validated(path, version):
    models = pytest.importorskip(f"ome_zarr_models.v0{version + 2}.image")
    group = zarr.open_group(path, mode="r")
    models.Image.from_zarr(group)
    return group, dict(group.attrs).get("ome", group.attrs)["multiscales"][0]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("labels", [False, True])
def test_a_pyramid_reads_its_input_once(slabflow, version, labels):
    image = np.random.default_rng(1).integers(0, 999, (9, 701, 1100), "u2")
    slabflow.write("in.h5", {"a": image}, compression="lzf", chunks=(1, 128, 1100))
    saving = {"save": "a", "levels": 3, "version": version, "labels": labels, "spacing": [4, 1, 1], "unit": "um"}
    job = {"inputs": {"a": "in.h5"}, "outputs": {"out.ome.zarr": saving}}
    assert slabflow.plan(job, "--ranks=2", "--memory=16M")["bytes"]["read"] <= 1.1 * image.nbytes
    slabflow.run(job, "--memory=16M", ranks=2)
    group, multiscale = validated(slabflow.folder / "out.ome.zarr", version)
    slabflow.assert_reads({"out.ome.zarr": image})
    for level in "012":
        assert_same_bits(group[level][:], image)
        image = (
            image[tuple(slice(0, n // 2 * 2, 2) for n in image.shape)]
            if labels
            else halved(image, range(3)).round().astype("u2")
        )
    scale, translation = multiscale["datasets"][2]["coordinateTransformations"]
    assert scale["scale"] == [16, 4, 4] and translation["translation"] == ([0] * 3 if labels else [6, 1.5, 1.5])
    assert slabflow.inspect("out.ome.zarr")["/1"]["spacing"] == [8, 2, 2]


def test_an_image_with_its_own_names_and_a_nested_level(on_cpu):
    axes = [
        {"name": "dye", "type": "channel"},
        *({"name": name, "type": "space", "unit": "nanometer"} for name in "yx"),
    ]
    level = {"path": "levels/full", "coordinateTransformations": [{"type": "scale", "scale": [1, 3, 2]}]}
    image = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}}
    group = zarr.create_group(on_cpu.folder / "in.zarr", attributes=image)
    group.create_array("levels/full", data=np.ones((2, 8, 8), "f4"))
    on_cpu.run({"inputs": {"a": "in.zarr"}, "outputs": {"out.ome.zarr": {"save": "a", "levels": 2}}})
    written, multiscale = validated(on_cpu.folder / "out.ome.zarr", 3)
    assert written["1"].shape == (2, 4, 4) and [axis["name"] for axis in multiscale["axes"]] == list("cyx")
    assert multiscale["datasets"][1]["coordinateTransformations"][0]["scale"] == [1, 6, 4]


def test_the_hyperstack_job(slabflow):
    tifffile = pytest.importorskip("tifffile")
    raw = np.random.default_rng(2).integers(0, 4000, (3, 8, 2, 40, 44), "u2")
    tifffile.imwrite(
        slabflow.folder / "stack.tif",
        raw,
        imagej=True,
        resolution=(4, 4),
        metadata={"axes": "TZCYX", "spacing": 2, "unit": "um"},
    )
    slabflow.run(JOBS / "hyperstack.yaml", ranks=2)
    with tifffile.TiffFile(slabflow.folder / "stack_smooth.tif") as file:
        smooth = file.asarray()
        assert (file.series[0].axes, file.imagej_metadata["spacing"], file.pages[0].resolution) == ("TZCYX", 2, (4, 4))
    assert_allclose(
        smooth,
        ndimage.gaussian_filter(ndimage.median_filter(raw, (1, 1, 1, 3, 3)).astype(float), (0, 0, 0, 1.5, 1.5)),
        atol=0.51,
    )
    group, multiscale = validated(slabflow.folder / "stack_smooth.ome.zarr", 3)
    assert [(axis["name"], axis.get("unit")) for axis in multiscale["axes"]] == [
        ("t", None),
        ("c", None),
        *((name, "micrometer") for name in "zyx"),
    ]
    assert_same_bits(group["0"][:], smooth.swapaxes(1, 2))
    assert group["2"].shape == (3, 2, 2, 10, 11)


def places_in(value):
    """Each container within a JSON value, with each of its keys."""
    keys = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else []
    return [place for key in keys for place in [(value, key), *places_in(value[key])]]


@pytest.mark.parametrize("name", ["a.zarr", "a.ome.zarr"])
@pytest.mark.parametrize("version", [2, 3])
def test_metadata_that_is_changed_at_random_is_read_or_named(on_cpu, name, version):
    image = {"formula": "index()", "shape": [4, 8, 8], "dims": ["z", "y", "x"], "spacing": 2, "unit": "um"}
    on_cpu.run({"inputs": {"a": {**image, "dtype": "uint16"}}, "outputs": {name: {"save": "a", "version": version}}})
    job = on_cpu.job_file({"inputs": {"a": name if "ome" in name else f"{name}:/a"}, "steps": {"top": "max(a)"}})
    paths = [path for path in (on_cpu.folder / name).rglob("*z*") if path.name in ("zarr.json", ".zarray", ".zattrs")]
    paths = sorted(path for path in paths if path.parent.name != "slabflow" and places_in(json.loads(path.read_text())))
    values = [None, True, -1, 0, 2**63, 1e308, "", "..", [], [[]], [1] * 9, ["a"], {}, {"name": 1}]
    random = Random(version)
    for _ in range(10 * int(os.environ.get("SLABFLOW_CASES", "2"))):
        path = random.choice(paths)
        text = path.read_text()
        holder, key = random.choice(places_in(changed := json.loads(text)))
        holder[key] = random.choice(values)
        path.write_text(json.dumps(changed))
        with on_cpu.start("run", job, "--backend=cpu", "--quiet") as process:
            said = process.communicate(timeout=60)[1]
        assert process.returncode == 0 or (process.returncode in (1, 2) and name in said), (key, holder[key], said)
        path.write_text(text)


def test_colour_planes_become_channels(on_cpu):
    image = np.arange(3 * 8 * 9, dtype="u1").reshape(3, 8, 9)
    tifffile = pytest.importorskip("tifffile")
    tifffile.imwrite(on_cpu.folder / "a.tif", image, photometric="rgb", planarconfig="separate", ome=True)
    on_cpu.run({"inputs": {"a": "a.tif"}, "outputs": {"a.ome.zarr": "a"}})
    group, multiscale = validated(on_cpu.folder / "a.ome.zarr", 3)
    assert [axis["name"] for axis in multiscale["axes"]] == ["c", "y", "x"]
    assert_array_equal(group["0"], image)


def test_a_sharded_line_keeps_its_coordinates(on_cpu):
    line = {"formula": "index()", "shape": [50], "dims": ["x"], "spacing": 0.5}
    on_cpu.run({"inputs": {"a": line}, "outputs": {"a.zarr": {"save": "a", "chunks": [8], "shards": [16]}}})
    read = xarray.open_zarr(on_cpu.folder / "a.zarr", chunks=None)
    assert_array_equal([read["a"], read["x"]], [np.arange(50), np.arange(50) / 2])


def test_a_fill_value_of_zero_is_applied_on_request(on_cpu):
    field = xarray.Dataset({"a": ("x", [1.0, np.nan, 3])})
    field.to_zarr(on_cpu.folder / "a.zarr", zarr_format=2, encoding={"a": {"_FillValue": 0}})
    got, [warning] = on_cpu.read_input("a.zarr:/a")
    assert got.tolist() == [1, 0, 3] and "decode: all" in warning
    assert_array_equal(on_cpu.read_input("a.zarr:/a", decode="all")[0], field["a"])
