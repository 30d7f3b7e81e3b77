"""One asv environment that turns into whichever build asv asks it to install."""

from collections.abc import Mapping
from typing import Any

from asv import environment, util

from jaxwatch.asv_plugin.patches import ORIGINAL
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.builds.packages.pythons import PYTHON_VERSION, find_python
from jaxwatch.builds.releases.backends import chosen_backend
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.runner import environment_for, require_no_trouble_of_ours
from jaxwatch.model import Workload
from jaxwatch.probe.client import ProbeFailure
from jaxwatch.probe.process import Interpreter


class JaxEnvironment(environment.Environment):
    """asv finds it by its `tool_name`."""

    tool_name = "jaxwatch"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        if python != PYTHON_VERSION or requirements or tagged_env_vars:
            raise JaxwatchError(
                f"jaxwatch chooses each revision's packages itself, on Python {PYTHON_VERSION}. "
                'Remove "matrix" and other "pythons", or use -E existing.'
            )
        self._requirements: dict[str, str] = {}
        super().__init__(conf, python, requirements, _backend_tag())
        self.failure = ""

    @property
    def installed_commit_hash(self) -> None:
        """None, so that asv always asks. What is cached is found again by its content."""

    def create(self) -> None:
        find_python()

    def install_project(self, conf: Any, repo: JaxRepo, commit_hash: str) -> None:
        self._builds: Builds = repo.project.builds
        try:
            self.build = self._builds.install(self._builds.of(repo.revision(commit_hash))).build
        except BrokenRevision as error:
            self.failure = str(error)
            # The one exception after which asv goes on to the next commit.
            raise util.ProcessError(["install", commit_hash], 1, "", self.failure) from None

    def with_libraries_of(self, workload: Workload) -> Environment | ProbeFailure:
        return environment_for(self._builds, self.build, workload)


def interpreter_for(env: Any, workload: Workload) -> Interpreter:
    """Raises ProbeFailure where the workload's libraries cannot be installed."""
    if not isinstance(env, JaxEnvironment):
        return Interpreter(env._executable, ())
    if isinstance(found := env.with_libraries_of(workload), ProbeFailure):
        raise found
    return found.interpreter


def require_no_trouble_in(env: Any, workload: Workload) -> None:
    if isinstance(env, JaxEnvironment):
        require_no_trouble_of_ours(env._builds, env.build, workload)


def libraries_for(env: Any, workload: Workload) -> Mapping[str, str]:
    found = env.with_libraries_of(workload) if isinstance(env, JaxEnvironment) else None
    return found.build.libraries if isinstance(found, Environment) else {}


def init_existing(self: Any, conf: Any, executable: str, requirements: Any, tagged: Any) -> None:
    ORIGINAL["init_existing"](self, conf, executable, requirements, tagged | _backend_tag())


def _backend_tag() -> dict[tuple[str, str], str]:
    """asv puts it into the environment's name, so each back end has its own series."""
    return {} if chosen_backend() == "cpu" else {("build", "JAXWATCH_BACKEND"): chosen_backend()}
