"""Which steps `jaxwatch confirm` takes up, and whose verdict stands."""

import dataclasses
import itertools
import platform

import pytest
from projects import RECORD, with_record

from jaxwatch.store import confirmations, formats
from jaxwatch.store.confirmations import CONFIRMATIONS_FILE, ComparisonJson, ConfirmationLine
from jaxwatch.store.folder import HARDWARE_FILE, Store
from jaxwatch.track.machines import hardware, summary

ONE, TWO = "cases.slow_loop.track_run_time", "cases.slow_loop.track_first_call_time"
CONFIRM = ("jaxwatch", "confirm", "-m", RECORD.name, "--at-least", "10")


def read(folder):
    return formats.read_lines(folder / CONFIRMATIONS_FILE, confirmations.LINE)


def add(folder, lines):
    Store(folder.parent, folder.parent).add_lines(folder.name, lines)


def standing(folder, after=None):
    found = [each for each in read(folder) if after in (None, each.after)]
    return {each.finding.benchmark: each for each in found}


def test_a_stand_in_marks_its_verdicts_and_gives_way_to_the_machine_itself(scripted):
    project, folder = scripted, scripted.root / "results/box"
    both = ("-m", "box", "-b", ONE, "-b", TWO)
    project.asv("run", "0.4.30..0.4.35", *both)
    project.run("jaxwatch", "confirm", *both)
    own = next(each for each in read(folder) if each.finding.benchmark == ONE and not each.blame)
    (folder / CONFIRMATIONS_FILE).unlink()
    add(folder, [own])
    (folder / HARDWARE_FILE).write_text("a slide rule")
    before = project.stored_bytes()

    refused = project.run("jaxwatch", "confirm", *both, status=2)
    assert "were measured on a slide rule" in refused and "--stand-in" in refused
    assert project.stored_bytes() == before

    here = summary(hardware())
    output = project.run("jaxwatch", "confirm", *both, "--stand-in")
    assert output.count("Confirming") == 1 and "confirmed on other hardware" in output
    one, two = (standing(folder, own.after)[name] for name in (ONE, TWO))
    assert (one.finding, one.other_hardware) == (own.finding, None)
    assert one.blame.layer == "jaxlib" and one.blame.evidence.endswith(f"Found on {here}.")
    assert (two.finding.kind, two.other_hardware, two.blame.layer) == ("regression", here, "jaxlib")
    assert "Following 2 regressions from 0.4.31 to 0.4.35" in output
    left = standing(folder)[ONE]
    assert (left.before, left.other_hardware) == (own.before, here)
    assert left.after != own.after and left.finding.ratio == pytest.approx(40)
    resumed = project.run("jaxwatch", "confirm", *both, "--stand-in")
    assert "Confirming" not in resumed and "Following" not in resumed

    (folder / HARDWARE_FILE).write_text(here)
    assert "Confirming 1 steps" in project.run("jaxwatch", "confirm", *both)
    assert standing(folder, own.after)[ONE] == one
    assert standing(folder, own.after)[TWO].other_hardware is None


@pytest.mark.slow
def test_stored_steps_of_the_full_tier_need_no_setting(tmp_path):
    output = with_record(tmp_path).run(*CONFIRM, "--stand-in", "-b", "AssocScanComplexFull")
    assert "AssocScanComplexFull.track_compile_time" in output


@pytest.mark.slow
def test_naming_another_machine_does_not_make_it_this_ones_name(tmp_path):
    project = with_record(tmp_path)
    size = ("-b", r"Polyval.track_hlo_chars\(1\)")
    project.run(*CONFIRM, "--stand-in", *size)
    project.asv("run", "0.4.31^!", "-m", RECORD.name, *size, status=1)
    project.asv("run", "0.4.31^!", *size)
    names = {path.parent.name for path in project.result_files()}
    assert names == {RECORD.name, platform.node()}


def test_at_least_leaves_the_smaller_timed_steps_for_later(scripted):
    both = ("-m", "box", "-b", ONE, "-b", TWO)
    scripted.asv("run", "0.4.30..0.4.36", *both)
    scripted.run("jaxwatch", "confirm", *both, "--at-least", "10")
    assert standing(scripted.root / "results/box").keys() == {ONE}
    assert "improvement" in [line.finding.kind for line in read(scripted.root / "results/box")]


def test_the_best_verdict_stands_in_whatever_order_they_arrive(tmp_path):
    plain = ConfirmationLine(
        "a", "b", "v1", ComparisonJson("f", "f", "run_time", "seconds", "regression")
    )
    blamed = dataclasses.replace(plain, blame=confirmations.CauseJson("jax", "One jaxlib."))
    borrowed = [dataclasses.replace(each, other_hardware="an abacus") for each in (plain, blamed)]
    worst_first = [*borrowed, plain, blamed]
    for number, (first, second) in enumerate(itertools.permutations(worst_first, 2)):
        together, apart = tmp_path / f"together{number}", tmp_path / f"apart{number}"
        add(together, [first, second])
        add(apart, [first])
        add(apart, [second])
        best = max(first, second, key=worst_first.index)
        assert standing(together) == standing(apart) == {"f": best}
