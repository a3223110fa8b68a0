"""Arrays and jobs as people type them and spreadsheets save them."""

import time

import numpy as np
import pytest

NAN = np.nan
TABLE = [[1.5, -2], [3, 4000.25]]

READABLE = {
    "blanks": ("  1.5   -2\n\n3\t 4000.25", TABLE),
    "commas": ("1.5, -2\r\n3, 4000.25\r\n\r\n", TABLE),
    "old line ends": ("1.5,-2\r3,4000.25\r", TABLE),
    "title and header": ("Run 7 at 20 °C\n\nx;y\n1,5;-2\n3;4.000,25\n;\n", TABLE),
    "tabs": ("\ufeffx\ty\n1,5\t\u22122\n3\t4000,25\n", TABLE),
    "aligning tabs": ("1.5\t\t-2\n3\t4000.25\n", TABLE),
    "quotes": ('"a, b","c"\n"1,5","-2"\n"3","4 000,25"\n', TABLE),
    "thousands": ('1.5,-2\n3,"4,000.25"\n', TABLE),
    "surplus separators": ("|1.5|-2|\n|3|4000.25|\n", TABLE),
    "comments": ("# 1 2 3\n% x y\n1.5 -2 # first\n# 5 6\n+3 4.00025D+03\n", TABLE),
    "decimal commas and blanks": ("1,5 -2\n3 4000,25\n", TABLE),
    "gaps": ("a,b,c\n1,,\n#N/A,nan,\nNA,inf,\n", [[1, NAN, NAN], [NAN, NAN, NAN], [NAN, np.inf, NAN]]),
    "a column": ("value\n1\n2.5\n", [1, 2.5]),
    "an open quote in a title": ('"Title\nx,y\n1.5,-2\n3,4000.25 # 5"\n', TABLE),
    "a row": ("1 2 3", [1, 2, 3]),
    "pairs": ("1,5\n2,25\n", [[1, 5], [2, 25]]),
    "three decimals": ("1,500;2,250\n", [1.5, 2.25]),
}


def test_texts_that_are_clear(on_cpu):
    inputs = {}
    for name, (text, values) in READABLE.items():
        for encoding in ("utf-8", "utf-16"):
            (on_cpu.folder / f"{name} {encoding}.csv").write_bytes(
                text.lstrip("\ufeff" * (encoding != "utf-8")).encode(encoding)
            )
            inputs[f"{name} {encoding}.csv"] = np.array(values, float)
    (on_cpu.folder / "latin.dat").write_bytes("Température\n1 2\n".encode("latin-1"))
    (on_cpu.folder / "long.txt").write_text("9007199254740993 -1")
    (on_cpu.folder / "log.csv").write_text('day,"place",Größe\n2024-01-05,"Here, there",1.5\n2024-01-06,,2\n')
    inputs |= {
        "latin.dat": np.array([1.0, 2]),
        "long.txt": np.array([2**53 + 1, -1]),
        "log.csv:Größe": np.array([1.5, 2]),
    }
    on_cpu.assert_reads(inputs, ranks=2)


UNCLEAR = {
    "1 2\n3 x\n": ("a.txt:2: 'x' in column 2 is not a number", None, None),
    "1,2,3\n4,5\n": ("a.txt:2: this row has 2 values, but line 1 has 3", None, None),
    "2 3\n1 2 3\n4 5 6\n": ("skip_rows: 1", {"skip_rows": 1}, [[1, 2, 3], [4, 5, 6]]),
    "1,2,x\n4,5,6\n": ("a.txt:1: 'x' is not a number", {"skip_rows": 1}, [4, 5, 6]),
    ",0,1\n0,5,6\n": ("header of column numbers", {"skip_rows": 1}, [0, 5, 6]),
    "1,234\t5\n": ("a decimal mark or separate thousands", {"decimal": "."}, [1234, 5]),
    "1.234;5\n": ("a decimal mark or separate thousands", {"decimal": ","}, [1234, 5]),
    "size\n1,5\n2,25\n": ("separate columns or be decimal marks", {"decimal": ","}, [1.5, 2.25]),
    "1,05\n2,25\n": ("separate columns or be decimal marks", {"separator": ","}, [[1, 5], [2, 25]]),
    "2\n1,5\n": ("one number or two", {"decimal": ","}, [2, 1.5]),
    "1.5;2,5\n": ("decimal mark of the others", None, None),
    "1,2\n,\n3,4\n": ("a.txt:2: this row has separators but no values", None, None),
    "day,t\nMonday,1\n": ("by its heading, write a.txt:NAME", {"dataset": "t"}, [1]),
    "size\nabout 1.5\n2\n3\n": ("a.txt:2: 'about' is not a number", {"skip_rows": 2}, [2, 3]),
    "# nothing\n": ("no row of numbers", None, None),
    "ab\0\1\2": ("neither HDF5", None, None),
}


