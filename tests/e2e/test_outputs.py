"""What slabflow writes, read back by other programs."""

import csv

import h5py
import numpy as np
import pytest
from cases import DTYPES, assert_same_bits, random_array
from program import JOBS, SANITIZED


def checksum_of(array):
    """As docs/file-formats.md words it."""
    flat = np.array(array).ravel()
    if flat.dtype.kind == "f":
        flat[np.isnan(flat)] = np.nan
    x = flat.view(f"u{flat.itemsize}").astype("u8") + np.arange(1, flat.size + 1, dtype="u8") * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x.sum()


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("options", [{}, {"write": "mpi-io"}, {"compression": "gzip"}, {"chunks": [3, 2]}], ids=str)
def test_every_type_and_way_of_writing(slabflow, options, ranks):
    random = np.random.default_rng(1)
    arrays = {f"of_{dtype}": random_array(random, (7, 5), dtype) for dtype in DTYPES}
    arrays |= {
        "pair": np.array([1.0, -np.nan]),
        "none": np.zeros((0, 3)),
        "one": np.float32(2),
        "wide": random.random((3, 70_000)),
    }
    if "chunks" in options:
        del arrays["wide"]
    slabflow.compute(arrays, {}, "--memory", "8M", save={"save": list(arrays), **options}, ranks=ranks)
    with h5py.File(slabflow.folder / "out.h5") as file:
        for name, array in arrays.items():
            assert_same_bits(file[name][()], array, name)
            assert file[name].attrs["checksum"] == checksum_of(array), name
        assert file["of_int8"].compression == options.get("compression")


def test_a_converted_array_is_not_garbled(slabflow):
    steps = {"b": {"formula": "a", "dtype": "float32"}}
    saved = slabflow.compute(
        {"a": np.arange(35).reshape(7, 5)}, steps, save={"save": "b", "chunks": [3, 2], "compression": "gzip"}, ranks=3
    )
    assert_same_bits(saved["b"], np.arange(35, dtype="float32").reshape(7, 5))


def test_provenance(slabflow):
    slabflow.write("scan_0089.h5", {"/entry/data": np.arange(3)})
    job = "params: {scan: 1}\ninputs:\n  a: scan_${scan}.h5\noutputs:\n  new/folder/out.h5: a\n"
    slabflow.run(job, "--set", "scan=0089", ranks=2)
    with h5py.File(slabflow.folder / "new/folder/out.h5") as file:
        about = file["slabflow"]
        assert file.attrs["slabflow_format"] == 1
        assert about["job"][()].decode() == job
        assert (about.attrs["backend"], about.attrs["ranks"], about["params"].attrs["scan"]) == (
            slabflow.backend,
            2,
            "0089",
        )
        assert about["inputs/a"].attrs["dataset"] == "/entry/data"
        assert about["inputs/a"].attrs["bytes"] == (slabflow.folder / "scan_0089.h5").stat().st_size
        assert about["seconds"].attrs["total"] > 0


def read_csv(path):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, zip(*rows, strict=True) if rows else [()] * len(header), strict=True))


