"""The tasks on each program that a subject compiles. Importing this imports no JAX."""

from pathlib import Path
from typing import TYPE_CHECKING

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring.instruments import hlo
from jaxwatch.probe.measuring.instruments.timing import Pause, Repeatable
from jaxwatch.probe.measuring.loading.code import Code, load
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.watcher import Watcher


def survey(job: Job, pause: Pause) -> Values:
    (code := load(job)).prepare()
    values = (watcher := code.watched()).survey()
    is_eager = not code.prepared.case.jit
    values |= {"lowering_digest": watcher.lowering_digest()} if is_eager else {}
    from jaxwatch.probe.measuring.instruments import hooks

    hooks.require_watching(watcher)
    return values


def timings(job: Job, pause: Pause) -> Values:
    from jaxwatch.probe.measuring.instruments.watcher import Watcher

    program = load(job).prepared
    watcher = Watcher(job.programs, Path(job.saved_in), is_timed=True)
    pause()
    program.call()
    pause()
    return watcher.timings(pause)


def text(job: Job, pause: Pause) -> Values:
    programs = load(job).watched().programs
    wanted = [each for each in programs if each.name in job.programs] or programs
    return {"text": hlo.without_addresses(max((each.text for each in wanted), key=len, default=""))}


def wanted_call(code: Code, watcher: "Watcher") -> Repeatable:
    """The bare executable of the job's program, or else the case's own call."""
    from jaxwatch.probe.measuring.instruments.executables import BareCall

    for each in watcher.programs:
        if each.inputs:
            return BareCall(each.executable, each.inputs, each.with_tokens)
    if code.job.programs:
        raise Unsupported("its program cannot be called by itself")
    return code.prepared
