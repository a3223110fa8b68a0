"""Sweeps, previews, and the options of pictures and plots."""

import csv
import re
import xml.etree.ElementTree as ET

import h5py
import numpy as np
import pytest
from PIL import Image
from program import FAULTY
from scipy import ndimage

A = np.random.default_rng(0).random((6, 40, 50), "float32")
JOB = {
    "params": {"size": 3, "gain": 1, "file": "in.h5"},
    "inputs": {"a": "${file}:/a"},
    "steps": {
        "calm": {"op": "median_filter", "input": "a", "size": "${size}"},
        "bright": "calm * gain",
        "peak": "max(bright)",
        "least": "min(a)",
        "mesh": {"op": "refine", "input": "bright", "tolerance": 0.3},
    },
    "outputs": {"out/bright.h5": "bright", "look.png": {"save": "bright", "colormap": "gray"}, "mesh.png": "mesh"},
}


def pixels(program, name):
    return np.asarray(Image.open(program.folder / name).convert("RGB")).astype(int)


def samples(program, name, shape):
    """The gray value of each element of a picture that has been enlarged."""
    image = pixels(program, name)[..., 0]
    zoom = image.shape[1] // shape[1]
    assert image.shape == (shape[0] * zoom, shape[1] * zoom)
    return image[::zoom, ::zoom]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_sweep_gives_each_combination_what_its_own_run_would(slabflow, ranks):
    slabflow.write("in.h5", {"a": A})
    sweep = ["--sweep", "size=3,[1,5,5]", "--sweep", "gain=1, 2", "--output-dir", "tried"]
    slabflow.run(JOB, *sweep, ranks=ranks)
    with open(slabflow.folder / "tried/sweep.csv") as file:
        rows = list(csv.DictReader(file))
    assert [(row["size"], row["gain"]) for row in rows] == [(s, g) for s in ("3", "[1,5,5]") for g in "12"]
    for row in rows:
        expected = ndimage.median_filter(A, eval(row["size"])) * int(row["gain"])
        folder = f"tried/size={row['size']},gain={row['gain']}"
        np.testing.assert_array_equal(slabflow.read(f"{folder}/bright.h5")["bright"], expected)
        assert (float(row["peak"]), float(row["least"])) == (expected.max(), A.min())
    slabflow.run(JOB, "--set", "size=[1,5,5]", "--set", "gain=2")
    for name in ("look.png", "mesh.png"):
        np.testing.assert_array_equal(pixels(slabflow, f"{folder}/{name}"), pixels(slabflow, name))
    with (
        h5py.File(slabflow.folder / folder / "bright.h5") as own,
        h5py.File(slabflow.folder / "out/bright.h5") as alone,
    ):
        assert dict(own["slabflow/params"].attrs) == dict(alone["slabflow/params"].attrs)
    assert "exists" in slabflow.run(JOB, *sweep, status=2).stderr
    assert "complete already" in slabflow.run(JOB, *sweep, "--resume").stderr