@pytest.mark.parametrize("ranks, way", [(1, "direct"), (3, "direct"), (3, "mpi-io")])
def test_csv(slabflow, ranks, way):
    field = np.random.default_rng(2).normal(size=(150, 130)).astype("float32")
    steps = {
        "mesh": {"op": "refine", "input": "a", "tolerance": 2, "root": 8},
        "none": {"op": "find_peaks", "input": "a", "threshold": 99},
        "counted": {"op": "histogram", "input": "a", "bins": 4, "range": [0, 2]},
        "top": {"op": "max", "input": "a", "axes": [1]},
        "high": "top > 2.5",
        "total": "sum(a)",
        "undefined": "nan",
    }
    job = slabflow.job_of({"a": field}, steps)
    files = {
        "mesh": "mesh",
        "none": "none",
        "counted": "counted",
        "columns": ["top", "high"],
        "row": ["total", "undefined"],
    }
    job["outputs"] |= {f"{name}.csv": {"save": saved, "write": way} for name, saved in files.items()}
    slabflow.run(job, ranks=ranks)
    saved = slabflow.read("out.h5")
    mesh, none, counted, columns, row = (read_csv(slabflow.folder / f"{name}.csv") for name in files)

    assert list(mesh) == ["origin_0", "origin_1", "size", "value"]
    assert_same_bits(np.array([mesh["origin_0"], mesh["origin_1"]], "int64").T, saved["mesh.origin"])
    assert_same_bits(np.array(mesh["value"], "float32"), saved["mesh.value"])
    assert none == dict.fromkeys(["index_0", "index_1", "value", "position_0", "position_1"], ())
    assert counted == {
        "counts": tuple(map(str, np.histogram(field, 4, (0, 2))[0])),
        "low": ("0.0", "0.5", "1.0", "1.5"),
        "high": ("0.5", "1.0", "1.5", "2.0"),
    }
    assert_same_bits(np.array(columns["top"], "float32"), field.max(1))
    assert columns["high"] == tuple(str(high).lower() for high in field.max(1) > 2.5)
    assert (float(row["total"][0]), row["undefined"]) == (saved["total"], ("nan",))
    assert not [name for name in slabflow.files() if name.startswith(".")]


def read_png(path):
    return np.asarray(pytest.importorskip("PIL.Image").open(path)).astype(int)


def test_png_of_the_middle_slice(slabflow):
    volume = np.zeros((5, 2, 4))
    volume[2] = [[0, 51, 102, 153], [204, 255, np.nan, 0]]
    job = slabflow.job_of({"a": volume, "long": np.ones((9, 4000))}, {})
    slabflow.run(job | {"outputs": {"a.png": {"save": "a", "colormap": "gray"}, "long.png": "long"}}, ranks=3)
    picture = read_png(slabflow.folder / "a.png")
    assert picture.shape == (512, 1024, 3)
    assert picture[::256, ::256, 1].tolist() == [[0, 51, 102, 153], [204, 255, 0, 0]]
    assert picture[256, 512].tolist() == [255, 0, 255]
    assert read_png(slabflow.folder / "long.png").shape == (3, 1334, 3)


@pytest.mark.parametrize("dtype, scale", [("u1", 1), ("u2", 257)])
def test_png_of_a_colour_image(on_cpu, dtype, scale):
    pages = np.zeros((3, 2, 4, 3), dtype)
    pages[1] = np.arange(24).reshape(2, 4, 3) * 11
    pages[1, -1, -1, -1] = 255
    outputs = {"a.png": "a", "gray.png": {"save": "a", "colormap": "gray"}}
    on_cpu.run(on_cpu.job_of({"a": pages * scale}, {}) | {"outputs": outputs}, ranks=2)
    assert np.array_equal(read_png(on_cpu.folder / "a.png")[::256, ::256], pages[1])
    assert np.array_equal(read_png(on_cpu.folder / "gray.png")[::256, ::256, 0], pages[1].mean(-1).round())


def test_a_table_with_one_more_column(on_cpu):
    steps = {"p": {"op": "find_peaks", "input": "a", "threshold": 0}, "twice": "2 * p.value"}
    on_cpu.run(on_cpu.job_of({"a": np.array([0, 3, 0, 0, 5, 0])}, steps) | {"outputs": {"p.csv": ["p", "twice"]}})
    table = read_csv(on_cpu.folder / "p.csv")
    assert (table["p.index_0"], table["twice"]) == (("1", "4"), ("6", "10"))


def test_png_outlines_leaves(slabflow):
    field = np.zeros((16, 16))
    field[15, 15] = 1
    job = slabflow.job_of({"a": field}, {"mesh": {"op": "refine", "input": "a", "tolerance": 0.5, "root": 16}})
    slabflow.run(job | {"outputs": {"mesh.png": "mesh"}}, ranks=2)
    picture = read_png(slabflow.folder / "mesh.png")
    for row, edges in ((2, [0, 8]), (9, [0, 8, 12]), (14, [0, 8, 12, 14, 15])):
        line = picture[64 * row + 32]
        assert np.flatnonzero((line != picture[32, 32]).any(1)).tolist() == [64 * edge for edge in edges]


