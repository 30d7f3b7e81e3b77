"""Each protection that this machine has, on plain Python. tests/cli/test_safety.py adds JAX."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from projects import ROOT
from scribbles import FILES, content_of, fill, scribbles

from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.sandbox import protections, refusals, restrict, run
from jaxwatch.probe.sandbox.run import Access, CannotProtect

AVAILABLE = list(filter(protections.works, restrict.GUARDS))
GUARDED = [each for each in AVAILABLE if each != protections.WEAKEST]


def python(protection, code, folder, allowed=(), **access):
    conditions = Conditions(10**10, allowed=tuple(map(str, allowed)), sandbox=protection)
    return Interpreter(sys.executable, (), conditions=conditions).run_users_code(
        "-S", "-c", code, timeout=60, access=Access([str(folder)], **access), start_in=str(folder)
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "home/.cache").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return fill(tmp_path / "my wörk, a:b")


@pytest.fixture
def elsewhere():
    """A folder that is neither the script's, nor below the home or the temporary folder."""
    (ROOT / ".asv").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".asv") as name:
        yield fill(Path(name, "data"))


@pytest.mark.parametrize("protection", AVAILABLE)
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(code=scribbles())
def test_a_run_sees_its_own_changes_and_nobody_else_does(protection, folder, code):
    listing = "\nprint(sorted((n, open(n).read()) for n in os.listdir() if os.path.isfile(n)))"
    before = content_of(folder)
    done = python(protection, code + listing, folder)
    with tempfile.TemporaryDirectory() as name:
        plain = subprocess.check_output(
            [sys.executable, "-S", "-c", code + listing], cwd=fill(Path(name, "copy")), text=True
        )
    assert (done.stdout, done.stderr) == (plain, "")
    assert content_of(folder) == before


@pytest.mark.parametrize("protection", AVAILABLE)
def test_caches_temporary_files_and_data_above_the_folder_keep_working(protection, folder):
    (folder.parent / "above.txt").write_text("above")
    code = """if 1:
        import multiprocessing, os, tempfile
        for name in ("~/.cache/library", "~/checkpoints", tempfile.mkdtemp()):
            os.makedirs(name := os.path.expanduser(name), exist_ok=True)
            open(f"{name}/file", "x").close()
        multiprocessing.Lock()
        print(open("../above.txt").read())
    """
    before = content_of(folder.parent)
    assert [python(protection, code, folder).stdout for _ in range(2)] == ["above\n"] * 2
    assert content_of(folder.parent) == before


@pytest.mark.parametrize("protection", GUARDED)
@pytest.mark.parametrize(
    "write",
    [
        "open(P, 'w')",
        "os.truncate(P, 0)",
        "os.remove(P)",
        "os.system(f'echo > \"{P}\"')",
        "import ctypes; ctypes.CDLL(None).fopen(P.encode(), b'w')",
        "open('link', 'w')",
    ],
)
def test_nothing_elsewhere_can_be_changed(protection, folder, elsewhere, write):
    (folder / "link").symlink_to(elsewhere / FILES[0])
    before = content_of(elsewhere)
    python(protection, f"import os; P = {str(elsewhere / FILES[0])!r}; {write}", folder)
    assert content_of(elsewhere) == before


@pytest.mark.parametrize("protection", AVAILABLE)
def test_an_allowed_folder_is_really_written_but_never_by_edited_code(protection, folder):
    code, script = "open('runs/{}', 'w').close()", {str(folder / "train.py"): "edited"}
    python(protection, code.format("own"), folder, [folder / "runs"])
    done = python(protection, code.format("edited"), folder, [folder / "runs"], replaced=script)
    assert not done.returncode and not (folder / "train.py").exists()
    assert sorted(path.name for path in (folder / "runs").iterdir()) == ["log.txt", "own"]


@pytest.mark.skipif(not restrict.can_block_network(), reason="needs seccomp")
@pytest.mark.parametrize("protection", AVAILABLE)
def test_edited_code_reaches_no_network(protection, folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        assert not python(protection, code, folder).returncode
        done = python(protection, code, folder, replaced={str(folder / "train.py"): "edited"})
    assert "Network is down" in done.stderr


@pytest.mark.parametrize("protection", GUARDED)
def test_large_data_is_not_copied(protection, folder):
    with (folder / "data.bin").open("wb") as stream:
        stream.truncate(20 * 10**9)  # It is sparse.
    code = "import os; s = os.stat('data.bin'); print(s.st_size, s.st_blocks)"
    assert python(protection, code, folder).stdout.split() == [str(20 * 10**9), "0"]


def test_without_a_sandbox_a_folder_too_large_to_copy_is_refused(folder, monkeypatch):
    monkeypatch.setattr(run, "_LARGEST_COPY", (100, 10))
    with pytest.raises(CannotProtect, match="Keep the data in another folder"):
        python("copy", "", folder)


@pytest.mark.skipif("namespace" not in AVAILABLE, reason="needs user namespaces")
def test_an_ordinary_user_gets_the_same_protections():
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    code = (
        "from jaxwatch.probe.sandbox import protections as p; print(*filter(p.works, p.GUARDS))\n"
        "print(open('/proc/self/status').read().split('CapEff:')[1].split()[0].strip('0'))"
    )
    printed = subprocess.check_output([*as_user, sys.executable, "-c", code], text=True)
    assert printed.split() == AVAILABLE


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("OSError: [Errno 30] Read-only file system: '/a b/c'", ["/a b/c"]),
        ("OSError: [Errno 18] Invalid cross-device link: 'x' -> '../y'", ["/start/x", "/y"]),
        ("sh: 1: cannot create /a b/c: Permission denied", ["/a b/c"]),
        ("bash: line 1: out/c: Read-only file system", ["/start/out/c"]),
        ("mkdir: cannot create directory ‘/a’: Read-only file system", ["/a"]),
        ("ValueError: 'x' is no number", []),
    ],
)
def test_a_refusal_is_read_from_what_the_run_printed(line, expected):
    assert refusals.refused_paths(f"a\n{line}\nb", Path("/start")) == list(map(Path, expected))
