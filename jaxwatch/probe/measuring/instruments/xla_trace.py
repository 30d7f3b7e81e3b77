"""XLA's own profile of compiling and of running. Importing this imports no JAX."""

import contextlib
import gzip
import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]
_OURS = "jaxwatch"
_WHOLE_COMPILATION = re.compile(r"Client::Compile|Compiler::RunBackend|^CompileCpuExecutable")


class Traces:
    """Any number of traces, of which the longest is kept as a file for Perfetto."""

    def __init__(self, kept_as: Path) -> None:
        self._kept_as, self._longest = kept_as, 0.0
        self._threads: list[list[Event]] = []
        self.seconds = 0.0

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        profiler, options = sys.modules["jax"].profiler, {}
        if hasattr(profiler, "ProfileOptions"):
            options["profiler_options"] = profiler.ProfileOptions()
            options["profiler_options"].python_tracer_level = 0
        with tempfile.TemporaryDirectory() as folder:
            with profiler.trace(folder, **options), profiler.TraceAnnotation(_OURS):
                yield
            for file in Path(folder).rglob("*.trace.json.gz"):
                self._read(file)

    def stages(self) -> list[tuple[tuple[str, ...], float]]:
        """The time in each stage of compiling, on the thread that leads it and waits for others.

        That is the thread that asked, but in some releases one of XLA's own.
        """
        found: dict[tuple[str, ...], float] = defaultdict(float)
        for events in self._threads:
            for stack, seconds in _own_times(events):
                names = [event["name"] for event in stack]
                starts = (i for i, name in enumerate(names) if _WHOLE_COMPILATION.search(name))
                if (start := next(starts, None)) is not None:
                    found[tuple(names[start:])] += seconds
        return list(found.items())

    def kernels(self) -> list[tuple[tuple[str, str], float]]:
        """By program and instruction, on all threads."""
        found: dict[tuple[str, str], float] = defaultdict(float)
        for events in self._threads:
            own = [event for event in events if "hlo_op" in event.get("args", ())]
            for stack, seconds in _own_times(own):
                told = stack[-1]["args"]
                found[told.get("hlo_module", ""), told["hlo_op"]] += seconds
        return list(found.items())

    def _read(self, file: Path) -> None:
        threads = defaultdict(list)
        for event in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]:
            # A name with $ is Python's, where that tracer cannot be turned off.
            if event.get("ph") == "X" and not event.get("name", "$").startswith(("$", "end: ")):
                threads[event["pid"], event["tid"]].append(event)
                if event["name"] == _OURS:
                    self.seconds += event["dur"] / 1e6
                    if event["dur"] > self._longest:
                        self._longest = event["dur"]
                        shutil.copy(file, self._kept_as)
        self._threads += threads.values()


def _own_times(events: list[Event]) -> Iterator[tuple[list[Event], float]]:
    """Each event's time, for itself and against its parent, so that sums leave out children."""
    stack: list[Event] = []
    for event in sorted(events, key=lambda each: (each["ts"], -each["dur"])):
        while stack and event["ts"] + event["dur"] / 2 >= stack[-1]["ts"] + stack[-1]["dur"]:
            stack.pop()
        if stack:
            yield stack, -event["dur"] / 1e6
        stack.append(event)
        yield stack, event["dur"] / 1e6
