"""`jaxwatch backfill`, really measuring."""

import json
import shutil
import sys

import pytest
from long_history import SIZE, LongHistory, sizes
from projects import Project, git

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    return LongHistory(tmp_path_factory.mktemp("upstream"))


@pytest.fixture
def project(tmp_path, upstream):
    return upstream.serve(Project(tmp_path))


def test_a_step_is_pinned_in_two_sittings_and_published(project, upstream):
    backfill = ("jaxwatch", "backfill", upstream.around("unrolled", 3), *SIZE)
    output = project.run(*backfill, "--budget", "2")
    assert "commits in" in output and "The budget is spent" in output and "s left" in output
    ends = project.stored_bytes()
    assert len(project.results()) == 2

    output = project.run(*backfill)
    assert f"{upstream.commits['unrolled'][:8]} <unrolled>" in output
    assert "With results already: 2" in output and ends.items() <= project.stored_bytes().items()
    project.asv("publish")
    line = project.graph("jax/main", "polyval.Polyval.track_stablehlo_chars")
    assert {commit: values[0] for commit, values in line.items()} == sizes(project)


def test_every_sees_a_step_at_the_ranges_first_commit(project, upstream):
    output = project.run("jaxwatch", "backfill", upstream.around("unrolled", 1), "--every", *SIZE)
    assert f"{upstream.commits['unrolled'][:8]} <unrolled>" in output


@pytest.mark.long
def test_the_workflows_shards_merge_into_the_results_branch(project, upstream, tmp_path):
    matrix = (sys.executable, "tools/backfill_matrix.py", upstream.around("unrolled", 2), "2")
    outputs = dict(line.split("=", 1) for line in project.run(*matrix).splitlines())
    for number in json.loads(outputs["shards"]):
        options = ("--machine", "github-hosted", "--shard", f"{number}/2", "--every", *SIZE)
        project.run("jaxwatch", "backfill", *options, "--", outputs["range"])
        shutil.move(project.root / "results", tmp_path / "shards" / f"shard-{number}")

    assert "Shard 2/2 of" in project.run("jaxwatch", "merge", "../shards/shard-1", status=1)
    project.run("jaxwatch", "merge", "../shards")
    assert (len(project.results()), len(set(sizes(project).values()))) == (3, 2)

    git(tmp_path, "init", "--quiet", "--bare", "origin.git")
    git(project.root, "remote", "add", "origin", tmp_path / "origin.git")
    project.run("jaxwatch", "results-branch", "save")
    merged = sizes(project)
    shutil.rmtree(project.root / "results")
    project.run("jaxwatch", "results-branch", "restore")
    assert sizes(project) == merged
    assert project.result_files()[0].parent.name.startswith("github-hosted-")
