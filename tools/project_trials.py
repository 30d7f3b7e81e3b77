"""Gates real libraries by their own tests, and compares JAX's own benchmarks, against plain runs.

Usage: .venv/bin/python tools/project_trials.py quax {harmless,planted}
       .venv/bin/python tools/project_trials.py lineax {harmless,planted} CLONE COUNT
       .venv/bin/python tools/project_trials.py api CLONE

quax has benchmarks for pytest-benchmark. lineax has only tests, of which COUNT are selected. Its
archive on the index lacks them, so it comes from a CLONE, as JAX's api_benchmark.py does.
"""

import contextlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from library_trials import commit, run, source_archive, start_repository

from jaxwatch.builds import sources
from jaxwatch.builds.git import Git
from jaxwatch.cli.projects import any_project
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.workloads import tracked_members

PROGRAMS = Path(sys.executable).parent
API_RELEASES = "0.4.31", "0.6.2"
API_RUNS = 12  # Plain ones on each side.
API_BENCHMARKS = "^(eager_binary|jit_simple|jit_small_matmul)$"
# Each edit is a file, a text in it, and what takes its place.
EDITS = {
    ("quax", "harmless"): (
        "src/quax/_quaxify.py",
        "def quaxify(",
        "def _unused() -> None:\n    pass\n\n\ndef quaxify(",
    ),
    ("quax", "planted"): (
        "src/quax/__init__.py",
        "__all__",
        """def _slow_down():
    import time
    from ._quaxify import _Quaxify
    call, starts = _Quaxify.__call__, []
    def slower(self, *args, **kwargs):
        starts.append(time.perf_counter())
        result = call(self, *args, **kwargs)
        start = starts.pop()  # Only the outermost call waits.
        end = 0 if starts else start + 1.5 * (time.perf_counter() - start)
        while time.perf_counter() < end:
            pass
        return result
    _Quaxify.__call__ = slower
_slow_down()
__all__""",
    ),
    ("lineax", "harmless"): (  # It changes the text of each program that uses this solver.
        "lineax/_solver/cg.py",
        "out = gamma > 0\n            out = out & (step < max_steps)",
        "out = step < max_steps\n            out = out & (gamma > 0)",
    ),
    ("lineax", "planted"): (
        "lineax/_solver/cg.py",
        "mat_p = operator.mv(p)\n",
        "mat_p = operator.mv(p)\n            mat_p = lax.fori_loop(0, 30 + step, lambda _, m: "
        "jtu.tree_map(lambda a, b: jnp.where(jnp.sin(a.real) > 2, a, b), m, mat_p), mat_p)\n",
    ),
}


def plain(interpreter: Interpreter, folder: Path, *arguments: str) -> str:
    command = [interpreter.executable, "-m", *arguments]
    variables = interpreter.variables()
    return subprocess.check_output(command, cwd=folder, env=variables, text=True)


def try_gate(root: Path, name: str, edit: str, clone: str = "", count: str = "") -> None:
    files = sources.read_tar(Git(Path(clone)).archive("v0.1.1")) if clone else None
    start_repository(root, files or source_archive("quax", "0.4.6"))
    run(root, PROGRAMS / "jaxwatch", "init", "--library")
    (root / "cases/example.py").unlink()
    commit(root, "Add jaxwatch")
    with contextlib.chdir(root), any_project() as project:
        selection = ["tests/benchmark/test_dispatch.py", "tests/benchmark/test_control_flow.py"]
        needed = tracked_members.selected("tests", root).requirements
        build = project.working_builds.of(project.history.resolve("HEAD")).requiring(needed)
        interpreter = project.working_builds.install(build).interpreter
    if clone:
        listing = (
            "pytest",
            "--collect-only",
            "-q",
            "tests/test_solve.py",
            "tests/test_well_posed.py",
        )
        ids = [line for line in plain(interpreter, root, *listing).splitlines() if "::" in line]
        selection = sorted(ids, key=lambda each: "max_steps_only" not in each)[: int(count)]
    config = json.loads((root / "asv.conf.json").read_text()) | {"tests": [shlex.join(selection)]}
    (root / "asv.conf.json").write_text(json.dumps(config))
    commit(root, "Select")
    file, old, new = EDITS[name, edit]
    text = (root / file).read_text()
    assert old in text
    (root / file).write_text(text.replace(old, new, 1))
    commit(root, edit)
    start = time.monotonic()
    print(plain(interpreter, root, "pytest", "-q", *selection).splitlines()[-1])
    middle = time.monotonic()
    gate = subprocess.Popen(
        [PROGRAMS / "asv", "continuous", "HEAD^", "HEAD", "--only-changed"], cwd=root
    )
    used = os.wait4(gate.pid, 0)[2]
    own, gates = middle - start, time.monotonic() - middle
    print(
        f"A plain run: {own:.0f} s. The gate: {gates:.0f} s, of the {3 * own + 60:.0f} s allowed."
    )
    print(
        f"It took {used.ru_utime:.0f} s of CPU, and up to {used.ru_maxrss / 1e3:.0f} MB a process."
    )


def try_api_benchmark(folder: Path, clone: str) -> None:
    source = Git(Path(clone)).read(f"jax-v{API_RELEASES[1]}", "benchmarks/api_benchmark.py")
    (folder / "api_benchmark.py").write_text(str(source))
    chosen, start = f"--benchmark_filter={API_BENCHMARKS}", time.monotonic()
    command = [str(PROGRAMS / "jaxwatch"), "compare", "api_benchmark.py", *API_RELEASES, "--json"]
    done = subprocess.run([*command, "--", chosen], cwd=folder, stdout=subprocess.PIPE)
    print(f"jaxwatch took {time.monotonic() - start:.0f} s.")
    ours = {each["case"]: each["ratio"] for each in json.loads(done.stdout)["metrics"]}
    with any_project() as project:
        builds = project.working_builds
        sides = [builds.of(project.history.resolve(each)) for each in API_RELEASES]
        pythons = [builds.install(b.requiring(["google-benchmark"])).interpreter for b in sides]
    times: dict[tuple[str, int], list[float]] = {}
    for side in (0, 1, 1, 0) * (API_RUNS // 2):
        options = (chosen, "--benchmark_format=json", "--benchmark_min_time=0.1s")
        command = [pythons[side].executable, "api_benchmark.py", *options]
        variables = pythons[side].variables()
        printed = subprocess.check_output(command, cwd=folder, env=variables)
        for each in json.loads(printed)["benchmarks"]:
            times.setdefault((each["name"], side), []).append(each["real_time"])
    for name, ratio in ours.items():
        # A shared core spends many whole runs at half its speed, which a median would follow.
        before, after = (statistics.quantiles(times[name, side])[0] for side in (0, 1))
        print(f"{name}: {ratio:.2f}, and {after / before:.2f} by the lower quartiles of these µs:")
        for side in (0, 1):
            print("  ", *(f"{each / 1000:.1f}" for each in sorted(times[name, side])))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "api":
            try_api_benchmark(Path(scratch), sys.argv[2])
        else:
            try_gate(Path(scratch).resolve(), *sys.argv[1:])
