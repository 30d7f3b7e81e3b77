"""Runs the tests of scan_impls on other releases: the oldest, or JAXWATCH_TEST_RELEASES."""

import os
from importlib.metadata import version

import pytest
from projects import ROOT

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.builds.revisions.history import History
from jaxwatch.probe.caller.interpreter import Interpreter

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("release", os.environ.get("JAXWATCH_TEST_RELEASES", "0.4.18").split())
def test_scan_impls(release, tmp_path):
    run_tests(release, tmp_path)


def test_the_release_whose_make_jaxpr_drops_closed_over_tracers(tmp_path):
    run_tests("0.4.27", tmp_path, "-k", "test_a_step_may_close_over_a_tracer")


def run_tests(release, tmp_path, *selection):
    history = History(tmp_path)
    builds = Builds(history, release)
    base = builds.install(builds.of(history.resolve(release))).interpreter
    tools = [f"{name}=={version(name)}" for name in ("pytest", "hypothesis")]
    run_uv("pip", "install", "--python", base.executable, "--target", tmp_path / "tools", *tools)
    tests = ROOT / "tests/scan_impls_tests"
    done = Interpreter(base.executable, (*base.paths, str(tmp_path / "tools"))).run(
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", f"--confcutdir={tests}", str(tests)),
        *selection,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
