"""Where a regression's cost went: profiles both sides, and ranks the difference."""

import gzip
import json
import logging
import math
import re
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxwatch.analysis import costs
from jaxwatch.analysis.costs import Profile
from jaxwatch.analysis.hlo_places import ChangedLines, Places, temporary_buffers, without_number
from jaxwatch.files import write_unasked
from jaxwatch.investigate.changed_lines import changed_lines
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import FIRST_CALL, RUN_TIME, WALL_TIME
from jaxwatch.model import Build, Comparison, Cost, Explanation, Workload
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import TRACE_FILE
from jaxwatch.probe.tasks import Task
from jaxwatch.probe.variables import INNER_LINES

log = logging.getLogger(__name__)

_ROUNDS, _SECONDS_FOR_ROUNDS = 5, 3.0  # A short profile is taken again, to average its noise.
_MOST = 0.5
_KERNELS_NAMED = 3
# XLA's events that only hold others. Time that stays in them is not explained.
_HOLDS_ALL = re.compile(
    r"(Client|CpuCompiler|GpuCompiler)::(Compile\w*|RunBackend)$|backend_compile|^(Jit)?Compile$"
)
_CODE_GENERATION = re.compile(r"Codegen|JitCompiler")
BY_LLVM = "Code generation by LLVM (Codegen)"


class _NoProfile(Exception):
    pass


