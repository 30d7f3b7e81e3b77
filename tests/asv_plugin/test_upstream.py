"""asv over JAX's own commits, on a fixture shaped like upstream."""

import json
import shutil
import subprocess

import pytest
from projects import NOWHERE, Project, column, git
from upstream_fixture import UpstreamFixture

from jaxwatch.track import unrecorded

pytestmark = pytest.mark.slow
WARM = r"Polyval.time_run\(1\)"
SIZE = r"Polyval.track_stablehlo_chars\(1\)"
COMPILATIONS = r"StaticIndexing.track_compilations\('slices'\)"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    return UpstreamFixture(tmp_path_factory.mktemp("upstream") / "jax clöne")


@pytest.fixture
def project(tmp_path, upstream):
    project = Project(tmp_path)
    project.env["JAXWATCH_JAX_REPO"] = str(upstream.path)
    return project


@pytest.fixture
def served(upstream, project):
    """The fixture behind a URL, so that it has to be fetched."""
    url = "https://jax.invalid/jax.git"
    git(
        project.root,
        "config",
        "--file",
        "../home/.gitconfig",
        f"url.{upstream.path}.insteadOf",
        url,
    )
    project.env["JAXWATCH_JAX_REPO"] = url
    return project


def test_run_records_a_slowdown_past_a_broken_commit_and_publish_draws_its_own_line(
    served, upstream
):
    commits, served.env["JAXWATCH_PAIRS"] = upstream.commits, "0"
    output = served.asv("run", "jax/main~8..jax/main~4", "-b", WARM, status=2)

    stored = served.results()
    assert set(stored) == {commits[n] for n in ("broken", "mended", "comment", "slowdown")}
    assert "a_missing_module" in output
    assert "a_missing_module" in stored[commits["broken"]]["jaxwatch"]["install_failure"]
    assert stored[commits["slowdown"]]["requirements"] == {
        "jax": "0.4.32.dev0",
        "jaxlib": "0.4.31",
        "numpy": "2.0.1",
        "scipy": "1.14.0",
        "ml_dtypes": "0.4.0",
    }
    assert column(stored[commits["slowdown"]], "polyval.Polyval.time_run")[0] > 0.005
    (mirror,) = served.root.glob(".asv/upstream-*.git")
    assert git(mirror, "for-each-ref", "--format=%(refname)") == "refs/heads/main"

    served.asv("run", "jax-v0.4.31^!", "-b", WARM)
    shutil.rmtree(served.root / ".asv")  # As in a fresh clone, which has no history of JAX.
    served.asv("publish", JAXWATCH_JAX_REPO="")
    assert served.site_json("index.json")["params"]["branch"] == ["jax/releases", "jax/main"]
    line = served.graph("jax/main", "polyval.Polyval.time_run")
    assert list(line) == [commits[name] for name in ("mended", "comment", "slowdown")]
    assert len(served.graph("jax/releases", "polyval.Polyval.time_run")) == 1
    assert len(served.site_json("graphs/summary/polyval.Polyval.time_run.json")) == 1


@pytest.mark.long
def test_find_names_the_commit_past_a_broken_one(project, upstream):
    output = project.asv("find", "jax/main~7..jax/my-branch", SIZE, "--skip-save")
    culprit = git(upstream.path, "rev-parse", "my-branch")[:8]
    assert f"Greatest regression found: {culprit} <Always unroll>" in output
    assert not project.result_files()


@pytest.mark.long
def test_static_indexing_catches_a_compilation_per_position(project, upstream):
    project.asv("run", "jax/main~4..jax/main~2", "-b", COMPILATIONS, JAXWATCH_PAIRS="0")
    counts = {
        commit: column(file, "static_indexing.StaticIndexing.track_compilations")[1]
        for commit, file in project.results().items()
    }
    assert counts == {upstream.commits["more docs"]: 1, upstream.commits["static slices"]: 500}


def test_find_blames_nothing_in_a_flat_range_that_starts_broken(project, upstream):
    output = project.asv("find", "jax/main~7..jax/main~5", SIZE, "--skip-save")
    assert f"Stepping around {upstream.commits['broken'][:8]}" in output
    assert "No regression between" in output


