"""What asv's "environment_type" and its option -E mean here."""

from pathlib import Path
from typing import Any

from asv import environment

from jaxwatch.builds.packages.pythons import PYTHON_VERSION, find_python
from jaxwatch.builds.revisions import outside
from jaxwatch.errors import JaxwatchError
from jaxwatch.probe.variables import asked_backend
from jaxwatch.store.results import backend_variables
from jaxwatch.track.recorder import ExistingEnvironment


class JaxEnvironment(environment.Environment):
    """Stands for every build that jaxwatch installs. asv finds it by its `tool_name`."""

    tool_name = "jaxwatch"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        if python != PYTHON_VERSION or requirements or tagged_env_vars:
            raise JaxwatchError(
                f"jaxwatch chooses each revision's packages itself, on Python {PYTHON_VERSION}. "
                'Remove "matrix" and other "pythons", or use -E existing.'
            )
        self._requirements: dict[str, str] = {}
        tags = {("build", name): text for name, text in backend_variables(asked_backend()).items()}
        super().__init__(conf, python, requirements, tags)

    def create(self) -> None:
        find_python()


def existing_environment(conf: Any, env_spec: list[str]) -> ExistingEnvironment | None:
    """Return the user's own Python that -E or --python names, or None for jaxwatch's builds."""
    named = list(environment.get_environments(conf, env_spec))
    only = named[0] if len(named) == 1 else None
    if isinstance(only, JaxEnvironment):
        return None
    if isinstance(only, environment.ExistingEnvironment) and (
        jax := outside.find(only._executable, Path.cwd())
    ):
        return ExistingEnvironment(jax, only.name)
    raise JaxwatchError(
        f"Cannot measure in {' and '.join(env_spec) or 'the configured environments'}. Leave out "
        "-E, or give it once: -E existing, or -E existing:PATH with the path of a Python."
    )
