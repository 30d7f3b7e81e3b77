"""A benchmark's version follows what it measures."""

import ast
import functools
import os
import shutil
import subprocess
import sys

import pytest
from projects import ROOT, replace_in

from jaxwatch.workloads import methods
from jaxwatch.workloads.fingerprint import shape_of
from jaxwatch.workloads.versions import Versions

BENCHMARKS = {
    "polyval": ("polyval.Polyval.time_run", "warm_call", [["1"]]),
    "polyval size": ("polyval.Polyval.track_hlo_chars", "exact", [["1"]]),
    "v1": ("unrolled_returns.UnrolledReturnsFirstCall.track_trace_time", "first_call", [["'v1'"]]),
    "eager": (
        "naive_scan_grad.NaiveScanGradFirstCall.track_first_call_time",
        "first_call",
        [["'eager'"], ["500"]],
    ),
    "linear": ("linear_recurrence.LinearRecurrence.time_run", "warm_call", [["'auto'"]]),
}


def versions(root):
    listed = [
        {"name": n, "task": task, "params": params} for n, task, params in BENCHMARKS.values()
    ]
    assigner = Versions(root / "benchmarks", root)
    for benchmark in listed:
        assigner.assign(benchmark)
    return {key: benchmark["version"] for key, benchmark in zip(BENCHMARKS, listed, strict=True)}


@pytest.fixture
def copy(tmp_path):
    for part in ("benchmarks", "scan_impls", "jaxwatch/probe"):
        shutil.copytree(ROOT / part, tmp_path / part)
    return tmp_path


@pytest.mark.parametrize(
    ("path", "old", "new", "changed"),
    [
        ("benchmarks/polyval.py", "    rng =", "    # A comment.\n\n    rng =", set()),
        ("benchmarks/polyval.py", "-> Case:\n", '-> "Case":\n    """Words."""\n', set()),
        ("benchmarks/polyval.py", "64, 128]", "64, 128, 256]", set()),
        ("benchmarks/polyval.py", "10_000", "20_000", {"polyval", "polyval size"}),
        (
            "benchmarks/_metrics.py",
            "warmup_time = 0.03",
            "warmup_time = 1",
            {"polyval", "polyval size", "linear"},
        ),
        ("scan_impls/_indexed.py", "    loop = ", "    print()\n    loop = ", {"eager"}),
        ("scan_impls/_concat.py", "    loop = ", "    print()\n    loop = ", {"v1"}),
        ("scan_impls/_buffer.py", "    loop = ", "    print()\n    loop = ", set()),
        ("scan_impls/_linear.py", "def linear_scan(", "@jax.jit\ndef linear_scan(", {"linear"}),
        ("scan_impls/__init__.py", '    "v1"', '    "new": python_scan,\n    "v1"', set()),
        (
            "scan_impls/__init__.py",
            '"lax": _lax_scan',
            '"lax": indexed_scan',
            {"polyval", "polyval size"},
        ),
        ("jaxwatch/probe/caller/client.py", "4000", "5000", set()),
    ],
)
def test_an_edit_changes_exactly_the_versions_that_it_reaches(copy, path, old, new, changed):
    before = versions(copy)
    replace_in(copy / path, old, new)
    assert {key for key, version in versions(copy).items() if version != before[key]} == changed


@pytest.fixture
def methods_tool(tmp_path):
    """Runs tools/methods.py on a copy of the package."""
    shutil.copytree(ROOT / "jaxwatch", tmp_path / "edited/jaxwatch")

    def run(*args):
        command = [sys.executable, ROOT / "tools/methods.py", *args]
        env = {**os.environ, "PYTHONPATH": str(tmp_path / "edited")}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


def test_each_edit_of_the_probe_has_been_declared():
    done = subprocess.run(
        [sys.executable, ROOT / "tools/methods.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "answer", "changed"),
    [
        ("measuring/loading/program.py", "needs_jit", "wants_jit", "same", set()),
        ("bridge.py", "COLD_SAMPLES = 10", "COLD_SAMPLES = 11", "raise first_call", {"v1", "eager"}),
        ("measuring/linux.py", "WRITE = 23", "WRITE = 22", "raise first_call first_lowering", {"v1", "eager"}),
        ("measuring/instruments/hlo.py", "FileNames|", "", "raise exact", {"polyval size"}),
        ("variables.py", '"false"}', '"false", "JAX_ENABLE_X64": "1"}', "raise warm_call", {"polyval", "linear"}),
    ],
)  # fmt: skip
def test_an_edited_probe_changes_only_the_versions_of_the_methods_that_are_raised(
    methods_tool, tmp_path, monkeypatch, name, old, new, answer, changed
):
    before, path = versions(ROOT), tmp_path / "edited/jaxwatch/probe" / name
    path.write_text(path.read_text().replace(old, new))
    assert f"The probe has changed, in {name}" in methods_tool().stderr
    assert methods_tool(*answer.split()).returncode == methods_tool().returncode == 0
    monkeypatch.setattr(
        methods, "NUMBERS_FILE", tmp_path / "edited/jaxwatch/workloads/methods.json"
    )
    monkeypatch.setattr(methods, "_read", functools.cache(methods._read.__wrapped__))
    assert {key for key, version in versions(ROOT).items() if version != before[key]} == changed


def test_a_run_says_once_why_a_series_starts_anew_even_after_runs_that_left_it_out(scripted):
    def run(pattern):
        return scripted.asv("run", "0.4.31^!", "-b", f"{pattern}.track_hlo_chars")

    assert "A new series" not in run("fragile")
    (scripted.root / "cases/shared.py").write_text("X = 3.0\n")
    assert "A new series" not in run("slow_loop")
    said = "A new series starts for cases.fragile.track_hlo_chars, because of a change in {}."
    assert said.format("cases/fragile.py") in " ".join(run("fragile").split())
    assert "A new series" not in run("fragile")
    replace_in(scripted.root / "cases/fragile.py", "0.11.4", "0.11.5")
    assert said.format("the pinned libraries") in " ".join(run("fragile").split())

    (stored,) = scripted.results().values()
    assert stored["jaxwatch"]["libraries"] == {
        "cases.fragile.track_hlo_chars": {"equinox": "0.11.5"}
    }
    frozen = [(entry["result"], entry["libraries"]) for entry in stored["jaxwatch"]["frozen"]]
    assert frozen == [([1000], {"equinox": "0.11.4"})] * 2


def test_line_endings_a_bom_and_the_checkouts_path_change_nothing(copy):
    for path in copy.rglob("*.py"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert versions(copy) == versions(ROOT)


def test_the_shape_of_code_holds_nothing_that_varies_between_pythons():
    """Its quotes, the padding of its format and its empty fields all do, in ast's own texts."""
    assert shape_of(ast.parse("""def f(): f"{x['é']:{w}}" """).body[0]) == (
        "FunctionDef(args=[arguments()], body=[Expr(value=[JoinedStr(values=[FormattedValue("
        "conversion=[-1], format_spec=[JoinedStr(values=[FormattedValue(conversion=[-1], "
        "value=[Name(ctx=[Load()], id=['w'])])])], value=[Subscript(ctx=[Load()], "
        "slice=[Constant(value=['\\xe9'])], value=[Name(ctx=[Load()], id=['x'])])])])])], "
        "name=['f'])"
    )
