"""asv over JAX's real releases."""

import contextlib
import json
import math
import platform
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from browser import overview_data
from projects import NOWHERE, Project, column, git, replace_in

pytestmark = pytest.mark.slow
WARM = r"Polyval.time_run\(1\)"
HLO = r"Polyval.track_hlo_chars\(1\)"
HLO_NAME = "polyval.Polyval.track_hlo_chars"
OFFLINE = {"UV_DEFAULT_INDEX": f"{NOWHERE}/simple", "UV_HTTP_RETRIES": "0"}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("measured"))
    project.asv("run", "jax-v0.4.30..jax-v0.4.33", "-b", WARM, "-b", HLO)
    return project


@pytest.fixture
def project_with_results(project, measured):
    shutil.copytree(measured.root / "results", project.root / "results")
    return project


def test_each_release_runs_on_its_own_packages_and_leaves_git_alone(measured):
    packages = {jax: file["requirements"] for jax, file in measured.results_by_jax().items()}
    assert {jax: (p["jaxlib"], p["numpy"], p["scipy"]) for jax, p in packages.items()} == {
        "0.4.31": ("0.4.31", "2.0.1", "1.14.0"),
        "0.4.33": ("0.4.33", "2.1.1", "1.14.1"),
    }
    assert git(measured.root, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_publish_and_compare_show_the_stored_values(measured):
    measured.spawn("asv", "publish", **OFFLINE)
    stored = [measured.results_by_jax()[version] for version in ("0.4.31", "0.4.33")]
    line = measured.graph("jax/releases", HLO_NAME)
    assert [(commit, values[0]) for commit, values in line.items()] == [
        (file["commit_hash"], column(file, HLO_NAME)[0]) for file in stored
    ]
    assert {"0.4.18", "0.8.3", "0.12.1"} <= measured.site_json("index.json")["tags"].keys()

    feed = (measured.root / ".asv/html/regressions.xml").read_text()
    assert feed.count("<entry>") == 1 and "polyval.Polyval.time_run(1)" in feed

    table = measured.spawn("asv", "compare", "0.4.31", "jax-v0.4.33", **OFFLINE)
    assert all(str(column(file, HLO_NAME)[0]) in table for file in stored)

    page = (measured.root / ".asv/html/commit.html").read_text()
    assert f'"{stored[1]["commit_hash"]}": "jax-v0.4.33"' in page


def test_skip_existing_fills_in_what_an_earlier_selection_left_out(project_with_results):
    project = project_with_results
    assert "Benchmarking" not in project.asv("run", "-k", "jax-v0.4.31^!", "-b", HLO)
    project.asv("run", "-k", "jax-v0.4.31^!", "-b", r"Polyval.track_hlo_chars\(2\)", **OFFLINE)
    stored = project.results_by_jax()["0.4.31"]
    first, second, third, *_ = column(stored, HLO_NAME)
    assert 0 < first < second and math.isnan(third)
    assert stored["jaxwatch"]["unmeasured"][HLO_NAME] == [2, 3, 4, 5, 6, 7]


def test_compiled_size_is_the_same_in_a_checkout_at_another_path(measured, tmp_path):
    other = Project(tmp_path, "a folder with a much, much longer name than the first one has")
    other.asv("run", "0.4.31^!", "-b", HLO)
    sizes = [column(p.results_by_jax()["0.4.31"], HLO_NAME)[0] for p in (measured, other)]
    assert sizes[0] == sizes[1] > 1000


def test_a_new_machine_keeps_the_answers_that_equal_their_defaults(project):
    project.asv("machine", "--machine", "box", "--arch", platform.machine(), "--ram", "8GB")
    described = json.loads(Path(project.env["HOME"], ".asv-machine.json").read_text())["box"]
    assert (described["arch"], described["ram"]) == (platform.machine(), "8GB")
    assert described.keys() == {"machine", "os", "arch", "cpu", "num_cpu", "ram"}


def test_a_missing_api_is_a_skip_and_anything_else_a_failure(project):
    replace_in(
        project.root / "benchmarks/polyval.py",
        '    scan = scan_named("lax")',
        "    raise NotImplementedError('planted')",
    )
    infeed = r"HostFeed.(time_run|track_hlo_chars)\('add', 'infeed'"
    output = project.asv("run", "0.12.1^!", "-b", infeed, "-b", WARM, "-b", HLO, status=2)
    (stored,) = project.results().values()
    assert math.isnan(column(stored, "host_feed.HostFeed.time_run")[0])
    assert math.isnan(column(stored, "host_feed.HostFeed.track_hlo_chars")[0])
    for name in ("polyval.Polyval.time_run", HLO_NAME):
        assert column(stored, name)[0] is None
        assert stored["jaxwatch"]["failures"][name].endswith("NotImplementedError: planted")
    assert "planted" in output


def test_the_oldest_release_runs_and_its_zero_sizes_are_missing(project):
    project.asv("run", "0.4.18^!", "-b", r"HostFeed.track_(temp_bytes|hlo_chars)\('loop', 'infeed'")
    (stored,) = project.results().values()
    assert column(stored, "host_feed.HostFeed.track_hlo_chars")[4] > 1000
    assert math.isnan(column(stored, "host_feed.HostFeed.track_temp_bytes")[4])


def test_an_edited_scan_is_measured_under_a_new_version(project):
    name = "unrolled_returns.UnrolledReturnsLowered.track_stablehlo_chars"
    command = ("run", "0.12.1^!", "-k", "-b", rf"{name}\('v1'")
    project.asv(*command)
    (before,) = project.results().values()
    replace_in(project.root / "scan_impls/__init__.py", '"v1": concat_scan', '"v1": python_scan')
    project.asv(*command)
    (after,) = project.results().values()
    assert column(after, name)[1] > 2 * column(before, name)[1]
    assert column(after, name, "version") != column(before, name, "version")


def test_peak_memory_follows_the_workload_and_not_the_import(project):
    project.asv("run", "0.12.1^!", "-b", "CheckpointedGrad.peakmem")
    (stored,) = project.results().values()
    plain, checkpointed = column(stored, "checkpointed_grad.CheckpointedGrad.peakmem_first_call")
    assert plain > 60e6  # The saved activations alone are 67 MB.
    assert 0 < checkpointed < plain - 30e6


def test_the_benchmark_methods_give_what_the_trackers_short_path_gives(project):
    selection = ("0.12.1^!", "-b", HLO, "-b", r"StagedConstant.peakmem.*'jax'")
    values = []
    for options in ([], ["--cpu-affinity", ",".join(map(str, psutil.Process().cpu_affinity()))]):
        project.asv("run", *selection, *options)
        (stored,) = project.results().values()
        values.append(column(stored, HLO_NAME)[0])
        assert 16e6 < column(stored, "staged_constant.StagedConstant.peakmem_first_call")[0] < 80e6
    assert values[0] == values[1]


@pytest.mark.long
def test_an_existing_environment_runs_and_saves_only_when_told_its_revision(project):
    assert "Running on jax 0.12.2" in project.asv("run", "-E", "existing", "-b", WARM)
    assert not project.result_files()
    project.asv("run", "-E", "existing", "--set-commit-hash", "0.12.2", "-b", HLO)
    assert column(project.results_by_jax()["0.12.2"], HLO_NAME)[0] > 1000


def test_the_full_tier_is_listed_but_not_run_by_default(project):
    assert "No problems found" in project.asv("check", **OFFLINE)
    full = r"PolyvalFirstCallFull.track_lower_time\(2\)"
    assert "Set JAXWATCH_TIER=full" in project.asv("run", "-b", full, status=1)
    output = project.asv("run", "0.12.1^!", "--quick", "-b", full, JAXWATCH_TIER="full")
    assert "1 benchmarks" in output and "ms" in output and not project.result_files()


@pytest.mark.parametrize(
    ("args", "variables", "message"),
    [
        (["jax-v0.4.40^!"], {}, "Nearest: jax-v0.4.38, jax-v0.5.0"),
        (["jax-v0.4.32^!"], {}, "yanked"),
        (["jax-v0.4.13..jax-v0.4.20"], {}, "too old"),
        (["mian"], {}, "Nearest: main"),
        (["jax-v0.4.33..jax-v0.4.30"], {}, "the older one comes first"),
        (["jax-v0.4.30..main"], {}, "must lie on one line"),
        (["jax/main~2..jax/main"], {}, "Cannot fetch JAX's history"),
        (["jax/main^!"], {"JAXWATCH_JAX_REPO": "no/such/folder"}, "is not a git repository"),
        (["0.4.31^!"], {"JAXWATCH_PYTHON": "/bin/false"}, "not a working Python 3.12"),
        (["0.4.31^!"], {**OFFLINE, "JAXWATCH_CACHE_DIR": ".asv/empty"}, "Cannot reach the package"),
        (["0.4.31^!", "-b", "Polyval("], {}, "not a regular expression"),
        (["0.4.31^!"], {"JAXWATCH_TIER": "ful"}, "Use 'default', 'programs', 'found' or 'full'"),
    ],
)
def test_bad_input_gets_a_clear_error_and_changes_nothing(measured, args, variables, message):
    before = measured.stored_bytes()
    output = measured.asv("run", *args, status=1, **variables)
    assert message in output
    assert "Traceback" not in output
    assert measured.stored_bytes() == before


def test_a_damaged_result_is_named_and_set_aside(project_with_results):
    project = project_with_results
    damaged = project.result_files()[0]
    commit = json.loads(damaged.read_text())["commit_hash"]
    damaged.write_bytes(b'{"results": \xff')
    assert damaged.name in project.asv("publish")
    project.asv("run", "-k", f"{commit}^!", "-b", HLO)
    assert column(project.results()[commit], HLO_NAME)[0] > 1000
    assert [path.read_bytes() for path in project.root.glob(".asv/set-aside/*")] == [
        b'{"results": \xff'
    ]


def test_a_write_that_fails_leaves_the_old_result(project_with_results):
    project = project_with_results
    command = ("asv", "run", "0.4.31^!", "-b", HLO)
    (path,) = (path for path in project.result_files() if '"jax": "0.4.31"' in path.read_text())
    content = json.loads(path.read_text())
    content["durations"] |= {f"<{number:01000}>": 1.0 for number in range(6000)}
    path.write_text(json.dumps(content))
    before = project.stored_bytes()
    # No file may grow past 5 MB, which leaves room for all but this one.
    output = project.run("bash", "-c", 'ulimit -f 5000; exec "$@"', "-", *command, status=1)
    assert "Running on jax 0.4.31" in output and f"no room to write in {path.parent}" in output
    assert project.stored_bytes() == before


def test_a_failed_publish_leaves_the_old_site(project_with_results):
    project = project_with_results
    project.asv("publish")
    before = project.site_json("index.json")
    (project.root / "results/benchmarks.json").unlink()
    assert "benchmarks.json" in project.asv("publish", status=1)
    assert project.site_json("index.json") == before


def test_termination_ends_the_measuring_processes(project, tmp_path):
    (marker := tmp_path / "signs/started").parent.mkdir()
    project.env["JAXWATCH_ALLOW_WRITE"] = str(marker.parent)
    replace_in(
        project.root / "benchmarks/polyval.py",
        '    scan = scan_named("lax")',
        f"    import time; open({str(marker)!r}, 'w').close(); time.sleep(99)",
    )
    command = ["asv", "run", "0.12.1^!", "-b", HLO]
    with subprocess.Popen(
        command, cwd=project.root, env=project.env, stdout=subprocess.DEVNULL
    ) as run:
        while not marker.exists():
            assert run.poll() is None
            time.sleep(0.1)
        measuring = psutil.Process(run.pid).children(recursive=True)
        run.terminate()
    assert run.returncode == 130
    left = measuring
    assert left
    for _ in range(100):
        if not (left := [each for each in left if _is_alive(each)]):
            return
        time.sleep(0.1)
    pytest.fail(f"{left} live on")


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_run_alone_gives_a_timed_step_with_its_samples_hardware_and_cause(measured):
    measured.asv("publish")
    (timeline,) = overview_data(measured.root / ".asv/html")
    (change,) = (
        c for c in timeline["changes"] if timeline["rows"][c["row"]]["metric"] == "run_time"
    )
    assert (change["verdict"], change["phase"], change["cause"]) == ("regression", "run", "jaxlib")
    assert change["pairs"] >= 12 and change["ratio"] > 5

    (path,) = measured.root.glob("results/*/confirmations.jsonl")
    first = json.loads(path.read_text().splitlines()[0])
    assert len(first["samples"]) == change["pairs"]
    assert first["hardware"] == path.with_name("hardware.txt").read_text().strip()
    # The pairs gave the plain value too.
    plain = column(measured.results_by_jax()["0.4.33"], "polyval.Polyval.time_run")[0]
    assert plain == pytest.approx(statistics.median(b for _, b in first["samples"][:5]), rel=1e-4)
