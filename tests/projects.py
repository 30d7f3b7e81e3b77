"""A throw-away project, driven through the real commands."""

import contextlib
import copy
import functools
import io
import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import asv.main
import json5
import uv

from jaxwatch import cli
from jaxwatch.asv_plugin import console
from jaxwatch.builds import sources
from jaxwatch.builds.packages import index_settings
from jaxwatch.builds.packages.pythons import find_python
from jaxwatch.files import cache_dir, short_digest
from jaxwatch.investigate import rounds
from jaxwatch.workloads import suite

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "results/amd-epyc-2core"
# Nothing listens on the loopback's port 1.
NOWHERE = "http://127.0.0.1:1"
NEVER_OUTSIDE = {  # Neither GitHub nor JAX's own index.
    "JAXWATCH_JAX_REPO": f"{NOWHERE}/jax.git",
    "JAXWATCH_JAX_INDEX": f"{NOWHERE}/simple",
    "UV_PYTHON_INSTALL_MIRROR": NOWHERE,
}


def git(folder, *args, **variables):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, **variables}
    done = subprocess.run(
        ["git", *identity, *map(str, args)], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new, 1))


@functools.cache
def _users_settings():
    """The caches and the index stay the user's, although the home folder does not."""
    uv_cache = subprocess.check_output([uv.find_uv_bin(), "cache", "dir"], text=True).strip()
    return {
        **{k: v for k, v in os.environ.items() if not k.startswith("JAXWATCH_")},
        "UV_DEFAULT_INDEX": index_settings.default_url(),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONDONTWRITEBYTECODE": "",  # Or every command would compile jaxwatch anew.
        "UV_CACHE_DIR": uv_cache,
        "JAXWATCH_CACHE_DIR": str(cache_dir()),
        "JAXWATCH_PYTHON": find_python(),
        **NEVER_OUTSIDE,
    }


# asv asks for it whenever it builds its parser, and starts programs to find out.
asv.util.get_cpu_info = functools.cache(asv.util.get_cpu_info)
_users_settings()  # Before any test changes them.
_suites = {}


def _read_benchmarks_once(folder, code, read=suite.read_benchmarks):
    """Hundreds of commands would each spend a second on reading the same suite."""
    key = short_digest(code, *map(sources.read_folder, (folder, folder.parent / "cases")))
    if key not in _suites:
        _suites[key] = read(folder, code)
    return copy.deepcopy(_suites[key])


@functools.cache
def _parse_config_once(text, parse=json5.loads):
    """Each of asv's commands parses asv.conf.json twice, with a parser that takes 20 ms."""
    return json.dumps(parse(text))


def call(command, folder, env):
    """`asv` or `jaxwatch` from its entry point, in this process, which saves it their imports."""
    out, err = io.StringIO(), io.StringIO()
    command = list(map(str, command))
    with (
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, env, clear=True),
        mock.patch.object(sys, "argv", command),
        mock.patch.object(logging.getLogger(), "handlers", []),
        mock.patch.object(suite, "read_benchmarks", _read_benchmarks_once),
        mock.patch.object(json5, "loads", lambda text: json.loads(_parse_config_once(text))),
        mock.patch.object(os, "fsync", lambda _: None),  # No test cuts the power.
        # New parents guard against a bias of a few percent, and what the tests plant is far larger.
        mock.patch.object(rounds, "ROUNDS_PER_PARENT", 16),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        console.start_without_asv.cache_clear()
        if env.get("JAXWATCH_PYTHON") != _users_settings()["JAXWATCH_PYTHON"]:
            find_python.cache_clear()
        asv.console.log.set_nitems(0)
        try:
            {"asv": asv.main.main, "jaxwatch": cli.main}[command[0]]()
        except SystemExit as end:
            return subprocess.CompletedProcess(
                command, end.code or 0, out.getvalue(), err.getvalue()
            )


class Project:
    def __init__(self, parent, name="my projéct", source=ROOT, with_results=False, without=()):
        self.root = parent / name
        parts = ["benchmarks", "cases", "scan_impls", "tools", *["results"] * with_results]
        # Two thirds of all benchmarks, which every command would spend a second on reading.
        unused = [] if with_results else ["real_programs.py", "programs", "found_cases"]
        for part in (part for part in parts if (source / part).exists()):
            ignored = shutil.ignore_patterns("__pycache__", *unused, *without)
            shutil.copytree(source / part, self.root / part, ignore=ignored)
        for part in ("asv.conf.json", ".gitignore"):
            shutil.copy(source / part, self.root)
        git(self.root, "init", "--quiet", "--initial-branch=main")
        self.commit("Start")
        home = parent / "home"  # For asv's machine file.
        home.mkdir(exist_ok=True)
        self.env = {**_users_settings(), "HOME": str(home)}

    def commit(self, message):
        git(self.root, "add", "--all", "--", ".", ":!results")
        git(self.root, "commit", "--quiet", "--allow-empty", "-m", message)
        return git(self.root, "rev-parse", "HEAD")

    def run(self, *command, status=0, **variables):
        if command[0] not in ("asv", "jaxwatch"):
            return self.spawn(*command, status=status, **variables)
        done = call(command, self.root, {**self.env, **variables})
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def spawn(self, *command, status=0, **variables):
        """In a process of its own, as from a shell."""
        done = subprocess.run(
            command,
            cwd=self.root,
            env={**self.env, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def asv(self, *args, **options):
        return self.run("asv", *args, **options)

    def result_files(self):
        return sorted(self.root.glob("results/*/*-*.json"))

    def results(self):
        """Each stored result file, by commit."""
        files = [json.loads(path.read_text()) for path in self.result_files()]
        return {file["commit_hash"]: file for file in files}

    def results_by_jax(self):
        return {file["requirements"]["jax"]: file for file in self.results().values()}

    def stored_bytes(self):
        return {
            path: path.read_bytes() for path in self.root.glob("results/**/*") if path.is_file()
        }

    def site_json(self, name):
        return json.loads((self.root / ".asv/html" / name).read_text())

    def graph(self, branch, benchmark):
        """A published line: commit by commit, in the order drawn."""
        folder = "branch-" + branch.replace("/", "_")
        (path,) = self.root.glob(f".asv/html/graphs/**/{folder}/**/{benchmark}.json")
        commits = self.site_json("index.json")["revision_to_hash"]
        return {commits[str(x)]: values for x, values in json.loads(path.read_text())}


def ask(project, *words, status):
    done = call(["jaxwatch", *words, "--json"], project.root, project.env)
    assert done.returncode == status, done
    return json.loads(done.stdout)


def with_record(parent):
    """The released record alone, which stays as it is while other machines add theirs."""
    project = Project(parent, with_results=True)
    for folder in (project.root / "results").glob("*/"):
        if folder.name != RECORD.name:
            shutil.rmtree(folder)
    return project


def column(result_file, benchmark, name="result"):
    return result_file["results"][benchmark][result_file["result_columns"].index(name)]
