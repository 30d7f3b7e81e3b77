"""Every change that the plug-in makes to asv. asv is pinned, and a test checks each target."""

import contextlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

_USES_A_REPO = ("asv_profiling", "check", "compare", "publish", "run", "show")
COMMANDS = {
    "check": "commands.check.Check",
    "compare": "commands.compare.Compare",
    "continuous": "commands.continuous.Continuous",
    "find": "commands.find.Find",
    "gh-pages": "plugins.github.GithubPages",
    "machine": "commands.machine.Machine",
    "preview": "commands.preview.Preview",
    "profile": "commands.asv_profiling.Profile",
    "publish": "commands.publish.Publish",
    "rm": "commands.rm.Rm",
    "run": "commands.run.Run",
    "setup": "commands.setup.Setup",
    "show": "commands.show.Show",
    "update": "commands.update.Update",
}

# Each patch, and the names in asv that it replaces.
PATCHES: dict[str, list[str]] = {
    # Before the plug-in is loaded, by config_check.py.
    "asv itself": ["commands.Command.run_from_args"],
    # For good: each command gets a project, and clear errors.
    **{f"asv {name}": [f"{it}.run_from_conf_args"] for name, it in COMMANDS.items()},
    # During any command.
    "get_repo": [f"commands.{module}.get_repo" for module in _USES_A_REPO],
    "load_json": ["util.load_json", "commands.compare.load_json", "commands.show.load_json"],
    "write_json": ["util.write_json"],  # asv truncates first, so a failed write destroys a file.
    "load_machine": ["machine.Machine.load"],  # asv would ask questions.
    "discover": ["benchmarks.Benchmarks.discover"],  # For versions and tiers, and no install.
    "init_existing": ["environment.ExistingEnvironment.__init__"],  # To name the back end.
    "get_spawner": ["runner.get_spawner"],
    "run": ["commands.run.Run.run"],
    "publish": ["commands.publish.Publish.run"],
    # During `asv run`.
    "new_results": ["commands.run.Results"],
    "run_benchmarks": ["commands.run.run_benchmarks"],
    "skip_benchmarks": ["commands.run.skip_benchmarks"],
    "results_to_skip": ["commands.run.iter_results_for_machine_and_hash"],
    # During `asv publish`.
    "results_to_publish": ["commands.publish.Publish.iter_results"],
    "detect_steps": ["graph.GraphSet.detect_steps"],
    "process_pool": ["util.get_multiprocessing_pool"],  # Only that detection would use it.
    "summary_graphs": ["graph.GraphSet.get_summary_graphs"],
    "publish_list": ["plugins.summarylist.SummaryList.publish"],
    "publish_regressions": ["plugins.regressions.Regressions.publish"],
}
# What asv itself has there.
ORIGINAL = {name: pkgutil.resolve_name(f"asv.{targets[0]}") for name, targets in PATCHES.items()}


def patch(name: str, replacement: Callable[..., Any], undo: contextlib.ExitStack) -> None:
    """Replaces a patch's targets, until `undo` is closed."""
    for target in PATCHES[name]:
        path, _, attribute = f"asv.{target}".rpartition(".")
        owner = pkgutil.resolve_name(path)
        old = inspect.getattr_static(owner, attribute)
        is_static = isinstance(old, staticmethod | classmethod)
        undo.callback(setattr, owner, attribute, old)
        setattr(owner, attribute, staticmethod(replacement) if is_static else replacement)


@contextlib.contextmanager
def patched(**replacements: Callable[..., Any]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name, replacement in replacements.items():
            patch(name, replacement, undo)
        yield