def test_a_sheet_has_one_contrast_and_captions(on_cpu):
    job = {
        "params": {"level": 0},
        "inputs": {"a": {"formula": "level", "shape": [8, 8]}},
        "outputs": {"a.png": {"save": "a", "colormap": "gray"}},
    }
    on_cpu.run(job, "--sweep", "level=10,20,30,60", "--output-dir", ".")
    sheet = pixels(on_cpu, "a.png")[..., 0]
    height, width = sheet.shape
    assert sheet[height // 4 :: height // 2, width // 4 :: width // 2].tolist() == [[0, 51], [102, 255]]
    first, second = sheet[8:22, 8:200], sheet[8:22, width // 2 + 4 :][:, :192]
    # The captions level=10 and level=20 differ in their seventh character alone.
    assert first.min() == 0 and set(np.flatnonzero((first != second).any(0)) // 12) == {6}


def test_steps_that_do_not_depend_on_a_sweep_run_once(on_cpu):
    job = {
        "plugins": [str(FAULTY)],
        "params": {"first": 1, "second": 1},
        "inputs": {"a": "in.h5:/a"},
        "steps": {
            "slow": {"op": "faulty.copy", "input": "a * first", "seconds_per_row": 0.01},
            "scaled": "slow * second",
            "total": "sum(scaled)",
        },
    }
    on_cpu.write("in.h5", {"a": np.ones((50, 8), "float32")})
    sweep = ["--sweep", "first=1,2", "--sweep", "second=1,2,3,4,5,6", "--output-dir", "tried", "--threads", "1"]
    report = on_cpu.report(job, *sweep)
    assert report["bytes"]["read"] == 50 * 8 * 4 and report["results"]["first=2,second=6/total"] == 4800
    assert 2 * 0.5 <= report["seconds"]["total"] < 6 * 0.5


def test_a_sweep_over_files_keeps_their_names_as_text(on_cpu):
    (on_cpu.folder / "sub").mkdir()
    on_cpu.write("sub/one.h5", {"a": A})
    on_cpu.write('=t"wo.h5', {"a": A[:, :9] + 1})
    on_cpu.run(JOB, "--sweep", 'file=sub/one.h5,=t"wo.h5', "--output-dir", "tried")
    with open(on_cpu.folder / "tried/sweep.csv") as file:
        assert [row["file"] for row in csv.DictReader(file)] == ["sub/one.h5", "'=t\"wo.h5"]
    assert on_cpu.read("tried/file=sub_one.h5/bright.h5")["bright"].shape == A.shape


@pytest.mark.parametrize(
    "sweep, words",
    [
        ("sise=1,2", "did you mean 'size'"),
        ("size", "NAME=VALUE"),
        ("size=1,,2", "empty"),
        ("size=1,1", "twice"),
        ("size=[1,2", "brackets"),
        ("size=3,0", "for size=0"),
        ("file=a/b,a_b", "share the folder"),
        ("size=" + ",".join(map(str, range(1, 1026))), "1024"),
    ],
    ids=range(8),
)
def test_a_wrong_sweep_writes_nothing(on_cpu, sweep, words):
    on_cpu.write("in.h5", {"a": A})
    assert words in on_cpu.run(JOB, "--sweep", sweep, "--output-dir", "tried", status=2).stderr
    assert on_cpu.files() == ["in.h5", "job.yaml"]


def test_an_array_of_values(on_cpu):
    on_cpu.write("in.h5", {"a": A})
    job = {**JOB, "slurm": {"time": "5:00"}}
    submit = ["--array", "size=1,[1,3,3],5", "--dry-run"]
    assert "put ${size}" in on_cpu.command("submit", on_cpu.job_file(job), *submit, status=2).stderr
    done = on_cpu.command("submit", on_cpu.job_file({**job, "outputs": {"calm_${size}.h5": "calm"}}), *submit)
    assert "--array=0-2" in done.stdout and "[1,3,3]" in done.stdout and "3 values to run" in done.stderr


def test_a_preview_computes_only_its_part(slabflow):
    slabflow.write("in.h5", {"a": A}, chunks=(1, 40, 50), compression="gzip")
    slabflow.damage_chunk("in.h5", "a", 0)
    for _ in range(2):
        report = slabflow.report(JOB, "--preview", "bright[4, :20, 10:]")
    assert report["results"] == {} and slabflow.files() == ["bright.preview.png", "in.h5", "job.yaml"]
    slabflow.write("in.h5", {"a": ndimage.median_filter(A, 3)[4, :20, 10:]})
    slabflow.run({"inputs": {"a": "in.h5:/a"}, "outputs": {"expected.png": "a"}})
    np.testing.assert_array_equal(pixels(slabflow, "bright.preview.png"), pixels(slabflow, "expected.png"))
    for part, words in {
        "brihgt[1]": "did you mean",
        "calm[99]": "99",
        "calm[1": "such as",
        "peak": "no picture",
    }.items():
        assert words in slabflow.run(JOB, "--preview", part, status=2).stderr


def picture_job(**options):
    return {
        "inputs": {"a": {"file": "in.h5:/a", "dims": ["z", "y", "x"]}},
        "outputs": {"a.png": {"save": "a", "colormap": "gray", **options}},
    }


@pytest.mark.parametrize(
    "plane, part",
    [(1, np.s_[1]), (-1, np.s_[5]), (":, 7", np.s_[:, 7]), ({"x": 9}, np.s_[..., 9]), ({1: 0}, np.s_[:, 0])],
)
def test_a_picture_of_a_plane_in_a_range(on_cpu, plane, part):
    on_cpu.write("in.h5", {"a": A})
    on_cpu.run(picture_job(plane=plane, range=[0.25, 0.75]), ranks=2)
    expected = 255 * np.clip((A[part] - 0.25) * 2, 0, 1)
    np.testing.assert_allclose(samples(on_cpu, "a.png", expected.shape), expected, atol=0.51)


@pytest.mark.parametrize("options", [{}, {"range": [1, 1000]}])
def test_a_logarithmic_picture(on_cpu, options):
    on_cpu.write("in.h5", {"a": np.array([[[-5, 0, 1], [10, 100, 1000]]])})
    on_cpu.run(picture_job(scale="log", **options))
    assert samples(on_cpu, "a.png", (2, 3)).tolist() == [[0, 0, 0], [85, 170, 255]]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"range": [2, 1]}, "least and then"),
        ({"range": [0, 1], "scale": "log"}, "above 0"),
        ({"plane": 6}, "no plane 6"),
        ({"plane": {"t": 0}}, "no axis 't'"),
        ({"plane": "1:3"}, "takes indices"),
        ({"plane": [0, 0, 0]}, "leaves no axis"),
    ],
)
def test_wrong_options_of_a_picture(on_cpu, options, words):
    on_cpu.write("in.h5", {"a": A})
    assert re.search(rf"job.yaml:\d+:\d+: .*{words}", on_cpu.run(picture_job(**options), status=2).stderr)


