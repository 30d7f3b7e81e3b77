"""Each metric in a reader's words, in the order in which the site shows them."""

METRICS = {
    "run_time": ("Run time", "A warm call, waited for."),
    "first_call_time": (
        "First call",
        "The first call in a fresh process, without imports and the making of inputs.",
    ),
    "trace_time": ("Trace time", "The part of a first call that traces Python."),
    "lower_time": ("Lowering time", "The part of a first call that lowers to StableHLO."),
    "compile_time": ("Compile time", "The part of a first call that XLA compiles."),
    "hlo_chars": ("Compiled size", "Length of the compiled HLO text, without source locations."),
    "stablehlo_chars": ("Lowered size", "Length of the lowered StableHLO text."),
    "temp_bytes": ("Temporary buffers", "The memory that XLA sets aside for one call."),
    "peak_rss_bytes": (
        "Peak memory",
        "Growth of resident memory over a process that has imported JAX and run one tiny loop.",
    ),
    "peak_device_bytes": (
        "Peak device memory",
        "The most memory in use on the accelerator, also while XLA tunes its kernels.",
    ),
    "rss_at_backward_bytes": (
        "Memory at backward pass",
        "Growth of resident memory at the moment when a gradient's backward pass begins.",
    ),
    "compilations": ("Compilations", "XLA compilations during the first call."),
    "python_calls": ("Python calls", "Python function calls while tracing and lowering."),
}


def describe(metric: str) -> tuple[str, str]:
    """A title and a definition."""
    unknown = (metric.replace("_", " ").capitalize(), "What the benchmark itself returns.")
    return METRICS.get(metric, unknown)


def rank(metric: str) -> int:
    return [*METRICS, metric].index(metric)
