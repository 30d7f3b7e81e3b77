"""The tasks on a case, which define its metrics. Each expects that nothing has compiled yet."""

import base64
import gc
import hashlib
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxwatch.probe.measuring import origins, settings, stages
from jaxwatch.probe.measuring.instruments import hlo, hooks, memory, outputs, repeats
from jaxwatch.probe.measuring.instruments.own_code import OwnCode
from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.instruments.timing import Pause, warm_call_time
from jaxwatch.probe.measuring.instruments.watcher import Watcher
from jaxwatch.probe.measuring.loading import exported
from jaxwatch.probe.measuring.loading.code import load
from jaxwatch.probe.measuring.loading.program import ARRAY, PreparedCase, is_jitted
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job

_SHORT_CALL_SECONDS = 1.0


def lowered(job: Job, pause: Pause) -> Values:
    program = PreparedCase(load(job).build())
    return _lower(program)[1] if program.case.jit else {}


def exact(job: Job, pause: Pause) -> Values:
    program = PreparedCase(load(job).build())
    answer: Values = {}
    phases = Phases(on_compiled=lambda: stages.begin("running", answer))
    lowering, answer = _lower(program) if program.case.jit else (None, {})
    stages.begin("compiling" if lowering else "running", answer)
    start, result = time.perf_counter(), program.call()
    seconds = time.perf_counter() - start - sum(end - began for _, began, end in phases.spans())
    answer["compilations"] = phases.compilations()
    if not answer["compilations"]:
        hooks.require_events(phases)
    program.check(result)
    answer["is_eager"] = not program.case.jit
    answer["result"] = outputs.digest(result)
    if lowering:
        compiled = lowering.compile()
        answer["hlo_text"] = hlo.without_locations(compiled.as_text())
        answer["hlo_chars"] = len(answer["hlo_text"])
        answer["hlo_chars without names"] = len(hlo.without_names(answer["hlo_text"]))
        sizes = compiled.memory_analysis()
        # Up to 0.4.28 every size reads 0, even the output's.
        if sizes and sizes.output_size_in_bytes + sizes.argument_size_in_bytes:
            answer["temp_bytes"] = sizes.temp_size_in_bytes
    if job.subject.own_file and answer["result"] and _can_call_again(program, seconds):
        again = outputs.digest(program.call())
        answer["result"] += "" if again == answer["result"] else str(again)
    return answer


def values(job: Job, pause: Pause) -> Values:
    program = PreparedCase(load(job).build())
    answer = {"inputs": outputs.encode(program.args), "tolerance": program.case.tolerance}
    answer["result"] = outputs.encode(program.call())
    if job.subject.own_file and _can_call_again(program):
        later = outputs.encode(program.call())
        answer["second_result"] = [] if later == answer["result"] else later
    return answer


def values_without_jit(job: Job, pause: Pause) -> Values:
    program = PreparedCase(load(job).build())
    with jax.disable_jit():
        return {"result": outputs.encode(program.call())}


def own_lines(job: Job, pause: Pause) -> Values:
    code = load(job)
    with (own := OwnCode(job.libraries)).following():
        program = PreparedCase(code.build())
        program.fn.lower(*program.args) if program.case.jit else program.call()
    return own.answer()


def lowering_digest(job: Job, pause: Pause) -> Values:
    """Give a digest that is the same in two processes where one persistent cache serves both."""
    program = PreparedCase(load(job).build())
    if program.case.jit:
        return {"lowering_digest": _lower(program)[1]["lowering_digest"]}
    watcher = Watcher((), Path(), is_timed=True)
    program.call()
    return {"lowering_digest": watcher.lowering_digest()}


def repeated(job: Job, pause: Pause) -> Values:
    program = load(job).prepared
    program.call()
    answer: Values = {"recompilations": repeats.recompilations(program)}
    growth = repeats.growth_for_each_call(program)
    return answer | ({} if growth is None else {"memory_growth": growth})


def first_call(job: Job, pause: Pause) -> Values:
    return _time_first_call(PreparedCase(load(job).build()), pause)


def first_lowering(job: Job, pause: Pause) -> Values:
    program = PreparedCase(load(job).build())
    phases = Phases(is_timed=True)
    pause()
    program.fn.lower(*program.args)
    pause()
    return phases.times()


