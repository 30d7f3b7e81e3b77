"""The tasks that compare what saved programs compute. Importing this imports no JAX."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxwatch.probe import arrays
from jaxwatch.probe.measuring.instruments import hlo
from jaxwatch.probe.measuring.instruments.coarse_rounding import coarsened
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.measuring.tasks.replays import saved_programs
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.recorded import BesideAnother
from jaxwatch.probe.subjects import Job

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.executables import SavedArrays


def against_another(job: Job, pause: Pause) -> Values:
    """For each program, say how its outputs differ from those that another build's run saved."""
    from jaxwatch.probe.measuring.instruments import recording

    asked = job.subject
    assert isinstance(asked, BesideAnother)
    own, others = saved_programs(job, is_own=True), recording.read(Path(asked.other))
    found = {}
    for name, new in own.items():
        old = others[name]
        before, after = _encoded(old.outputs), _encoded(new.outputs)
        is_fair = old.inputs.digest == new.inputs.digest
        if not is_fair and name in asked.may_be_crossed and old.inputs.kinds == new.inputs.kinds:
            after, is_fair = _encoded_result(old.call_of(new.own_executable()).call()), True
        words, tolerance = arrays.difference(before, after, asked.tolerance), asked.tolerance
        if is_fair and not words and tolerance is None:
            words, tolerance = arrays.other_update(_encoded(old.inputs), before, after), 0
        found[name] = {
            "words": words,
            "gaps": arrays.gaps(before, after, tolerance),
            "had_the_same_inputs": is_fair,
            "has_other_constants": hlo.exchanges_arrays(old.text, new.text),
        }
    return found


def with_coarse_rounding(job: Job, pause: Pause) -> Values:
    """For each program, say how far coarser rounding moves each of its outputs."""
    from jaxwatch.probe.measuring.instruments import recording

    found = {}
    for name, each in saved_programs(job, is_own=True).items():
        executable = recording.compiled(coarsened(each.text), each.own_options())
        after = _encoded_result(each.call_of(executable).call())
        found[name] = arrays.gaps(_encoded(each.outputs), after, tolerance=0)
    return found


def by_this_jaxlib(job: Job, pause: Pause) -> Values:
    """For each program that another build has saved, say how far this jaxlib moves its outputs."""
    found = {}
    for name, each in saved_programs(job, is_own=False).items():
        after = _encoded_result(each.call_of(each.by_this_jaxlib()).call())
        found[name] = arrays.gaps(_encoded(each.outputs), after)
    return found


def _encoded(saved: "SavedArrays") -> list[dict[str, Any]]:
    return _encoded_result(saved.on_host())


def _encoded_result(parts_of_each: Any) -> list[dict[str, Any]]:
    from jaxwatch.probe.measuring.instruments import outputs

    return outputs.encode([part for parts in parts_of_each for part in parts])