@dataclass
class Profiler:
    """Of one workload. With a folder, it keeps each profile there."""

    runner: Runner
    workload: Workload
    folder: Path | None = None

    def explain(self, change: Comparison) -> Explanation:
        """For a step. It has no costs and says why, where no profile tells."""
        log.info("Profiling %s", change.series.name)
        try:
            found = self._by_metric(change)
        except _NoProfile as reason:
            return Explanation(caveat=str(reason))
        if not found.costs:
            return Explanation(caveat=found.caveat or "No part of the profile stands out.")
        if (found.accounts_for or 1) < _MOST and not found.caveat:
            return replace(
                found, caveat="Most of it is spread thinly, or lies where no profile looks."
            )
        return found

    def _by_metric(self, change: Comparison) -> Explanation:
        metric = change.metric
        phase = change.phase if metric is FIRST_CALL else metric.phase
        if metric.name == "python_calls":
            return self._python(change, Task.CALLS_OF_LOWERING)
        if metric.name == "hlo_chars" and change.hlo:
            grown = [(f"{op} in the compiled HLO", *n) for op, n in change.hlo.operations.items()]
            listed = [Cost(name, old, new, "operations") for name, old, new in grown if new > old]
            return Explanation(tuple(listed[: costs.MOST_COSTS]))
        if metric.name in ("temp_bytes", "peak_rss_bytes", "peak_device_bytes"):
            return self._buffers(change)
        if change.series.unit != "seconds":
            raise _NoProfile(f"No profile tells where {metric.name} comes from.")
        if phase == "import":
            return self._python(change, Task.PYTHON_OF_IMPORT)
        if phase in ("trace", "lower") or metric is WALL_TIME or change.series.is_loop:
            return self._python(change, Task.PYTHON_OF_LOWERING)
        if phase == "compile":
            return self._compiler(change)
        if metric is not RUN_TIME:
            raise _NoProfile("It is in no single phase of the first call.")
        if change.series.task is Task.OWN_RUNS:  # A replay runs no Python.
            return self._kernels(change, Explanation())
        python = self._python(change, Task.PYTHON_OF_CALLS)
        return python if (python.accounts_for or 0) >= _MOST else self._kernels(change, python)

    def _python(self, change: Comparison, task: Task) -> Explanation:
        sides = self._take(change, task, 1 if change.metric.is_exact else _ROUNDS)
        if all(change.metric.name in each.get("phases", ()) for side in sides for each in side):
            sides = [[each["phases"][change.metric.name] for each in side] for side in sides]
        old, new = _profiles(change, sides, lambda answer: answer["stacks"])
        for build, profile in ((change.base, old), (change.head, new)):
            if path := self._path(change, build, "python"):
                trace = json.dumps(costs.as_trace(profile, change.series.unit))
                write_unasked(path, gzip.compress(trace.encode()))
        if "total" in sides[0][0] or change.metric is WALL_TIME:
            return _ranked(change, old, new)
        # It holds tracing and lowering together, so its own rise is what there is to explain.
        if (rise := new.total - old.total) < _MOST * change.rise:
            raise _NoProfile("The profile of Python does not show it.")
        # Sampling slows new code most. Counts stay as they were counted.
        scale = 1.0 if change.metric.is_exact else min(1.0, change.rise / rise)
        return _ranked(change, old.scaled(scale), new.scaled(scale), rise * scale)

    def _compiler(self, change: Comparison) -> Explanation:
        def stages(answer: Values) -> Iterator[tuple[Sequence[str], float]]:
            for stack, seconds in answer["stacks"]:
                names = [name for name in stack if not _HOLDS_ALL.search(name)]
                is_code = any(map(_CODE_GENERATION.search, names))
                yield [BY_LLVM] if is_code else names, seconds

        old, new = _profiles(change, self._take(change, Task.COMPILER_STAGES, 2), stages)
        for build, profile, value in zip(
            (change.base, change.head), (old, new), change.values, strict=True
        ):
            if profile.total < value / 10 and change.metric is not FIRST_CALL:
                raise _NoProfile(f"XLA's profile is opaque: on {build.label} it names no stages.")
            if (BY_LLVM,) in (old.stacks.keys() | new.stacks.keys()) - profile.stacks.keys():
                # The other side's would pass for new work.
                raise _NoProfile(f"XLA's profile is opaque: on {build.label} it leaves out LLVM.")
        return _ranked(change, old, new)

    def _kernels(self, change: Comparison, python: Explanation) -> Explanation:
        sides = self._take(change, Task.KERNELS, 1)
        names: dict[str, Counter[str]] = defaultdict(Counter)  # Of the head's kernels, by place.
        held: dict[str, str] = defaultdict(str)  # A changed line in what those kernels call.

        def by_place(answer: Values) -> Iterator[tuple[Sequence[str], float]]:
            edits = self._edits(change, change.head if answer is sides[1][0] else change.base)
            places = {module: Places(text, edits) for module, text in answer["hlo"].items()}
            for (module, kernel), seconds in answer["stacks"]:
                line = places[module].of(kernel) if module in places else ""
                place = _program(module) + (f" at {line}" if line else "")
                if answer is sides[1][0]:
                    names[place][without_number(kernel)] += seconds
                    inner = places[module].changed_within(kernel) if edits and line else ""
                    held[place] = held[place] or (inner != line) * inner
                yield [place], seconds

        def with_kernels(place: str) -> str:
            kernels = ", ".join(n for n, _ in names[place].most_common(_KERNELS_NAMED))
            return f"{kernels} in {place}" + f", around the changed {held[place]}" * bool(
                held[place]
            )

        old, new = _profiles(change, sides, by_place)
        if not new.stacks:
            caveat = f"XLA's profile is opaque: on {change.head.label} it names no kernels."
            return replace(python, caveat=caveat)
        if not old.stacks:
            largest = Counter(new.stacks).most_common(_KERNELS_NAMED)
            shares = [f"{with_kernels(p)} ({cost / new.total:.0%})" for (p,), cost in largest]
            return Explanation(
                (Cost("; ".join(shares), *change.values, "seconds"),),
                caveat=f"On {change.base.label} XLA's profile names no kernels. So these are the "
                f"whole call's times, and the shares are those on {change.head.label}.",
            )
        found = _ranked(change, old, new)
        named = tuple(replace(cost, name=with_kernels(cost.name)) for cost in found.costs)
        is_one_piece = named and re.match(r"call( in|,)", named[0].name)
        caveat = (
            "XLA runs that call as one piece, which its profile does not open. The HLO says more."
        )
        return replace(found, costs=named, caveat=caveat if is_one_piece else "")

    def _buffers(self, change: Comparison) -> Explanation:
        old, new = (self._buffers_on(change, build) for build in (change.base, change.head))
        found = _ranked(change, old, new)
        if (found.accounts_for or 0) < _MOST:
            return replace(found, caveat="Most of it is not in XLA's temporary buffers.")
        return found

    def _buffers_on(self, change: Comparison, build: Build) -> Profile:
        """Programs run one after the other, so the one with the most stands for all."""
        programs, edits = [], self._edits(change, build)
        with tempfile.TemporaryDirectory() as folder:
            dumping = self._with_inner_lines(change, build).with_settings(
                {"XLA_FLAGS": f"--xla_dump_to={folder}"}
            )
            self._answer(self._part(change, Task.PROGRAM_TEXT, folder), dumping)
            for file in sorted(Path(folder).glob("*-buffer-assignment.txt")):
                hlo = file.with_name(file.name.replace("-buffer-assignment", ""))
                places, found = Places(hlo.read_text() if hlo.exists() else "", edits), []
                for name, kind, size in temporary_buffers(file.read_text()):
                    line = places.of(name)
                    found.append(([f"{kind} from {line or without_number(name)}"], size))
                programs.append(costs.summed(found))
        if not programs:
            raise _NoProfile(f"XLA lists no buffers on {build.label}.")
        return programs[-1] if change.series.program else max(programs, key=lambda p: p.total)

    def _edits(self, change: Comparison, build: Build) -> ChangedLines:
        old, new = changed_lines(self.runner.builds.history, change.base, change.head)
        return new if build is change.head else old

    def _with_inner_lines(self, change: Comparison, build: Build) -> Build:
        return build.with_settings({INNER_LINES: "1"}) if self._edits(change, build) else build

    def _take(self, change: Comparison, task: Task, rounds: int) -> list[list[Values]]:
        """Each side's answers. The sides take turns, or one would slow the other."""
        sides: list[list[Values]] = [[], []]
        start = time.monotonic()
        while not sides[0] or (
            len(sides[0]) < rounds and time.monotonic() - start < _SECONDS_FOR_ROUNDS
        ):
            for answers, build in zip(sides, (change.base, change.head), strict=True):
                with tempfile.TemporaryDirectory() as folder:
                    used = self._with_inner_lines(change, build) if task is Task.KERNELS else build
                    answers.append(self._answer(self._part(change, task, folder), used))
                    trace = Path(folder, TRACE_FILE)
                    if trace.exists() and (path := self._path(change, build, "xla")):
                        write_unasked(path, trace.read_bytes())
        return sides

    def _part(self, change: Comparison, task: Task, folder: str) -> Workload:
        series = change.series
        return self.workload.doing(task, [str(series.program)] * series.of_one_program, folder)

    def _answer(self, part: Workload, build: Build) -> Values:
        (outcome,) = self.runner.measure(part, build)
        if not outcome.ran:
            raise _NoProfile(f"It cannot be profiled on {build.label}: {outcome.reason}.")
        return outcome.values

    def _path(self, change: Comparison, build: Build, kind: str) -> Path | None:
        if not self.folder:
            return None
        self.folder.mkdir(exist_ok=True)
        side = "good" if build is change.base else "bad"
        name = re.sub(r"\W+", "_", change.series.name).strip("_")[-100:]
        return self.folder / f"{name}-{kind}-{side}.json.gz"


