"""`asv continuous` on real branches."""

import json
import shlex

import pytest
import yaml
from projects import ROOT, Project, git, replace_in

pytestmark = pytest.mark.slow
V1 = r"\.UnrolledReturnsFirstCall\.track_trace_time\('v1'"
V1_SIZE = r"\.UnrolledReturnsLowered\.track_stablehlo_chars\('v1'"
INDEXED = r"\.NaiveScanGrad\.(time_run|track_temp_bytes|track_hlo_chars)\('indexed', 500"
INDEXED_SIZE = r"\.NaiveScanGrad\.track_hlo_chars\('indexed', 500"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    git(project.root, "checkout", "--quiet", "-b", "change")
    return project


def wrap_scan(project, name, before="pass", after="pass"):
    """Run statements around one implementation, which see `args`, and then `carry` and `ys`."""
    with (project.root / "scan_impls/__init__.py").open("a") as file:
        file.write(
            f"\n\ndef _wrapped(*args, _real=IMPLEMENTATIONS[{name!r}], **options):\n"
            f"    import os, time, jax\n    {before}\n"
            f"    carry, ys = _real(*args, **options)\n    {after}\n    return carry, ys\n"
            f"\n\nIMPLEMENTATIONS[{name!r}] = _wrapped\n"
        )


def gate(project, *patterns, status, options=(), **variables):
    project.commit("Change")
    selection = [word for pattern in patterns for word in ("-b", pattern)]
    output = project.asv(
        "continuous", "main", "HEAD", *selection, *options, status=status, **variables
    )
    assert "Outcome" in output and "The gate itself failed" not in output
    assert not (project.root / "results").exists()
    return read_report(project.root)


def read_report(root):
    report = json.loads((root / ".asv/gate/report.json").read_text())
    return {**report, "markdown": (root / ".asv/gate/report.md").read_text()}


def kinds(report):
    return {finding["metric"]: finding["kind"] for finding in report["findings"]}


def test_a_harmless_change_passes_without_timing_the_same_program(project):
    replace_in(project.root / "scan_impls/_indexed.py", "    loop = ", "    # Words.\n    loop = ")
    report = gate(project, INDEXED, status=0)
    assert kinds(report) == {
        "run_time": "same_program",
        "hlo_chars": "unchanged",
        "temp_bytes": "unchanged",
    }
    assert report["markdown"].startswith("## Passed: no change")


@pytest.mark.long
def test_slower_tracing_is_confirmed_although_the_program_is_the_same(project):
    wrap_scan(project, "v1", before="time.sleep(0.2)")
    report = gate(project, V1, status=1)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["phase"]) == ("regression", "trace")
    assert finding["pairs"] >= 12
    assert finding["interval"][0] <= finding["ratio"] <= finding["interval"][1]


def test_a_slower_scan_fails_with_its_hlo_change_and_a_command_that_reproduces_it(project):
    spin = "jax.lax.fori_loop(0, 20_000, lambda i, v: jax.numpy.sin(v), args[2][0, 0, 0])"
    wrap_scan(project, "lax", after=f"ys = ys * jax.numpy.where({spin} < 2, 1, 0)")
    report = gate(project, r"\.NaiveScanGrad\.(time_run|track_hlo_chars)\('lax', 500", status=1)
    assert kinds(report) == {"run_time": "regression", "hlo_chars": "regression"}
    (change,) = report["hlo"].values()
    assert change["operations"]["sine"] == [0, 1]
    most_changed, (old, new) = next(iter(change["operations"].items()))
    assert f"`{most_changed}` {old} → {new}" in report["markdown"]
    assert report["markdown"].endswith(f"```sh\n{report['command']}\n```\n")
    base, head = shlex.split(report["command"])[2:4]
    assert [git(project.root, "rev-parse", name) for name in (base, head)] == [
        git(project.root, "rev-parse", name) for name in ("main", "HEAD")
    ]


@pytest.mark.long
def test_a_memory_regression_fails(project):
    replace_in(
        project.root / "scan_impls/__init__.py",
        '"checkpointed": checkpointed_scan',
        '"checkpointed": _lax_scan',
    )
    selection = r"CheckpointedGrad\.track_temp_bytes\('checkpointed'"
    (finding,) = gate(project, selection, status=1)["findings"]
    assert finding["kind"] == "regression" and finding["after"] > 67e6 > 80 * finding["before"]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("os.kill(os.getpid(), 11)", "pass", "crash"),
        ("raise NotImplementedError", "pass", "error"),
        ("pass", "ys = ys * 1.01", "wrong_result"),
    ],
)
def test_a_new_breakage_fails_even_with_the_label(project, before, after, kind):
    wrap_scan(project, "indexed", before, after)
    assert kinds(gate(project, INDEXED_SIZE, status=1, JAXWATCH_ACCEPT="true")) == {
        "hlo_chars": kind
    }


