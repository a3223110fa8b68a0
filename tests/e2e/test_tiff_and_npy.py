"""TIFF against tifffile and Pillow, and .npy against NumPy."""

import resource
import struct

import numpy as np
import pytest
from PIL import Image

tifffile = pytest.importorskip("tifffile")


def noise(shape, dtype="u2"):
    return (np.random.default_rng(4).integers(-100, 100, shape) / (8 if "f" in dtype else 1)).astype(dtype)


TIFFS = {
    "image": (noise((40, 30)), {}),
    "pages": (noise((5, 40, 30)), {"metadata": None, "rowsperstrip": 7}),
    "big swapped": (noise((5, 40, 30), "f8"), {"bigtiff": True, "byteorder": ">"}),
    "tiles": (noise((2, 40, 70), "i2"), {"tile": (16, 32), "compression": "zlib", "predictor": True, "byteorder": ">"}),
    "strips": (noise((2, 700, 500), "i4"), {"rowsperstrip": 3, "compression": "zlib"}),
    "half": (noise((2, 40, 30), "f2"), {"compression": "zlib"}),
    "bits": (noise((2, 40, 35)) % 2 == 0, {}),
    "rgb": (noise((2, 40, 30, 3), "u1"), {"photometric": "rgb", "tile": (16, 16)}),
    "planes": (noise((2, 3, 40, 30), "f4"), {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}),
    "plain planes": (noise((3, 40, 30)), {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 9}),
    "single axes": (noise((2, 1, 5, 40, 30, 1), "u8"), {"photometric": "minisblack", "compression": "zlib"}),
    "truncated": (noise((2, 5, 40, 30), "i1"), {"truncate": True}),
    "imagej": (noise((2, 5, 3, 40, 30)), {"imagej": True}),
    "imagej rgb": (noise((2, 1, 40, 30, 3), "u1"), {"imagej": True}),
    "imagej truncated": (np.arange(60, dtype="f4").reshape(3, 4, 5), {"imagej": True, "truncate": True}),
    "ome": (noise((2, 1, 5, 40, 30)), {"ome": True, "metadata": {"axes": "CTZYX"}}),
    "ome rgb": (noise((2, 5, 40, 30, 3), "u1"), {"ome": True, "photometric": "rgb", "compression": "zlib"}),
}


def test_tiffs_have_the_shapes_that_tifffile_gives(slabflow):
    for name, (array, options) in TIFFS.items():
        tifffile.imwrite(slabflow.folder / f"{name}.tif", array, **options)
    inputs = {f"{name}.tif": tifffile.imread(slabflow.folder / f"{name}.tif") for name in TIFFS}
    assert inputs["imagej truncated.tif"].shape == (3, 4, 5) and inputs["ome.tif"].ndim == 4
    slabflow.assert_reads(inputs)
    slabflow.assert_reads(inputs, "--memory", "16M", select=np.s_[1:, ..., ::2], ranks=3)


@pytest.mark.parametrize(
    "pages, fields, shape",
    [
        (noise((6, 8, 9)), "images=6 channels=2 slices=3 order=zct", (2, 3, 8, 9)),
        (noise((24, 8, 9)), "images=24 channels=2 slices=3 frames=4 order=tcz", (3, 2, 4, 8, 9)),
        (noise((1, 8, 9, 3), "u1"), "images=3 channels=3 slices=1 frames=1", (8, 9, 3)),
        (noise((2, 8, 9, 3), "u1"), "images=6 channels=3 slices=2 frames=1", (2, 8, 9, 3)),
    ],
    ids=["Micro-Manager", "time fastest", "Bio-Formats", "a stack of Bio-Formats"],
)
def test_imagej_descriptions_of_other_programs(on_cpu, pages, fields, shape):
    description = "\n".join(["ImageJ=1.53t", "hyperstack=true", *fields.split(), ""])
    tifffile.imwrite(on_cpu.folder / "a.tif", pages, description=description, metadata=None)
    on_cpu.assert_reads({"a.tif": pages.reshape(shape)})


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "packbits", "jpeg"])
def test_pages_as_pillow_writes_them(on_cpu, compression):
    pages = [Image.fromarray(page) for page in noise((3, 48, 64, 3), "u1")]
    pages[0].save(on_cpu.folder / "a.tif", compression=compression, save_all=True, append_images=pages[1:])
    with Image.open(on_cpu.folder / "a.tif") as file:
        expected = np.stack([file.seek(i) or np.asarray(file) for i in range(3)])
    on_cpu.assert_reads({"a.tif": expected}, ranks=2)


