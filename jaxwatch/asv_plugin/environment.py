"""One asv environment that turns into whichever revision asv asks it to install."""

import os
import subprocess
import sys
from typing import Any

from asv import environment, util
from asv.runner import BENCHMARK_RUN_SCRIPT

from jaxwatch.asv_plugin import project
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.builds.environments import Environment
from jaxwatch.builds.interpreter import PYTHON_VERSION, find_python
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.probe.process import Interpreter, run_within_limits

_init_existing_as_asv_does = environment.ExistingEnvironment.__init__


def runner_variables(interpreter: Interpreter) -> dict[str, str]:
    variables = interpreter.variables()
    # asv's script takes PYTHONPATH off its path again, unless this is set too.
    return {**variables, "ASV": "true", "ASV_PYTHONPATH": variables["PYTHONPATH"]}


def run_asv_script(
    interpreter: Interpreter, arguments: list[str], timeout: float, cwd: str
) -> subprocess.CompletedProcess[str]:
    """One of asv's own benchmark processes. Raises ProbeFailure at a limit."""
    command = [interpreter.executable, BENCHMARK_RUN_SCRIPT, *arguments]
    return run_within_limits(command, runner_variables(interpreter), timeout, cwd)


def _backend_tag() -> dict[tuple[str, str], str]:
    """asv puts it into the environment's name, so each back end has its own series."""
    return {} if chosen_backend() == "cpu" else {("build", "JAXWATCH_BACKEND"): chosen_backend()}


def init_existing(self: Any, conf: Any, executable: str, requirements: Any, tagged: Any) -> None:
    _init_existing_as_asv_does(self, conf, executable, requirements, tagged | _backend_tag())


class JaxEnvironment(environment.Environment):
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
        self.installed: Environment | None = None
        self.failure = ""

    @property
    def installed_commit_hash(self) -> None:
        """None, so that asv always asks. What is cached is found again by its content."""

    def create(self) -> None:
        find_python()

    def install_project(self, conf: Any, repo: JaxRepo, commit_hash: str) -> None:
        self.installed = None
        try:
            self.installed = project.environments(conf).get(repo.revision(commit_hash))
        except BrokenRevision as error:
            self.failure = str(error)
            # The one exception after which asv goes on to the next commit.
            raise util.ProcessError(["install", commit_hash], 1, "", self.failure) from None

    def run(self, args: list[str], **options: Any) -> Any:
        assert self.installed
        return _run_runner(self.installed.interpreter, args, options)


class DiscoveryEnvironment(environment.ExistingEnvironment):
    """Lists the benchmarks with asv's own Python, so that no revision need be installed first."""

    tool_name = "jaxwatch-discovery"
    matches_python_fallback = False

    def __init__(self, conf: Any) -> None:
        super().__init__(conf, sys.executable, {}, {})
        code = project.environments(conf).working_code
        self._interpreter = Interpreter(sys.executable, (os.fspath(code),))

    def run(self, args: list[str], **options: Any) -> Any:
        return _run_runner(self._interpreter, args, options)


def _run_runner(interpreter: Interpreter, args: list[str], options: dict[str, Any]) -> Any:
    options["env"] = runner_variables(interpreter)
    return util.check_output([interpreter.executable, *args], **options)
