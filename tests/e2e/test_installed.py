"""The unpacked tarball, and the example projects that tests/build-outside has built against it."""

import json
import re

import numpy as np
import pytest
import yaml
from cases import assert_same_bits
from program import INSTALLED, JOBS, OUTSIDE, ROOT

PROGRAM = INSTALLED / "bin" / "slabflow"
SHARED = INSTALLED / "share" / "slabflow"


def test_the_main_job_runs_from_the_moved_tree(slabflow):
    plugins = re.findall(r"plugin +\w+ \((.*)\)", slabflow.command("info", program=PROGRAM).stdout)
    assert len(plugins) == 10 and all(path.startswith(str(INSTALLED.resolve())) for path in plugins)
    slabflow.run(SHARED / "jobs" / "make_scan.yaml", "--set=angles=20", program=PROGRAM)
    installed = slabflow.report(SHARED / "jobs" / "main.yaml", "--set=group=/", program=PROGRAM, ranks=2)
    assert installed["checksums"] == slabflow.report(JOBS / "main.yaml", "--set=group=/", "--force")["checksums"]


def test_only_the_stable_headers_are_installed():
    headers = {path.name for path in (INSTALLED / "include").rglob("*") if path.is_file()}
    assert headers == {
        "plugin.h",
        "plugin.hpp",
        "operation.hpp",
        "binding.hpp",
        "kernel.hpp",
        "dtype.hpp",
        "element.hpp",
        "slabflow.h",
    }


