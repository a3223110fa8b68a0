"""Strips and tiles that are absent or hold differences, in files that are put together byte by byte."""

import struct
import zlib

import numpy as np
import pytest

FORMATS = {"u": 1, "i": 2, "f": 3}
COMPRESSORS = {
    1: bytes,
    8: zlib.compress,
    32773: lambda data: b"".join(bytes([0, byte]) for byte in data),
}


def write_tiff(path, shape, bits, kind, segments, tags, order="<"):
    """A segment is its bytes, or the offset and the length to claim for one that is absent."""
    body, places = b"", []
    for segment in segments:
        places.append(segment if isinstance(segment, tuple) else (8 + len(body), len(segment)))
        body += b"" if isinstance(segment, tuple) else segment
    offsets, lengths = (324, 325) if 322 in tags else (273, 279)
    samples = shape[2] if len(shape) > 2 else 1
    tags = {256: shape[1], 257: shape[0], 258: bits, 262: 1 + samples // 3, 277: samples, 339: FORMATS[kind], **tags}
    tags |= {offsets: [place[0] for place in places], lengths: [place[1] for place in places]}
    entries = b""
    for tag, value in sorted(tags.items()):
        code, letter = (2, "B") if isinstance(value, str) else (4, "I") if isinstance(value, list) else (3, "H")
        items = [*value.encode(), 0] if code == 2 else value if code == 4 else [value]
        data = struct.pack(f"{order}{len(items)}{letter}", *items)
        if len(data) > 4:
            body, data = body + data, struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI", tag, code, len(items)) + data.ljust(4, b"\0")
    head = struct.pack(f"{order}2sHI", b"II" if order == "<" else b"MM", 42, 8 + len(body))
    path.write_bytes(head + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))


@pytest.mark.parametrize("compression", [1, 8])
@pytest.mark.parametrize("no_data", [None, "-9999"])
def test_absent_tiles_and_strips(on_cpu, compression, no_data):
    sevens, gap = np.full((16, 16), 7, "<i2"), np.full((16, 16), int(no_data or 0), "<i2")
    present = COMPRESSORS[compression](sevens.tobytes())
    tags = {259: compression, **({42113: no_data} if no_data else {})}
    layouts = {
        "tiles": (np.hstack([sevens, gap]), [present, (0, 0)], {322: 16, 323: 16}),
        "first strip": (np.vstack([gap, sevens]), [(0, 0), present], {278: 16}),
        "middle strip": (np.vstack([sevens, gap, sevens]), [present, (8 + len(present), 0), present], {278: 16}),
        "last strip": (np.vstack([sevens, sevens, gap]), [present, present, (0, 512)], {278: 16}),
        "only strip": (gap, [(0, 0)], {}),
    }
    for name, (image, segments, more) in layouts.items():
        write_tiff(on_cpu.folder / f"{name}.tif", image.shape, 16, "i", segments, tags | more)
    on_cpu.assert_reads({f"{name}.tif": layout[0] for name, layout in layouts.items()}, ranks=2)


def stored_bits(rows, bits, order):
    if bits % 8 == 0:
        ending = "little" if order == "<" else "big"
        return b"".join(value.to_bytes(bits // 8, ending) for row in rows for value in row)
    texts = ["".join(format(value, f"0{bits}b") for value in row) for row in rows]
    length = (len(texts[0]) + 7) // 8
    return b"".join(int(text.ljust(8 * length, "0"), 2).to_bytes(length, "big") for text in texts)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("order", "<>")
def test_differences_at_every_width(on_cpu, compression, order):
    random, inputs = np.random.default_rng(0), {}
    for bits, kind, samples in [
        (bits, *rest) for bits in (2, 4, 8, 10, 12, 16, 24, 32, 64) for rest in (("u", 1), ("i", 3))
    ]:
        size = next(size for size in (1, 2, 4, 8) if 8 * size >= bits)
        least = -(2 ** (bits - 1)) if kind == "i" else 0
        image = random.integers(least, least + 2**bits, (3, 5 * samples), f"{kind}{size}")
        rows = [
            [(x - (row[i - samples] if i >= samples else 0)) % 2**bits for i, x in enumerate(row)]
            for row in image.tolist()
        ]
        image = image.reshape(3, 5, samples).squeeze()
        data = COMPRESSORS[compression](stored_bits(rows, bits, order))
        write_tiff(
            on_cpu.folder / f"{kind}{bits}.tif", image.shape, bits, kind, [data], {259: compression, 317: 2}, order
        )
        inputs[f"{kind}{bits}.tif"] = image
    on_cpu.assert_reads(inputs)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("order", "<>")
def test_the_predictor_for_reals(on_cpu, compression, order):
    inputs = {}
    for size in (2, 4, 8):
        image = np.random.default_rng(size).normal(size=(3, 5)).astype(f">f{size}")
        planes = image.view("u1").reshape(3, 5, size).transpose(0, 2, 1).reshape(3, -1)
        data = COMPRESSORS[compression](np.diff(planes, prepend=np.uint8(0)).astype("u1").tobytes())
        write_tiff(on_cpu.folder / f"{size}.tif", (3, 5), 8 * size, "f", [data], {259: compression, 317: 3}, order)
        inputs[f"{size}.tif"] = image
    on_cpu.assert_reads(inputs)


def test_differences_in_a_big_tiff_with_several_pages(on_cpu):
    tifffile = pytest.importorskip("tifffile")
    # tifffile writes no predictor without compression, so the tag takes the place of one that it does write.
    stored = np.full((2, 3, 4), 100, ">u2")
    tifffile.imwrite(
        on_cpu.folder / "a.tif", stored, bigtiff=True, photometric="minisblack", extratags=[(316, "H", 1, 2, False)]
    )
    whole = (on_cpu.folder / "a.tif").read_bytes()
    (on_cpu.folder / "a.tif").write_bytes(whole.replace(struct.pack(">HHQ", 316, 3, 1), struct.pack(">HHQ", 317, 3, 1)))
    on_cpu.assert_reads({"a.tif": np.cumsum(stored, -1, "u2")})


@pytest.mark.parametrize("compression, predictor", [(1, 3), (8, 3), (1, 34892), (8, 34892)])
def test_a_predictor_that_cannot_be_undone_is_refused_before_the_run(on_cpu, compression, predictor):
    data = COMPRESSORS[compression](bytes(8))
    write_tiff(on_cpu.folder / "a.tif", (2, 2), 16, "u", [data], {259: compression, 317: predictor})
    assert f"predictor {predictor}" in on_cpu.refusal_of("a.tif")
