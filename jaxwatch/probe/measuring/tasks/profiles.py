"""The tasks that look inside a subject, and give no metric. Importing this imports no JAX."""

import base64
import contextlib
import cProfile
import gc
import marshal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.instruments.sampler import Stacks
from jaxwatch.probe.measuring.instruments.timing import Pause, Repeatable
from jaxwatch.probe.measuring.instruments.xla_trace import Traces
from jaxwatch.probe.measuring.loading.code import Code, load
from jaxwatch.probe.measuring.tasks.programs import wanted_call
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import TRACE_FILE, Job

_SAMPLED_SECONDS, _TRACED_SECONDS, _MOST_TRACED_CALLS = 0.3, 0.02, 50
_MOST_TRACED_PROGRAMS = 40  # Each trace takes a moment to start and to read.


def python_of_lowering(job: Job, pause: Pause) -> Values:
    """Sample tracing and lowering together, and give each by itself under `phases`."""
    code, stacks = _prepared(job), _stacks_of_lowering(job)
    listening = None if job.subject.runs_whole else Phases()
    with _without_collection(job), stacks.sampling():
        phases = code.lower() or listening
    spans = defaultdict(list)
    for phase, start, end in phases.spans() if phases else ():
        spans[phase].append((start, end))
    apart = {phase: stacks.answer_within(own) for phase, own in spans.items()}
    return stacks.answer() | {"phases": apart}


def calls_of_lowering(job: Job, pause: Pause) -> Values:
    code = _prepared(job)
    with (stacks := _stacks_of_lowering(job)).counting():
        code.lower()
    return stacks.answer()


def python_of_calls(job: Job, pause: Pause) -> Values:
    code = load(job)
    call, stacks = wanted_call(code, code.watched(is_timed=True)), Stacks()
    _repeat(call, 0)
    with _without_collection(job), stacks.sampling():
        count, seconds = _repeat(call, _SAMPLED_SECONDS)
    return stacks.answer(count) | {"total": seconds / count}


def compiler_stages(job: Job, pause: Pause) -> Values:
    traces, traced = Traces(Path(job.saved_in, TRACE_FILE)), list[str]()

    def around(name: str) -> contextlib.AbstractContextManager[None]:
        if name in job.programs or not (job.programs or len(traced) == _MOST_TRACED_PROGRAMS):
            traced.append(name)
            return traces.tracing()
        return contextlib.nullcontext()

    is_whole = len(load(job).watched(around_compiling=around).programs) == len(traced)
    total = {"total": traces.seconds} if is_whole or job.programs else {}
    return {"stacks": traces.stages(), **total}


def kernels(job: Job, pause: Pause) -> Values:
    watcher = (code := load(job)).watched()
    call, traces = wanted_call(code, watcher), Traces(Path(job.saved_in, TRACE_FILE))
    _repeat(call, 0)
    with traces.tracing():
        count, seconds = _repeat(call, _TRACED_SECONDS, _MOST_TRACED_CALLS)
    found = [(names, each / count) for names, each in traces.kernels()]
    modules = [m for each in watcher.programs for m in each.executable.hlo_modules()]
    ran = {names[0] for names, _ in found}
    return {
        "stacks": found,
        "total": max(seconds / count, sum(each for _, each in found)),
        "hlo": {module.name: module.to_string() for module in modules if module.name in ran},
    }


def local_arrays(job: Job, pause: Pause) -> Values:
    code, found = _prepared(job), []

    def note(frame: FrameType, event: str, arg: Any) -> None:
        if event == "return" and frame.f_code.co_filename == job.subject.path:
            for name, value in frame.f_locals.items():
                if isinstance(getattr(value, "shape", None), tuple) and hasattr(value, "dtype"):
                    found.append((frame.f_code.co_name, name, value.shape, str(value.dtype)))

    sys.setprofile(note)
    try:
        code.lower()
    finally:
        sys.setprofile(None)
    return {"arrays": list(dict.fromkeys(found))}


def cprofile_of_lowering(job: Job, pause: Pause) -> Values:
    return _cprofile(_prepared(job).lower)


def cprofile_of_first_call(job: Job, pause: Pause) -> Values:
    return _cprofile(load(job).prepared.call)


def cprofile_of_calls(job: Job, pause: Pause) -> Values:
    (program := load(job).prepared).call()
    return _cprofile(lambda: _repeat(program, _SAMPLED_SECONDS))


def _prepared(job: Job) -> Code:
    (code := load(job)).prepare()
    return code


def _stacks_of_lowering(job: Job) -> Stacks:
    """What a case imports by now is part of its first call. A script's imports are not."""
    return Stacks(with_imports=not job.subject.runs_whole)


def _cprofile(work: Callable[[], object]) -> Values:
    (profile := cProfile.Profile()).runcall(work)
    profile.create_stats()
    return {"statistics": base64.b64encode(marshal.dumps(profile.stats)).decode()}


def _repeat(call: Repeatable, seconds: float, most: int = sys.maxsize) -> tuple[int, float]:
    count, start = 0, time.perf_counter()
    while not count or (time.perf_counter() - start < seconds and count < most):
        call.restock()
        call.call()
        count += 1
    return count, time.perf_counter() - start


@contextlib.contextmanager
def _without_collection(job: Job) -> Iterator[None]:
    """A collection would count for whichever function it meets. A script may need its memory."""
    if not job.subject.runs_whole:
        gc.disable()
    yield
    gc.enable()
