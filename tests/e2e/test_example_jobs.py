"""Every job in jobs/ against NumPy and SciPy."""

import numpy as np
import pytest
import tifffile
import tomo_references
from cases import assert_same_bits
from numpy.testing import assert_allclose
from object_references import flood, local_thickness
from program import JOBS
from scipy import ndimage, signal


@pytest.fixture
def random():
    return np.random.default_rng(5)


def test_every_job_has_a_test():
    tests = "".join(path.read_text() for path in (JOBS.parent / "tests" / "e2e").glob("test_*.py"))
    assert [job.name for job in JOBS.glob("*.yaml") if f'JOBS / "{job.name}"' not in tests] == []


def test_main(slabflow):
    slabflow.run(JOBS / "make_scan.yaml", "--set", "angles=40", "--set", "rows=20")
    printed = slabflow.report(JOBS / "main.yaml", "--set", "group=/")["results"]
    scan, whole = slabflow.read("scan.h5"), slabflow.read("result.h5")
    dark, flat = scan["data_dark"].mean(0), scan["data_white"].mean(0)
    smooth = ndimage.uniform_filter(-np.log((scan["data"] - dark) / (flat - dark)), 3)
    assert_allclose(whole["smooth"], smooth, atol=1e-6)
    assert printed["energy"] == whole["energy"] == pytest.approx((smooth**2).sum(), rel=1e-6)
    assert 0 < whole["mesh.error"] <= 0.25 * smooth.std()
    assert np.minimum(whole["mesh.size"][:, None], smooth.shape - whole["mesh.origin"]).prod(1).sum() == smooth.size

    slabflow.run(JOBS / "main.yaml", "--set", "group=/", "--set", "out=split.h5", ranks=4)
    for name, array in slabflow.read("split.h5").items():
        assert_same_bits(array, whole[name], name)


def test_vector_add(slabflow):
    slabflow.run(JOBS / "vector_add.yaml", ranks=3)
    assert slabflow.read("vector_add.h5")["total"].tolist() == [i + i * i for i in range(10)]


def test_matrix_sum(slabflow):
    slabflow.run(JOBS / "matrix_sum.yaml", ranks=2)
    expected = np.add.outer(np.arange(300), np.arange(200) / 2)
    assert_same_bits(slabflow.read("matrix_sum.h5")["c"], expected.astype("float32"))
    assert slabflow.read("matrix_sum.h5")["total"] == expected.sum()


def test_dot(slabflow):
    assert slabflow.run(JOBS / "dot.yaml", ranks=5).stdout == "product = 140\n"


def test_image_mean(slabflow):
    slabflow.run(JOBS / "image_mean.yaml", ranks=2)
    image = np.arange(4096**2, dtype="int32").reshape(4096, 4096) % 255
    image[1:-1, 1:-1] = sum(image[y : y + 4094, x : x + 4094] for y in range(3) for x in range(3)) // 9
    assert_same_bits(slabflow.read("image_mean.h5")["blurred"], image)


def test_accumulate(slabflow):
    assert slabflow.report(JOBS / "accumulate.yaml", ranks=2)["results"] == {
        "loop.iterations": 100,
        "least": 200,
        "greatest": 200,
    }


def test_heat(slabflow):
    slabflow.run(JOBS / "heat.yaml", "--set", "edge=48", ranks=3)
    y, x = np.indices((48, 48))
    u, rounds, change = np.where(np.hypot(y - 24, x - 16) < 6, 100.0, 0), 0, np.inf
    while rounds % 10 != 0 or np.abs(change).max() >= 0.01:
        change = 0.2 * ndimage.laplace(u)
        u, rounds = u + change, rounds + 1
    saved = slabflow.read("heat.h5")
    assert (saved["heat.iterations"], saved["heat.converged"]) == (rounds, True)
    assert_allclose(saved["heat.u"], u, atol=1e-4)


def test_wave(slabflow):
    slabflow.run(JOBS / "wave.yaml", "--set", "edge=64", ranks=3)
    y, x = np.indices((64, 64))
    now = before = np.exp(-((y - 16) ** 2 + (x - 32) ** 2) / 32)
    for _ in range(200):
        now, before = 2 * now - before + 0.25 * ndimage.laplace(now, mode="wrap"), now
    assert_allclose(slabflow.read("wave.h5")["wave.now"], now, atol=1e-11)


