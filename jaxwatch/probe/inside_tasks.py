"""Tasks that look inside a case or a script. They give no metric. Importing this imports no JAX."""

import base64
import contextlib
import cProfile
import gc
import importlib
import marshal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from jaxwatch.probe.case import Case, Unsupported
from jaxwatch.probe.loops import Loops
from jaxwatch.probe.reference import TRACE_FILE, CaseRef
from jaxwatch.probe.sampler import Stacks
from jaxwatch.probe.script_tasks import Run, after_jax
from jaxwatch.probe.xla_trace import Traces

Answer = dict[str, Any]

_SAMPLED_SECONDS, _TRACED_SECONDS, _MOST_TRACED_CALLS = 0.3, 0.02, 50
_MOST_TRACED_PROGRAMS = 40  # Each trace takes a moment to start and to read.


class Subject:
    """A script, or a case that is ready for its first call."""

    def __init__(self, case: CaseRef, build: Callable[[], Case] | None) -> None:
        self.case = case
        self.program: Any = after_jax("program").Program(build()) if build else None
        if self.program:
            self.program.keep_spare_inputs()

    def lower(self) -> Any:
        """A script and an eager case do that only as they run. Gives a script's phases."""
        if not self.program:
            (run := Run(self.case, Loops(), is_timed=True)).to_its_end()
            return run.phases
        if self.program.case.jit:
            self.program.fn.lower(*self.program.args)
        else:
            self.program.call()
        return None

    def watched(self, **options: Any) -> Any:
        """The watcher of its first run, which ends once the wanted programs have been reached."""
        options["stops_early"] = bool(self.case.programs)
        if not self.program:
            return Run(self.case, Loops(), **options).until_seen_enough()
        module = after_jax("watcher")
        watcher = module.Watcher(self.case.programs, Path(self.case.saved_in), **options)
        with contextlib.suppress(module.SeenEnough):
            self.program.call()
        return watcher

    def wanted_call(self, watcher: Any) -> Any:
        """The wanted program's bare executable, or else the case's own call."""
        for each in watcher.programs:
            if each.inputs:
                call = after_jax("executables").BareCall
                return call(each.executable, each.inputs, each.with_tokens)
        if self.case.programs or not self.program:
            raise Unsupported("its program cannot be called by itself")
        return self.program


def python_of_import() -> Answer:
    stacks, start = Stacks(with_imports=True), time.perf_counter()
    with stacks.sampling():
        importlib.import_module("jax")
    return stacks.answer() | {"total": time.perf_counter() - start}


def python_of_lowering(subject: Subject) -> Answer:
    """Tracing and lowering together, and under `phases` each by itself."""
    stacks = _stacks_of_lowering(subject)
    phases: Any = after_jax("phases").Phases() if subject.program else None
    with _without_collection(subject), stacks.sampling():
        phases = subject.lower() or phases
    spans = defaultdict(list)
    for phase, start, end in phases.spans():
        spans[phase].append((start, end))
    apart = {phase: stacks.answer_within(own) for phase, own in spans.items()}
    return stacks.answer() | {"phases": apart}


def calls_of_lowering(subject: Subject) -> Answer:
    with (stacks := _stacks_of_lowering(subject)).counting():
        subject.lower()
    return stacks.answer()


def _stacks_of_lowering(subject: Subject) -> Stacks:
    """What a case imports by now is part of its first call. A script's imports are not."""
    return Stacks(with_imports=not subject.case.is_script)


def python_of_calls(subject: Subject) -> Answer:
    call, stacks = subject.wanted_call(subject.watched(is_timed=True)), Stacks()
    _repeat(call, 0)
    with _without_collection(subject), stacks.sampling():
        count, seconds = _repeat(call, _SAMPLED_SECONDS)
    return stacks.answer(count) | {"total": seconds / count}


def compiler_stages(subject: Subject) -> Answer:
    traces, traced = Traces(Path(subject.case.saved_in, TRACE_FILE)), list[str]()

    def around(name: str) -> contextlib.AbstractContextManager[None]:
        wanted = subject.case.programs
        if name in wanted or not (wanted or len(traced) == _MOST_TRACED_PROGRAMS):
            traced.append(name)
            return traces.tracing()
        return contextlib.nullcontext()

    is_whole = len(subject.watched(around_compiling=around).programs) == len(traced)
    total = {"total": traces.seconds} if is_whole or subject.case.programs else {}
    return {"stacks": traces.stages(), **total}


def kernels(subject: Subject) -> Answer:
    watcher = subject.watched()
    call, traces = subject.wanted_call(watcher), Traces(Path(subject.case.saved_in, TRACE_FILE))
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


def program_values(subject: Subject) -> Answer:
    """The nearest that a script has to a result."""
    result = subject.wanted_call(subject.watched()).call()  # First: a script imports JAX itself.
    return {"result": after_jax("outputs").encode(result)}


def program_text(subject: Subject) -> Answer:
    programs = subject.watched().programs
    wanted = [each for each in programs if each.name in subject.case.programs] or programs
    return {"text": max((each.text for each in wanted), key=len, default="")}


def local_arrays(subject: Subject) -> Answer:
    """The type of each array in the variables of the file's own functions."""
    found = []

    def note(frame: FrameType, event: str, arg: Any) -> None:
        if event == "return" and frame.f_code.co_filename == subject.case.path:
            for name, value in frame.f_locals.items():
                if isinstance(getattr(value, "shape", None), tuple) and hasattr(value, "dtype"):
                    found.append((frame.f_code.co_name, name, value.shape, str(value.dtype)))

    sys.setprofile(note)
    try:
        subject.lower()
    finally:
        sys.setprofile(None)
    return {"arrays": list(dict.fromkeys(found))}


def statistics_of_lowering(subject: Subject) -> Answer:
    return _statistics(subject.lower)


def statistics_of_first_call(subject: Subject) -> Answer:
    return _statistics(subject.program.call)


def statistics_of_calls(subject: Subject) -> Answer:
    subject.program.call()
    return _statistics(lambda: _repeat(subject.program, _SAMPLED_SECONDS))


def _statistics(work: Callable[[], object]) -> Answer:
    """In the form of cProfile's files."""
    (profile := cProfile.Profile()).runcall(work)
    profile.create_stats()
    return {"statistics": base64.b64encode(marshal.dumps(profile.stats)).decode()}


def _repeat(call: Any, seconds: float, most: int = sys.maxsize) -> tuple[int, float]:
    count, start = 0, time.perf_counter()
    while not count or (time.perf_counter() - start < seconds and count < most):
        call.restock()
        call.call()
        count += 1
    return count, time.perf_counter() - start


@contextlib.contextmanager
def _without_collection(subject: Subject) -> Iterator[None]:
    """A collection would count for whichever function it meets. A script may need its memory."""
    if subject.program:
        gc.disable()
    yield
    gc.enable()