def test_the_schema_accepts_jobs_and_finds_slips():
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads((SHARED / "job.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    jobs = [*JOBS.glob("*.yaml"), *ROOT.glob("cluster/studies/*.yaml"), *ROOT.glob("plugins/example/*.yaml")]
    for job in [*jobs, *ROOT.glob("tests/compat/*/*.yaml")]:
        validator.validate(yaml.safe_load(job.read_text()))
    for slip in [
        "step: {}",
        "inputs: {a: {file: a.h5, selcet: ':'}}",
        "steps: {a: {op: gausian_filter, input: b}}",
        "steps: {a: {op: gaussian_filter, input: b}}",
        "steps: {a: {op: gaussian_filter, input: b, sigma: [-1]}}",
        "steps: {a: {op: sobel, input: b, mode: warp}}",
        "steps: {a: {formula: b, dtype: float}}",
        "steps: {a: {op: iterate, state: {}, next: {}, times: 1, steps: {c: {op: sum, input: b, axis: 0}}}}",
        "outputs: {a.h5: {save: a, compress: gzip}}",
        "slurm: {gpus: 1}",
    ]:
        assert not validator.is_valid(yaml.safe_load(slip)), slip


def printed_by_simulation(program, ranks):
    printed = program.command(program=OUTSIDE / "simulation" / "simulation", ranks=ranks).stdout
    return [(int(cells), float(heat)) for cells, heat in re.findall(r"(\d+) cells, heat (\S+)", printed)]


def test_the_simulation_refines_its_field_in_place(on_cpu):
    def flatten(cell):
        if cell.max() - cell.min() <= 0.01:
            cell[...] = cell.mean()
            return 1
        return sum(flatten(quarter) for half in np.split(cell, 2) for quarter in np.split(half, 2, 1))

    y, x = np.ogrid[:192, :256]
    u = np.pad(1.0 * ((y - 90) ** 2 + (x - 120) ** 2 < 40**2), ((1, 1), (0, 0)))
    expected = []
    for _ in range(4):
        for _ in range(50):
            u[1:-1, 1:-1] = 0.5 * u[1:-1, 1:-1] + 0.125 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            u[:, [0, -1]] = 0
        cells = sum(flatten(root) for band in np.split(u[1:-1], 6) for root in np.split(band, 8, 1))
        expected.append((cells, pytest.approx(u.sum(), rel=1e-12)))
    assert printed_by_simulation(on_cpu, 2) == printed_by_simulation(on_cpu, 4) == expected


@pytest.mark.parametrize("built", ["example", "example-without-cuda"])
def test_parity_offset(slabflow, built):
    inputs = {"whole": np.arange(7 * 33 * 51, dtype="i4").reshape(7, 33, 51), "edge": np.array([250, 3, 3], "u1")}
    inputs["real"] = np.linspace(0, 1, 101, dtype="f4")
    offsets = {"whole": [(100, 100), (100, 200)], "edge": [(9, -9)], "real": [(0.5, -0.25)]}
    cases = {f"{name}{i}": (name, *pair) for name, pairs in offsets.items() for i, pair in enumerate(pairs)}
    steps = {key: {"op": "example.parity_offset", "input": a, "even": e, "odd": o} for key, (a, e, o) in cases.items()}
    got = slabflow.compute(
        inputs, steps, "--memory=100K", ranks=3, environment={"SLABFLOW_PLUGIN_PATH": OUTSIDE / built}
    )
    for key, (name, even, odd) in cases.items():
        array = inputs[name]
        exact = array + np.where(np.arange(array.size).reshape(array.shape) % 2 == 0, even, odd)
        assert_same_bits(got[key], (exact.clip(0, 255) if name == "edge" else exact).astype(array.dtype), key)


@pytest.mark.parametrize("odd", [100, 200])
def test_parity_offset_on_many_values(slabflow, odd):
    count = 2**29 if slabflow.backend == "cuda" else 2**20
    (slabflow.folder / "build").symlink_to(OUTSIDE / "example")
    job = SHARED / "plugins" / "example" / "parity_offset.yaml"
    run = slabflow.run(job, f"--set=count={count}", f"--set=odd={odd}", ranks=3)
    assert run.stdout == f"wrong = 0\ntotal = {count * (count - 1) // 2 + count // 2 * (100 + odd)}\n"
    assert "no CUDA kernel" not in run.stderr


@pytest.mark.parametrize("built", ["example", "example-without-cuda"])
@pytest.mark.parametrize(("mode", "extension"), [("reflect", "symmetric"), ("wrap", "wrap"), ("constant", "constant")])
def test_the_window_with_two_inputs_and_results(slabflow, built, mode, extension):
    (slabflow.folder / "build").symlink_to(OUTSIDE / built)
    job = (SHARED / "plugins" / "example" / "masked_mean.yaml").read_text().replace("mode: reflect", f"mode: {mode}")
    slabflow.run(job, "--memory=200K", ranks=3)
    got = slabflow.read("masked.h5")
    values, valid = (np.pad(a, [(0, 0), (2, 2), (2, 2)], extension) for a in (got["noise"], got["noise"] < 0.7))
    squares = [np.s_[:, down : down + 40, across : across + 50] for down in range(5) for across in range(5)]
    count = sum(valid[square].astype("f4") for square in squares)
    assert_same_bits(got["smooth.count"], count)
    assert_same_bits(got["smooth.mean"], sum((values * valid)[square] for square in squares) / count)


@pytest.mark.parametrize("built", ["example", "example-without-cuda"])
def test_the_window_operation(slabflow, built):
    source = SHARED / "plugins" / "example" / "roughness.cu"
    assert len(source.read_text().splitlines()) < 60
    (slabflow.folder / "build").symlink_to(OUTSIDE / built)
    said = slabflow.run(source.with_suffix(".yaml"), "--memory=200K", ranks=3).stderr
    assert said.count("texture.roughness has no CUDA kernel") == (slabflow.backend == "cuda" and built != "example")
    got = slabflow.read("rough.h5")
    noise = got["noise"]
    distances = sum(abs(np.roll(noise, -step, axis) - noise) for axis in range(3) for step in range(-2, 3))
    assert_same_bits(got["rough"], distances / np.float32(12))
    refusal = slabflow.run(source.with_suffix(".yaml"), "--set=radius=0", status=2).stderr
    assert "roughness.yaml:6:56: 'radius' must be at least 1" in refusal
    manual = slabflow.command("ops", "texture.roughness", "--plugin", "build/texture.so").stdout
    assert "Neighbours on each side" in manual and "reflect" in manual
