"""The tasks on a collection. Each runs all its tests or benchmarks in one process.

Importing this imports no JAX.
"""

import contextlib
import faulthandler
import gc
import hashlib
import json
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring import failures, remedies
from jaxwatch.probe.measuring.instruments import hlo, timing
from jaxwatch.probe.measuring.instruments.timing import Pause, Repeatable
from jaxwatch.probe.measuring.loading.on_import import WhenImported, seed_what_has_no_seed
from jaxwatch.probe.measuring.loading.session import Batch, Session
from jaxwatch.probe.members import HANG, JOURNAL, Collection, GoogleBenchmarks, key_of
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import CaseFile, Job

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.watcher import Compiled, Watcher

# Each member pauses just so often, so that the two sides stay at the same one.
_PAUSES = timing.MAX_TURNS + 3
_BATCH_SECONDS, _LONG_CALL_SECONDS = 0.004, 0.5
_MOST_PROGRAMS_TIMED = 20
_SIZES = ("stablehlo_chars", "hlo_chars", "temp_bytes")


def survey(job: Job, pause: Pause) -> Values:
    """Run each member once. Give whether it passes, its programs' sizes, and its rough times."""
    values = (session := _Watching(job)).run()
    if session.watcher:
        from jaxwatch.probe.measuring.instruments import hooks

        hooks.require_watching(session.watcher)
    return values


def timings(job: Job, pause: Pause) -> Values:
    """Time each benchmark, and the programs of each test, in turns with the other side."""
    session = _Timing(job, pause)
    return session.run() | session.time_programs()


class _Watching(Session):
    """Notes for each member the programs that it calls, whichever member has compiled them."""

    keeps_programs = False

    def __init__(self, job: Job) -> None:
        super().__init__()
        assert isinstance(job.subject, Collection)
        self._job, self._members = job, job.subject
        self.watcher: Watcher | None = None
        self._values: Values = {}
        self._calls: Counter[Compiled] = Counter()
        self._described: dict[Compiled, dict[str, Any]] = {}
        self._own: Values = {}  # Of the member that is running.
        self._start, self._programs_seen = 0.0, 0
        self._journal = Path(job.saved_in, JOURNAL).open("w", buffering=1)  # noqa: SIM115
        self._hang = Path(job.saved_in, HANG).open("w")  # noqa: SIM115

    def run(self) -> Values:
        seed_what_has_no_seed()
        WhenImported("jax", self._start_instruments)
        self._limit_time()
        with self._journal, self._hang:
            try:
                self._members.run(self)
            finally:
                faulthandler.cancel_dump_traceback_later()
        if "jax" in sys.modules:
            from jaxwatch.probe.measuring.identify import confirm_device

            confirm_device()
        return self._values

    def found(self, names: Sequence[str], benchmarks: Iterable[str]) -> None:
        self._note(found=names)
        self._values |= {"members": names, "benchmarks": sorted(benchmarks)}
        gc.freeze()  # Or some test would pay for a walk through all that was imported.

    def cannot_load(self, file: str, error: BaseException) -> None:
        super().cannot_load(file, error)
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        self._note(file=file, reason=self._reason(error, file), missing=missing)

    def begin(self, name: str) -> None:
        self._note(began=name)
        self._limit_time()
        random.seed(0)  # Or the two sides would draw other inputs.
        if generator := sys.modules.get("numpy.random"):
            generator.seed(0)
            vars(generator.bit_generator)["randbits"] = random.Random(0).getrandbits
        self._forget_programs()
        self._own, self._start = {}, time.perf_counter()

    def batches(self, warm_ups: int = 1, most_calls: int = sys.maxsize) -> Iterator[Batch]:
        self._own["timed"] = "run_time"
        return super().batches()

    def tracked(self, value: float) -> None:
        self._own |= {"timed": "value", "value": value}

    def end(self, name: str, error: BaseException | None) -> None:
        own, seconds = self._own, time.perf_counter() - self._start
        if error:
            is_skip = isinstance(error, Unsupported)
            own = {"skipped": str(error)} if is_skip else {"failed": self._reason(error, name)}
        elif "timed" not in own and self.watcher and self._calls:
            own = self._of_programs(self.watcher, seconds)
        self._note(ended=name, values=own)
        self._values |= {key_of(metric, name): value for metric, value in own.items()}

    def _of_programs(self, watcher: "Watcher", seconds: float) -> Values:
        compiling = sum(each.compile_time for each in watcher.programs[self._programs_seen :])
        watching = sum(end - start for start, end in watcher.own_spans)
        programs = list(map(self._describe, self._calls))
        counted = sorted(zip((p["digest"] for p in programs), self._calls.values(), strict=True))
        values: Values = {
            "digest": hashlib.sha256(repr(counted).encode()).hexdigest(),
            "test_time": max(seconds - compiling - watching, 0),
            "compile_time": sum(each.compile_time for each in self._calls),
            "has_own_programs": not all(each["is_helper"] for each in programs),
        }
        return values | {size: sum(each.get(size, 0) for each in programs) for size in _SIZES}

    def _describe(self, program: "Compiled") -> dict[str, Any]:
        """Its sizes are without the names of functions, which cost nothing."""
        from jaxwatch.probe.measuring.instruments.executables import sizes

        if program not in self._described:
            text = hlo.without_names(hlo.without_addresses(program.text))
            found = {"hlo_text": ""}
            with contextlib.suppress(RuntimeError):
                found = sizes(program.executable)
            self._described[program] = {
                "digest": hashlib.sha256(text.encode()).hexdigest(),
                "is_helper": program.is_helper,
                "stablehlo_chars": len(text),
                "hlo_chars": len(hlo.without_names(found["hlo_text"])),
                "temp_bytes": found.get("temp_bytes", 0),
            }
        return self._described[program]

    def _forget_programs(self) -> None:
        """A long suite must be able to let go of its programs, or it runs out of memory."""
        self._calls.clear()
        if not (watcher := self.watcher):
            return
        watcher.own_spans.clear()
        if not self.keeps_programs:
            for program in watcher.programs:
                self._describe(program)
                program.text, program.executable, program.options = "", None, None
            watcher.programs.clear()
        self._programs_seen = len(watcher.programs)

    def _start_instruments(self, import_time: float) -> None:
        from jaxwatch.probe.measuring.identify import confirm_imports
        from jaxwatch.probe.measuring.instruments.watcher import Watcher

        confirm_imports()
        remedies.apply_if_asked()
        _configure("jax_enable_compilation_cache", False)
        if self._members.is_watched:
            self.watcher = Watcher(
                _Everything() if self.keeps_programs else (),
                Path(self._job.saved_in),
                after_call=lambda program: self._calls.update([program]),
                libraries=self._job.libraries,
            )

    def _limit_time(self) -> None:
        if seconds := self._members.seconds_for_each:
            faulthandler.dump_traceback_later(seconds, exit=True, file=self._hang)

    def _reason(self, error: BaseException, name: str) -> str:
        """With the line of the member's own file. A test's id begins with that."""
        file = Path(self._members.folder, name.partition("::")[0])
        is_named = file.suffix == ".py" and file.is_file()
        own = CaseFile(str(file)) if is_named else self._members
        return failures.describe(error, own).reason

    def _note(self, **entry: object) -> None:
        print(json.dumps(entry), file=self._journal)


