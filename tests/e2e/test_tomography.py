"""The plugin tomo, against plain NumPy and objects whose projections are known."""

import numpy as np
import pytest
import tomo_references as reference
from cases import assert_same_bits
from numpy.testing import assert_allclose
from program import OUTSIDE

EVEN = np.arange(90) * 2.0
UNEVEN = np.random.default_rng(0).uniform(-30, 400, 75)


def scan_of(degrees, columns, center, rows=1, dtype="float32"):
    sinogram = reference.sinogram_of_discs(degrees, columns, center)
    return (sinogram[:, None] * np.arange(1, rows + 1)[:, None]).astype(dtype)


@pytest.mark.parametrize(
    ("degrees", "columns", "center", "dtype"),
    [(EVEN, 96, None, "float32"), (UNEVEN, 75, 31.3, "float32"), (EVEN, 40, 26, "float64"), (EVEN, 33, 0, "uint16")],
)
def test_fbp(slabflow, degrees, columns, center, dtype):
    scan = scan_of(degrees, columns, columns // 2 if center is None else center, 11, dtype)
    options = ({} if center is None else {"center": center}) | ({} if degrees is EVEN else {"angles": "theta"})
    steps = {
        name.replace("-", "_"): {"op": "tomo.fbp", "input": "scan", "filter": name, **options}
        for name in reference.WINDOWS
    }
    inputs = {"scan": scan, "theta": degrees}
    got = slabflow.compute(inputs, steps)
    for name, step in steps.items():
        assert got[name].dtype == ("float64" if dtype == "float64" else "float32")
        for row in (0, 7, 10):
            expected = reference.fbp(scan[:, row], degrees, center, step["filter"])
            assert_allclose(got[name][row], expected, rtol=0, atol=3e-5 * np.ptp(expected), err_msg=name)
    for name, array in slabflow.compute(inputs, steps, "--memory=2M", ranks=5).items():
        assert_same_bits(array, got[name], name)


def test_fbp_gives_the_densities_back(slabflow):
    degrees = np.arange(300) * 0.6
    steps = {"s": {"op": "tomo.fbp", "input": "scan", "center": "100 + min(scan)"}}
    got = slabflow.compute({"scan": scan_of(degrees, 220, 100)}, steps)["s"][0]
    assert np.median(abs(got - reference.discs(220))[40:180, 40:180]) < 0.02
    assert np.corrcoef(got.ravel(), reference.discs(220).ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("dtype", "size"), [("uint8", 5), ("float32", 21), ("float64", 4)])
def test_remove_stripes(slabflow, dtype, size):
    random = np.random.default_rng(1)
    scan = (random.random((70, 3, 90)) * 20 + random.random(90) * 9).astype(dtype)
    steps = {"s": {"op": "tomo.remove_stripes", "input": "scan", "size": size}}
    for ranks in (1, 4):
        got = slabflow.compute({"scan": scan}, steps, "--memory=1M", ranks=ranks)["s"]
        assert_same_bits(got, reference.remove_stripes(scan, size))


@pytest.mark.parametrize(
    ("degrees", "columns", "center"),
    [(np.arange(180.0), 200, 93.25), (np.linspace(90, -90, 361), 600, 371.5), (np.arange(500) * 0.72, 300, 150)],
)
def test_find_center(slabflow, degrees, columns, center):
    scan = scan_of(degrees, columns, center, 3) / columns
    scan += np.random.default_rng(2).normal(0, 0.003, scan.shape)
    scan[5, 1, 7] = np.nan
    step = {"op": "tomo.find_center", "input": "scan", **({} if degrees[1] == 1 else {"angles": "theta"})}
    found = [slabflow.compute({"scan": scan, "theta": degrees}, {"c": step}, ranks=n)["c"] for n in (1, 3)]
    assert found[0] == found[1] and found[0] % 0.25 == 0
    assert abs(found[0] - center) <= 0.25


def test_paganin(slabflow):
    scan = np.random.default_rng(3).uniform(0.5, 1, (3, 40, 55)).astype("float32")
    step = {"op": "tomo.paganin", "input": "scan", "pixel_size": 2e-6, "distance": 0.1, "energy": 30, "delta_beta": 80}
    steps = {"known": step, "late": step | {"energy": "30 + 0 * max(scan)"}}
    got = slabflow.compute({"scan": scan}, steps, ranks=2)
    padded = np.pad(scan.astype(float), [(0, 0), (300, 300), (300, 300)], "edge")
    v, u = np.ix_(*(np.fft.fftfreq(n, 2e-6) for n in padded.shape[1:]))
    damping = 1 + np.pi * (1.23984198e-9 / 30) * 0.1 * 80 * (u * u + v * v)
    expected = np.fft.ifft2(np.fft.fft2(padded) / damping).real[:, 300:-300, 300:-300]
    for name in steps:
        assert_allclose(got[name], expected, atol=2e-5)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"op": "tomo.fbp", "input": "sum(scan, axis=1)"}, "for a single sinogram, add an axis of one row"),
        ({"op": "tomo.fbp", "angles": [0, 1]}, "one angle for each of the 20 projections, but has 2"),
        ({"op": "tomo.fbp", "angles": np.linspace(0, np.pi, 20).tolist()}, "if they are radians"),
        ({"op": "tomo.fbp", "center": 30}, "columns are 0 to 15, not at 30"),
        ({"op": "tomo.find_center", "row": 2}, "there is no row 2"),
        ({"op": "tomo.paganin", "pixel_size": 0, "distance": 1, "energy": 1, "delta_beta": 1}, "more than 0"),
        ({"op": "tomo._shuffle"}, "unknown operation"),
    ],
)
def test_mistakes(on_cpu, step, words):
    job = on_cpu.job_file(on_cpu.job_of({"scan": np.ones((20, 2, 16))}, {"s": {"input": "scan", **step}}))
    assert words in on_cpu.command("check", job, status=2).stderr


def test_a_plugin_of_that_name_replaces_it(on_cpu):
    built_outside = OUTSIDE / "tomo" / "tomo.so"
    own = on_cpu.folder / "tomo.so"
    own.write_bytes(built_outside.read_bytes().replace(b"remove_stripes\0", b"remove_streaks\0"))
    job = on_cpu.job_of({"scan": np.ones((4, 1, 4))}, {"s": {"op": "tomo.remove_streaks", "input": "scan"}})
    on_cpu.run(job | {"plugins": ["./tomo.so"]})
    assert on_cpu.read("out.h5")["s"].tolist() == np.ones((4, 1, 4)).tolist()
    job["steps"]["s"]["op"] = "tomo.remove_stripes"
    assert "unknown operation" in on_cpu.run(job | {"plugins": ["./tomo.so"]}, status=2).stderr