@pytest.mark.long
def test_a_new_timeout_fails(project):
    replace_in(project.root / "benchmarks/_metrics.py", "timeout = 120.0", "timeout = 7.0")
    wrap_scan(project, "indexed", "time.sleep(99)")
    assert kinds(gate(project, INDEXED_SIZE, status=1)) == {"hlo_chars": "timeout"}


@pytest.mark.long
def test_turning_into_a_skip_fails(project):
    replace_in(project.root / "scan_impls/__init__.py", '    "v1": concat_scan,\n', "")
    report = gate(project, V1, V1_SIZE, status=1)
    assert kinds(report) == {"trace_time": "now_skipped", "stablehlo_chars": "now_skipped"}


@pytest.mark.long
def test_a_new_implementation_passes_and_is_listed(project):
    replace_in(
        project.root / "scan_impls/__init__.py", '    "v1"', '    "v3": concat_scan,\n    "v1"'
    )
    replace_in(
        project.root / "benchmarks/unrolled_returns.py", '"v2", "unrolled"]', '"v3", "unrolled"]'
    )
    report = gate(project, r"Lowered\.track_stablehlo_chars\('v[23]'", status=0)
    assert [finding["kind"] for finding in report["findings"]] == ["unchanged", "new"]
    assert "'v3'" in report["markdown"].partition("### Also listed")[2]


@pytest.mark.long
def test_breaking_a_benchmark_fails_and_mending_it_passes(project):
    path = project.root / "benchmarks/naive_scan_grad.py"
    replace_in(path, "jnp.sqrt(i)", "jnp.squirt(i)")
    assert kinds(gate(project, INDEXED_SIZE, status=1)) == {"hlo_chars": "error"}

    git(project.root, "branch", "--force", "main")
    assert "Nothing was measured" in gate(project, INDEXED_SIZE, status=2)["error"]

    replace_in(path, "jnp.squirt(i)", "jnp.sqrt(i)")
    assert kinds(gate(project, INDEXED_SIZE, status=0)) == {"hlo_chars": "fixed"}


@pytest.mark.long
def test_a_larger_workload_is_no_regression(project):
    replace_in(project.root / "benchmarks/naive_scan_grad.py", "(n, 10, 5)", "(n, 100, 5)")
    report = gate(project, r"\.NaiveScanGrad\.track_temp_bytes\('indexed', 500", status=0)
    assert kinds(report) == {"temp_bytes": "unchanged"}


@pytest.mark.long
def test_a_plain_asv_benchmark_is_judged_too(project):
    (project.root / "benchmarks/plain.py").write_text(
        "import importlib.util, pathlib\n"
        "def track_source_size():\n"
        "    return pathlib.Path(importlib.util.find_spec('scan_impls').origin).stat().st_size\n"
    )
    git(project.root, "branch", "--force", "main", project.commit("Add a plain benchmark"))
    with (project.root / "scan_impls/__init__.py").open("a") as file:
        file.write("#" * 5000)
    assert kinds(gate(project, "plain", status=1)) == {"value": "regression"}


@pytest.mark.long
def test_a_renamed_scan_that_cannot_be_compared_gives_no_verdict_and_a_new_pin_is_named(project):
    replace_in(project.root / "scan_impls/__init__.py", '"lax":', '"plain":')
    replace_in(project.root / "benchmarks/polyval.py", '"lax"', '"plain"')
    replace_in(project.root / "asv.conf.json", "0.12.2", "0.4.31")
    selection = r"Polyval.track_hlo_chars\(1\)"
    assert "could not be compared" in gate(project, selection, status=2)["error"]
    report = gate(project, selection, status=0, JAXWATCH_ACCEPT="true")
    assert kinds(report) == {"hlo_chars": "lost"}
    assert "Not compared: 1 lost" in report["markdown"].splitlines()[0]
    assert "both sides ran on 0.4.31" in report["markdown"]


@pytest.mark.long
def test_an_option_of_jaxs_is_no_same_program(project):
    with (project.root / "scan_impls/__init__.py").open("a") as file:
        file.write('import jax\njax.config.update("jax_disable_most_optimizations", True)\n')
    report = gate(project, r"\.Polyval\.time_run\(1\)", status=1)
    assert kinds(report) == {"run_time": "regression"}