def test_poisson(slabflow):
    slabflow.run(JOBS / "poisson.yaml", "--set", "edge=96")
    y, x = np.indices((96, 96))
    charge = np.exp(-((y - 48) ** 2 + (abs(x - 48) - 12) ** 2) / 8) * np.where(x < 48, 1, -1)
    rest = charge + ndimage.laplace(slabflow.read("poisson.h5")["solver.potential"], mode="constant")
    history = np.loadtxt(slabflow.folder / "residual.csv", skiprows=1)
    assert history[-1] < 1e-8 <= history[:-1].min()
    assert_allclose(history[-1], np.linalg.norm(rest) / np.linalg.norm(charge), rtol=1e-3)


def test_gray_scott(slabflow):
    slabflow.run(JOBS / "gray_scott.yaml", "--set=edge=100", "--set=rounds=101", "--set=snapshot=50", ranks=2)
    saved = slabflow.read("gray_scott.h5")
    seeds = {"inputs": {"seeds": {"formula": "random(7) < 0.002", "shape": [100, 100]}}, "outputs": {"s.npy": "seeds"}}
    slabflow.run(seeds)
    v = 0.25 * ndimage.maximum_filter(np.load(slabflow.folder / "s.npy"), 5, mode="wrap")
    u, frames = 1 - 2 * v, []
    for _ in range(100):
        frames.append(v)
        made = u * v * v
        u = u + 0.16 * ndimage.laplace(u, mode="wrap") - made + 0.035 * (1 - u)
        v = v + 0.08 * ndimage.laplace(v, mode="wrap") + made - 0.095 * v
    assert frames[-1].max() > 0.1
    assert_allclose(saved["reaction.frames"], frames[49::50], atol=1e-4)
    assert_allclose(saved["reaction.amount"], np.mean(frames[49::50], (1, 2)), rtol=1e-4)


def otsu_threshold(values):
    counts, edges = np.histogram(values.astype(float), 256)
    centres = (edges[:-1] + edges[1:]) / 2
    within = [
        sum(
            counts[part].sum() * np.cov(centres[part], fweights=counts[part], ddof=0)
            for part in (slice(cut), slice(cut, None))
        )
        for cut in range(1, 256)
    ]
    # Cuts within a run of empty bins tie, and the first wins.
    return centres[np.argmax(np.isclose(within, min(within), rtol=1e-12))]


def test_flat_field(slabflow, random):
    key = np.array([2, 2, 1, 1, 1, *[0] * 9, 1, 2], "uint8")
    pores = ndimage.gaussian_filter(random.normal(size=(16, 50, 60)), [0, 3, 3]) > 0.05
    levels = np.select([key[:, None, None] == 2, key[:, None, None] == 1], [0, 1], np.where(pores, 0.9, 0.4))
    frames = (100 + 9000 * levels + random.normal(0, 20, pores.shape)).astype("uint16")
    frames[7, 20, 20] = 60000
    slabflow.write("scan.nxs", {"/entry/instrument/detector/data": frames, "/entry/instrument/detector/image_key": key})
    slabflow.run(JOBS / "flat_field.yaml", ranks=3)

    dark = frames[key == 2].mean(0)
    corrected = (frames[key == 0] - dark) / (frames[key == 1].mean(0) - dark)
    typical = ndimage.median_filter(corrected, [1, 3, 3])
    saved = slabflow.read("corrected.h5")
    assert_allclose(
        saved["smooth"],
        ndimage.gaussian_filter(np.where(abs(corrected - typical) > 0.2, typical, corrected), [0, 1, 1]),
        atol=1e-6,
    )
    assert saved["threshold"] == pytest.approx(otsu_threshold(saved["smooth"]), rel=1e-12)
    assert_allclose(saved["fraction"], (saved["smooth"].astype(float) > saved["threshold"]).mean((1, 2)), rtol=1e-6)
    assert_allclose(saved["fraction"], pores[key == 0].mean((1, 2)), atol=0.03)


def read_csv(slabflow, name):
    return np.loadtxt(slabflow.folder / name, delimiter=",", skiprows=1, converters=number_or_flag, encoding="ascii").T


def number_or_flag(text):
    return text == "true" if text in ("true", "false") else float(text)


