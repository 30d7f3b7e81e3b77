"""From a revision to an interpreter that runs it.

An environment has three parts, each cached by content and never changed: a virtual environment
for the jaxlib, a tree with `jax`, and a tree with `scan_impls` and the probe. Nothing is ever
installed over something else, so any number of revisions can run side by side.
"""

import functools
import json
import logging
import re
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, new_folder, short_digest, write_whole
from jaxwatch.history import pairing, sources
from jaxwatch.history.catalog import resolve
from jaxwatch.history.git import GitError
from jaxwatch.history.interpreter import find_python, run_uv
from jaxwatch.history.revisions import History, Line, Revision
from jaxwatch.probe.process import Interpreter, describe_exit

log = logging.getLogger(__name__)

# What the suite and the probe need beside JAX. No date cut-off applies to these.
TOOLS = ("asv_runner==0.3.2", "psutil==7.2.2")
IMPORT_TIMEOUT_SECONDS = 300
_JAXWATCH = Path(__file__).parents[1]


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    packages: dict[str, str]  # As reported by the modules that were really imported.
    jax_tree: Path


class Environments:
    def __init__(self, history: History, pinned_jax: str) -> None:
        self._history = history
        self._pinned_jax = pinned_jax
        self._ready: dict[str, Environment] = {}

    def get(self, revision: Revision) -> Environment:
        """Raises BrokenRevision if the revision is at fault, and JaxwatchError otherwise."""
        if revision.commit not in self._ready:
            if revision.line is Line.PROJECT:
                jax = self._history.resolve(f"jax-v{self._pinned_jax}")
                code = self._code_tree(self.read_folder(revision, "scan_impls"))
            else:
                jax, code = revision, self.working_code
            self._ready[revision.commit] = self._build(jax, code)
        return self._ready[revision.commit]

    @functools.cached_property
    def working_code(self) -> Path:
        """The working tree's scan_impls, read once, so that an edit cannot split a run."""
        own = self._history.root / "scan_impls"
        folder = own if own.is_dir() else _JAXWATCH.parent / "scan_impls"
        return self._code_tree(sources.read_folder(folder))

    def _code_tree(self, scan_impls: sources.Files) -> Path:
        probe = sources.inside("jaxwatch/probe", sources.read_folder(_JAXWATCH / "probe"))
        files = {**probe, "jaxwatch/__init__.py": b"", **sources.inside("scan_impls", scan_impls)}
        return sources.importable_tree(files)

    def _build(self, revision: Revision, code: Path) -> Environment:
        catalog = self._history.catalog
        date = datetime.fromtimestamp(self._history.time(revision), UTC)
        if release := revision.release:
            files = sources.read_tar(catalog.sdist(release), f"jax-{release.version}/jax")
        else:
            files = self.read_folder(revision, "jax")
        bounds = pairing.read_bounds(files)
        if bounds.version > max(jaxlib.version for jaxlib in catalog.jaxlibs):
            catalog.refresh()
        pins = pairing.choose_jaxlib(catalog.jaxlibs, bounds, None if release else date).pins
        if not release:
            _stamp_version(files, f"{bounds.version}.dev0")
        tree = sources.importable_tree(sources.inside("jax", files))
        try:
            return _verified(pins, tree, code)
        except BrokenRevision:
            raised = None if release else self._raised_pins(revision, pins, date)
            if not raised:
                raise
            return _verified(raised, tree, code)

    def _raised_pins(
        self, revision: Revision, pins: dict[str, str], date: datetime
    ) -> dict[str, str] | None:
        """The lowest versions that meet the commit's own minimums, if the usual ones do not."""
        git = self._history.git(revision.line)
        texts = [git.read(revision.commit, name) or "" for name in ("setup.py", "pyproject.toml")]
        floors = pairing.unmet_floors("\n".join(texts), pins)
        if not floors:
            return None
        wanted = [
            f"{name}{'==' if name == 'jaxlib' else '>='}{version}"
            for name, version in (pins | floors).items()
        ]
        return resolve(wanted, date + timedelta(days=1), "--resolution=lowest-direct")

    def read_folder(self, revision: Revision, folder: str) -> dict[str, bytes]:
        git = self._history.git(revision.line)
        try:
            if tree := git.folder_id(revision.commit, folder):
                return sources.read_tar(git.archive(tree))
        except GitError as error:
            raise JaxwatchError(
                f"Cannot read {folder}/ of commit {revision.label} in {git.path}: {error}\n"
                "If that is a partial clone, it must be able to reach its origin."
            ) from None
        raise BrokenRevision(f"it has no folder named {folder}")


def identify(interpreter: Interpreter) -> dict[str, str]:
    """Import JAX and run one small program, since a wrong jaxlib often fails only on first use."""
    try:
        done = interpreter.run("-m", "jaxwatch.probe.identify", timeout=IMPORT_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise BrokenRevision(f"importing it took over {IMPORT_TIMEOUT_SECONDS} s") from None
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        ending = f"the process {describe_exit(done.returncode)}"
        reason = last_line if done.returncode > 0 and last_line else ending
        raise BrokenRevision(f"it cannot be imported and run: {reason}")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def _verified(pins: dict[str, str], jax_tree: Path, code: Path) -> Environment:
    venv = _virtual_environment(pins)
    interpreter = Interpreter(str(venv / "bin/python"), (str(jax_tree), str(code)))
    note = venv / "verified" / f"{jax_tree.name}.json"
    if not note.exists():
        try:
            write_whole(note, json.dumps(identify(interpreter)))
        except BrokenRevision as error:
            raise BrokenRevision(f"with jaxlib {pins['jaxlib']}, {error}") from None
    return Environment(interpreter, json.loads(note.read_text()), jax_tree)


def _virtual_environment(pins: dict[str, str]) -> Path:
    requirements = [f"{name}=={version}" for name, version in sorted(pins.items())]
    key = short_digest(requirements, TOOLS, find_python())
    venv = cache_dir() / "environments" / f"jaxlib-{pins['jaxlib']}-{key}"
    if not venv.exists():
        log.info("Installing %s", ", ".join(requirements))
        with new_folder(venv) as draft:
            run_uv("venv", "--no-project", "--relocatable", "--python", find_python(), draft)
            run_uv(
                "pip", "install", "--python", draft, "--only-binary=:all:", *requirements, *TOOLS
            )
            sources.compile_folder(draft / "lib", "-x", "site-packages/.*/tests/")
    return venv


def _stamp_version(files: dict[str, bytes], version: str) -> None:
    """Do what a build does. Otherwise `import jax` runs git, in whatever repository is above."""
    for name in pairing.VERSION_FILES:
        if name in files:
            files[name] = re.sub(
                rb"(?m)^(_release_version\b[^=\n]*=\s*)None",
                rb'\1"%s"' % version.encode(),
                files[name],
            )
