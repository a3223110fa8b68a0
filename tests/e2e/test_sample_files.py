"""Other people's files, from the folder that SLABFLOW_SAMPLES names. They are not part of the project."""

import os
from pathlib import Path

import h5py
import pytest
from program import JOBS

SAMPLES = Path(os.environ.get("SLABFLOW_SAMPLES", "no samples")).absolute()

ANSWERS = [
    ("tomo_tooth_dx.h5:/exchange/data", {}, "sum", 4749233396.5),
    ("eiger4m_bslz4.h5:/entry/data/data", {}, "sum", 1079334039595732),
    ("eiger4m_bslz4.h5:/entry/data/data", {"missing": 4294967295}, "sum", 168427642),
    ("blosc_volume.h5:/dset", {}, "sum", 499999500000),
    ("zstd_stack.h5:/DS1", {}, "sum", 133693440),
    ("lzf_gzip.hdf5:/float/float64lzf", {}, "sum", 595),
    ("over_int32_1d.hdf5:/huge_1d", {}, "argmax", 2147483662),
    ("over_int32_1d.hdf5:/huge_1d", {}, "sum", 396),
    ("links.hdf5:/links_group/external_link", {}, "max", 10),
    ("links.hdf5:/links_group/external_link", {}, "std", pytest.approx((770 / 21) ** 0.5)),
    ("era5_packed.nc:/t2m", {}, "mean", pytest.approx(293.746060919, abs=1e-9)),
    ("matlab_v73.mat:/var1", {}, "sum", pytest.approx(8144.986572828, abs=1e-9)),
    ("bool_bigendian.h5:/bool", {}, "sum", 2),
    ("psf_volume.tif", {}, "sum", 143016022),
    ("photo_coffee.tif", {}, "sum", 22668628),
    ("tiled_rgb_multipage.tif", {}, "sum", 17705970),
]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="SLABFLOW_SAMPLES names no folder")
@pytest.mark.parametrize("ranks", [1, 3])
def test_each_sample_gives_its_answer(slabflow, ranks):
    job = {"inputs": {}, "steps": {}}
    for i, (address, options, operation, _) in enumerate(ANSWERS):
        job["inputs"][f"a{i}"] = {"file": f"{SAMPLES}/{address}", **options}
        job["steps"][f"r{i}"] = {"op": operation, "input": f"a{i}", "skip_nan": True}
    assert list(slabflow.report(job, ranks=ranks)["results"].values()) == [answer for *_, answer in ANSWERS]
    with h5py.File(SAMPLES / "complex.h5") as file:
        slabflow.assert_reads({f"{SAMPLES}/complex.h5:/{name}": array[()] for name, array in file.items()})
    assert "compound records" in slabflow.refusal_of(f"{SAMPLES}/bool_bigendian.h5:/compound")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="SLABFLOW_SAMPLES names no folder")
def test_the_spots_beside_the_gaps_of_a_detector_are_found(slabflow):
    scan = f"scan={SAMPLES}/eiger4m_bslz4.h5:/entry/data/data"
    assert slabflow.report(JOBS / "detector.yaml", "--set", scan, ranks=2)["results"]["spots.count"] == 293


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="SLABFLOW_SAMPLES names no folder")
def test_the_axis_of_the_tooth(slabflow):
    printed = slabflow.report(JOBS / "reconstruct.yaml", "--set", f"scan={SAMPLES}/tomo_tooth_dx.h5")["results"]
    assert printed["center"] == pytest.approx(295, abs=1)
