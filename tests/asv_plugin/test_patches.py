"""The plug-in's changes to asv, and the commands of asv that it only passes on."""

import ast
import inspect
import json
import pkgutil

import asv.commands
import pytest
from asv import util
from asv.commands.publish import Publish
from projects import ROOT, column, git

from jaxwatch.asv_plugin.patches import COMMANDS, PATCHES, patched

SIZE, WARM = "cases.slow_loop.track_hlo_chars", "cases.slow_loop.track_run_time"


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
    before = inspect.getattr_static(Publish, "run")
    with pytest.raises(KeyError), patched(publish=lambda: "ours"):
        assert Publish.run() == "ours"
        raise KeyError
    assert inspect.getattr_static(Publish, "run") is before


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


def test_a_factor_counts_even_if_it_equals_asvs_default(scripted):
    for options, command in (((), WARM), (("--factor", "1.1"), f"{WARM} --factor 1.1")):
        scripted.asv("continuous", "0.4.31", "0.4.33", "-b", WARM, *options, status=1)
        report = json.loads((scripted.root / ".asv/gate/report.json").read_bytes())
        assert report["command"].endswith(command)