def test_a_picture_has_a_checksum_of_its_own(on_cpu):
    volume = np.arange(60.0).reshape(3, 4, 5)
    job = on_cpu.job_of({"a": volume}, {}) | {"outputs": {"a.h5": "a", "a.png": "a"}}
    assert on_cpu.report(job)["checksums"] == {"a": checksum_of(volume), "a.png:a": checksum_of(volume[1])}


def test_a_tree_over_a_take_ends_where_the_take_does(on_cpu):
    field = np.zeros((3200, 16))
    field[10, 15] = 1
    steps = {"some": {"op": "take", "input": "a", "where": "key"}}
    steps["mesh"] = {"op": "refine", "input": "some", "tolerance": 0.5, "root": 16}
    for name, rows in (("taken", 3200), ("whole", 11)):
        job = on_cpu.job_of({"a": field[:rows], "key": np.arange(rows) < 11}, steps)
        on_cpu.run(job | {"outputs": {f"{name}.vtkhdf": "mesh", f"{name}.png": "mesh"}})
    assert on_cpu.read("taken.vtkhdf")["VTKHDF.Points"].max(0).tolist() == [16, 11, 0]
    assert np.array_equal(read_png(on_cpu.folder / "taken.png"), read_png(on_cpu.folder / "whole.png"))


def test_an_image_of_a_take_that_finds_one_row(on_cpu):
    steps = {"some": {"op": "take", "input": "a", "where": "key"}, "total": "sum(some)"}
    job = on_cpu.job_of({"a": np.arange(12.0).reshape(3, 4), "key": np.arange(3) == 1}, steps)
    on_cpu.run(job | {"outputs": {"some.vtkhdf": {"save": "some", "chunks": [2, 2]}}}, ranks=2)
    assert on_cpu.read("some.vtkhdf")["VTKHDF.PointData.some"].tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    "shape, key",
    [((8, 70000), "index() < 65000"), ((4096, 1024), "index() < 900"), ((4096, 1024), "index() % 1023 == 0")],
)
def test_default_chunks_of_a_take_fit_the_memory_that_check_accepts(on_cpu, shape, key):
    job = {
        "inputs": {
            "a": {"formula": "index(1)", "shape": list(shape), "dtype": "float32"},
            "key": {"formula": key, "shape": [shape[1]]},
        },
        "steps": {"some": {"op": "take", "input": "a", "where": "key", "axis": 1}, "odd": "some % 2 == 1"},
        "outputs": {"out.h5": {"save": ["some", "odd", "key"], "compression": "gzip"}},
    }
    on_cpu.run(job, "--memory=12M", "--threads=1")
    saved = on_cpu.read("out.h5")
    assert_same_bits(saved["some"], np.tile(np.flatnonzero(saved["key"]).astype("f4"), (shape[0], 1)))
    assert_same_bits(saved["odd"], saved["some"] % 2 == 1)


def test_default_chunks_of_two_types_need_no_large_block(on_cpu):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [10**6, 900]}}, "steps": {"high": "a > 0.5"}}
    job["outputs"] = {"out.h5": {"save": ["a", "high"], "compression": "gzip"}}
    assert on_cpu.plan(job, "--memory=16M")["peak_bytes"]["host"] <= 16 << 20


@pytest.mark.skipif(SANITIZED, reason="sanitizers take memory of their own")
def test_text_with_very_long_rows(on_cpu):
    def resident(length):
        job = {"inputs": {"a": {"formula": "index()", "shape": [2, length]}}, "outputs": {"a.txt": "a"}}
        return on_cpu.report(job, "--memory=4M", "--force", ranks=3)["peak_bytes"]["resident"]

    assert resident(3_000_000) < resident(100_000) + (20 << 20)
    assert np.array_equal(np.loadtxt(on_cpu.folder / "a.txt"), np.arange(200_000).reshape(2, -1))


