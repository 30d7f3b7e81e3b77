"""The table of metrics. A new one is a row here, and a value in the answer of its probe task."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

from jaxwatch.probe.tasks import Task


@dataclass(frozen=True)
class Threshold:
    """How large a change must be to count, in either direction."""

    ratio: float
    difference: float = 0.0

    def is_met(self, before: float, after: float) -> bool:
        low, high = sorted((before, after))
        is_large = high >= low * self.ratio or math.isclose(high, low * self.ratio)
        return high > low and is_large and high - low >= self.difference


# For a branch against its base on one jaxlib, and for two releases. docs/method.md has the reasons.
_TEXT = (Threshold(1.02), Threshold(1.5))
_COUNT = (Threshold(1.0), Threshold(1.5))
_BUFFERS = (Threshold(1.02, 4_000), Threshold(1.10, 64_000))
_WARM = (Threshold(1.10), Threshold(1.25))
_COLD = (Threshold(1.10), Threshold(1.25, 0.005))
_MEMORY = (Threshold(1.10, 2_000_000), Threshold(1.25, 4_000_000))
_IMPORT = (Threshold(1.10, 0.05), Threshold(1.5, 0.2))
_GROWTH = (Threshold(2.0, 200), Threshold(2.0, 200))


@dataclass(frozen=True, eq=False)
class Metric:
    """Something that can be measured of a workload. Lower is better.

    A definition is that for a case. A script's peak memory is that of its whole process, and its
    recompilations are the programs that it compiles a second time.
    """

    name: str
    title: str
    definition: str
    unit: str
    task: Task | None  # Case files get each metric that has one.
    noise: Literal["exact", "timed", "memory"]
    thresholds: tuple[Threshold, Threshold]
    phase: str | None = None
    place: int = 99  # On the site.
    is_before_xla: bool = False  # Settled before XLA starts, so no exported program shows it.
    repeats_within: float = 0.0  # For an exact metric that does not repeat to the digit.

    @property
    def is_exact(self) -> bool:
        """Whether one measurement decides. All others must be confirmed in pairs."""
        return self.noise == "exact"

    def threshold(self, same_jaxlib: bool, factor: float | None = None) -> Threshold:
        usual = self.thresholds[0 if same_jaxlib else 1]
        return usual if factor is None else Threshold(factor, usual.difference)


# fmt: off
METRICS = {metric.name: metric for metric in (
    Metric("compilations", "Compilations", "XLA compilations during the first call.",
           "compilations", Task.EXACT, "exact", _COUNT, "compile", place=12, is_before_xla=True),
    Metric("hlo_chars", "Compiled size",
           "Length of the compiled HLO text, without source locations.",
           "characters", Task.EXACT, "exact", _TEXT, "compile", place=6),
    Metric("stablehlo_chars", "Lowered size", "Length of the lowered StableHLO text.",
           "characters", Task.EXACT, "exact", _TEXT, "lower", place=7, is_before_xla=True),
    Metric("temp_bytes", "Temporary buffers", "The memory that XLA sets aside for one call.",
           "bytes", Task.EXACT, "exact", _BUFFERS, "run", place=8),
    Metric("python_calls", "Python calls", "Python function calls while tracing and lowering.",
           "calls", Task.EXACT, "exact", _TEXT, "trace and lower", place=13,
           is_before_xla=True, repeats_within=0.001),
    Metric("run_time", "Run time", "A warm call, waited for.",
           "seconds", Task.WARM_CALL, "timed", _WARM, "run", place=1),
    Metric("first_call_time", "First call",
           "The first call in a fresh process, without imports and the making of inputs.",
           "seconds", Task.FIRST_CALL, "timed", _COLD, place=2),
    Metric("trace_time", "Trace time", "The part of a first call that traces Python.",
           "seconds", Task.FIRST_CALL, "timed", _COLD, "trace", place=3, is_before_xla=True),
    Metric("lower_time", "Lowering time", "The part of a first call that lowers to StableHLO.",
           "seconds", Task.FIRST_CALL, "timed", _COLD, "lower", place=4, is_before_xla=True),
    Metric("compile_time", "Compile time", "The part of a first call that XLA compiles.",
           "seconds", Task.FIRST_CALL, "timed", _COLD, "compile", place=5),
    Metric("peak_rss_bytes", "Peak memory",
           "Growth of resident memory over a process that has imported JAX and run one tiny loop.",
           "bytes", Task.PEAK_MEMORY, "memory", _MEMORY, place=9),
    Metric("peak_device_bytes", "Peak device memory",
           "The most memory in use on the accelerator, also while XLA tunes its kernels.",
           "bytes", Task.PEAK_MEMORY, "memory", _MEMORY, place=10),
    Metric("rss_at_backward_bytes", "Memory at backward pass",
           "Growth of resident memory at the moment when a gradient's backward pass begins.",
           "bytes", None, "memory", _MEMORY, place=11),
    Metric("wall_time", "Whole run", "A script from its first line to its end.",
           "seconds", None, "timed", _COLD),
    Metric("calls", "Calls", "How often a script calls one of its programs.",
           "calls", None, "exact", (Threshold(1.1, 2), Threshold(1.25, 2))),
    Metric("import_time", "Import time", "`import jax` in a new interpreter.",
           "seconds", Task.IMPORT, "timed", _IMPORT, "import", is_before_xla=True),
    Metric("recompilations", "Recompilations", "XLA compilations during the next two calls.",
           "compilations", Task.REPEATED, "exact", _COUNT, "compile", is_before_xla=True),
    Metric("memory_growth", "Memory growth", "What each further call adds to resident memory.",
           "bytes", Task.REPEATED, "memory", _GROWTH),
    Metric("unstable_lowering", "Unstable lowering",
           "1 if the lowered text differs between processes, so that a persistent cache misses.",
           "", Task.STABILITY, "exact", _COUNT, "lower", is_before_xla=True),
)}
# Only a user's own tests have it, so it is no row of the table that the site shows.
TEST_TIME = Metric("test_time", "Test time", "A test with its fixtures, without XLA's compiling.",
                   "seconds", None, "timed", (Threshold(1.25, 0.02),) * 2)
# fmt: on


@functools.cache
def metric_named(name: str) -> Metric:
    """The table's row, or one that takes the value of somebody's own benchmark as noisy."""
    words = (name, name.replace("_", " ").capitalize(), "What the benchmark itself returns.")
    if "rss" in name:
        return METRICS.get(name) or Metric(*words, "bytes", None, "memory", _MEMORY)
    return METRICS.get(name) or Metric(*words, "", None, "timed", _WARM)


FIRST_CALL, RUN_TIME, WALL_TIME = (
    METRICS[f"{name}_time"] for name in ("first_call", "run", "wall")
)
FIRST_CALL_PHASES = tuple(m for m in METRICS.values() if m.task == FIRST_CALL.task and m.phase)
# Those of each program in a script or an eager case, and those of a script's whole run.
OF_A_PROGRAM = tuple(
    METRICS[name]
    for name in ("stablehlo_chars", "hlo_chars", "temp_bytes", "compile_time", "run_time", "calls")
)
CALLS = METRICS["calls"]
OF_A_SCRIPT = tuple(
    METRICS[name]
    for name in (
        *("wall_time", "import_time", "trace_time", "lower_time", "compile_time"),
        *("peak_rss_bytes", "peak_device_bytes", "memory_growth"),
        *("compilations", "recompilations", "unstable_lowering"),
    )
)
# In place of a metric: whether a workload runs at all, and what it computes.
STATUS, RESULT = metric_named("status"), metric_named("result")


def ratio_of(before: float, after: float) -> float:
    if before == after:
        return 1.0
    return after / before if before > 0 else math.inf
