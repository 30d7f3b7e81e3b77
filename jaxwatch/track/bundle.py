"""Packs all that a worker needs for one assignment, since it shares no disk with the project.

A bundle holds the suite with its cases, the library, jaxwatch itself and the commits. Unpacked,
it is a small project.
"""

import io
import json
import os
import tarfile
from pathlib import Path

from pydantic import TypeAdapter

from jaxwatch.builds import sources
from jaxwatch.builds.git import Git
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Line
from jaxwatch.project import CONFIG_FILE, Project
from jaxwatch.store.formats import BENCHMARKS_FILE
from jaxwatch.track import machines
from jaxwatch.track.assignments import Assignment

# Settings that say what is measured. Those that say where things lie stay the worker's own.
_FORWARDED = ("JAXWATCH_BACKEND", "JAXWATCH_MEMORY_LIMIT")
_REPOSITORIES = {Line.UPSTREAM: "upstream.git", Line.PROJECT: ".git"}
_ASSIGNMENT = TypeAdapter(Assignment)


class Bundler:
    """Packs assignments. It reads the code once, so that an edit cannot split a run."""

    def __init__(self, project: Project) -> None:
        if project.config.library:
            raise JaxwatchError(
                "Dask's workers cannot build a library. Use --shard on each machine."
            )
        self._builds, suite = project.builds, project.suite
        library = project.builds.library.folder.name
        folders = {
            suite.folder.name: suite.folder,
            library: project.builds.working_code / library,
            "cases": project.root / "cases",
            "jaxwatch": Path(__file__).parents[1],
        }
        self._files: dict[str, bytes] = {}
        for name, folder in folders.items():
            self._files |= sources.inside(name, sources.read_folder(folder))
        settings = {**project.config.model_dump(), "version": 1, "benchmark_dir": suite.folder.name}
        for name, data in (
            (CONFIG_FILE, settings | {"results_dir": "results", "env_dir": ".asv/env"}),
            (f"results/{BENCHMARKS_FILE}", suite.benchmarks),
            ("variables.json", {name: os.environ.get(name, "") for name in _FORWARDED}),
        ):
            self._files[name] = json.dumps(data).encode()

    def pack(self, assignment: Assignment) -> bytes:
        """Return a tar file with the code, the assignment and its commits."""
        files = {**self._files, "assignment.json": _ASSIGNMENT.dump_json(assignment)}
        history = self._builds.history
        for revision in map(history.resolve, assignment.commits):
            if (line := revision.line) in _REPOSITORIES:  # A release comes from the index.
                pack = history.git(line).pack(revision.commit, self._builds.paths_of(line))
                files[f"{line.name}-{revision.commit}.pack"] = pack
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def variables_in_bundle() -> dict[str, str]:
    """Return the environment variables for the bundle that is unpacked in the current folder."""
    upstream = {"JAXWATCH_JAX_REPO": str(Path(_REPOSITORIES[Line.UPSTREAM]).resolve())}
    return {**json.loads(Path("variables.json").read_bytes()), **upstream}


def unpack_assignment(project: Project) -> Assignment:
    """Take up a bundle's commits, and return what is to be done with them."""
    assignment = _ASSIGNMENT.validate_json((project.root / "assignment.json").read_bytes())
    if machines.summary(assignment.machine) != machines.summary(machines.hardware()):
        raise JaxwatchError(f"This is not the hardware of '{assignment.machine['machine']}'.")
    for line, folder in _REPOSITORIES.items():
        git = Git(project.root / folder)
        git.path.mkdir()
        git.init_bare()
        for pack in project.root.glob(f"{line.name}-*.pack"):
            git.unpack(pack.stem.partition("-")[2], pack.read_bytes())
    project.history.upstream.fetch("main")  # Only takes it up. Nothing is fetched from a folder.
    if not all(map(project.history.find, assignment.commits)):
        project.history.catalog.refresh()
    return assignment
