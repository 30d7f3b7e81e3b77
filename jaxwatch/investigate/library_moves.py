"""Moves a user's library that imports on another JAX, and fails only once it is used there."""

import functools
import logging
import re
from collections.abc import Collection

from packaging.version import Version

from jaxwatch.builds.libraries.keeping import nearest_version
from jaxwatch.builds.libraries.listings import distribution_of
from jaxwatch.builds.packages.index import PackageRefused
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Workload
from jaxwatch.probe.outcome import Outcome

log = logging.getLogger(__name__)

_MOST_MOVES = 4
_PACKAGE_OF_A_FRAME = re.compile(r'File ".*/(?:site-packages|libraries/\w+)/(\w+)[/.]')


def with_libraries_that_run(
    runner: Runner, workload: Workload, base: Build, head: Build, firm: Collection[str]
) -> list[Build]:
    """Return the two builds, with the nearest versions on which the workload runs.

    The `firm` libraries stay. So do all, where no version helps: that failure is then a finding.
    """
    builds, outcomes = [base, head], runner.measure_once(workload, base, head)
    for side, outcome in enumerate(outcomes):
        if outcomes[1 - side].ran and builds[side].revision.kind != "environment":
            builds[side] = _mended(runner, workload, builds[side], outcome, firm) or builds[side]
    return builds


def _mended(
    runner: Runner, workload: Workload, build: Build, outcome: Outcome, firm: Collection[str]
) -> Build | None:
    def moved(start: Build, name: str, version: Version) -> Build:
        return runner.builds.install(start.overridden([f"{name}=={version}"])).build

    def gets_past(start: Build, name: str, version: Version) -> bool:
        try:
            other = moved(start, name, version)
        except (BrokenRevision, PackageRefused):
            return False
        return _failing_library(runner.measure_once(workload, other)[0], other) != name

    for _ in range(_MOST_MOVES):
        name = _failing_library(outcome, build)
        if not name or name in firm or name not in runner.builds.kept.versions:
            break
        current, target = Version(build.libraries[name]), runner.builds.target_of(build)
        log.info("%s %s does not run on %s", name, current, build.label)
        works = functools.partial(gets_past, build, name)
        if not (version := nearest_version(name, current, target, works)):
            break
        build = moved(build, name, version)
        (outcome,) = runner.measure_once(workload, build)
    return build if outcome.ran else None


def _failing_library(outcome: Outcome, build: Build) -> str | None:
    """The innermost library that an exception has come through."""
    packages = _PACKAGE_OF_A_FRAME.findall(outcome.details) if outcome.failure == "error" else []
    names = (distribution_of(each) for each in reversed(packages))
    return next((name for name in names if " " not in build.libraries.get(name, " ")), None)
