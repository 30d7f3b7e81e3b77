"""Run JAX's own tests of `lax.scan` with each drop-in in its place, and list the failures.

Give test files from a checkout of JAX that is close to the installed release. Only tests that
mention a scan run. One that fails with `lax.scan` itself, or never calls it, is not counted.
They need absl-py.
"""

import argparse
import inspect
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import jax
import pytest

from scan_impls import IMPLEMENTATIONS

# For each test, its error: empty if it passed, and None if it was skipped or called no scan.
Errors = dict[str, str | None]


def errors_so_far(folder: Path, name: str) -> Errors:
    path = folder / f"{name}.jsonl"
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


def name_of(item: Any) -> str:
    return "::".join([item.path.name, *item.nodeid.split("::")[1:]])


class Swap:
    """A pytest plug-in that puts a drop-in in `lax.scan`'s place, and notes how each test ends."""

    def __init__(self, name: str, variants: int | None, folder: Path) -> None:
        self.name, self.variants, self.folder = name, variants, folder
        self.called = False

    def pytest_configure(self) -> None:
        real = jax.lax.scan

        def scan(*args: Any, **options: Any) -> Any:
            # The drop-ins themselves, and JAX's own library, keep the real one.
            if sys._getframe(1).f_globals["__name__"].partition(".")[0] == "scan_impls":
                return real(*args, **options)
            self.called = True
            return IMPLEMENTATIONS[self.name](*args, **options)

        jax.lax.scan = scan
        jax.jit(abs)(0)  # This opens the cache on disk. A test that did so would fail.

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        by_code = defaultdict(list)  # The variants of a parameterized test share their code.
        for item in items:
            by_code[item.cls, inspect.unwrap(item.function).__code__].append(item)
        chosen = []
        for (_, code), group in by_code.items():
            source = inspect.getsource(code)
            group = [item for item in group if "scan" in (item.name + source).lower()]
            count = min(len(group), self.variants or len(group))
            chosen += [group[i * len(group) // count] for i in range(count)]
        done = errors_so_far(self.folder, self.name)
        if self.name != "lax":
            reference = errors_so_far(self.folder, "lax")
            chosen = [item for item in chosen if reference.get(name_of(item)) == ""]
        items[:] = [item for item in chosen if name_of(item) not in done]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "setup":
            self.called = False
        elif call.when == "call":
            error = None
            if report.failed and self.called:
                lines = [
                    each.lineno + 1 for each in call.excinfo.traceback if each.path == item.path
                ]
                error = " ".join(f"at {lines[:2]} {call.excinfo.exconly()}".split())[:400]
            elif report.passed and self.called:
                error = ""
            with (self.folder / f"{self.name}.jsonl").open("a") as file:
                print(json.dumps([name_of(item), error]), file=file)
        return report


def run_here(swap: Swap, arguments: list[str]) -> None:
    options = ["-q", "--tb=no", "-p", "no:cacheprovider", "-c", os.devnull, *arguments]
    status = pytest.main(options, [swap])
    ends = pytest.ExitCode
    if status not in (ends.OK, ends.TESTS_FAILED, ends.NO_TESTS_COLLECTED):
        sys.exit(status)


def errors_with(name: str, arguments: list[str], folder: Path) -> Errors:
    """A process for each scan, since JAX's tests keep `lax.scan` in tables made at import."""
    command = [sys.executable, __file__, "--here", "--scan", name, "--keep", str(folder)]
    settings = {
        "JAX_NUM_CPU_DEVICES": "8",
        # Most of the time goes to compiling small programs, which are the same for every scan.
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    environment = {**settings, **os.environ}
    done = subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}error: the tests could not run with {name!r}")
    return errors_so_far(folder, name)


def compare(names: list[str], arguments: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    reference = errors_with("lax", arguments, folder)
    passing = [test for test, error in reference.items() if error == ""]
    ran = sum(error is not None for error in reference.values())
    print(f"jax {jax.__version__}: lax passes {len(passing)} of {ran}", flush=True)
    for name in names:
        errors = errors_with(name, arguments, folder)
        failures = [
            f"  {t}: {errors.get(t) or 'no scan ran'}" for t in passing if errors.get(t) != ""
        ]
        print(f"{name} fails {len(failures)} of {len(passing)}", *failures, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("files", nargs="+", help="such as jax/tests/lax_control_flow_test.py")
    parser.add_argument("--scan", action="append", choices=IMPLEMENTATIONS, help="default: all")
    parser.add_argument("--variants", type=int, help="the most of each parameterized test to run")
    parser.add_argument("--keep", type=Path, help="a folder of outcomes, from which to resume")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options, others = parser.parse_known_args()
    arguments = [*options.files, *others]
    if options.here:
        return run_here(Swap(options.scan[0], options.variants, options.keep), arguments)
    if options.variants:
        arguments.append(f"--variants={options.variants}")
    names = options.scan or [name for name in IMPLEMENTATIONS if name != "lax"]
    with tempfile.TemporaryDirectory() as scratch:
        compare(names, arguments, options.keep or Path(scratch))


if __name__ == "__main__":
    main()