def _profiles(
    change: Comparison,
    sides: Sequence[Sequence[Values]],
    stacks_in: Callable[[Values], Iterator[tuple[Sequence[str], float]]],
) -> list[Profile]:
    """Each side's mean. A profiler slows what it watches, so it is scaled to what was measured."""
    profiles = [
        costs.summed(
            ((stack, cost / len(answers)) for each in answers for stack, cost in stacks_in(each)),
            (name for each in answers for name in each.get("called", ())),
        )
        for answers in sides
    ]
    if change.metric is FIRST_CALL or not all(answers[0].get("total") for answers in sides):
        return profiles
    totals = [statistics.fmean(each["total"] for each in answers) for answers in sides]
    if totals[1] / totals[0] < math.sqrt(min(change.ratio or 1, 2.0)):
        raise _NoProfile("It does not show under the profiler.")
    return [
        p.scaled(v / total) for p, v, total in zip(profiles, change.values, totals, strict=True)
    ]


def _ranked(change: Comparison, old: Profile, new: Profile, rise: float = 0.0) -> Explanation:
    rise = rise or change.rise
    found = costs.ranked(old, new, rise, change.series.unit)
    return Explanation(tuple(found), costs.share_of(found, rise))


def _program(module: str) -> str:
    return re.sub(r"^(p?jit|pmap)_", "", module)
