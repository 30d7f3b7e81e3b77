"""An asv project that uses jaxwatch. Each command opens one, and passes it along."""

import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import json5
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, cache_in_use, short_digest, write_whole
from jaxwatch.model import Checkout, library_in
from jaxwatch.orphans import no_orphans
from jaxwatch.probe.caller.client import Probe
from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.outcome import ProbeFailure, Values
from jaxwatch.probe.sandbox import protections
from jaxwatch.probe.tasks import Task
from jaxwatch.store.folder import Store
from jaxwatch.workloads import shipped, tracked_members
from jaxwatch.workloads.members import Members
from jaxwatch.workloads.suite import Setting, Suite, discover

log = logging.getLogger(__name__)

CONFIG_FILE = "asv.conf.json"


class Config(BaseModel):
    """What jaxwatch reads of asv.conf.json, with asv's defaults. The other keys are asv's alone."""

    model_config = ConfigDict(extra="allow", frozen=True)

    pinned_jax: str | None = None
    library: str | None = None  # Its name in pyproject.toml, if the project is a library's own.
    pinned_library: str | None = None  # Its commit or tag, under which JAX's releases are recorded.
    tests: list[str] = []  # Its own tests and benchmarks: each a path, with any arguments.
    main_branch: str = "main"
    unsteady_machines: list[str] = []
    branches: list[str | None] = [None]
    benchmark_dir: str = "benchmarks"
    results_dir: str = "results"
    html_dir: str = "html"
    default_benchmark_timeout: float = 60.0

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "the top"
            raise JaxwatchError(f'Correct "{key}" in {CONFIG_FILE}: {first["msg"]}.') from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.checked(json5.loads(path.read_text("utf-8-sig")))
        except ValueError as error:
            raise JaxwatchError(f"Correct {path}, which is not JSON: {error}") from None


def chosen_conditions(
    memory: str | None = None, allowed: tuple[str, ...] = (), is_users_own: bool = False
) -> Conditions:
    """What a command's options and the `JAXWATCH_*` settings ask of every run."""
    try:
        conditions = Conditions.chosen(memory, allowed, str(cache_dir()))
        return conditions.with_the_shells_settings() if is_users_own else conditions
    except ValueError as error:
        raise JaxwatchError(error) from None


class Project:
    """The configuration, the builds, the suite and the store of one folder."""

    def __init__(
        self,
        root: Path,
        config: Config,
        is_shared: bool = False,
        conditions: Conditions | None = None,
    ) -> None:
        """A shared one serves commands that are typed outside any project, and stores nothing."""
        self.conditions = conditions or chosen_conditions()
        self.root, self.config, self._is_shared = root, config, is_shared
        self.history = History(root)
        self.state = self.history.state  # Kept between commands, and never committed.
        self.history.main_branch = config.main_branch
        self.store = Store(root.absolute() / config.results_dir, self.state / "set-aside")

    @functools.cached_property
    def working_builds(self) -> Builds:
        """For questions. A revision of JAX gets the library as it is on disk."""
        name = self.config.library
        library = Checkout(self.root, None, library_in(name)) if name else None
        return Builds(self.history, self.config.pinned_jax, library, self.conditions)

    @functools.cached_property
    def builds(self) -> Builds:
        """For the record, in which a library's own change must not pass for JAX's."""
        working, pin, git = self.working_builds, self.config.pinned_library, self.history.project
        if not self.config.library:
            return working
        commit = git.find_commit(f"refs/tags/{pin}") or git.find_commit(str(pin))
        if not (pin and commit and (commit.startswith(pin) or git.find_commit(f"refs/tags/{pin}"))):
            raise JaxwatchError(
                f'"pinned_library" in {CONFIG_FILE} must be a tag or a hash that is here. '
                "In a shallow checkout, get it with: git fetch --unshallow --tags"
            )
        library = replace(working.library, commit=commit)
        return Builds(self.history, self.config.pinned_jax, library, self.conditions)

    @functools.cached_property
    def suite(self) -> Suite:
        """Every benchmark of the working tree, read once, so that an edit cannot split a run."""
        suite = self.cases
        for entry in self.config.tests:
            collection = tracked_members.selected(entry, self.root.resolve())
            listed = self._members_of(collection)
            found = tracked_members.definitions(
                collection, listed["members"], {*listed["benchmarks"]}
            )
            suite = suite.with_collection(collection, found, self.store.benchmarks())
        return suite

    def _members_of(self, collection: Members) -> Values:
        """Have the library's tests listed, on its pinned JAX."""
        log.info("Listing %s", collection.name)
        builds, subject = self.working_builds, replace(collection.subject, only_lists=True)
        build = builds.of(self.history.resolve(f"jax-v{self.config.pinned_jax}"))
        try:
            with Probe(
                builds.install(build.requiring(collection.requirements)).interpreter
            ) as probe:
                return {"members": [], "benchmarks": []} | probe.measure(subject, Task.MEMBERS)
        except (BrokenRevision, ProbeFailure) as error:
            raise JaxwatchError(f"{collection.name} cannot be listed: {error}") from None

    @functools.cached_property
    def cases(self) -> Suite:
        """That suite without a library's own tests, which it takes a build to list."""
        if self.config.benchmark_dir == shipped.FOR_A_LIBRARY:
            shipped.write_for_library(self.root)
        return self.suite_in((self.root / self.config.benchmark_dir).resolve())

    def suite_in(self, folder: Path) -> Suite:
        """The suite on disk, or a commit's copy of it."""
        config, home = self.config, self.root / self.config.benchmark_dir
        pins = {"pinned_jax": config.pinned_jax, "pinned_library": config.pinned_library}
        setting = Setting(home.resolve(), config.default_benchmark_timeout)
        if config.library:
            setting = replace(setting, library=library_in(config.library), pins=pins)
        return discover(folder, self.working_builds.working_code, setting, self.store.benchmarks())

    def failure_digest_of(self, benchmark: Mapping[str, Any]) -> str:
        """A digest of what can make a benchmark fail, beside its version and the revision."""
        timeout = benchmark.get("timeout") or self.config.default_benchmark_timeout
        limits = (timeout, f"{self.conditions.memory_limit:.2g}")
        code = self.working_builds.working_code.name
        return short_digest(code, limits, benchmark["requirements"])[:8]

    def is_steady(self, machine: str) -> bool:
        """False for a name that stands for other hardware on each run, so only its pairs count."""
        declared = self.config.unsteady_machines
        return not any(machine == name or machine.startswith(f"{name}-") for name in declared)

    @contextlib.contextmanager
    def measuring_alone(self) -> Iterator[None]:
        """Waits for other runs, which would spoil this one's timings and overwrite its results."""
        if not (self.state / ".gitignore").exists():
            write_whole(self.state / ".gitignore", "*\n")
        lock = FileLock(self.state / "measuring.lock")
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(
                    contextlib.nullcontext() if self._is_shared else lock.acquire(blocking=False)
                )
            except Timeout:
                log.warning("Another run is measuring in this project. Waiting for it to end.")
                stack.enter_context(lock)
            log.info("%s", protections.DESCRIPTIONS[protections.chosen(self.conditions.sandbox)])
            with cache_in_use(), no_orphans():
                yield
