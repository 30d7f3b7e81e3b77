"""Where a first call's time went, from JAX's own monitoring events."""

import gc
import importlib
import time
from collections.abc import Callable, Iterator
from typing import Any

_COMPILED = "/jax/core/compile/backend_compile_duration"
_PHASES = {
    "/jax/core/compile/jaxpr_trace_duration": "trace_time",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower_time",
    _COMPILED: "compile_time",
}
_CACHE_HIT = "/jax/compilation_cache/cache_hits"
_OLDEST_GENERATION = 2


class Phases:
    """Listens from its creation to the end of the process."""

    def __init__(
        self, on_compiled: Callable[[], None] = lambda: None, is_timed: bool = False
    ) -> None:
        self._on_compiled = on_compiled
        self._spans: list[tuple[str, float, float]] = []  # Phase, end, duration.
        self._cache_hits = 0
        self._collections: dict[str, list[float]] = {"start": [], "stop": []}
        if is_timed:  # Otherwise the callback would count among Python's calls.
            gc.callbacks.append(self._on_collection)
        try:
            monitoring = importlib.import_module("jax.monitoring")
            monitoring.register_event_duration_secs_listener(self._on_duration)
        except (ImportError, AttributeError):
            self._time_the_compiler()
        else:
            monitoring.register_event_listener(self._on_event)

    def compilations(self) -> int:
        return sum(phase == "compile_time" for phase, _, _ in self._spans)

    def times(self) -> dict[str, float]:
        """Seconds in each phase that took place."""
        if self._cache_hits:
            raise RuntimeError("a persistent compilation cache answered, so nothing was compiled")
        totals: dict[str, float] = {}
        for phase, start, end in self.spans():
            own = end - start - self._collecting_between(start, end)
            totals[phase] = totals.get(phase, 0.0) + own
        return totals

    def spans(self) -> Iterator[tuple[str, float, float]]:
        """Phase, start and end, the latest first. A nested span counts only as its outer one."""
        outer_start = float("inf")
        for phase, end, duration in reversed(self._spans):
            if end - duration / 2 < outer_start:
                outer_start = end - duration
                yield phase, outer_start, end

    def _collecting_between(self, first: float, last: float) -> float:
        """A full collection walks all that was imported, and the phase that it meets is chance."""
        pauses = zip(*self._collections.values(), strict=False)
        return sum(stop - start for start, stop in pauses if first <= start and stop <= last)

    def _on_collection(self, moment: str, details: dict[str, int]) -> None:
        if details["generation"] == _OLDEST_GENERATION:
            self._collections[moment].append(time.perf_counter())

    def _time_the_compiler(self) -> None:
        """A JAX from before 2023 has no events, and so gives no other phase."""
        dispatch: Any = importlib.import_module("jax._src.dispatch")
        backend_compile = dispatch.backend_compile

        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            executable = backend_compile(*arguments, **options)
            self._on_duration(_COMPILED, time.perf_counter() - start)
            return executable

        dispatch.backend_compile = timed

    def _on_duration(self, event: str, duration_secs: float, **_: Any) -> None:
        if event in _PHASES:
            self._spans.append((_PHASES[event], time.perf_counter(), duration_secs))
        if _PHASES.get(event) == "compile_time":
            self._on_compiled()

    def _on_event(self, event: str, **_: Any) -> None:
        self._cache_hits += event == _CACHE_HIT
