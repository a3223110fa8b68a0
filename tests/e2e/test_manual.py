"""Each page of the manual is followed from top to bottom, in a folder that stands in for the checkout.

Its commands and its jobs are run, and its code must stand in an example. `./dev` is left to .ci/run.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, EXECUTABLE, JOBS, ROOT, SANITIZED

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLES = [path for folder in ("plugins/example", "library/example") for path in (ROOT / folder).iterdir()]
HAS_PACKAGE = (BUILD / "site").exists()
PATH = os.pathsep.join([str(EXECUTABLE.parent), str(BUILD / "engines" / "bin"), os.environ["PATH"]])


def stand_in_for_the_checkout(program, text):
    for name in ("jobs", "cluster", "library"):
        (program.folder / name).symlink_to(ROOT / name)
    (program.folder / "build" / "demo").mkdir(parents=True)
    for name in ("bin", "cmake_install.cmake", "CPackConfig.cmake"):
        (program.folder / "build" / name).symlink_to(BUILD / name)
    if "make_scan.yaml" not in text:
        program.run(JOBS / "make_scan.yaml", "--set=angles=20")
        shutil.copy(program.folder / "scan.h5", program.folder / "build" / "demo")
    (program.folder / "scans").mkdir()
    for name in ("first", "second"):
        program.write(f"scans/{name}.h5", {"data": np.eye(20)})


def script_of(program, text):
    lines, jobs, python = [], 0, ""
    for language, block in BLOCK.findall(text):
        if language == "sh":
            lines += [line for line in block.splitlines() if not line.startswith("./dev ")]
        elif language == "yaml":
            named = re.match(r"# (\S+\.yaml)\n", block)
            name = named[1] if named else f"job-{(jobs := jobs + 1)}.yaml"
            (program.folder / name).write_text(block)
            lines += [] if named else [f"slabflow run {name}"]
        elif language == "python":
            python += block
        else:
            assert any("".join(block.split()) in "".join(path.read_text().split()) for path in EXAMPLES), block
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
    "python_calls.py": "--edge 1024 --shape 32 64 64",
    "predictions.py": "--shrink 64",
    "slow_network.py": "--ranks 2 --rounds 40 --repeats 1",
}


def backend_for(command):
    return (
        "cpu" if re.search(r"--backend cpu|--model|slow_network|formats\.py|stores\.py|objects\.py|cliffs\.py$", command) else "cuda"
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
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-").replace("'", "") for heading in headings], anchor
