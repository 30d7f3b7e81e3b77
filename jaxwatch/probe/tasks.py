"""The table of tasks. A task is what one process does with a subject, and gives several values.

A new task is a row here and a function in measuring/tasks/.
"""

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class Process:
    """The kind of process that a task needs."""

    is_new: bool = False  # A new interpreter, where others are forks of one that imported JAX.
    is_without_jax: bool = False  # The task imports JAX itself.
    is_reseeded: bool = False  # Its sets have another order than those of the last process.
    is_cold: bool = False  # Its first steps are timed, so a fork must take its page faults early.


FORK, COLD_FORK, NEW = Process(), Process(is_cold=True), Process(is_new=True)
RESEEDED = Process(is_new=True, is_reseeded=True)
BARE = Process(is_new=True, is_without_jax=True)
BARE_RESEEDED = Process(is_new=True, is_without_jax=True, is_reseeded=True)


class Task(Enum):
    """Each row has the task's function, its process, and what it gives."""

    # fmt: off
    # Of a case: a function with its arguments.
    EXACT = "calls.exact", FORK, "whether it runs, its exact metrics and a digest of its result"
    LOWERED = "calls.lowered", FORK, "the exact metrics that need no compiling"
    FIRST_CALL = "calls.first_call", COLD_FORK, "the time of the first call and of its phases"
    FIRST_LOWERING = "calls.first_lowering", COLD_FORK, "the time of tracing and of lowering"
    WARM_CALL = "calls.warm_call", FORK, "the time of a warm call"
    TIMINGS = "calls.timings", COLD_FORK, "the first call and the warm ones, from one compilation"
    PEAK_MEMORY = "calls.peak_memory", NEW, "the peak of memory over the first call"
    REPEATED = "calls.repeated", FORK, "recompilations and the growth of memory over many calls"
    LOWERING_DIGEST = "calls.lowering_digest", RESEEDED, "a digest of the lowered text"
    VALUES = "calls.values", FORK, "its inputs and its result themselves"
    VALUES_WITHOUT_JIT = "calls.values_without_jit", FORK, "its result with jit turned off"
    OWN_LINES = "calls.own_lines", FORK, "the lines that it runs in its own code"
    EXPORT = "calls.export", FORK, "its program as jax.export serializes it"
    PROGRAMS = "programs.survey", FORK, "each program that a call compiles, with exact metrics"
    PROGRAM_TIMINGS = "programs.timings", COLD_FORK, "each program's compile time and run time"
    # Of a script, which runs to its end.
    TRACED_RUN = "whole_runs.traced", BARE, "whether it runs, its programs and exact metrics"
    TIMED_RUN = "whole_runs.timed", BARE_RESEEDED, "its times and memory, and each program's times"
    # Of either. On a script they get a BARE process, so their modules must not import JAX.
    SAVED_PROGRAMS = "replays.save", FORK, "its programs and their inputs, as files for a replay"
    PROGRAM_TEXT = "programs.text", FORK, "the lowered text of one program"
    LOCAL_ARRAYS = "profiles.local_arrays", FORK, "the type of each array in its own functions"
    PYTHON_OF_LOWERING = "profiles.python_of_lowering", COLD_FORK, "Python's stacks as it lowers"
    CALLS_OF_LOWERING = "profiles.calls_of_lowering", FORK, "Python's calls as it lowers, by stack"
    PYTHON_OF_CALLS = "profiles.python_of_calls", FORK, "Python's stacks in warm calls"
    COMPILER_STAGES = "profiles.compiler_stages", FORK, "XLA's profile of compiling"
    KERNELS = "profiles.kernels", FORK, "XLA's profile of warm calls"
    CPROFILE_OF_LOWERING = "profiles.cprofile_of_lowering", FORK, "cProfile's file for lowering"
    CPROFILE_OF_FIRST_CALL = "profiles.cprofile_of_first_call", FORK, "the same for a first call"
    CPROFILE_OF_CALLS = "profiles.cprofile_of_calls", FORK, "the same for warm calls"
    # Of saved programs.
    REPLAY = "replays.run", FORK, "their run time"
    REPLAY_COMPILING = "replays.compile_only", FORK, "their sizes and compile time"
    REPLAYED_RESULTS = "saved_results.by_this_jaxlib", FORK, "how far their results move"
    # Of the programs that a script's traced run has saved on the same build.
    OWN_RUNS = "replays.own_runs", FORK, "each one's run time"
    OWN_COMPILES = "replays.own_compiles", FORK, "each one's compile time"
    SAVED_RESULTS = "saved_results.against_another", FORK, "how their results differ from others'"
    COARSE_RESULTS = "saved_results.with_coarse_rounding", FORK, "how far rounding moves those"
    # Of generated programs.
    SCREEN = "screening.screen", FORK, "one cheap look at each of many programs"
    # Of a collection of tests or benchmarks, all in one process.
    MEMBERS = "members.survey", BARE, "whether each one runs, and the sizes of its programs"
    MEMBER_TIMINGS = "members.timings", BARE, "the time of each one, or of its programs"
    # Of JAX itself.
    IMPORT = "imports.import_time", BARE, "the time of `import jax`"
    PYTHON_OF_IMPORT = "imports.python_of_import", BARE, "Python's stacks in `import jax`"
    # The caller does these two itself.
    STABILITY = "", RESEEDED, "whether LOWERING_DIGEST differs among several processes"
    ASV = "", NEW, "the value of an ordinary asv benchmark, from asv's own script"
    # fmt: on

    def __init__(self, function: str, process: Process, gives: str) -> None:
        self.function, self.process, self.gives = function, process, gives

    @classmethod
    def named(cls, name: str) -> "Task":
        """The task that a suite's benchmark names, as in `tracked("exact", ...)`."""
        return cls[name.upper()]


# TIMINGS stands for these two wherever both are wanted.
SHARING_A_COMPILATION = frozenset([Task.FIRST_CALL, Task.WARM_CALL])
# For these the runner replays what a traced run has saved.
REPLAYED = frozenset([Task.OWN_RUNS, Task.OWN_COMPILES])
# These tell of JAX or of many calls together, so a workload's size and XLA's flags do not matter.
BEYOND_ONE_CALL = frozenset([Task.IMPORT, Task.REPEATED, Task.STABILITY])
MOST_REPEATED_SECONDS = 15.0  # For which REPEATED goes on calling. It is no part of a time limit.