def test_pores(slabflow, random):
    solid = ndimage.gaussian_filter(random.normal(size=(30, 50, 60)), 2.5) > -0.018
    volume = 40 + 100 * solid + random.normal(0, 10, solid.shape)
    slabflow.write("volume.h5", {"volume": volume})
    printed = slabflow.report(JOBS / "pores.yaml", "--set", "voxel=2", ranks=3)["results"]

    smooth = ndimage.gaussian_filter(volume, 1)
    labels = ndimage.label(smooth <= otsu_threshold(smooth))[0]
    void = (np.bincount(labels.ravel()) >= 8)[labels] & (labels > 0)
    labels, count = ndimage.label(void)
    numbers = np.arange(1, count + 1)
    spans = np.isin(numbers, labels[0]) & np.isin(numbers, labels[-1])
    thickness = local_thickness(void, [2, 2, 2])
    assert count > 5 and 0 < spans.sum() < count and printed["pores.count"] == count
    assert printed["porosity"] == pytest.approx(void.mean())
    assert printed["connected_porosity"] == pytest.approx(np.isin(labels, numbers[spans]).mean())
    volumes = 8 * ndimage.sum_labels(void, labels, numbers)
    centroids = 2 * np.transpose(ndimage.center_of_mass(void, labels, numbers))
    widths = [measure(thickness, labels, numbers) for measure in (ndimage.mean, ndimage.maximum)]
    expected = [numbers, volumes, *centroids, np.cbrt(6 * volumes / np.pi), *widths, spans]
    assert_allclose(read_csv(slabflow, "pores.csv"), expected, rtol=1e-6)
    assert (
        read_csv(slabflow, "pore_sizes.csv")[0].tolist() == np.histogram(thickness[void].astype(float), 32)[0].tolist()
    )


def test_cells(slabflow, random):
    y, x = np.indices((60, 90))
    # A pair that touches, and up to three more cells.
    places = [(15, 15), (17, 29), (42, 20), (40, 60), (14, 70)]
    truth = np.array([sum(np.hypot(y - v - t, x - u) < 9 for v, u in places[: t + 2]) > 0 for t in range(4)])
    frames = random.poisson(50 + 100 * np.arange(2, 6)[:, None, None] * truth).astype("uint16")
    tifffile.imwrite(slabflow.folder / "movie.tif", frames, photometric="minisblack")
    slabflow.run(JOBS / "cells.yaml", ranks=3)

    rows = []
    for t, frame in enumerate(frames):
        smooth = ndimage.gaussian_filter(frame.astype(float), 1)
        inside = ndimage.binary_fill_holes(smooth > otsu_threshold(smooth))
        depth = ndimage.distance_transform_edt(inside).astype("float32")
        centres = (depth == ndimage.maximum_filter(depth, 9)) & (depth >= 4)
        markers, count = ndimage.label(ndimage.binary_dilation(centres, iterations=2))
        assert count == t + 2 == ndimage.label(inside)[1] + 1
        cells = flood(-depth, markers, inside, ndimage.generate_binary_structure(2, 1))
        for number in range(1, count + 1):
            at = np.argwhere(cells == number)
            lengths = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(at.T, ddof=0)))[::-1]
            rows.append([len(rows) + 1, t, len(at), t, *at.mean(0), *lengths, frame[cells == number].mean()])
    rows = np.array(rows)
    assert_allclose(read_csv(slabflow, "cells.csv"), rows.T, rtol=1e-9)
    assert_allclose(read_csv(slabflow, "frames.csv"), [[2, 3, 4, 5], ndimage.mean(rows[:, 2], rows[:, 1], range(4))])