def read_plot(path, x_log=False, y_log=False):
    """The texts, and each line in the units of the ticks, as a reader would take them from the page."""
    root = ET.parse(path).getroot()
    texts = root.findall("{*}text")
    frame = root.find("{*}svg")

    def scale(ticks, name, shift, is_log):
        places, values = np.array([(float(tick.get(name)) - shift, float(tick.text)) for tick in ticks]).T
        line = np.polyfit(places - float(frame.get(name)), np.log10(values) if is_log else values, 1)
        return lambda place: 10 ** np.polyval(line, place) if is_log else np.polyval(line, place)

    ticks = [text for text in texts if re.fullmatch(r"[-+.\de]+", text.text)]
    x = scale([tick for tick in ticks if tick.get("text-anchor") == "middle"], "x", 0, x_log)
    y = scale([tick for tick in ticks if tick.get("text-anchor") == "end"], "y", 4, y_log)
    corners = [
        np.array(re.findall(r"([-.\d]+),([-.\d]+)", line.get("d")), float) for line in frame.findall(".//{*}path")
    ]
    return [text.text for text in texts], [(x(line[:, 0]), y(line[:, 1])) for line in corners]


def test_plots_of_a_profile_a_histogram_and_a_record(slabflow):
    slabflow.write("in.h5", {"a": A})
    loop = {"op": "iterate", "state": {"u": "a * 0 + 1"}, "next": {"u": "u / 2"}, "times": 99, "until": "max(u) < 1e-6"}
    job = {
        "inputs": {"a": {"file": "in.h5:/a", "dims": ["z", "y", "x"], "spacing": 0.5, "unit": "<µm & co>"}},
        "steps": {
            "low": "min(a, axis=(0, 1))",
            "high": "max(a, axis=(0, 1))",
            "counts": {"op": "histogram", "input": "a * a", "bins": 4, "range": [0, 1]},
            "decay": {**loop, "record": {"size": {"value": "max(u)", "every": 2}}},
        },
        "outputs": {"p.svg": ["low", "high"], "h.svg": "counts", "r.svg": {"save": "decay", "scale": "log"}},
    }
    slabflow.run(job, ranks=2)
    texts, (low, high) = read_plot(slabflow.folder / "p.svg")
    assert {"x (<µm & co>)", "low", "high"} <= set(texts)
    np.testing.assert_allclose([low[0], low[1], high[1]], [np.arange(50) / 2, A.min((0, 1)), A.max((0, 1))], atol=0.01)
    _, [(x, y)] = read_plot(slabflow.folder / "h.svg")
    np.testing.assert_allclose(x, [0, 0.25, 0.25, 0.5, 0.5, 0.75, 0.75, 1], atol=1e-3)
    np.testing.assert_allclose(y, np.histogram(A * A, 4, (0, 1))[0].repeat(2), atol=3)
    texts, [(x, y)] = read_plot(slabflow.folder / "r.svg", y_log=True)
    assert "round" in texts
    np.testing.assert_allclose([x, y], [np.arange(2, 21, 2), 2.0 ** -np.arange(1, 20, 2)], rtol=0.01)