@pytest.mark.long
def test_a_new_size_hides_no_regression(project):
    replace_in(project.root / "benchmarks/unrolled_returns.py", "[SCANS, [48]]", "[SCANS, [50]]")
    replace_in(project.root / "scan_impls/__init__.py", '"v1": concat_scan', '"v1": python_scan')
    report = gate(project, r"\.UnrolledReturns\.track_stablehlo_chars\('v1'", status=1)
    (worse,) = (f["benchmark"] for f in report["findings"] if f["kind"] == "regression")
    assert worse.endswith("('v1', 50)")


@pytest.mark.long
def test_where_the_heads_suite_cannot_run_on_the_base_the_bases_runs_on_the_head(project):
    replace_in(project.root / "benchmarks/linear_recurrence.py", "t linear_scan", "t solve")
    replace_in(project.root / "benchmarks/linear_recurrence.py", "n linear_scan", "n solve")
    with (project.root / "scan_impls/__init__.py").open("a") as file:
        file.write(
            "def solve(*args, method, _old=linear_scan): return _old(*args, method='chunked')\n"
            "linear_scan = solve\n"
        )
    report = gate(project, r"Recurrence\.track_stablehlo_chars\('sequential'", status=1)
    assert kinds(report) == {"stablehlo_chars": "regression"}


@pytest.mark.long
def test_what_fails_on_both_sides_under_an_edited_probe_gives_no_verdict(project):
    wrap_scan(project, "v1", before="raise NameError")
    git(project.root, "branch", "--force", "main", project.commit("What a typo would do"))
    (project.root / "jaxwatch/probe").mkdir(parents=True)
    (project.root / "jaxwatch/probe/tasks.py").write_text("# Edited.\n")
    assert "could not be compared" in gate(project, V1_SIZE, INDEXED_SIZE, status=2)["error"]


@pytest.mark.long
def test_each_file_in_cases_is_judged_whatever_its_name(project):
    (project.root / "cases").mkdir(exist_ok=True)
    for name in ("_mine.py", "mineFull.py"):
        (project.root / "cases" / name).write_text(
            "import jax.numpy as jnp\nfrom scan_impls import IMPLEMENTATIONS as SCANS\n"
            "def build():\n"
            "    return lambda xs: SCANS['v1'](lambda c, x: (c + x, c), 0.0, xs), (jnp.ones(30),)\n"
        )
    (project.root / "cases/_mine.py").rename(project.root / "example.py")
    (project.root / "cases/_mine.py").symlink_to("../example.py")
    (project.root / "cases/typo.py").write_text("def biuld(): ...")
    (project.root / "cases/models").mkdir()
    (project.root / "cases/models/deep.py").write_text("def build(): ...")
    (project.root / "benchmarks/mine.py").write_text(
        "class SvdFull:\n    def track_stablehlo_chars(self): return 1"
    )
    git(project.root, "branch", "--force", "main", project.commit("Add cases"))
    replace_in(project.root / "scan_impls/__init__.py", '"v1": concat_scan', '"v1": python_scan')
    report = gate(project, "mine.*stablehlo_chars", status=1)
    assert [finding["kind"] for finding in report["findings"]] == ["regression"] * 2
    assert [each["what"] for each in report["not_compared"]] == [
        "SvdFull",
        "cases/models/deep.py",
        "cases/typo.py",
    ]
    assert "cases/typo.py" in report["markdown"]


@pytest.mark.long
def test_a_case_that_takes_up_a_new_argument_hides_no_changed_result(project):
    (project.root / "cases").mkdir(exist_ok=True)
    (case := project.root / "cases/scaled.py").write_text(
        "import scan_impls\ndef build(): return lambda x: scan_impls.scale(x), (1.0,)\n"
    )
    with (library := project.root / "scan_impls/__init__.py").open("a") as file:
        file.write("def scale(x): return 2 * x\n")
    git(project.root, "branch", "--force", "main", project.commit("Add a case"))
    replace_in(library, "scale(x): return 2", "scale(x, mode=None): return 3")
    replace_in(case, "scale(x)", "scale(x, mode='fast')")
    assert kinds(gate(project, "scaled.track_hlo_chars", status=1))["result"] == "result_changed"