@pytest.mark.parametrize("text", UNCLEAR, ids=range(len(UNCLEAR)))
def test_a_text_that_is_unclear_is_refused_with_the_fix(on_cpu, text):
    words, fix, values = UNCLEAR[text]
    (on_cpu.folder / "a.txt").write_text(text)
    assert words in on_cpu.refusal_of("a.txt")
    if fix:
        on_cpu.run({"inputs": {"a": {"file": "a.txt", **fix}}, "outputs": {"out.h5": "a"}})
        assert on_cpu.read("out.h5")["a"].tolist() == values


COLUMNS = {
    "marks in labels": (
        "sample,v\nA,10\n#2,20\n%RH,25\nwell #3,30\n",
        [10, 20, 25, 30],
        "a.csv:5: 'well #3,30' (and 2 like it) is read as a row",
    ),
    "a mark in the first row": ("sample;v\n#1;1,5\n# a note\nB;2,5 # another\n", [1.5, 2.5], "is read as a row"),
    "a comment among numbers": ("n,v\n1,10\n#2,9999\n3,30\n", [10, 30], None),
    "a comment among dates": ("day,v\n2024-01-01,10\n#2024-01-02,9999\n", [10], None),
    "a comment among mixed labels": (
        "n,v\nA,10\n#2,9999\n3,30\n",
        [10, 30],
        "a.csv:3: '#2,9999' is taken for a comment",
    ),
    "a mark without a number": ("n,v\nA,10\n#2,\n", [10], "a.csv:3: '#2,' is taken for a comment"),
    "a line break in a cell": ('note,v\n"a\nb",1\nc,2\n', [1, 2], None),
    "numbers in a broken cell": ('v,note\r\n1,"see ""\r\n\r\n7,8\r\n#"""\r\n2,c\r\n', [1, 2], "is read as one field"),
    "ditto marks": ('n,v\nA,1\n",2\n",3\nB,4\n', [1, 3, 4], "a.csv:3: ',2' is read as one field"),
    "a line break in the header": ('"time\n(s)",v\n0,1\n1,2\n', [1, 2], None),
    "stray quotes": ('v,note\n1,"open\n2,5" pipe\n3,"\n', [1, 2, 3], None),
    "a total": ('n,v\n"A\nB",10\nB,20\nTotal,30\n', [10, 20, 30], "a.csv:5: 'Total' begins a row"),
    "a subtotal": ("n,v\nA,10\nA Total,10\nSummit,20\n", [10, 10, 20], "a.csv:3: 'A Total'"),
    "an error": ("n,v\nA,#DIV/0!\nB,20\n", [NAN, 20], "a.csv:2: '#DIV/0!' is read as NaN"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_a_spreadsheet(on_cpu, name):
    text, expected, words = COLUMNS[name]
    (on_cpu.folder / "a.csv").write_bytes(text.encode())
    values, warnings = on_cpu.read_input("a.csv:v")
    np.testing.assert_array_equal(values, expected)
    assert len(warnings) == bool(words) and all(words in warning for warning in warnings)


@pytest.mark.parametrize("header", ["", "x,y\n", '"x\n(m)",y\n'])
@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?", "#N/A"])
def test_an_error_in_the_first_row_is_no_header(on_cpu, header, error):
    (on_cpu.folder / "a.csv").write_text(f"{header}{error},2\n3,{error}\n")
    np.testing.assert_array_equal(on_cpu.read_input("a.csv")[0], [[NAN, 2], [3, NAN]])


def test_long_rows_and_many_odd_ones_are_read_from_any_place(on_cpu):
    wide = np.random.default_rng(5).integers(0, 999, (3, 40_000)).astype(float)
    (on_cpu.folder / "wide.csv").write_text("".join("|" + "|".join(map(str, row)) + "|\n" for row in wide))
    labels = ["é\U0001f600", "#{}", '"a\n{},5"', "well #{}"]
    rows = [f"{labels[i % 4].format(i)},{i}\n" + "# a note\n" * (i % 1000 == 0) for i in range(40_000)]
    (on_cpu.folder / "long.csv").write_text("name,v\n" + "".join(rows), "utf-16")
    inputs = {"wide.csv": wide, "long.csv:v": np.arange(40_000.0)}
    on_cpu.assert_reads(inputs, "--memory", "2M", select=np.s_[..., 7::3], ranks=3)


def test_a_long_text_is_read_in_pieces(slabflow):
    array = np.random.default_rng(5).normal(size=(30_000, 7))
    np.savetxt(slabflow.folder / "a.dat", array, newline="\r\n")
    slabflow.assert_reads({"a.dat": array}, "--memory", "2M", select=np.s_[1::3], ranks=3)


JOB = """params: {n: 010}
inputs:
  a: &ramp {formula: index(), shape: [n]}  # é
  b: {<<: *ramp, formula: '2'}
steps:
  s: sum(a * b)
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_job_in_any_encoding(on_cpu, encoding, line_end):
    (on_cpu.folder / "a job.yaml").write_bytes((JOB + "outputs: {out.h5: s}").replace("\n", line_end).encode(encoding))
    assert on_cpu.report(on_cpu.folder / "a job.yaml")["results"] == {"s": 90}


BOMB = "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}' if i else 'x'] * 9)}]\n" for i in range(12))
TRAPS = {
    "twice": ("steps:\n  a: 1\n  a: 2\n", "3:3", "given twice"),
    "open quote": ('steps:\n  a: "1\n  b: 2\n', "2:6", "never closed"),
    "open quote before another": ('steps:\n  a: "1\n  b: "2"\n  c: 3\n', "2:6", "not closed on its line"),
    "second document": ("steps: {a: 1}\n---\nsteps: {b: 1}\n", "2:1", "one YAML document"),
    "comma in a formula": ("steps: {e: maximum(1, 2)}\n", "1:12", "in quotes"),
    "comma in a list": ("params: {p: [maximum(1, 2)]}\n", "1:14", "in quotes"),
    "comma in a selection": ("inputs:\n  a: {file: a.h5, select: 0:2, :}\n", "2:", "in quotes"),
    "decimal comma": ("params: {width: 1,5}\n", "1:17", "in quotes"),
    "no value": ("params:\n  p:\nsteps: {a: p}\n", "2:3", "has no value"),
    "dollar": ("params: {p: 1}\nsteps: {a: ${p}}\n", "2:", "in quotes"),
    "brackets": ("steps: {a: x[0:10]}\n", "1:", "in quotes"),
    "star": ("inputs:\n  a: *.tif\n", "2:", "in quotes"),
    "tag": ("steps:\n  a: !true\n", "2:6", "in quotes"),
    "tab": ("steps:\n\ta: 1\n", "2:", "tab"),
    "tab after spaces": ("steps:\n  a: 1\n  \tb: 2\n", "3:", "tab"),
    "tab before a continued line": ("steps:\n  a: 1\n\tb: 2\n", "3:", "tab"),
    "no-break space": ("steps:\n\u00a0\u00a0a: 1\n", "2:1", "no-break space"),
    "nesting": ("steps: " + "[" * 5000, "1:", "more than 64 deep"),
    "aliases": (BOMB, "", "more than 200000 values"),
    "cycle": ("steps: &a {b: *a}\n", "1:15", "inside the value that it refers to"),
    "lone comma": (",", "1:1", "one YAML document"),
    "deep formula": ("steps:\n  a: " + "(" * 100_000 + "1", "2:6", "200"),
    "size": ("#" * 5_000_000, "", "at most"),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_of_yaml_gets_its_line_and_its_fix(on_cpu, name):
    job, place, words = TRAPS[name]
    start = time.monotonic()
    said = on_cpu.command("check", on_cpu.job_file(job), status=2).stderr
    assert said.startswith(f"job.yaml:{place}") and words in said and time.monotonic() - start < 5


def test_the_headings_of_a_table_with_words_are_named(on_cpu):
    (on_cpu.folder / "log.csv").write_text("time,sample,temp (K)\n0,A,290.5\n1,B,291\n")
    assert "log.csv:NAME (headings: time, sample, temp (K))" in on_cpu.command("inspect", "log.csv", status=2).stderr


@pytest.mark.parametrize("text, line", [("x,y\n,\n1,2\n3,4\n", 2), ("x,y\n1,2\n3,4\n,\n", 4)])
def test_a_row_without_values_at_either_end_is_skipped_with_a_notice(on_cpu, text, line):
    (on_cpu.folder / "a.csv").write_text(text)
    said = on_cpu.run({"inputs": {"a": "a.csv"}, "outputs": {"out.h5": "a"}}).stderr
    assert f"a.csv:{line}: this row has separators but no values, and is skipped" in said
    assert on_cpu.read("out.h5")["a"].tolist() == [[1, 2], [3, 4]]
