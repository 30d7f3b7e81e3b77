"""Base classes that give a family its benchmarks. A family adds `params` and `case`."""

import abc
from collections.abc import Callable, Sequence

from jaxwatch.probe.bridge import peak, sampled, tracked, warm_call
from jaxwatch.probe.case import Case


class Family(abc.ABC):
    params: Sequence[Sequence[str | int]] = ()
    param_names: Sequence[str] = ()
    timeout = 120.0

    @property
    @abc.abstractmethod
    def case(self) -> Callable[..., Case]:
        """Builds the case for one combination of `params`."""


class Compilations(Family):
    track_compilations = tracked("exact", "compilations", "compilations")


class Exact(Compilations):
    track_hlo_chars = tracked("exact", "hlo_chars", "characters")
    track_stablehlo_chars = tracked("exact", "stablehlo_chars", "characters")
    track_temp_bytes = tracked("exact", "temp_bytes", "bytes")
    track_python_calls = tracked("exact", "python_calls", "calls")


class LoweredSize(Family):
    """For programs too large to compile."""

    track_stablehlo_chars = tracked("lowered", "stablehlo_chars", "characters")
    track_python_calls = tracked("lowered", "python_calls", "calls")


class LoweringTime(Family):
    track_trace_time = sampled("first_lowering", "trace_time")
    track_lower_time = sampled("first_lowering", "lower_time")


class FirstCall(Family):
    track_first_call_time = sampled("first_call", "first_call_time")
    track_trace_time = sampled("first_call", "trace_time")
    track_lower_time = sampled("first_call", "lower_time")
    track_compile_time = sampled("first_call", "compile_time")


class PeakMemory(Family):
    peakmem_first_call = peak("peak_memory", "peak_rss_bytes")
    track_peak_device_bytes = tracked("peak_memory", "peak_device_bytes", "bytes")


class RunTime(Family):
    time_run: Callable[..., None]
    repeat = (5, 200, 0.15)  # At least 5 calls, and at most 200 or 0.15 s of them.
    warmup_time = 0.03
    rounds = 1

    def __init_subclass__(cls) -> None:
        cls.time_run = warm_call(cls)