@pytest.mark.parametrize("bits, sample_format, dtype", [(4, 1, "u1"), (12, 1, "u2"), (12, 2, "i2"), (24, 2, "i4")])
def test_samples_that_are_not_whole_words(on_cpu, bits, sample_format, dtype):
    image = (
        np.arange(15).reshape(3, 5) * (2 ** (bits - 4) - bits // 12) - (sample_format - 1) * 2 ** (bits - 1)
    ).astype(dtype)
    rows = ["".join(format(int(value) % 2**bits, f"0{bits}b") for value in row) for row in image]
    length = (len(rows[0]) + 7) // 8
    data = b"".join(int(row.ljust(8 * length, "0"), 2).to_bytes(length, "big") for row in rows)
    tags = {256: 5, 257: 3, 258: bits, 262: 1, 273: 256, 279: len(data), 339: sample_format}
    head = struct.pack(">2sHIH", b"MM", 42, 8, len(tags)) + b"".join(
        struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()
    )
    (on_cpu.folder / "a.tif").write_bytes(head.ljust(256, b"\0") + data)
    on_cpu.assert_reads({"a.tif": image})


def test_ome_planes_in_any_order_or_elsewhere(on_cpu):
    def write(planes):
        pixels = '<Pixels DimensionOrder="XYZCT" SizeX="30" SizeY="40" SizeZ="2" SizeC="2" SizeT="1" Type="uint16">'
        xml = f'<?xml version="1.0"?><OME UUID="urn:a"><Image>{pixels}{planes}</Pixels></Image></OME>'
        tifffile.imwrite(on_cpu.folder / "a.tif", pages, description=xml, metadata=None, photometric="minisblack")

    pages = noise((4, 40, 30))
    write("".join(f'<TiffData IFD="{2 * z + c}" FirstZ="{z}" FirstC="{c}"/>' for z in (0, 1) for c in (0, 1)))
    on_cpu.assert_reads({"a.tif": pages.reshape(2, 2, 40, 30).swapaxes(0, 1)})
    write('<TiffData PlaneCount="2"/><TiffData FirstC="1"><UUID FileName="b.tif">urn:b</UUID></TiffData>')
    said = on_cpu.refusal_of("a.tif")
    assert "spread over several files" in said and "as one stack, write a.tif:pages" in said


@pytest.mark.parametrize("shape", [(40, 30), (2, 40, 30), (40, 30, 3)])
def test_arrays_that_were_appended_are_a_stack(on_cpu, shape):
    frames = noise((3, *shape), "u1")
    for i, frame in enumerate(frames):
        tifffile.imwrite(
            on_cpu.folder / "a.tif", frame, append=True, compression="zlib" if i == len(shape) - 1 else None
        )
    on_cpu.assert_reads({"a.tif": frames, "a.tif:0": frames[0]}, ranks=2)


def test_series_that_differ_need_a_choice(on_cpu):
    frames = noise((3, 40, 30))
    for frame in frames:
        tifffile.imwrite(on_cpu.folder / "a.tif", frame, append=True)
    for array in (frames[0], frames[:2]):
        tifffile.imwrite(on_cpu.folder / "b.tif", array, append=True)
    assert "2 image series" in on_cpu.refusal_of("b.tif")
    with tifffile.TiffWriter(on_cpu.folder / "preview.tif") as file:
        file.write(frames, metadata=None, photometric="minisblack")
        file.write(frames[0, ::4, ::4], metadata=None, subfiletype=1)
    on_cpu.assert_reads({"a.tif:1": frames[1], "a.tif:pages": frames, "preview.tif": frames})
    assert list(on_cpu.inspect("a.tif")) == ["0", "1", "2"]


@pytest.mark.parametrize("name", ["pages", "tiles", "imagej truncated", "imagej"])
def test_a_tiff_that_is_cut_short(on_cpu, name):
    array, options = TIFFS[name]
    tifffile.imwrite(on_cpu.folder / "a.tif", array, **options)
    whole = (on_cpu.folder / "a.tif").read_bytes()
    (on_cpu.folder / "a.tif").write_bytes(whole[: len(whole) * 7 // 8])
    assert "cut short" in on_cpu.refusal_of("a.tif")


def test_frames_stack_in_natural_order(on_cpu):
    folder = on_cpu.folder / "run [2]"
    folder.mkdir()
    frames = noise((120, 6, 5))
    for i, frame in enumerate(frames):
        tifffile.imwrite(folder / f"f{i}.tif", frame, compression="zlib" if i % 2 else None)
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (90, 90))}
    on_cpu.assert_reads({"run [2]/*.tif": frames, "run [2]/f7.t?f": frames[7:8]}, **few_files)
    on_cpu.assert_reads({"run [2]/*.tif": frames}, select=np.s_[5::7, 2], ranks=3)
    tifffile.imwrite(folder / "f50.tif", frames[0].T)
    assert "f50.tif is 5x6 uint16" in on_cpu.refusal_of("run [2]/*.tif")
    assert "no file matches" in on_cpu.refusal_of("run [2]/*.tiff")


def test_npy_in_every_version_and_order(slabflow):
    arrays = [noise((9, 150, 140), dtype) for dtype in ("u1", ">i2", "<f2", ">f8")] + [noise((300, 7, 2)) > 9]
    inputs = {}
    for i, array in enumerate(arrays + [np.asfortranarray(array) for array in arrays]):
        with open(slabflow.folder / f"{i}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
        inputs[f"{i}.npy"] = array
    slabflow.assert_reads(inputs, select=np.s_[::2, 3:, 1], ranks=3)
    for name, array in {"scalar.npy": np.float32(2), "empty.npy": np.zeros((0, 3))}.items():
        np.save(slabflow.folder / name, array)
        inputs[name] = array
    slabflow.assert_reads(inputs)


def test_npy_that_is_not_read(on_cpu):
    for array, words in [
        (np.ones(2, np.clongdouble), "the type '<c32'"),
        (np.zeros(2, "i4,f8"), "compound"),
        (np.array(["a"]), "strings"),
    ]:
        np.save(on_cpu.folder / "a.npy", array)
        assert words in on_cpu.refusal_of("a.npy")
    np.save(on_cpu.folder / "a.npy", np.ones(99))
    (on_cpu.folder / "a.npy").write_bytes((on_cpu.folder / "a.npy").read_bytes()[:-1])
    assert "cut short" in on_cpu.refusal_of("a.npy")


@pytest.mark.parametrize("ranks, write", [(1, "direct"), (3, "mpi-io")])
def test_one_array_in_a_file(slabflow, ranks, write):
    arrays = {
        "line": noise(9, "i8"),
        "image": noise((40, 30), "f4") / 3,
        "stack": noise((2, 4, 1, 5), "i2"),
        "rgb": noise((6, 5, 3), "u1"),
        "flags": noise((4, 4)) > 9,
        "one": np.float64(0.1),
    }
    job = slabflow.job_of(arrays, {}, ["one"])
    job["outputs"] = {
        name + kind: {"save": name, "write": write} for name in arrays for kind in (".npy", ".tif", ".txt")
    }
    slabflow.run(job, ranks=ranks)
    for name, array in arrays.items():
        saved = np.load(slabflow.folder / f"{name}.npy")
        assert saved.dtype == array.dtype and np.array_equal(saved, array)
        assert np.array_equal(tifffile.imread(slabflow.folder / f"{name}.tif"), array)
        assert np.array_equal(np.loadtxt(slabflow.folder / f"{name}.txt", array.dtype).ravel(), array.ravel())
    slabflow.assert_reads(
        {"stack.tif": arrays["stack"], "rgb.tif": arrays["rgb"], "stack.txt": arrays["stack"].astype("f8")}
    )
    job["outputs"] = {"two.npy": ["line", "one"]}
    assert "holds one array" in slabflow.run(job, status=2).stderr
