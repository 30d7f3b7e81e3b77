"""When the jobs of our own workflows, and of those that `init --library` writes, may run."""

import re

import pytest
import yaml
from projects import ROOT, git

from jaxwatch.cli import library


@pytest.fixture(params=["ours", "generated"])
def jobs(request, tmp_path, monkeypatch):
    """The jobs of all workflows, by name."""
    root = ROOT
    if request.param == "generated":
        monkeypatch.setattr(library.Catalog, "refresh", lambda self: None)
        (tmp_path / "pyproject.toml").write_text('[project]\nname = "tiny"\n')
        (tmp_path / "tiny.py").touch()
        git(tmp_path, "init", "--quiet")
        git(tmp_path, "commit", "--quiet", "--allow-empty", "-m", "Start")
        library.create_in(root := tmp_path, "git+https://example.invalid/jaxwatch")
    workflows = [yaml.safe_load(path.read_text()) for path in root.glob(".github/workflows/*")]
    return {name: job for each in workflows for name, job in each["jobs"].items()}


def runs(job, context):
    """Evaluates a condition that compares texts. What the context lacks is empty, as on GitHub."""
    condition = job.get("if", "True").replace("&&", "and").replace("||", "or")
    return eval(re.sub(r"\w+(\.\w+)+", lambda name: repr(context.get(name[0], "")), condition))


@pytest.mark.parametrize("visibility", ["public", "private", "internal", ""])
def test_pages_are_deployed_from_a_public_repository_or_with_consent(jobs, visibility):
    context = {"github.event.repository.visibility": visibility}
    assert runs(jobs["deploy"], context) == (visibility == "public")
    assert runs(jobs["deploy"], context | {"vars.JAXWATCH_PUBLIC_DASHBOARD": "true"})


def test_the_comment_is_replaced_however_the_gate_ended(jobs):
    for conclusion in ("success", "failure", "cancelled", "timed_out"):
        run = {"event": "pull_request", "conclusion": conclusion}
        assert runs(jobs["comment"], {f"github.event.workflow_run.{k}": v for k, v in run.items()})
    (download,) = (s for s in jobs["comment"]["steps"] if "download-artifact" in s.get("uses", ""))
    assert download["continue-on-error"]  # A gate that was stopped has uploaded no report.
