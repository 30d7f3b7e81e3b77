"""One cheap look at each program of a batch. It says where to measure, and proves nothing."""

import contextlib
import gc
import itertools
import math
import signal
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxwatch.probe.batch import Batch
from jaxwatch.probe.case import Case
from jaxwatch.probe.measuring import stages
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.measuring.loading.program import PreparedCase
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job

_CALL_SECONDS, _FEWEST_CALLS, _LONG_CALL_SECONDS = 0.002, 2, 0.01
_MOST_SECONDS_OF_CALLS = 0.15  # Of one program. A long call needs few turns to even out the noise.
_SAMPLED_VALUES, _STRETCHES = 1024, 64
# These primitives only hold others, under names that change from release to release.
_WRAPPERS = ("pjit", "jit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call")


def screen(job: Job, pause: Pause) -> Values:
    """Compile all programs, beside the other side, and then time each in turns with it."""
    batch = job.subject
    assert isinstance(batch, Batch)
    usual_x64 = _is_x64()
    _warm_up()
    gc.freeze()  # Or some program's compile time would hold a walk over all of JAX.
    looks: list[Values] = [{} for _ in batch.texts]
    compiled: dict[int, tuple[PreparedCase, bool]] = {}
    for index, text in enumerate(batch.texts):
        jax.config.update("jax_enable_x64", usual_x64)
        with _turn_of(index, batch, looks[index]):
            compiled[index] = _compile_and_call(text, looks[index]), _is_x64()
    spent = [0.0] * len(looks)
    pause()
    # A program's turns are spread over time, so that one burst of noise cannot spoil them all.
    for _, (index, look) in itertools.product(range(batch.turns), enumerate(looks)):
        start, times = time.process_time(), []
        if "failure" not in look and spent[index] < _MOST_SECONDS_OF_CALLS:
            program, is_x64 = compiled[index]
            jax.config.update("jax_enable_x64", is_x64)
            with _turn_of(index, batch, look):
                start, times = time.process_time(), _call_times(program)
        spent[index] += sum(times)
        pause()
        if times and jax.default_backend() == "cpu":
            # On a busy machine a call waits for a core, which its processor time leaves out.
            # That is read after the pause, when XLA's threads have been accounted for.
            times.append((time.process_time() - start) / len(times))
        if times:
            look["run_time"] = min(*times, look.get("run_time", math.inf))
    return {"looks": looks}


@contextlib.contextmanager
def _turn_of(index: int, batch: Batch, look: Values) -> Iterator[None]:
    """Keep an exception to one program, and name that program if it ends the process."""
    stages.begin("screening", {"reached": index})
    signal.setitimer(signal.ITIMER_REAL, batch.seconds_each)  # Its signal ends even a stuck XLA.
    try:
        yield
    except Exception as error:
        look["failure"] = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _warm_up() -> None:
    """Pay for the compiler's start here, and not in the first program."""

    def loop(xs: Any) -> Any:
        return jax.lax.scan(lambda c, x: (jax.numpy.tanh(c + x.sum()), c), xs[0], xs)

    jax.block_until_ready(jax.jit(loop)(np.ones((3, 4), "float32")))


def _compile_and_call(text: str, look: Values) -> PreparedCase:
    names: dict[str, Any] = {"__name__": "jaxwatch_case"}
    exec(text, names)
    fn, args = names["build"]()
    program = PreparedCase(Case(fn, args, donate=names.get("DONATE", ())))
    program.keep_spare_inputs()
    lowered = program.fn.lower(*program.args)
    start = time.process_time()  # Not the clock, since the other side compiles at the same time.
    executable = lowered.compile()
    look["compile_time"] = time.process_time() - start
    sizes = executable.memory_analysis()
    # Up to 0.4.28 every size reads 0, even the output's.
    if sizes and sizes.output_size_in_bytes + sizes.argument_size_in_bytes:
        look["temp_bytes"] = sizes.temp_size_in_bytes
    look["primitives"] = sorted(set(primitives_in(jax.make_jaxpr(program.fn)(*program.args))))
    result = np.asarray(program.call())
    look["result"] = _outline(result)
    is_inexact = jax.numpy.issubdtype(result.dtype, jax.numpy.inexact)
    look["epsilon"] = float(jax.numpy.finfo(result.dtype).eps) if is_inexact else 0.0
    return program


def _call_times(program: PreparedCase) -> list[float]:
    times: list[float] = []
    while sum(times) < (_CALL_SECONDS if len(times) >= _FEWEST_CALLS else _LONG_CALL_SECONDS):
        program.restock()
        start = time.perf_counter()
        program.call()
        times.append(time.perf_counter() - start)
    return times


def _outline(result: np.ndarray) -> list[float]:
    """Evenly spaced values of a result, and the mean size of each stretch, which misses none."""
    flat = result.ravel()
    flat = flat.view(flat.real.dtype) if np.iscomplexobj(flat) else flat
    places = np.linspace(0, flat.size - 1, min(flat.size, _SAMPLED_VALUES)).astype(int)
    stretches = np.array_split(flat, min(flat.size, _STRETCHES))
    with np.errstate(all="ignore"):
        sizes = [float(np.abs(each.astype(np.float64)).mean()) for each in stretches]
    return [*flat[places].astype(np.float64).tolist(), *sizes]


def primitives_in(holder: Any) -> Iterator[str]:
    """Yield the names of all primitives in a jaxpr, or in a parameter that may hold some."""
    for each in holder if isinstance(holder, list | tuple) else ():
        yield from primitives_in(each)
    for equation in getattr(getattr(holder, "jaxpr", holder), "eqns", ()):
        if equation.primitive.name not in _WRAPPERS:
            yield equation.primitive.name
        yield from primitives_in(list(equation.params.values()))


def _is_x64() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.float64) == np.float64)