class _Timing(_Watching):
    """Benchmarks take turns as they come. Programs take theirs once all tests have run."""

    keeps_programs = True

    def __init__(self, job: Job, pause: Pause) -> None:
        super().__init__(job)
        self._pause, self._pauses_left = pause, 0
        self._programs: dict[str, list[Compiled]] = {}

    def begin(self, name: str) -> None:
        if self._members.takes_turns:
            self._pauses_left = _PAUSES
            self._next_turn()
        super().begin(name)

    def end(self, name: str, error: BaseException | None) -> None:
        super().end(name, error)
        is_test = not (error or "timed" in self._own)
        self._programs[name] = [p for p in self._calls if is_test and not p.is_helper]
        self._use_up_turns()

    def batches(self, warm_ups: int = 1, most_calls: int = sys.maxsize) -> Iterator[Batch]:
        self._own["timed"] = "run_time"
        calls, samples = 1, list[float]()
        for _ in range(warm_ups):
            yield (batch := Batch(1))
        if most_calls == sys.maxsize and batch.seconds < _LONG_CALL_SECONDS:
            for _ in range(3):  # These find the size of a batch, and warm what one call does not.
                yield (batch := Batch(calls))
                calls = _calls_to_fill(batch)
                if calls == 1:
                    break
        for turn in range(turns := min(timing.MAX_TURNS, most_calls)):
            self._next_turn()
            yield (batch := Batch(min(calls, most_calls // turns)))
            calls = _calls_to_fill(batch)
            samples.append(max(batch.seconds / batch.calls, sys.float_info.min))
            is_enough = turn + 1 >= timing.MIN_TURNS or samples[-1] > _LONG_CALL_SECONDS
            if is_enough and sum(samples) > 2 * timing.RUN_SECONDS:
                break
        # A mean over turns: a median would jump between a shared core's two speeds.
        self._own["run_time"] = statistics.geometric_mean(samples)

    def time_programs(self) -> Values:
        """Give for each test the time of one call of each of its programs."""
        values = {}
        for name, programs in self._programs.items() if self.watcher else ():
            self._pauses_left = _PAUSES
            self._next_turn()
            if calls := list(_repeatable(programs[:_MOST_PROGRAMS_TIMED])):
                seconds = timing.warm_call_time(_OneOfEach(calls), self._next_turn)
                values[key_of("run_time", name)] = seconds
            self._use_up_turns()
        return values

    def _start_instruments(self, import_time: float) -> None:
        super()._start_instruments(import_time)
        # So work is waited for even where a benchmark drops its result. Those of google-benchmark
        # wait for what they mean to time, which may be the dispatch alone.
        if not isinstance(self._members, GoogleBenchmarks):
            _configure("jax_cpu_enable_async_dispatch", False)

    def _next_turn(self) -> None:
        if self._pauses_left:
            self._pauses_left -= 1
            faulthandler.cancel_dump_traceback_later()  # The other side's time is not ours.
            self._pause()
            if not self._hang.closed:
                self._limit_time()

    def _use_up_turns(self) -> None:
        while self._pauses_left:
            self._next_turn()


class _Everything(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return True


class _OneOfEach:
    def __init__(self, calls: Sequence[Repeatable]) -> None:
        self._calls = calls

    def restock(self) -> None:
        for each in self._calls:
            each.restock()

    def call(self) -> object:
        return [each.call() for each in self._calls]


def _repeatable(programs: Sequence["Compiled"]) -> Iterator[Repeatable]:
    """Yield the programs that can be called again. One may raise by design, as in a check."""
    from jaxwatch.probe.measuring.instruments.executables import BareCall

    for each in programs:
        with contextlib.suppress(Exception):
            if each.inputs:
                (call := BareCall(each.executable, each.inputs, each.with_tokens)).call()
                yield call


def _calls_to_fill(batch: Batch) -> int:
    return max(1, round(_BATCH_SECONDS * batch.calls / max(batch.seconds, 1e-6)))


def _configure(option: str, value: bool) -> None:
    with contextlib.suppress(AttributeError):  # An older JAX lacks it.
        sys.modules["jax"].config.update(option, value)
