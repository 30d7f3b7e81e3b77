"""Which clone of JAX a command reads, outside any project."""

from projects import git

from jaxwatch.builds.revisions.history import History
from jaxwatch.files import write_whole
from jaxwatch.model import Line


def make_clone(folder):
    write_whole(folder / "jax/version.py", f'_version = "0.12.3"  # {folder.name}\n')
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "-m", "Start")
    git(folder, "branch", "faster-scan")
    return git(folder, "rev-parse", "HEAD")


def test_inside_a_clone_its_branches_go_by_their_own_names(tmp_path):
    commit = make_clone(tmp_path / "clone")
    (history := History(tmp_path / "workspace")).serve_without_a_project(tmp_path / "clone/jax")
    found = map(history.resolve_jax, ["HEAD", "main", "faster-scan", "jax/main", commit[:9]])
    assert {(each.line, each.commit) for each in found} == {(Line.UPSTREAM, commit)}


def test_two_commands_in_one_workspace_keep_their_own_clones(tmp_path, monkeypatch):
    histories = {}
    for name in ("first", "second"):
        commit = make_clone(tmp_path / name)
        monkeypatch.setenv("JAXWATCH_JAX_REPO", str(tmp_path / name))
        histories[commit] = History(tmp_path / "workspace")
        assert histories[commit].resolve("jax/main").commit == commit
    assert all(history.resolve("jax/main").commit == own for own, history in histories.items())