def read_vtk(path):
    version = pytest.importorskip("vtkmodules.vtkCommonCore").vtkVersion
    if (version.GetVTKMajorVersion(), version.GetVTKMinorVersion()) <= (9, 1):
        pytest.skip("VTK 9.1 crashes on images with fewer than 3 axes")
    reader = pytest.importorskip("vtkmodules.vtkIOHDF").vtkHDFReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def numpy_of(vtk_array):
    return pytest.importorskip("vtkmodules.util.numpy_support").vtk_to_numpy(vtk_array)


@pytest.mark.parametrize("shape", [(90,), (21, 34), (5, 9, 12)])
@pytest.mark.parametrize("ranks, way", [(1, "direct"), (3, "mpi-io")])
def test_vtk_reads_arrays_and_trees(slabflow, shape, ranks, way):
    field = np.cumsum(np.random.default_rng(3).normal(size=shape), -1).astype("float32")
    spacing = [0.5, 2, 3][: len(shape)]
    job = slabflow.job_of(
        {"a": field}, {"mask": "a > 0", "mesh": {"op": "refine", "input": "a", "tolerance": 5, "root": 8}}
    )
    job["outputs"] |= {
        f"{name}.vtkhdf": {"save": saved, "spacing": spacing, "write": way}
        for name, saved in (("image", ["a", "mask"]), ("tree", "mesh"))
    }
    slabflow.run(job, ranks=ranks)

    image = read_vtk(slabflow.folder / "image.vtkhdf")
    assert image.GetDimensions() == (*shape[::-1], 1, 1)[:3]
    assert image.GetSpacing() == (*spacing[::-1], 1, 1)[:3]
    assert_same_bits(numpy_of(image.GetPointData().GetArray("a")), field.ravel())
    assert_same_bits(numpy_of(image.GetPointData().GetArray("mask")), (field.ravel() > 0).astype("uint8"))

    tree, saved = read_vtk(slabflow.folder / "tree.vtkhdf"), slabflow.read("out.h5")
    assert_same_bits(numpy_of(tree.GetCellData().GetArray("value")), saved["mesh.value"])
    assert tree.GetNumberOfCells() == saved["mesh.count"]
    for leaf, (origin, size) in enumerate(zip(saved["mesh.origin"], saved["mesh.size"], strict=True)):
        cell = tree.GetCell(leaf)
        bounds = np.reshape(cell.GetBounds(), (3, 2))[: len(shape)][::-1]
        assert cell.GetCellDimension() == len(shape)
        assert bounds.T.tolist() == (np.array([origin, np.minimum(origin + size, shape)]) * spacing).tolist()


@pytest.mark.parametrize("shape", [(1, 3, 4), (3, 1, 4), (1, 1, 4), (3, 4, 1), (1, 1, 1)])
def test_vtk_places_arrays_with_axes_of_one_element(on_cpu, shape):
    field = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    on_cpu.run(
        on_cpu.job_of({"a": field}, {}) | {"outputs": {"a.vtkhdf": {"save": "a", "spacing": [2, 4, 6]}}}, ranks=2
    )
    image = read_vtk(on_cpu.folder / "a.vtkhdf")
    assert_same_bits(numpy_of(image.GetPointData().GetArray("a")), field.ravel())
    assert image.GetPoint(field.size - 1)[::-1] == tuple((np.array(shape) - 0.5) * [2, 4, 6])


def test_the_shock_front_is_refined_and_the_rest_is_not(slabflow):
    slabflow.run(JOBS / "shock.yaml", ranks=3)
    with h5py.File(slabflow.folder / "shock.vtkhdf") as file:
        mesh = {f"mesh.{name}": dataset[()] for name, dataset in file["mesh"].items()}
    y, x = (2 * (mesh["mesh.origin"] + mesh["mesh.size"][:, None] / 2) / 1024 - [0.625, 0.8]).T
    from_front = np.abs(np.hypot(x, y) * (1 + 0.06 * np.sin(7 * np.arctan2(y, x))) - 0.5)
    assert set(mesh["mesh.size"][from_front < 0.004]) == {4}
    assert from_front[mesh["mesh.size"] == 4].max() < 0.03
    assert mesh["mesh.count"] < 640 * 1024 / 100
    assert read_png(slabflow.folder / "shock.png").shape == (640, 1024, 3)