def test_a_long_line_keeps_its_spikes_and_gaps(on_cpu):
    line = "where(index() == 777777, 5, where(index() > 2e6 and index() < 25e5, nan, 1))"
    on_cpu.run({"inputs": {"a": {"formula": line, "shape": [3_000_000]}}, "outputs": {"a.svg": "a"}}, "--memory", "4M")
    _, [(x, y)] = read_plot(on_cpu.folder / "a.svg")
    assert len(x) < 4001 and (y.max(), x[y.argmax()]) == pytest.approx((5, 777777), rel=0.002)
    assert not ((x > 2.01e6) & (x < 2.49e6)).any()
    assert re.search(r'class="series" d="M[^M"]*M[^M"]*"', (on_cpu.folder / "a.svg").read_text())


@pytest.mark.parametrize("formula", ["0", "nan", "1e308 * (index() - 1)", "1 + 1e-15 * index()", "5e-324 * index()"])
@pytest.mark.parametrize("length", [0, 1, 3])
def test_a_plot_of_awkward_values_is_well_formed(on_cpu, formula, length):
    outputs = {"a.svg": "a", "log.svg": {"save": "a", "scale": "log", "x_scale": "log"}}
    on_cpu.run({"inputs": {"a": {"formula": formula, "shape": [length], "dtype": "float64"}}, "outputs": outputs})
    for name in outputs:
        assert not re.search("nan|inf", ET.tostring(ET.parse(on_cpu.folder / name).getroot()).decode())


def test_a_sweep_over_an_axis_and_a_generated_input(on_cpu):
    job = {
        "params": {"along": 0, "gain": 1},
        "inputs": {"a": {"formula": "gain * index()", "shape": [4, 6], "dims": ["y", "x"]}},
        "steps": {
            "wide": {"op": "maximum_filter", "input": "a", "size": {"${along}": 3}},
            "kind": "a > 5",
            "means": {"op": "mean", "input": "a", "by": "kind"},
        },
        "outputs": {"out.h5": {"save": {"/wide_${gain}": "wide", "/means": "means"}}},
    }
    on_cpu.run(job, "--sweep", "along=0,x", "--sweep", "gain=1,2", "--output-dir", "tried")
    for along, size in (0, (3, 1)), ("x", (1, 3)):
        [path] = on_cpu.folder.glob(f"tried/along={along}*gain=2/out.h5")
        with h5py.File(path) as file:
            assert (file["wide_2"][()] == ndimage.maximum_filter(2 * np.arange(24).reshape(4, 6), size)).all()
            assert file["means"].dims[0][0].name == "/kind"
    job["steps"]["wide"]["size"] = {"along": 3}
    assert "to use a param here" in on_cpu.run(job, status=2).stderr
