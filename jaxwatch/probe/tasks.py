"""The definition of every metric. Each task expects a process in which nothing has compiled yet.

A metric that this JAX cannot give is left out of the answer, never 0. A task pauses before
and after whatever it times, so that the other side of a comparison can take its turn.
"""

import base64
import hashlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxwatch.probe import digest, exported, hlo, memory
from jaxwatch.probe.case import Case
from jaxwatch.probe.phases import Phases
from jaxwatch.probe.program import Program

Build = Callable[[], Case]
Pause = Callable[[], None]
Answer = dict[str, Any]

WARM_UP_SECONDS = 0.02
RUN_SECONDS = 0.05
TURN_SECONDS = 0.003
MIN_TURNS, MAX_TURNS = 3, 16


def lowered(build: Build, pause: Pause) -> Answer:
    """The exact metrics that need no compilation."""
    program = Program(build())
    return _lower(program)[1] if program.case.jit else {}


def exact(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    inputs = digest.summarise(program.args)
    phases = Phases()
    lowering, answer = _lower(program) if program.case.jit else (None, {})
    result = program.call()
    answer["compilations"] = phases.compilations()
    program.check(result)
    answer["inputs"], answer["result"] = inputs, digest.summarise(result)
    if lowering:
        compiled = lowering.compile()
        answer["hlo_text"] = hlo.without_locations(compiled.as_text())
        answer["hlo_chars"] = len(answer["hlo_text"])
        sizes = compiled.memory_analysis()
        # Up to 0.4.28 every size reads 0, even the output's.
        if sizes and sizes.output_size_in_bytes + sizes.argument_size_in_bytes:
            answer["temp_bytes"] = sizes.temp_size_in_bytes
    return answer


def first_call(build: Build, pause: Pause) -> Answer:
    return _time_first_call(Program(build()), pause)


def first_lowering(build: Build, pause: Pause) -> Answer:
    """The first call's first two phases, without paying for the rest."""
    program = Program(build())
    phases = Phases()
    pause()
    program.fn.lower(*program.args)
    pause()
    return phases.times()


def warm_call(build: Build, pause: Pause) -> Answer:
    program = Program(build())
    program.keep_spare_inputs()
    program.check(program.call())
    return _time_warm_calls(program, pause)


def timings(build: Build, pause: Pause) -> Answer:
    """The first call and the warm ones, for the price of one compilation."""
    program = Program(build())
    program.keep_spare_inputs()
    return _time_first_call(program, pause) | _time_warm_calls(program, pause)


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
    answer = {name: value - baseline for name, value in readings.items()}
    if device_peak := (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use"):
        answer["peak_device_bytes"] = device_peak
    return answer


def _time_first_call(program: Program, pause: Pause) -> Answer:
    phases = Phases()
    pause()
    start = time.perf_counter()
    result = program.call()
    answer = {"first_call_time": time.perf_counter() - start, **phases.times()}
    pause()
    if program.case.jit and not phases.compilations():
        raise RuntimeError("the first call compiled nothing")
    program.check(result)
    return answer


def _time_warm_calls(program: Program, pause: Pause) -> Answer:
    is_slow = min(_call_times(program, WARM_UP_SECONDS)) > RUN_SECONDS
    medians = []
    for _ in range(1 if is_slow else MAX_TURNS):
        pause()
        medians.append(statistics.median(_call_times(program, TURN_SECONDS)))
        if len(medians) >= MIN_TURNS and sum(medians) > RUN_SECONDS:
            break
    pause()
    # A mean over turns: a median would jump between a shared core's two speeds.
    return {"run_time": statistics.geometric_mean(medians)}


def _lower(program: Program) -> tuple[Any, Answer]:
    calls = 0

    def count(frame: Any, event: str, arg: Any) -> None:
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        lowering = program.fn.lower(*program.args)
    finally:
        sys.setprofile(None)
    text = hlo.without_addresses(lowering.as_text())
    answer: Answer = {"stablehlo_chars": len(text), "python_calls": calls}
    if not (program.case.drive or hlo.talks_to_host(text)):
        # Only then does the text say everything that a call does.
        answer["program_digest"] = hashlib.sha256(text.encode()).hexdigest()
    return lowering, answer


def _call_times(program: Program, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        program.restock()
        start = time.perf_counter()
        program.call()
        times.append(time.perf_counter() - start)
    return times
