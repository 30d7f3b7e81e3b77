"""The tier of real programs, and the check of a case file's result."""

import pytest
from projects import ROOT, ask

from jaxwatch.errors import JaxwatchError
from jaxwatch.workloads import suite

FILES = sorted(path.stem for path in ROOT.glob("benchmarks/programs/*.py"))


@pytest.mark.slow
def test_each_program_is_in_a_tier_of_its_own_with_a_sentence_and_a_check(tmp_path):
    (tmp_path / "scan_impls").symlink_to(ROOT / "scan_impls")
    (tmp_path / "jaxwatch").symlink_to(ROOT / "jaxwatch")
    found = suite.discover(
        ROOT / "benchmarks", tmp_path, suite.Setting(ROOT / "benchmarks", 60), {}
    )
    default, more = (
        {w.name for w in found.select(None, t).workloads()} for t in ("default", "programs")
    )
    assert default < more and sorted(more - default) == [f"real_programs.{name}" for name in FILES]
    with pytest.raises(JaxwatchError, match="Set JAXWATCH_TIER=programs"):
        found.select("lstm", "default")
    for name in FILES:
        code = found.benchmarks[f"real_programs.{name}.track_run_time"]["code"]
        assert '."""\n' in code and "\nEXPECTED_RESULT = " in code
    assert found.benchmarks["real_programs.optax_training.track_run_time"]["requirements"] == [
        "optax"
    ]


@pytest.mark.slow
def test_a_result_that_is_not_the_expected_one_is_a_failure(project):
    source = (ROOT / "benchmarks/programs/heat_equation.py").read_text()
    wrong = source.replace("fori_loop(0, 200", "fori_loop(0, 200 - 9 * ('BAD' in os.environ)")
    (project.root / "heat.py").write_text(f"import os\nDONATE = (0,)\n{wrong}")
    words = ("explain", "heat.py", "0.12.2", "0.12.2", "--env-b", "BAD=1", "--metric", "status")
    words += ("--budget", "0")
    (change,) = ask(project, *words, status=1)["changes"]
    assert "where NumPy gives" in change["reason"]
