"""Kills and full disks. tools/fault_trials.py has the long version."""

import contextlib
import json
import os
import subprocess
import sys
import time

import psutil
import pytest
from long_history import SIZE, SIZE_NAME, LongHistory
from projects import ROOT, column, git, replace_in

from jaxwatch import files
from jaxwatch.builds.revisions.upstream import Upstream

pytestmark = pytest.mark.slow
PLAIN = """
import pathlib, subprocess, time
marker = pathlib.Path({marker!r})

def track_value():
    if not marker.exists():
        subprocess.Popen(["sleep", "999"])
        marker.write_text("started")
        time.sleep(999)
    return 7

def track_word():
    return "seven"
"""


def python(code, *args, limit="unlimited", **variables):
    command = ["sh", "-c", f'ulimit -f {limit}; exec "$@"', "-", sys.executable, "-c", code, *args]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="It limits a running process.")
@pytest.mark.long
def test_a_disk_that_fills_up_loses_nothing():
    tool = [sys.executable, ROOT / "tools/fault_trials.py", "--short", "--kills", "0"]
    done = subprocess.run(tool, capture_output=True, text=True)
    assert "1 of 1 trials lost nothing" in done.stdout, done.stdout + done.stderr


def test_after_sigkill_no_grandchild_lives_on_and_the_command_resumes_within_a_commit(
    project, tmp_path
):
    (marker := tmp_path / "signs/started").parent.mkdir()
    project.env["JAXWATCH_ALLOW_WRITE"] = str(marker.parent)
    (project.root / "benchmarks/zzz.py").write_text(PLAIN.format(marker=str(marker)))
    command = ["asv", "run", "0.4.31^!", *SIZE, "-b", "zzz"]
    with subprocess.Popen(command, cwd=project.root, env=project.env) as run:
        while not (marker.exists() and marker.read_text()):
            assert run.poll() is None
            time.sleep(0.05)
        descendants = psutil.Process(run.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in descendants]
        run.kill()
    deadline = time.monotonic() + 60
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} lives on"
                time.sleep(0.05)

    (before,) = project.results().values()
    assert "Resuming" in project.run(*command, status=2)
    (after,) = project.results().values()
    assert json.dumps(after["results"][SIZE_NAME]) == json.dumps(before["results"][SIZE_NAME])
    assert column(after, "zzz.track_value") == [7]
    assert "not a number" in after["jaxwatch"]["failures"]["zzz.track_word"]
    assert not [*project.root.glob(".asv/unfinished/*"), *project.root.rglob(".*.draft")]


def test_a_benchmark_that_fails_for_want_of_room_is_not_recorded(project):
    replace_in(
        project.root / "benchmarks/polyval.py",
        '    scan = scan_named("lax")',
        '    __import__("tempfile").TemporaryFile().write(bytes(3 << 20))\n    scan = scan_named("lax")',
    )
    limited = ("sh", "-c", 'ulimit -f 2000; exec "$@"', "-")
    assert "no room" in project.run(*limited, "asv", "run", "0.4.31^!", *SIZE, status=1)
    assert not project.result_files()


def test_a_killed_writers_draft_is_removed_and_a_live_ones_is_not(tmp_path):
    start = (
        "import os, sys, pathlib; from jaxwatch import files; path = pathlib.Path(sys.argv[1])\n"
    )
    with files.replaced_folder(tmp_path / "live") as live:
        live.rmdir()  # As asv does with a site.
        live.mkdir()
        python(start + "with files.new_folder(path): os.kill(os.getpid(), 9)", tmp_path / "killed")
        assert len(list(tmp_path.iterdir())) == 2
        python(start + "files.write_whole(path, '')", tmp_path / "next")
        assert set(tmp_path.iterdir()) == {live.parent, tmp_path / "next"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems may need two renames.")
def test_a_replaced_folder_is_never_absent(tmp_path):
    files.write_whole(tmp_path / "site/page", "old")
    code = (
        "import os, sys, pathlib; from jaxwatch import files; site = pathlib.Path(sys.argv[1])\n"
        "sys.addaudithook(lambda *_: os.path.exists(site / 'page') or os._exit(9))\n"
        "with files.replaced_folder(site) as draft: (draft / 'page').write_text('new')"
    )
    assert python(code, tmp_path / "site").returncode == 0
    assert (tmp_path / "site/page").read_text() == "new"


def test_bytecode_that_a_full_disk_cut_short_is_never_used(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path))
    code = (
        "import sys; from jaxwatch.builds.cache import trees\n"
        "tree = trees.tree_of_commit(sys.argv[1][-7:], lambda: {sys.argv[1]: b'def f(): pass\\n' * 200})\n"
        "import importlib.machinery as m; sys.dont_write_bytecode = False\n"
        "m.SourceFileLoader('x', str(tree / sys.argv[1])).get_code('x')"
    )
    for name in ("jax/api.py", "jax/experimental/other.py"):
        python(code, name, limit="8", PYTHONDONTWRITEBYTECODE="1")  # Room for the source alone.
        again = python(code, name)
        assert again.returncode == 0, again.stderr
    assert len(list(tmp_path.glob("trees/*/jax/**/*.pyc"))) == 2


def test_the_locks_of_a_killed_fetch_do_not_block_the_next(tmp_path, monkeypatch):
    source, url = LongHistory(tmp_path), "https://jax.invalid/jax.git"
    git(tmp_path, "config", "--file", "gitconfig", f"url.{source.path}.insteadOf", url)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("JAXWATCH_JAX_REPO", url)
    Upstream(tmp_path).fetch("main")
    (mirror,) = tmp_path.glob("upstream-*.git")
    (mirror / "refs/heads/main.lock").touch()
    git(source.path, "update-ref", "refs/heads/main", source.commits["switch"])
    assert Upstream(tmp_path).fetch("main") == source.commits["switch"]
