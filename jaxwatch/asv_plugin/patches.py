"""Every change that the plug-in makes to asv. asv is pinned, and a test checks each target."""

import contextlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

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
    # During `asv compare` and `asv show`, which then read through the store.
    "load_json": ["util.load_json", "commands.compare.load_json", "commands.show.load_json"],
    # During `asv gh-pages`, which then commits our site.
    "publish": ["commands.publish.Publish.run"],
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