def test_a_contributor_compares_a_branch_of_a_local_clone(project, upstream):
    before = git(upstream.path, "for-each-ref")
    (upstream.path / "jax/draft.py").touch()
    output = project.asv("continuous", "jax/main~2", "jax/my-branch", "-b", SIZE, status=1)
    assert "Failed: 1 worse" in output and "Uncommitted changes in jax" in output
    assert git(upstream.path, "for-each-ref") == before


@pytest.mark.long
def test_a_partial_clone_without_its_origin_is_enough(project, upstream, tmp_path):
    clone = tmp_path / "partial"
    serve = "git -c uploadpack.allowFilter=true upload-pack"
    git(tmp_path, "clone", "-n", "--filter=blob:none", "-u", serve, upstream.path.as_uri(), clone)
    git(clone, "checkout", "HEAD", "--", "jax")
    git(clone, "remote", "set-url", "origin", f"{NOWHERE}/jax.git")
    assert subprocess.run(["git", "archive", "HEAD"], cwd=clone, capture_output=True).returncode

    project.asv("run", "jax/main^!", "-b", SIZE, JAXWATCH_JAX_REPO=str(clone))
    assert project.results()[upstream.commits["switch"]]["requirements"]["jaxlib"] == "0.4.33"


@pytest.mark.long
def test_a_bare_run_takes_upstream_only_once_it_was_used_and_works_offline_then(served, upstream):
    served.asv("run", "-b", SIZE)
    assert len(served.results()) == 1

    served.asv("run", "jax/main~1^!", "-b", SIZE)
    (served.root.parent / "home/.gitconfig").write_text(
        f'[url "{NOWHERE}/"]\n\tinsteadOf = https://jax.invalid/\n'
    )
    output = served.asv("run", "-k", "-b", SIZE)
    assert "Going on with the commits that are here" in output
    assert upstream.commits["switch"] in served.results()


def test_a_hash_is_fetched_on_first_use(served, upstream):
    served.asv("run", upstream.commits["start"][:10] + "^!", "-b", SIZE)
    assert list(served.results()) == [upstream.commits["start"]]


def test_a_branch_of_today_runs_on_the_jaxlib_of_its_merge_base(project, upstream, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--quiet", upstream.path, clone)
    git(clone, "checkout", "--quiet", "-b", "words", upstream.commits["before the switch"])
    with (clone / "jax/__init__.py").open("a") as file:
        file.write("# Words.\n")
    git(clone, "commit", "--quiet", "--all", "-m", "Words")
    args = ("continuous", "jax/main", "jax/words", "-b", SIZE)
    assert "merge-base" in project.asv(*args, JAXWATCH_JAX_REPO=str(clone))
    report = json.loads((project.root / ".asv/gate/report.json").read_text())
    assert report["base"]["commit"] == upstream.commits["before the switch"]
    assert [report[side]["packages"]["jaxlib"] for side in ("base", "head")] == ["0.4.31"] * 2


def test_a_misspelt_branch_gets_a_suggestion(project):
    assert "Nearest: jax/my-branch" in project.asv("run", "jax/my-brunch^!", status=1)


def test_the_scheduled_run_keeps_its_results_on_a_branch_and_resumes_from_it(
    project, upstream, tmp_path, monkeypatch
):
    monkeypatch.setattr(unrecorded, "FIRST_REVISIONS", 1)  # Each further one is a download.
    origin = tmp_path / "origin.git"
    git(tmp_path, "clone", "--quiet", "--bare", project.root, origin)
    for day in ("monday", "tuesday"):
        project.root = tmp_path / day
        git(tmp_path, "clone", "--quiet", "--depth=1", origin.as_uri(), project.root)
        project.run("jaxwatch", "results-branch", "restore")
        output = project.run("jaxwatch", "track", "-b", SIZE)
        project.run("jaxwatch", "results-branch", "save")
        assert ("Benchmarking" in output) == (day == "monday")
        assert len(project.results()) == 1 + 1  # A release, and the tip of main.
        assert git(project.root, "status", "--porcelain", "--untracked-files=no") == ""
    assert git(origin, "rev-list", "--count", "results") == "1"
    kept = git(origin, "ls-tree", "-r", "--name-only", "results").split()
    assert len(kept) == 2 + 1 and all(name.startswith("results/github-hosted/") for name in kept)
    assert list(project.graph("jax/main", "polyval.Polyval.track_stablehlo_chars")) == [
        upstream.commits["switch"]
    ]
