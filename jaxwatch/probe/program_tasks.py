"""The metrics of each program that a case's call compiles, for eager cases and for blame."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxwatch.probe import replay
from jaxwatch.probe.case import Case
from jaxwatch.probe.own_code import OwnCode
from jaxwatch.probe.program import Program
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.timing import Pause
from jaxwatch.probe.watcher import SeenEnough, Watcher

Build = Callable[[], Case]
Answer = dict[str, Any]


def programs(case: CaseRef, build: Build, pause: Pause) -> Answer:
    program, own = Program(build()), OwnCode()
    watcher = Watcher((), Path())
    with own.following():
        program.call()
    answer = watcher.survey() | {"functions": sorted(own.functions)}
    return answer | ({} if program.case.jit else {"lowering_digest": watcher.lowering_digest()})


def program_timings(case: CaseRef, build: Build, pause: Pause) -> Answer:
    program = Program(build())
    watcher = Watcher(case.programs, Path(case.saved_in), is_timed=True)
    pause()
    program.call()
    pause()
    return watcher.timings(pause)


def saved_programs(case: CaseRef, build: Build, pause: Pause) -> Answer:
    program = Program(build())
    watcher = Watcher(case.programs, Path(case.saved_in), stops_early=True)
    with contextlib.suppress(SeenEnough):
        program.call()
    return replay.save(watcher, case.programs, Path(case.saved_in))
