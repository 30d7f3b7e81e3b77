"""Runs some tests of scan_impls on the oldest release, or all on JAXWATCH_TEST_RELEASES."""

import os
from importlib.metadata import version

import pytest
from projects import ROOT

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.builds.revisions.history import History
from jaxwatch.probe.caller.interpreter import Interpreter

pytestmark = pytest.mark.slow
RELEASES = os.environ.get("JAXWATCH_TEST_RELEASES", "").split()

# Every scan and method once, and each place where the code makes up for an old release.
ON_THE_OLDEST = [
    "test_errors.py",
    "test_costs.py::test_second_derivatives_through_two_runs_of_blocks",
    "test_costs.py::test_no_checkpoint_keeps_a_weight_that_is_not_differentiated",
    "test_drop_ins.py::test_a_step_may_close_over_a_tracer",
    "test_drop_ins.py::test_an_untouched_carry_stays_unbatched",
    "test_drop_ins.py::test_every_spelling_of_unroll[checkpointed-True]",
    "test_drop_ins.py::test_every_spelling_of_unroll[indexed-0]",
    "test_drop_ins.py::test_random_keys_as_carry_input_and_output[indexed]",
    "test_drop_ins.py::test_side_effects_run_once_and_in_order",
    "test_drop_ins.py::test_transforms[checkpointed-vmap]",
    "test_drop_ins.py::test_weak_types_outside_jit[unrolled-x32]",
    "test_drop_ins.py::test_weak_types_outside_jit[v2-x64]",
    "test_linear.py::test_a_jump_changes_no_state",
    "test_linear.py::test_derivatives_and_vmap[auto-67-float32-False]",
    "test_linear.py::test_the_gradient_of_rewards_alone",
    "test_stream.py::test_equals_one_long_scan",
    "test_surroundings.py::test_a_callback_in_a_derivative_rule_runs_once_a_step",
    "test_surroundings.py::test_a_callback_that_only_a_second_derivative_meets_is_refused",
    "test_surroundings.py::test_a_repeated_eager_call_compiles_nothing",
    "test_surroundings.py::test_a_rule_that_asks_what_is_differentiated_gets_the_true_answer",
    "test_surroundings.py::test_the_cache_frees_a_step_and_its_arrays",
]


@pytest.mark.parametrize("release", RELEASES or ["0.4.18"])
def test_scan_impls(release, tmp_path):
    run_tests(release, tmp_path, [""] if RELEASES else ON_THE_OLDEST)


@pytest.mark.long
def test_the_release_whose_make_jaxpr_drops_closed_over_tracers(tmp_path):
    run_tests("0.4.27", tmp_path, ["test_drop_ins.py::test_a_step_may_close_over_a_tracer"])


def run_tests(release, tmp_path, selection):
    history = History(tmp_path)
    builds = Builds(history, release)
    base = builds.install(builds.of(history.resolve(release))).interpreter
    tools = [f"{name}=={version(name)}" for name in ("pytest", "hypothesis")]
    run_uv("pip", "install", "--python", base.executable, "--target", tmp_path / "tools", *tools)
    tests = ROOT / "tests/scan_impls_tests"
    done = Interpreter(base.executable, (*base.paths, str(tmp_path / "tools"))).run(
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", f"--confcutdir={tests}"),
        *(str(tests / name) for name in selection),
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
