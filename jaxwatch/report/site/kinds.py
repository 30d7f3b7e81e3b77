"""The kinds of program that a reader can pick, and which benchmarks stand for each."""

from dataclasses import dataclass

from jaxwatch.model import Series
from jaxwatch.probe.tasks import Task


@dataclass(frozen=True)
class Kind:
    name: str  # In addresses.
    title: str
    members: str = (
        ""  # The beginnings of its benchmarks' names, without their module if it is shared.
    )


# fmt: off
KINDS = (
    Kind("ode", "ODE solvers and simulations",
         "diffrax_solve runge_kutta n_body heat_equation policy_rollout"),
    Kind("recurrent", "Recurrent networks",
         "lstm rnn_gradient attention_decoding checkpointed_grad linear_recurrence "
         "GradScanManyLeaves AssocScanComplex"),
    Kind("samplers", "Samplers and MCMC", "metropolis numpyro_hmc leapfrog random_numbers"),
    Kind("training", "Dense training",
         "equinox_gradient flax_attention optax_training stacked_layers_gradient convolution "
         "large_product reductions several_devices"),
    Kind("filters", "Filters and dynamic programming",
         "kalman_filter hidden_markov edit_distance value_iteration"),
    Kind("arrays", "Linear algebra and array operations",
         "batched_linear_algebra conjugate_gradients small_products fourier_filter sorting "
         "gather_scatter quantum_circuit"),
    Kind("loops", "Small loops and scans",
         "polyval unrolled_returns naive_scan_grad scan_results staged_constant "
         "ScanStackScalars WhileScalarSearch LoopReadsIntermediate"),
    Kind("callbacks", "Host callbacks", "host_feed ScanIoCallback"),
    Kind("eager", "Eager code and dispatch",
         "eager_operations import_jax many_arguments static_indexing"),
    FOUND := Kind("found", "Found by the hunt", "found."),
    OTHER := Kind("other", "Other benchmarks"),
)
# fmt: on


def kind_of(series: Series) -> Kind:
    name = series.benchmark.removeprefix("real_programs.")
    name = name.removeprefix("known_regressions.KnownRegressions")
    return next((kind for kind in KINDS if name.startswith(tuple(kind.members.split()))), OTHER)


def benchmark_of(series: Series) -> str:
    """Name what a reader counts as one benchmark: a class with all its metrics and parameters."""
    owner = series.benchmark.rpartition(".")[0]
    return owner if owner and series.task is not Task.ASV else series.benchmark