@pytest.mark.long
def test_a_new_value_of_a_traced_option_is_no_same_program_and_a_new_key_no_fault(project):
    (project.root / "cases").mkdir(exist_ok=True)
    (project.root / "cases/bound.py").write_text(
        "import jax, scan_impls\n"
        "def f(n): return {'x': jax.lax.fori_loop(0, n, lambda i, x: jax.numpy.cos(x), 0.0) * 0, **scan_impls.MORE}\n"
        "def build(): return f, (scan_impls.BOUND,)\n"
    )
    with (library := project.root / "scan_impls/__init__.py").open("a") as file:
        file.write("BOUND, MORE = 200, {}\n")
    git(project.root, "branch", "--force", "main", project.commit("Add a case"))
    replace_in(library, "= 200,", "= 20_000,")
    assert kinds(gate(project, "bound.track_run_time", status=1)) == {"run_time": "regression"}
    replace_in(library, "20_000, {}", "200, {'added': 1.0}")
    report = gate(project, "bound.track_stablehlo", status=0, JAXWATCH_ACCEPT="true")
    assert kinds(report) == {"stablehlo_chars": "regression"}


def test_a_wrong_final_carry_fails(project):
    wrap_scan(project, "v1", after="carry = carry * 2")
    report = gate(project, r"ScanResults.*'v1'", status=1)
    assert kinds(report) == {"compilations": "wrong_result"}


def test_a_longer_name_is_no_regression_and_nor_is_being_behind_a_better_main(project):
    git(project.root, "checkout", "--quiet", "main")
    replace_in(project.root / "scan_impls/__init__.py", '"v1": concat_scan', '"v1": _lax_scan')
    project.commit("Something else")
    git(project.root, "checkout", "--quiet", "change")
    replace_in(project.root / "scan_impls/_concat.py", "def step(", "def one_step_of_the_loop(")
    replace_in(project.root / "scan_impls/_concat.py", "= step(", "= one_step_of_the_loop(")
    report = gate(project, V1_SIZE, status=0)
    assert kinds(report) == {"stablehlo_chars": "unchanged"}
    assert "merge-base" in report["markdown"]


def test_uncommitted_changes_are_left_out_and_named(project):
    wrap_scan(project, "v1", before="raise ValueError")
    replace_in(project.root / "benchmarks/unrolled_returns.py", "rng.normal", "rng.broken")
    assert "Uncommitted changes" in project.asv("continuous", "main", "HEAD", "-b", V1_SIZE)
    assert "Uncommitted changes" in read_report(project.root)["markdown"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["mian", "HEAD"], "Nearest: main"),
        (["main", "HEAD", "-b", "NoSuchFamily"], "No benchmark matches"),
        (["main", "HEAD", "-b", "HostFeed.track_hlo_chars.*add.*infeed"], "Nothing was measured"),
        (["main", "HEAD", "--factor", "0.1"], "at least 1"),
    ],
)
def test_no_verdict_exits_with_2_and_still_reports(project, args, message):
    assert message in project.asv("continuous", *args, status=2)
    assert message in read_report(project.root)["markdown"]


def test_the_pull_request_jobs_steps_work_in_a_shallow_detached_clone(project, tmp_path):
    replace_in(project.root / "scan_impls/__init__.py", '"v1": concat_scan', '"v1": python_scan')
    project.commit("Change")
    git(project.root, "checkout", "--quiet", "--detach", "main")
    git(project.root, "merge", "--quiet", "--no-ff", "-m", "Merge", "change")
    git(project.root, "update-ref", "refs/pull/1/merge", "HEAD")

    steps = yaml.safe_load((ROOT / ".github/workflows/gate.yml").read_text())["jobs"]["gate"][
        "steps"
    ]
    origin, project.root = project.root, tmp_path / "runner"
    git(tmp_path, "init", "--quiet", project.root)
    depth = steps[0]["with"]["fetch-depth"]
    git(project.root, "fetch", f"--depth={depth}", origin.as_uri(), "refs/pull/1/merge")
    git(project.root, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    assert "git fetch --depth=1" in project.asv("continuous", "main", "HEAD", status=2)

    summary = tmp_path / "summary"
    for script in (step["run"].removeprefix(".venv/bin/") for step in steps if "run" in step):
        is_gate = script.startswith("asv continuous")
        script += f" -b {shlex.quote(V1_SIZE)}" if is_gate else ""
        project.run(
            "bash", "-e", "-c", script, status=int(is_gate), GITHUB_STEP_SUMMARY=str(summary)
        )
    assert summary.read_text().startswith("## Failed: 1 worse")
    assert (
        f"git fetch origin {git(project.root, 'rev-parse', 'HEAD')} && asv" in summary.read_text()
    )
