"""Every operation in the reference has an example, which runs on the arrays at the top of that page."""

import re

import numpy as np
import yaml


def reference_of(program):
    """Gives the job at the top of the page, and the text of each operation's section by its name."""
    page = program.command("ops", "--markdown").stdout
    job = yaml.safe_load(re.search(r"^```yaml\n(# examples\.yaml\n.*?)^```", page, re.MULTILINE | re.DOTALL)[1])
    return job, {section.split()[0]: section for section in page.split("\n### ")[1:]}


def example_in(section):
    found = re.search(r"^Example: `(.+)`$", section, re.MULTILINE)
    assert found, f"{section.split()[0]} has no example"
    return found[1]


def test_every_operation_has_an_example_that_runs(slabflow):
    job, sections = reference_of(slabflow)
    assert set(sections) == {line.split()[0] for line in slabflow.command("ops").stdout.splitlines()}
    slabflow.run(job)
    steps = {}
    for name, section in sections.items():
        step = steps["of_" + name.replace(".", "_")] = yaml.safe_load(example_in(section))
        assert step["op"] == name
    said = slabflow.run(job | {"steps": steps, "outputs": {"all.h5": list(steps)}}).stderr
    assert slabflow.backend == "cuda" or "warning: " not in said
    results = slabflow.read("all.h5")
    for step in steps:
        assert any(np.any(array) for name, array in results.items() if name.split(".")[0] == step), step


def test_depth_scales_the_first_axis_of_every_array(on_cpu):
    job, _ = reference_of(on_cpu)
    job["outputs"] = {"${depth}.h5": list(job["inputs"])}
    for depth in (16, 48):
        on_cpu.run(job, f"--set=depth={depth}")
    larger = on_cpu.read("48.h5")
    for name, array in on_cpu.read("16.h5").items():
        assert larger[name].shape == (3 * len(array), *array.shape[1:]), name


def test_the_help_of_one_operation_shows_its_example(on_cpu):
    _, sections = reference_of(on_cpu)
    for name in ("gaussian_filter", "iterate", "tomo.fbp"):
        assert f"Example: {example_in(sections[name])}\n" in on_cpu.command("ops", name).stdout


def test_operations_are_grouped_by_family(on_cpu):
    page = on_cpu.command("ops", "--markdown").stdout
    families = {part.splitlines()[0]: re.findall(r"^### (.+)", part, re.MULTILINE) for part in page.split("\n## ")[1:]}
    assert re.findall(r"^\| \[(.+?)\]\(#", page, re.MULTILINE) == list(families)
    assert {"select", "take"} <= set(families["Selecting and rearranging"])
    assert "tomo.fbp" in families["Tomography"]
