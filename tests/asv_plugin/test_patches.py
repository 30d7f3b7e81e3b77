"""The plug-in's changes to asv, and the commands of asv that it only passes on."""

import ast
import inspect
import pkgutil

import asv.commands
import pytest
from asv import util
from projects import ROOT, column, git

from jaxwatch.asv_plugin.patches import COMMANDS, PATCHES, patched

SIZE = "cases.slow_loop.track_hlo_chars"


@pytest.mark.parametrize("target", [target for each in PATCHES.values() for target in each])
def test_asv_has_each_target(target):
    assert callable(pkgutil.resolve_name(f"asv.{target}"))


def test_the_table_has_every_command_and_every_patch_is_used():
    wrapped = {pkgutil.resolve_name(f"asv.{path}") for path in COMMANDS.values()}
    others = set(util.iter_subclasses(asv.commands.Command)) - wrapped
    assert [command.__name__ for command in others] == ["Quickstart"]  # It loads no plug-in.
    used = {
        keyword.arg
        for path in ROOT.glob("jaxwatch/asv_plugin/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "patched"
        for keyword in node.keywords
    }
    assert used == {name for name in PATCHES if not name.startswith("asv ")}


def test_a_patch_is_undone_after_an_error_too():
    before = inspect.getattr_static(asv.machine.Machine, "load")
    with pytest.raises(KeyError), patched(load_machine=lambda: "ours"):
        assert asv.machine.Machine.load() == "ours"
        raise KeyError
    assert inspect.getattr_static(asv.machine.Machine, "load") is before


def test_show_update_and_rm_work_on_the_store_and_keep_its_notes(scripted):
    scripted.asv("run", "0.4.33..0.4.34", "-b", SIZE, "-b", "fragile.track_(hlo|temp)", status=2)
    before = scripted.stored_bytes()
    assert "2000" in scripted.asv("show", "0.4.34")
    scripted.asv("update")
    scripted.asv("setup")
    assert scripted.stored_bytes() == before

    scripted.asv("rm", "-y", "benchmark=*temp_bytes")
    (stored,) = scripted.results().values()
    assert column(stored, SIZE) == [2000] and len(stored["results"]) == 2
    assert list(stored["jaxwatch"]["failures"]) == ["cases.fragile.track_hlo_chars"]
    scripted.asv("rm", "-y", f"commit_hash={stored['commit_hash']}")
    assert not scripted.result_files()


def test_gh_pages_commits_our_site(scripted):
    scripted.asv("run", "0.4.31^!", "-b", SIZE)
    identity = {
        f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
    }
    scripted.asv("gh-pages", "--no-push", **identity)
    assert "overview" in git(scripted.root, "ls-tree", "--name-only", "gh-pages").split()


def test_samples_are_appended_to_the_stored_ones(scripted):
    name = "cases.slow_loop.track_run_time"
    for option in ("--record-samples", "--append-samples"):
        scripted.asv("run", "0.4.31^!", "-b", name, option)
    (stored,) = scripted.results().values()
    assert column(stored, name, "samples") == [[0.001] * 6]
    assert column(stored, name, "stats_repeat") == [6]
