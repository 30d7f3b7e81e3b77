"""A benchmark's version follows what it measures."""

import ast
import shutil

import pytest
from projects import ROOT, replace_in

from jaxwatch.asv_plugin.fingerprint import shape_of
from jaxwatch.asv_plugin.versions import set_versions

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
    set_versions(listed, root / "benchmarks", root)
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
        ("jaxwatch/probe/bridge.py", "COLD_SAMPLES = 10", "COLD_SAMPLES = 11", {"v1", "eager"}),
        ("jaxwatch/probe/linux.py", "WRITE = 23", "WRITE = 22", {"v1", "eager"}),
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
        ("jaxwatch/probe/hlo.py", "FileNames|", "", {"polyval size"}),
        ("jaxwatch/probe/client.py", "-4000", "-5000", set()),
    ],
)
def test_an_edit_changes_exactly_the_versions_that_it_reaches(copy, path, old, new, changed):
    before = versions(copy)
    replace_in(copy / path, old, new)
    assert {key for key, version in versions(copy).items() if version != before[key]} == changed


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
