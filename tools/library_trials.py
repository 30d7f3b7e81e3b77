"""Takes real libraries from nothing to a gated branch, as their maintainers would, and times it.

Usage: .venv/bin/python tools/library_trials.py [optax] [quax]

Each gets a repository made from its source archive, and five small cases. optax has a flat layout,
and gets jaxwatch from a wheel. quax has a `src` layout, and gets it from a git address. Both gates
run in a shallow, detached checkout of HEAD's jaxwatch.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from jaxwatch.builds import sources
from jaxwatch.builds.packages import index
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.files import write_whole

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Library:
    version: str
    case: str  # With NAME for each of `names`.
    names: tuple[str, ...]
    entry: str  # The file that a planted fault goes into.
    plant: str


LIBRARIES = {
    "optax": Library(
        "0.2.9",
        """import jax.numpy as jnp, optax
def build():
    optimizer, params = optax.NAME(1e-3), {"w": jnp.ones((64, 64)), "b": jnp.ones(64)}
    def step(params, state):
        updates, state = optimizer.update(params, state, params)
        return optax.apply_updates(params, updates), state
    return step, (params, optimizer.init(params))
""",
        ("adam", "sgd", "adamw", "rmsprop", "lion"),
        "optax/__init__.py",
        """
_apply_updates = apply_updates
def apply_updates(params, updates):
    import jax
    for _ in range(4):
        updates = jax.lax.optimization_barrier(jax.tree.map(lambda u: -u, updates))
    return _apply_updates(params, updates)
""",
    ),
    "quax": Library(
        "0.4.6",
        """import jax.numpy as jnp, quax
def build():
    return lambda x: quax.quaxify(jnp.NAME)(x) * 2, (jnp.ones((64, 64)),)
""",
        ("tanh", "cumsum", "sort", "trace", "flip"),
        "src/quax/__init__.py",
        """
_quaxify = quaxify
def quaxify(fn):
    import jax
    return lambda x: _quaxify(fn)(-jax.lax.optimization_barrier(-x))
""",
    ),
}


def run(folder: Path, *command: str | Path, status: int = 0) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit(repository: Path, message: str, file: Path | None = None, addition: str = "") -> str:
    if file:
        file.write_text(file.read_text() + addition)
    run(repository, "git", "add", "--all")
    identity = ("-c", "user.name=trial", "-c", "user.email=trial@invalid")
    run(repository, "git", *identity, "commit", "--quiet", "-m", message)
    return run(repository, "git", "rev-parse", "HEAD").strip()


def install_jaxwatch(scratch: Path, from_wheel: bool) -> Path:
    source: str | Path = f"git+{ROOT.as_uri()}@{run(ROOT, 'git', 'rev-parse', 'HEAD').strip()}"
    if from_wheel:
        run_uv("build", "--wheel", "--out-dir", scratch, ROOT)
        (source,) = scratch.glob("*.whl")
    run_uv("venv", "--no-project", "--python", sys.executable, venv := scratch / "venv")
    run_uv("pip", "install", "--python", venv, "-c", ROOT / "requirements-dev.txt", source)
    return venv / "bin"


def gate(repository: Path, programs: Path, status: int) -> None:
    """On the last commit, twice, so that the second finds its environments."""
    with tempfile.TemporaryDirectory() as folder:
        run(checkout := Path(folder), "git", "clone", "-q", "--depth=2", repository.as_uri(), ".")
        run(checkout, "git", "checkout", "--quiet", "--detach")
        for state in ("first", "cached")[: 2 - status]:
            start = time.monotonic()
            run(checkout, programs / "asv", "continuous", "HEAD^1", "HEAD", status=status)
            headline = (checkout / ".asv/gate/report.md").read_text().splitlines()[0]
            print(f"  {state}, {time.monotonic() - start:.0f} s: {headline}", flush=True)


def source_archive(name: str, version: str) -> sources.Files:
    archive = f"{name}-{version}"
    (file,) = (each for each in index.list_files(name) if each.filename == f"{archive}.tar.gz")
    return sources.read_tar(index.download(file, file.sha256 or ""), archive)


def start_repository(repository: Path, files: sources.Files) -> None:
    for path, content in files.items():
        write_whole(repository / path, content)
    (repository / "PKG-INFO").unlink(missing_ok=True)
    run(repository, "git", "init", "--quiet", "--initial-branch=main")
    commit(repository, "The source archive")
    run(repository, "git", "tag", "v1.0")


def try_library(name: str, library: Library, scratch: Path) -> None:
    programs, repository = install_jaxwatch(scratch, name == "optax"), scratch / name
    start_repository(repository, source_archive(name, library.version))
    run(repository, programs / "jaxwatch", "init", "--library")
    (repository / "cases/example.py").unlink()
    for each in library.names:
        write_whole(repository / f"cases/{each}.py", library.case.replace("NAME", each))
    commit(repository, "Add jaxwatch")
    print(f"{name}, a comment:")
    commit(repository, "A comment", entry := repository / library.entry, "# Words.\n")
    gate(repository, programs, status=0)
    print(f"{name}, a larger program:")
    planted = commit(repository, "The fault", entry, library.plant)
    gate(repository, programs, status=1)
    for number in range(3):
        commit(repository, "A later one", entry, f"# {number}\n")
    start, case = time.monotonic(), f"cases/{library.names[0]}.py"
    words = ("bisect", case, "v1.0", "main", "--metric", "hlo_chars", "--json")
    (change,) = json.loads(run(repository, programs / "jaxwatch", *words, status=1))["changes"]
    found = "the planted" if change["commit"] == planted else "A WRONG"
    print(f"  bisect, {time.monotonic() - start:.0f} s: {found} commit of {change['library']}")


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    for chosen in sys.argv[1:] or LIBRARIES:
        with tempfile.TemporaryDirectory() as temporary:
            try_library(chosen, LIBRARIES[chosen], Path(temporary))