def test_detector(slabflow, random):
    y, x = np.indices((120, 130))
    radius = np.hypot(y - 50, x - 70)
    counts = random.poisson(100 + 900 * np.exp(-((radius - 30) ** 2) / 50)).astype("uint32")
    spots = [(10, 10), (39, 100), (46, 20), (80, 59), (119, 129)]
    counts[tuple(np.transpose(spots))] = 20000
    gaps = ((y >= 40) & (y < 46)) | ((x >= 60) & (x < 70))
    slabflow.write("frames.h5", {"/entry/data/data": [0 * counts, np.where(gaps, np.uint32(2**32 - 1), counts)]})
    slabflow.run(JOBS / "detector.yaml", "--set=number=1", "--set=beam_row=50", "--set=beam_column=70", ranks=2)

    def middle(window):
        numbers = np.sort(window[~np.isnan(window)])
        return numbers[numbers.size // 2] if numbers.size else np.nan

    background = ndimage.generic_filter(np.where(gaps, np.nan, counts), middle, 7)
    found = read_csv(slabflow, "spots.csv")
    assert_allclose(found[:3].T, [(*spot, 20000 - background[spot]) for spot in spots])
    rings = (radius // 2).astype(int)[~gaps]
    assert_allclose(read_csv(slabflow, "rings.csv"), np.bincount(rings, background[~gaps]) / np.bincount(rings))


def test_vorticity(slabflow, random):
    u, v, w = random.normal(size=(3, 12, 17, 40))
    z = np.geomspace(1, 9, 12)
    slabflow.write("flow.h5", {"u": u, "v": v, "w": w, "z": z})
    slabflow.run(JOBS / "vorticity.yaml", ranks=2)
    du, dv, dw = (np.gradient(part, z, 0.1, 0.05) for part in (u, v, w))
    vorticity = np.sqrt((dw[1] - dv[0]) ** 2 + (du[0] - dw[2]) ** 2 + (dv[2] - du[1]) ** 2)
    saved = slabflow.read("vorticity.h5")
    assert_allclose(saved["vorticity"], vorticity, rtol=1e-11)
    assert_allclose(
        [saved["average"], saved["spread"], saved["extreme"]],
        [vorticity.mean(), vorticity.std(), np.percentile(vorticity, 99)],
    )
    assert saved["distribution.counts"].tolist() == np.histogram(vorticity, 64)[0].tolist()


def test_spots(slabflow, random):
    volume = random.poisson(20, (24, 40, 50)).astype("uint16")
    slabflow.write("volume.h5", {"volume": volume})
    slabflow.run(JOBS / "spots.yaml", ranks=3)
    narrow, wide = (ndimage.gaussian_filter(volume.astype(float), sigma) for sigma in (1.5, 2.4))
    assert_allclose(slabflow.read("spots.h5")["projection"], (narrow - wide).max(0), atol=3e-5)


def test_deconvolve(slabflow, random):
    truth = 1 + 100 * (random.random((60, 70)) < 0.01)
    psf = np.outer(np.hanning(7), np.hanning(9) * np.arange(9))
    psf /= psf.sum()
    image = ndimage.convolve(truth.astype(float), psf)
    slabflow.write("blurred.h5", {"image": image, "psf": psf})
    slabflow.run(JOBS / "deconvolve.yaml", ranks=2)
    estimate = np.full(image.shape, image.mean())
    for _ in range(20):
        estimate *= ndimage.correlate(image / ndimage.convolve(estimate, psf), psf)
    assert_allclose(slabflow.read("deconvolved.h5")["restored.estimate"], estimate, rtol=1e-10)
    assert np.abs(estimate - truth).mean() < np.abs(image - truth).mean()


def test_deblur(slabflow, random):
    bead = np.exp(-(((np.indices((9, 16, 16)).T - [4, 8, 8]) / [2, 1.5, 1.5]) ** 2).sum(-1).T)
    truth = ndimage.gaussian_filter(random.random((20, 40, 50)), 1) ** 8
    image = ndimage.convolve(truth, bead / bead.sum(), origin=(0, -1, -1))
    slabflow.write("blurred.h5", {"image": image, "psf": bead + 100})
    slabflow.run(JOBS / "deblur.yaml", "--set=background=100", "--set=rounds=8", ranks=2)
    psf, estimate = bead / bead.sum(), np.full(image.shape, 0.5)
    for _ in range(8):
        estimate *= ndimage.correlate(image / (ndimage.correlate(estimate, np.flip(psf)) + 1e-12), psf)
    assert_allclose(slabflow.read("deblurred.h5")["restored"], estimate, rtol=1e-9)


@pytest.mark.parametrize("shape", [(24, 20, 32), (9, 10, 15)])
def test_spectrum(slabflow, random, shape):
    flow = {name: random.normal(size=shape).astype("float32") for name in "uvw"}
    slabflow.write("flow.h5", flow)
    printed = slabflow.report(JOBS / "spectrum.yaml", ranks=3)["results"]
    modes = sum(abs(np.fft.fftn(field) / field.size) ** 2 for field in flow.values()) / 2
    radius = np.sqrt(sum(k**2 for k in np.ix_(*(n * np.fft.fftfreq(n) for n in shape))))
    table = np.genfromtxt(slabflow.folder / "spectrum.csv", delimiter=",", names=True)
    assert_allclose(table["energy"], np.bincount(radius.round().astype(int).ravel(), modes.ravel()), rtol=1e-5)
    assert abs(table["wavenumber"] - np.arange(len(table))).max() < 0.5
    assert abs(printed["imbalance"]) < 1e-6


def test_reconstruct(slabflow, random):
    degrees, columns, center = np.arange(120) * 1.5, 128, 60.5
    transmission = np.exp(-tomo_references.sinogram_of_discs(degrees, columns, center) / columns)[:, None].repeat(5, 1)
    transmission[:, :, 50] *= 0.9
    transmission[30, 2, 70] = 3
    gain = random.uniform(9000, 11000, (5, columns))
    scan = {"data": 100 + gain * transmission, "data_dark": np.full((2, 5, columns), 100), "data_white": [100 + gain]}
    slabflow.write(
        "scan.h5", {f"exchange/{name}": np.array(a, "u2") for name, a in scan.items()} | {"exchange/theta": degrees}
    )
    slabflow.run(JOBS / "reconstruct.yaml", "--set=stripes=5")
    whole = slabflow.read("slices.h5")
    assert abs(whole["center"] - center) <= 0.25
    truth = tomo_references.discs(columns)
    errors = abs(whole["slices"][2] * columns - truth)[
        ndimage.maximum_filter(truth, 5) == ndimage.minimum_filter(truth, 5)
    ]
    assert errors.mean() < 0.03 and errors.max() < 0.5
    assert {"slices.png", "slices_mesh.png", "slices_mesh.vtkhdf"} < set(slabflow.files())
    slabflow.run(JOBS / "reconstruct.yaml", "--set=stripes=5", "--set=out=split", "--memory=16M", ranks=3)
    assert_same_bits(slabflow.read("split.h5")["slices"], whole["slices"])


def test_the_generated_rock_has_the_porosity_that_its_recipe_tells(slabflow):
    slabflow.run(JOBS / "make_rock.yaml")
    printed = slabflow.report(JOBS / "pores.yaml")["results"]
    assert (slabflow.read("volume.h5")["volume"] < 130).mean() == pytest.approx(0.14, abs=0.025)
    assert [printed["porosity"], printed["connected_porosity"]] == pytest.approx([0.17, 0.08], abs=0.005)


def test_pores_of_an_image_span_from_its_first_row_to_its_last(slabflow):
    image = np.full((20, 40), 200, "uint8")
    image[:, 4:10] = image[:12, 16:20] = 0
    slabflow.write("volume.h5", {"volume": image})
    slabflow.run(JOBS / "pores.yaml")
    assert read_csv(slabflow, "pores.csv")[-1].tolist() == [True, False]


def test_the_generated_cells_divide(slabflow):
    slabflow.run(JOBS / "make_cells.yaml")
    slabflow.run(JOBS / "cells.yaml")
    counts, areas = read_csv(slabflow, "frames.csv")
    assert (counts[0], counts[-1]) == (18, 24) and np.pi * 7**2 < areas[-1] < np.pi * 9**2


def test_the_generated_frame_has_rings_and_spots(slabflow):
    slabflow.run(JOBS / "make_frame.yaml")
    printed = slabflow.report(JOBS / "detector.yaml", "--set=beam_row=120", "--set=beam_column=170")["results"]
    assert printed["spots.count"] == 44
    rings = signal.find_peaks(read_csv(slabflow, "rings.csv"), prominence=500)[0]
    assert_allclose(2 * rings + 1, [45, 78, 135], atol=1)


def test_the_generated_warming_is_found(slabflow):
    for year in range(2001, 2005):
        slabflow.run(JOBS / "make_climate.yaml", f"--set=year={year}")
    slabflow.run(JOBS / "climate.yaml")
    saved = slabflow.read("climate.nc")
    north, east = np.sin(np.radians(saved["lat"]))[:, None], np.radians(saved["lon"])
    warming = 0.2 + 0.4 * np.maximum(north, 0) ** 4 + 0.15 * (1 - north**2) * np.sin(2 * east + 3 * north)
    assert_allclose(saved["trend"], warming, atol=0.06)


def test_the_generated_flow_has_kolmogorovs_spectrum(slabflow):
    slabflow.run(JOBS / "make_flow.yaml")
    slabflow.run(JOBS / "spectrum.yaml")
    wavenumber, energy = read_csv(slabflow, "spectrum.csv")[:, 3:11]
    assert np.polyfit(np.log(wavenumber), np.log(energy), 1)[0] == pytest.approx(-5 / 3, abs=0.2)
