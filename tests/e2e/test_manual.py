"""Each page of the manual is followed from top to bottom, in a folder that stands in for the checkout.

Its commands and its jobs are run, and its code must stand in an example. A block that begins with a comment such as
`# from jobs/heat.yaml` quotes that file. `./dev` is left to .ci/run.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from program import BUILD, EXECUTABLE, JOBS, ROOT, SANITIZED
from scipy import ndimage

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
QUOTE = re.compile(r"(?:#|//) from (\S+)\n(.*)", re.DOTALL)
EXAMPLES = [path for folder in ("plugins/example", "library/example") for path in (ROOT / folder).iterdir()]
HAS_PACKAGE = (BUILD / "site").exists()
PATH = os.pathsep.join([str(EXECUTABLE.parent), str(BUILD / "engines" / "bin"), os.environ["PATH"]])


def links_of(text):
    return re.findall(r'(?:\]\(|<img src=")([^)"]+)', BLOCK.sub("", text))


def stand_in_for_the_checkout(program, text):
    for name in ("jobs", "cluster", "library"):
        (program.folder / name).symlink_to(ROOT / name)
    (program.folder / "build" / "demo").mkdir(parents=True)
    for name in ("bin", "cmake_install.cmake", "CPackConfig.cmake"):
        (program.folder / "build" / name).symlink_to(BUILD / name)
    if "scan.h5" in text and "make_scan.yaml" not in text:
        program.run(JOBS / "make_scan.yaml", "--set=angles=20")
        shutil.copy(program.folder / "scan.h5", program.folder / "build" / "demo")
    (program.folder / "scans").mkdir()
    for name in ("first", "second"):
        program.write(f"scans/{name}.h5", {"data": np.eye(20)})


def stands_in(code, path):
    return "".join(code.split()) in "".join(path.read_text().split())


def script_of(program, text):
    lines, jobs, python = [], 0, ""
    for language, block in BLOCK.findall(text):
        if quote := QUOTE.match(block):
            assert stands_in(quote[2], ROOT / quote[1]), block
        elif language == "sh":
            lines += [line for line in block.splitlines() if not line.startswith("./dev ")]
        elif language == "yaml":
            named = re.match(r"# (\S+\.yaml)\n", block)
            name = named[1] if named else f"job-{(jobs := jobs + 1)}.yaml"
            (program.folder / name).write_text(block)
            lines += [] if named else [f"slabflow run {name}"]
        elif language == "python":
            python += block
        else:
            assert any(stands_in(block, path) for path in EXAMPLES), block
    if python and HAS_PACKAGE:
        lines.append(shlex.join([sys.executable, "-c", python]))
    return "\n".join(lines)


@pytest.mark.skipif(SANITIZED, reason="the manual builds without sanitizers")
@pytest.mark.parametrize("page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.stem)
def test_a_page(on_cpu, page):
    text = page.read_text()
    on_slurm = "SLABFLOW_TEST_SLURM" in os.environ
    if page.stem == "slurm" and not on_slurm:
        pytest.skip("it runs under tests/with-slurm")
    if page.stem == "workflows" and not all(shutil.which(name, path=PATH) for name in ("cwltool", "snakemake")):
        pytest.skip("there is no cwltool or no snakemake")
    if page.stem == "python" and not HAS_PACKAGE:
        pytest.skip("the Python package is not built")
    stand_in_for_the_checkout(on_cpu, text)
    script = script_of(on_cpu, text)
    if on_slurm:
        # Its GPUs are stand-ins.
        script += (
            "\nwhile [[ $(squeue --noheader) ]]; do sleep 0.2; done; ls smooth/{scan,first,second}.h5 strong/*.svg"
        )
    home = {"PATH": PATH, "HOME": on_cpu.folder, "CUDAARCHS": "90", "PYTHONPATH": BUILD / "site"}
    on_cpu.command("-euo", "pipefail", "-c", script, program="bash", environment=home)
    if page.parent.name == "recipes" or page.stem in ("README", "tutorial"):
        # A page's picture has the name of the file that its commands make.
        pictures = [Path(link).name for link in links_of(text) if link.endswith((".png", ".svg"))]
        assert pictures and all(any(on_cpu.folder.rglob(name)) for name in pictures), pictures


@pytest.mark.parametrize("library", ["NumPy", "SciPy", "scikit-image", "xarray"])
def test_each_step_gives_what_the_call_beside_it_does(on_cpu, library):
    section = (ROOT / "docs" / "from-numpy.md").read_text().split(f"\n## {library}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([^`]+)` \| `([^`]+)`(?:, `(\.\w+)`)? \|", section, re.MULTILINE)
    assert len(rows) == section.count("\n| ") - 1

    random = np.random.default_rng(3)
    a, b = random.uniform(0.01, 1, (2, 12, 14, 20))
    mask = ndimage.gaussian_filter(random.normal(size=(30, 40)), 1) > 0.05
    kernel = random.random((3, 5))
    arrays = {"a": a, "b": b, "image": random.random(mask.shape), "mask": mask, "kernel": kernel / kernel.sum()}
    arrays["labels"] = ndimage.label(mask)[0]
    steps = {f"row{i}": yaml.safe_load(step) for i, (_, step, _) in enumerate(rows)}
    job = on_cpu.job_of(arrays, steps, [name + result for name, (_, _, result) in zip(steps, rows, strict=True)])
    names = {"np": np, "ndi": ndimage, **arrays}
    if library == "scikit-image":
        names["ski"] = pytest.importorskip("skimage", minversion="0.26")
    if library == "xarray":
        days = np.arange("2001-01-01", "2003-01-01", 10, dtype="datetime64[D]").astype("datetime64[ns]")
        axes = {"time": days, "lat": np.linspace(-75, 75, 7), "lon": np.arange(8) * 45.0}
        kelvin = random.uniform(270, 300, (len(days), 7, 8))
        names["tas"] = pytest.importorskip("xarray").DataArray(kelvin, axes, list(axes))
        names["tas"].to_dataset(name="tas").to_netcdf(on_cpu.folder / "tas.nc")
        job["inputs"] |= {"tas": "tas.nc:/tas", "lat": "tas.nc:/lat"}
        job["steps"]["date"] = {"op": "calendar", "input": "tas"}
    on_cpu.run(job)
    saved = on_cpu.read("out.h5")
    for i, (call, _, result) in enumerate(rows):
        got, expected = saved[f"row{i}{result}"], np.asarray(eval(call, names))
        assert np.shape(got) == expected.shape, call
        assert_allclose(1.0 * got, 1.0 * expected, rtol=1e-6, atol=1e-9, err_msg=call)


BENCHMARKS = re.findall(r"^    (tests/bench/.*)", (ROOT / "docs" / "performance.md").read_text(), re.MULTILINE)
SMALLER = {
    "kernels.py": "--only '^dot$|^heat 256x256$|^zoom$|^label, blobs$'",
    "streaming.py": "--frames 10 --repeats 1",
    "formats.py": "--frames 8 --only counts",
    "loops.py": "--frames 4",
    "cliffs.py": "--only '^mean' --repeat 1",
    "objects.py": "--shape 24 64 64",
    "reconstruction.py": "--shape 180 8 256 --repeats 1",
    "stores.py": "--frames 2 --years 1 --repeats 1",
    "scaling.py": "--frames 8 --edge 2048",
    "growth.py": "--elements 1 --only '^(label|fft)$'",
    "python_calls.py": "--edge 1024 --shape 32 64 64",
    "predictions.py": "--shrink 64",
    "slow_network.py": "--ranks 2 --rounds 40 --repeats 1",
}


def backend_for(command):
    return (
        "cpu"
        if re.search(
            r"--backend cpu|--model|slow_network|growth|formats\.py|stores\.py|objects\.py|cliffs\.py$", command
        )
        else "cuda"
    )


@pytest.mark.skipif(SANITIZED, reason="timing a sanitized build tells nothing")
@pytest.mark.parametrize("command, backend", [(line, backend_for(line)) for line in BENCHMARKS], indirect=["backend"])
def test_a_benchmark_on_little_data(slabflow, command):
    """Each checks its own answers."""
    if "python_calls" in command and not HAS_PACKAGE:
        pytest.skip("the Python package is not built")
    for name in ("DIR", "docs"):
        (slabflow.folder / name).mkdir()
    for part in command.split(" && "):
        script, *arguments = shlex.split(part)
        smaller = shlex.split(SMALLER.get(Path(script).name, ""))
        printed = slabflow.command(ROOT / script, *arguments, *smaller, program=sys.executable).stdout
        assert re.search(r"\d\.\d", printed) or (slabflow.folder / arguments[-1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in links_of(page.read_text())):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings], anchor