def warm_call(job: Job, pause: Pause) -> Values:
    program = load(job).prepared
    program.check(program.call())
    return {"run_time": warm_call_time(program, pause)}


def timings(job: Job, pause: Pause) -> Values:
    program = load(job).prepared
    return _time_first_call(program, pause) | {"run_time": warm_call_time(program, pause)}


def export(job: Job, pause: Pause) -> Values:
    return {
        "artifact": base64.b64encode(exported.serialize(PreparedCase(load(job).build()))).decode()
    }


def peak_memory(job: Job, pause: Pause) -> Values:
    """Measure growth over a process that has paged in JAX's compiler on a tiny loop."""
    code = load(job)
    jax.block_until_ready(jax.lax.scan(lambda c, x: (c + x, c), np.float32(0), np.ones(3, "f")))
    memory.forget_peak()
    baseline = memory.resident_bytes()
    program = PreparedCase(code.build())
    result = program.call()
    readings = {"peak_rss_bytes": memory.peak_bytes(), **program.case.rss_marks}
    program.check(result)
    return {name: value - baseline for name, value in readings.items()} | memory.device_peak()


def _can_call_again(program: PreparedCase, seconds: float = 0.0) -> bool:
    """A second call takes JAX's fast path and its caches, which may be at fault by themselves."""
    inputs = jax.tree_util.tree_leaves(program.args)
    return seconds < _SHORT_CALL_SECONDS and not any(
        isinstance(each, ARRAY) and each.is_deleted() for each in inputs
    )


def _time_first_call(program: PreparedCase, pause: Pause) -> Values:
    gc.collect()  # Or the call might pay for one that the imports have made due.
    phases = Phases(is_timed=True)
    pause()
    start = time.perf_counter()
    result = program.call()
    answer = {"first_call_time": time.perf_counter() - start, **phases.times()}
    pause()
    if program.case.jit and not phases.compilations():
        hooks.require_events(phases)
        raise RuntimeError("the first call compiled nothing")
    program.check(result)
    return answer


def _lower(program: PreparedCase) -> tuple[Any, Values]:
    calls = 0

    def count(frame: Any, event: str, arg: Any) -> None:
        nonlocal calls
        calls += event == "call"

    stages.begin("tracing and lowering")
    sys.setprofile(count)
    try:
        lowering = program.fn.lower(*program.args)
    finally:
        sys.setprofile(None)
    lowering = getattr(lowering, "lowered", lowering)  # Out of a library's wrapper.
    text = hlo.without_addresses(lowering.as_text())
    answer: Values = {"stablehlo_chars": len(text), "python_calls": calls}
    answer["stablehlo_chars without names"] = len(hlo.without_names(text))
    # What is jitted already may have options for the compiler of its own.
    if not (is_jitted(program.case.fn) or _library_runs_in_each_call(program, lowering)):
        answer["settings_digest"] = settings.digest(settings.options(jax.config))
    answer["lowering_digest"] = hashlib.sha256(text.encode()).hexdigest()
    constants = _closed_over(lowering, text)
    if not (program.case.drive or hlo.talks_to_host(text) or constants is None):
        # Only then do the text, the constants and the inputs say everything that a call does.
        answer["program_digest"] = answer["lowering_digest"] + (outputs.digest(constants) or "")
        answer["inputs_digest"] = outputs.digest(program.args) or "none"
    return lowering, answer


def _closed_over(lowering: Any, text: str) -> list[Any] | None:
    """The arrays that JAX keeps out of the text. None if some cannot be read, as a ref cannot."""
    computation = getattr(lowering, "_lowering", None)
    constants = list(getattr(computation, "const_args", None) or ())
    main = next((line for line in text.splitlines() if "@main(" in line), "")
    passed = getattr(computation, "compile_args", {}).get("kept_var_idx")
    has_more = passed is not None and main.count("%arg") > len(passed)
    return None if has_more or main.count("jax.const") > len(constants) else constants


def _library_runs_in_each_call(program: PreparedCase, lowering: Any) -> bool:
    """As it does to flatten its own types, whatever the program is."""

    def pass_through() -> None:
        jax.tree_util.tree_leaves(program.args)
        lowering.out_tree.unflatten([np.float32(0)] * lowering.out_tree.num_leaves)

    try:
        return bool(origins.LIBRARY_PATHS) and origins.runs_library(pass_through)
    except Exception:  # It checked the stand-in values, so it ran.
        return True
