"""Calibrated images in TIFF, MRC and VTKHDF, against tifffile, ImageJ, mrcfile and VTK."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from cases import assert_same_bits
from numpy.testing import assert_allclose, assert_array_equal

STACK = np.random.default_rng(0).integers(0, 4000, (4, 5, 2, 30, 34), "u2")
IMAGEJ = Path("/usr/share/java/ij.jar")


@pytest.fixture
def hyperstack(on_cpu):
    metadata = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "finterval": 30}
    tifffile.imwrite(on_cpu.folder / "in.tif", STACK, imagej=True, resolution=(1 / 0.325, 2), metadata=metadata)
    return {"inputs": {"a": "in.tif"}}


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_hyperstack_stays_one(on_cpu, hyperstack, compression):
    outputs = {name: {"save": "a", "compression": compression} for name in ("out.tif", "out.ome.tif")}
    on_cpu.run(hyperstack | {"outputs": outputs}, ranks=3)
    for name in outputs:
        with tifffile.TiffFile(on_cpu.folder / name) as file:
            assert file.series[0].axes == "TZCYX" and (file.pages[0].compression == 1) == (compression == "none")
            assert_same_bits(file.asarray(), STACK)
        own = on_cpu.inspect(name)[""]
        assert (own["spacing"], own["unit"]) == ([30, 2.5, None, 0.5, 0.325], ["s", "µm", "", "µm", "µm"])
    on_cpu.assert_reads(dict.fromkeys(outputs, STACK))
    pixels = ElementTree.fromstring(tifffile.tiffcomment(on_cpu.folder / "out.ome.tif")).find(".//{*}Pixels").attrib
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZUnit"], pixels["DimensionOrder"]) == ("0.325", "µm", "XYCZT")


@pytest.mark.skipif(not IMAGEJ.exists() or not shutil.which("java"), reason="there is no ImageJ")
def test_imagej_opens_it(on_cpu, hyperstack):
    steps = {"b": {"op": "bin", "input": "a", "factor": {"x": 2}}}
    on_cpu.run(
        hyperstack | {"steps": steps, "outputs": {"out.tif": "b", "small.tif": {"save": "b", "compression": "gzip"}}}
    )
    (on_cpu.folder / "Show.java").write_text("""class Show { public static void main(String[] names) {
        for (String name : names) {
            ij.ImagePlus image = new ij.io.Opener().openImage(name);
            ij.measure.Calibration size = image.getCalibration();
            System.out.printf(java.util.Locale.ROOT, "%d %d %d %.4f %.4f %.4f %.1f %.1f%n",
                image.getNChannels(), image.getNSlices(), image.getNFrames(), size.pixelWidth, size.pixelHeight,
                size.pixelDepth, size.frameInterval, image.getStack().getVoxel(3, 2, 39));
        } } }""")
    command = ["java", "-Djava.awt.headless=true", "-cp", IMAGEJ, "Show.java", "out.tif", "small.tif"]
    said = subprocess.check_output(command, cwd=on_cpu.folder, text=True)
    assert said == f"2 5 4 0.6500 0.5000 2.5000 30.0 {STACK[3, 4, 1, 2, 6:8].mean():.1f}\n" * 2


def test_ome_keeps_any_order(on_cpu):
    metadata = {"axes": "CZYX", "PhysicalSizeX": 40, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 0.2}
    tifffile.imwrite(
        on_cpu.folder / "in.ome.tif", STACK[:, :, 0].astype("i2"), photometric="minisblack", metadata=metadata
    )
    said = on_cpu.run({"inputs": {"a": "in.ome.tif"}, "outputs": {"out.ome.tif": "a", "out.tif": "a"}}).stderr
    own = on_cpu.inspect("out.ome.tif")[""]
    assert (own["dims"], own["spacing"], own["unit"]) == (list("czyx"), [None, 0.2, None, 40], ["", "µm", "", "nm"])
    assert said.count("warning") == 1 and "out.tif: 'a' is saved as plain TIFF" in said
    for name in ("out.ome.tif", "out.tif"):
        assert_same_bits(tifffile.imread(on_cpu.folder / name), STACK[:, :, 0].astype("i2"))


def test_an_axis_of_length_one_is_not_lost(on_cpu, hyperstack):
    said = on_cpu.run({"inputs": {"a": {"file": "in.tif", "select": ":1"}}, "outputs": {"out.tif": "a"}}).stderr
    assert "length 1" in said
    on_cpu.assert_reads({"out.tif": STACK[:1]})


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_file_for_each_page(on_cpu, hyperstack, compression):
    job = hyperstack | {"outputs": {"pages/s_{index:03}.tif": {"save": "a", "compression": compression}}}
    assert "warning" not in on_cpu.run(job, ranks=3).stderr
    names = [name for name in on_cpu.files() if name.startswith("pages/") and "stamp" not in name]
    assert names == [f"pages/s_{number:03}.tif" for number in range(40)]
    assert_same_bits(np.array([tifffile.imread(on_cpu.folder / name) for name in names]), STACK.reshape(40, 30, 34))
    assert on_cpu.inspect(names[7])[""]["spacing"] == [0.5, 0.325]
    (on_cpu.folder / names[0]).unlink()
    assert "s_001.tif exists" in on_cpu.run(job, status=2).stderr
    on_cpu.run(job, "--force")


def test_a_compressed_page_of_many_strips(on_cpu):
    image = np.random.default_rng(1).integers(0, 9, (2, 3000, 1500, 3), "u1")
    on_cpu.run(
        on_cpu.job_of({"a": image}, {}) | {"outputs": {"out.tif": {"save": "a", "compression": "gzip"}}}, ranks=3
    )
    assert_same_bits(tifffile.imread(on_cpu.folder / "out.tif"), image)


def test_mrc(on_cpu):
    mrcfile = pytest.importorskip("mrcfile")
    volume = np.random.default_rng(2).uniform(0, 100, (3, 4, 5))
    arrays = {f"{i}.mrc": volume.astype(dtype) for i, dtype in enumerate(["i1", "<i2", ">u2", ">f4", "f2", "c8"])}
    arrays |= {"image.mrc": volume[0].astype("f4"), "volumes.map": np.stack([volume, -volume]).astype("f4")}
    for name, array in arrays.items():
        with mrcfile.new(on_cpu.folder / name, array) as file:
            file.voxel_size = (1.5, 2, 4)
            file.set_extended_header(np.zeros(36, "V1"))
    on_cpu.assert_reads(arrays, ranks=2)
    own = on_cpu.inspect("3.mrc")[""]
    assert (own["dims"], own["spacing"], own["unit"]) == (list("zyx"), [4, 2, 1.5], ["Å"] * 3)
    whole = (on_cpu.folder / "1.mrc").read_bytes()
    for damaged, cause in (
        (whole[:-1], "cut short"),
        (whole[:500], "cut short"),
        (whole[:12] + b"\3" + whole[13:], "mode (the type of its values) is 3"),
    ):
        (on_cpu.folder / "bad.mrc").write_bytes(damaged)
        assert "bad.mrc" in (said := on_cpu.refusal_of("bad.mrc")) and cause in said


@pytest.mark.parametrize(
    "origin, imod_flags, expected",
    [
        ((0, 0, 0), None, [12, 4, 1]),
        ((7, 0, 9), None, [9, 0, 7]),
        ((7, 0, 9), 0, [-9, 0, -7]),
        ((7, 0, 9), 4, [9, 0, 7]),
    ],
)
def test_the_origin_of_an_mrc_file(on_cpu, origin, imod_flags, expected):
    with pytest.importorskip("mrcfile").new(on_cpu.folder / "a.mrc", np.ones((3, 4, 5), "f4")) as file:
        file.voxel_size, file.nstart, file.header.origin = (1, 2, 4), (1, 2, 3), origin
    if imod_flags is not None:
        np.memmap(on_cpu.folder / "a.mrc", "i4")[38:40] = 1146047817, imod_flags
    steps = {axis: f"min(coordinate(a, {axis}))" for axis in "zyx"}
    found = on_cpu.report({"inputs": {"a": "a.mrc"}, "steps": {f"first_{k}": v for k, v in steps.items()}})
    assert list(found["results"].values()) == expected


def test_vtk_has_places_and_vectors(on_cpu):
    reader = pytest.importorskip("vtkmodules.vtkIOHDF").vtkHDFReader
    from vtkmodules.util.numpy_support import vtk_to_numpy

    def read(name):
        own = reader()
        own.SetFileName(str(on_cpu.folder / name))
        own.Update()
        return own.GetOutput()

    parts = dict(zip("uvw", np.random.default_rng(3).random((3, 4, 5, 6), "f4"), strict=True))
    job = on_cpu.job_of(
        parts,
        {
            "some": {"op": "take", "input": "u", "indices": [0, 1, 3]},
            "mesh": {"op": "refine", "input": "some", "tolerance": 0},
        },
    )
    job["inputs"]["u"] = {"file": "in.h5:/u", "spacing": [2, 3, 4]}
    job["outputs"] = {
        "flow.vtkhdf": {"save": list(parts), "vectors": {"velocity": list(parts)}, "origin": [100, 10, 0]},
        "stretched.vtkhdf": "some",
        "mesh.vtkhdf": "mesh",
    }
    on_cpu.run(job, ranks=2)
    flow = read("flow.vtkhdf")
    assert (flow.GetOrigin(), flow.GetSpacing()) == ((2, 11.5, 101), (4, 3, 2))
    assert_array_equal(
        vtk_to_numpy(flow.GetPointData().GetArray("velocity")), np.stack(list(parts.values()), -1).reshape(-1, 3)
    )
    stretched = read("stretched.vtkhdf")
    assert vtk_to_numpy(stretched.GetZCoordinates()).tolist() == [0, 2, 6] and stretched.GetDimensions() == (6, 5, 3)
    assert_array_equal(vtk_to_numpy(stretched.GetPointData().GetArray("some")), parts["u"][[0, 1, 3]].ravel())
    assert_allclose(read("mesh.vtkhdf").GetBounds(), (-2, 22, -1.5, 13.5, -1, 8))