def test_beads_are_located(slabflow):
    slabflow.run(JOBS / "beads.yaml", ranks=3)
    table = read_csv(slabflow.folder / "beads.csv")
    found = np.array([table[f"position_{axis}"] for axis in range(3)], float).T
    lattice = np.indices((2, 4, 4)).reshape(3, -1).T * 32 + [15.3, 11.6, 20]
    assert len(found) == len(lattice)
    assert np.abs(found[:, None] - lattice).max(2).min(0).max() < 0.15


def test_mpi_io_in_a_folder_with_a_colon(on_cpu):
    job = "inputs: {a: {formula: index(), shape: [90, 70]}}\noutputs: {'12:30/out.h5': {save: a, write: mpi-io}}"
    on_cpu.run(job, ranks=3)
    assert np.array_equal(on_cpu.read("12:30/out.h5")["a"].ravel(), np.arange(90 * 70))


def test_the_longest_attribute(on_cpu):
    def job(count):
        output = {"save": "a", "attributes": {"a": {"angles": [0.5] * count}}}
        return {"inputs": {"a": {"formula": "1", "shape": [2]}}, "outputs": {"out.h5": output}}

    assert "over 8000 numbers" in on_cpu.run(job(8001), status=2).stderr
    on_cpu.run(job(8000))
    with h5py.File(on_cpu.folder / "out.h5") as file:
        assert file["a"].attrs["angles"].sum() == 4000


def test_an_output_goes_where_a_dangling_link_leads(on_cpu):
    (on_cpu.folder / "far").mkdir()
    (on_cpu.folder / "out.npy").symlink_to("far/real.npy")
    on_cpu.run({"inputs": {"a": {"formula": "index()", "shape": [5]}}, "outputs": {"out.npy": "a"}})
    assert (on_cpu.folder / "out.npy").is_symlink()
    assert np.load(on_cpu.folder / "far/real.npy").tolist() == list(range(5))


def save_with_coordinates(program, places, status=0):
    """Each element holds a number from which its place follows."""
    z, y, x = np.meshgrid(*places, indexing="ij")
    with h5py.File(program.folder / "in.h5", "w") as file:
        file["a"] = 10_000 * z + 100 * y + x
        for axis, name in enumerate("zyx"):
            file[name] = np.array(places[axis], float)
            file[name].make_scale(name)
            file["a"].dims[axis].attach_scale(file[name])
    return program.run({"inputs": {"a": "in.h5:/a"}, "outputs": {"a.vtkhdf": "a"}}, status=status)


@pytest.mark.parametrize(
    "places",
    [
        ([1, 2, 7], [3, 4], [0, 5, 6, 9]),
        ([90, 85, 50], [6, 4, 2], [0, 5, 6, 9]),
        ([7, 2, 1], [8], [0, 5, 6, 9]),
        ([4], [1, 2, 7], [9, 6, 5, 0]),
        ([4, 5], [1, 2, 7], [3]),
    ],
    ids=str,
)
def test_vtk_finds_each_element_at_its_uneven_coordinates(on_cpu, places):
    save_with_coordinates(on_cpu, places)
    grid = read_vtk(on_cpu.folder / "a.vtkhdf")
    assert grid.GetBounds() == tuple(end(own) for own in places[::-1] for end in (min, max))
    points = np.array([grid.GetPoint(i) for i in range(grid.GetNumberOfPoints())])
    assert len(points) == np.prod([len(own) for own in places])
    np.testing.assert_array_equal(numpy_of(grid.GetPointData().GetArray("a")), points @ [1, 100, 10_000])


def test_what_vtk_cannot_show_is_refused_before_the_run(on_cpu):
    assert "axis 2 goes from 350 to 0" in save_with_coordinates(on_cpu, ([1], [2], [340, 350, 0]), status=2).stderr
    steps = {"spots": {"op": "label", "input": "a > 0"}, "spots_labels": "a"}
    job = {"inputs": {"a": "in.h5:/a"}, "steps": steps, "outputs": {"a.vtkhdf": ["spots.labels", "spots_labels"]}}
    assert "would both be called" in on_cpu.command("check", on_cpu.job_file(job), status=2).stderr
