"""The definition of every metric. Each task expects a process in which nothing has compiled yet.

A metric that this JAX cannot give is left out of the answer, never 0. A task pauses before
and after whatever it times, so that the other side of a comparison can take its turn.
"""

import base64
import gc
import hashlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxwatch.probe import exported, hlo, memory, origins, outputs, repeats, settings, stages
from jaxwatch.probe.case import Case
from jaxwatch.probe.own_code import OwnCode
from jaxwatch.probe.phases import Phases
from jaxwatch.probe.program import Program, is_jitted
from jaxwatch.probe.timing import Pause, warm_call_time
from jaxwatch.probe.watcher import Watcher

Build = Callable[[], Case]
Answer = dict[str, Any]


def lowered(build: Build, pause: Pause) -> Answer:
    """The exact metrics that need no compilation."""
    program = Program(build())
    return _lower(program)[1] if program.case.jit else {}


def exact(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    answer: Answer = {}
    phases = Phases(on_compiled=lambda: stages.begin("running", answer))
    lowering, answer = _lower(program) if program.case.jit else (None, {})
    stages.begin("compiling" if lowering else "running", answer)
    result = program.call()
    answer["compilations"] = phases.compilations()
    program.check(result)
    answer["is_eager"] = not program.case.jit
    answer["result"], answer["is_checked"] = outputs.digest(result), bool(program.case.expected)
    if lowering:
        compiled = lowering.compile()
        answer["hlo_text"] = hlo.without_locations(compiled.as_text())
        answer["hlo_chars"] = len(answer["hlo_text"])
        answer["hlo_chars without names"] = len(hlo.without_names(answer["hlo_text"]))
        sizes = compiled.memory_analysis()
        # Up to 0.4.28 every size reads 0, even the output's.
        if sizes and sizes.output_size_in_bytes + sizes.argument_size_in_bytes:
            answer["temp_bytes"] = sizes.temp_size_in_bytes
    return answer


def values(build: Build, pause: Pause) -> Answer:
    """The inputs and the result themselves."""
    program = Program(build())
    answer = {"inputs": outputs.encode(program.args), "tolerance": program.case.tolerance}
    return answer | {"result": outputs.encode(program.call())}


def values_without_jit(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    with jax.disable_jit():
        return {"result": outputs.encode(program.call())}


def own_lines(build: Build, pause: Pause) -> Answer:
    """The lines that the workload runs in its own code, which is all but JAX's and libraries'."""
    with (own := OwnCode()).following():
        program = Program(build())
        program.fn.lower(*program.args) if program.case.jit else program.call()
    return own.answer()


def lowering_digest(build: Build, pause: Pause) -> Answer:
    """The same in two processes where a persistent compilation cache can serve both."""
    program = Program(build())
    if program.case.jit:
        return {"lowering_digest": _lower(program)[1]["lowering_digest"]}
    watcher = Watcher((), Path(), is_timed=True)
    program.call()
    return {"lowering_digest": watcher.lowering_digest()}


def repeated(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    program.keep_spare_inputs()
    program.call()
    answer: Answer = {"recompilations": repeats.recompilations(program)}
    growth = repeats.growth_for_each_call(program)
    return answer | ({} if growth is None else {"memory_growth": growth})


def first_call(build: Build, pause: Pause) -> Answer:
    return _time_first_call(Program(build()), pause)


def first_lowering(build: Build, pause: Pause) -> Answer:
    """The first call's first two phases, without paying for the rest."""
    program = Program(build())
    phases = Phases(is_timed=True)
    pause()
    program.fn.lower(*program.args)
    pause()
    return phases.times()


def warm_call(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    program.keep_spare_inputs()
    program.check(program.call())
    return {"run_time": warm_call_time(program, pause)}


def timings(build: Build, pause: Pause) -> Answer:
    """The first call and the warm ones, for the price of one compilation."""
    program = Program(build())
    program.keep_spare_inputs()
    return _time_first_call(program, pause) | {"run_time": warm_call_time(program, pause)}


def export(build: Build, pause: Pause) -> Answer:
    return {"artifact": base64.b64encode(exported.serialize(Program(build()))).decode()}


def peak_memory(build: Build, pause: Pause) -> Answer:
    """Growth over a process that has imported JAX, and paged in its compiler on a tiny loop."""
    jax.block_until_ready(jax.lax.scan(lambda c, x: (c + x, c), np.float32(0), np.ones(3, "f")))
    memory.forget_peak()
    baseline = memory.resident_bytes()
    program = Program(build())
    result = program.call()
    readings = {"peak_rss_bytes": memory.peak_bytes(), **program.case.rss_marks}
    program.check(result)
    return {name: value - baseline for name, value in readings.items()} | memory.device_peak()


def _time_first_call(program: Program, pause: Pause) -> Answer:
    gc.collect()  # Or the call might pay for one that the imports have made due.
    phases = Phases(is_timed=True)
    pause()
    start = time.perf_counter()
    result = program.call()
    answer = {"first_call_time": time.perf_counter() - start, **phases.times()}
    pause()
    if program.case.jit and not phases.compilations():
        raise RuntimeError("the first call compiled nothing")
    program.check(result)
    return answer


def _lower(program: Program) -> tuple[Any, Answer]:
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
    answer: Answer = {"stablehlo_chars": len(text), "python_calls": calls}
    answer["stablehlo_chars without names"] = len(hlo.without_names(text))
    # What is jitted already may have options for the compiler of its own.
    if not (is_jitted(program.case.fn) or _library_runs_in_each_call(program, lowering)):
        answer["settings_digest"] = settings.digest(settings.options(jax.config))
    answer["lowering_digest"] = hashlib.sha256(text.encode()).hexdigest()
    if not (program.case.drive or hlo.talks_to_host(text)):
        # Only then does the text say everything that a call does.
        answer["program_digest"] = answer["lowering_digest"]
    return lowering, answer


def _library_runs_in_each_call(program: Program, lowering: Any) -> bool:
    """As it does to flatten its own types, whatever the program is."""

    def pass_through() -> None:
        jax.tree_util.tree_leaves(program.args)
        lowering.out_tree.unflatten([np.float32(0)] * lowering.out_tree.num_leaves)

    try:
        return bool(origins.LIBRARY_PATHS) and origins.runs_library(pass_through)
    except Exception:  # It checked the stand-in values, so it ran.
        return True
