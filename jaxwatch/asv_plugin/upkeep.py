"""`asv rm` and `asv update`. asv's own would write files without the keys that it does not know."""

import logging
from fnmatch import fnmatchcase
from typing import Any

from asv.machine import MachineCollection

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.errors import JaxwatchError
from jaxwatch.project import Project
from jaxwatch.store.results import Result

log = logging.getLogger(__name__)


def remove(project: Project, _: Any, args: Any) -> None:
    """Remove the result files that match every KEY=PATTERN, or some benchmarks from them."""
    patterns, store = _parse_patterns(args.patterns), project.store
    benchmarks = patterns.pop("benchmark", None)
    store.require_known_formats()  # Nothing can tell whether such a file matches.
    results = [result for result in store.results() if _matches(result, patterns)]
    if benchmarks is None:
        log.info("Removing %d files", len(results))
        for result in results if args.y or _user_agrees() else ():
            store.remove(result)
        return
    found = ((each, [n for n in each.entries if fnmatchcase(n, benchmarks)]) for each in results)
    doomed = [(result, names) for result, names in found if names]
    log.info("Removing %d benchmarks in %d files", sum(len(n) for _, n in doomed), len(doomed))
    for result, names in doomed if args.y or _user_agrees() else ():
        for name in names:
            del result.entries[name]
        store.save(result)


def update(project: Project, *_: Any) -> None:
    """Name each file that cannot be read, and write the list of benchmarks if that is lost."""
    MachineCollection.update()
    project.store.require_known_formats()
    log.info("%d result files are in today's format.", len(list(project.store.results())))
    if not project.store.benchmarks():
        project.store.save_benchmarks(project.suite.benchmarks)


def _parse_patterns(words: list[str]) -> dict[str, str]:
    patterns: dict[str, str] = {}
    for word in words:
        key, equals, pattern = word.partition("=")
        if not equals or key in patterns:
            raise JaxwatchError(
                f"Cannot use '{word}'. Write KEY=PATTERN, such as benchmark='*.time_run' or "
                "commit_hash=1a2b3c4d, and give each key once."
            )
        patterns[key] = pattern
    return patterns


def _matches(result: Result, patterns: dict[str, str]) -> bool:
    """A commit is matched by the start of its hash, and anything else as a shell would."""
    described = result.header["params"]
    return all(
        result.commit.startswith(pattern.lower())
        if key == "commit_hash"
        else key in described and fnmatchcase(str(described[key]), pattern)
        for key, pattern in patterns.items()
    )


def _user_agrees() -> bool:
    end_line()
    try:
        return input("Go ahead? [y/N] ").strip().lower().startswith("y")
    except EOFError:
        raise JaxwatchError("Nothing was removed, since nobody answered. Add -y.") from None
