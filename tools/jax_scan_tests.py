"""Run JAX's own tests of `lax.scan` with each drop-in in its place, and count the failures.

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


class Swap:
    """A pytest plug-in that notes, for each test that calls `lax.scan`, how it ended."""

    def __init__(self, name: str, variants: int | None) -> None:
        self.scan, self.variants = IMPLEMENTATIONS[name], variants
        self.called = False
        self.errors: dict[str, str] = {}  # Empty for a test that passed.

    def pytest_configure(self) -> None:
        real = jax.lax.scan

        def scan(*args: Any, **options: Any) -> Any:
            # The drop-ins themselves, and JAX's own library, keep the real one.
            if sys._getframe(1).f_globals["__name__"].partition(".")[0] == "scan_impls":
                return real(*args, **options)
            self.called = True
            return self.scan(*args, **options)

        jax.lax.scan = scan

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        by_source = defaultdict(list)  # The variants of a parameterized test share their source.
        for item in items:
            source = inspect.getsource(item.function)
            if "scan" in (item.name + source).lower():
                by_source[item.cls, source].append(item)
        items.clear()
        for group in by_source.values():
            count = min(len(group), self.variants or len(group))
            items += [group[i * len(group) // count] for i in range(count)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "setup":
            self.called = False
        elif call.when == "call" and self.called and not report.skipped:
            error = call.excinfo.exconly() if report.failed else ""
            self.errors[f"{item.path.name}::{item.name}"] = " ".join(error.split())[:300]
        return report


def run_here(swap: Swap, arguments: list[str], output: Path) -> None:
    options = ["-q", "--tb=no", "-p", "no:cacheprovider", "-c", os.devnull, *arguments]
    status = pytest.main(options, [swap])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(status)
    output.write_text(json.dumps(swap.errors))


def errors_with(name: str, arguments: list[str]) -> dict[str, str]:
    """A process for each scan, since JAX's tests keep `lax.scan` in tables made at import."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "errors.json")
        command = [sys.executable, __file__, "--scan", name, "--output", str(output), *arguments]
        environment = {"JAX_NUM_CPU_DEVICES": "8", **os.environ}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}error: the tests could not run with {name!r}")
        return dict(json.loads(output.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("files", nargs="+", help="such as jax/tests/lax_control_flow_test.py")
    parser.add_argument("--scan", action="append", choices=IMPLEMENTATIONS, help="default: all")
    parser.add_argument("--variants", type=int, help="the most of each parameterized test to run")
    parser.add_argument("--output", type=Path, help=argparse.SUPPRESS)
    options, others = parser.parse_known_args()
    arguments = [*options.files, *others]
    if options.output:
        return run_here(Swap(options.scan[0], options.variants), arguments, options.output)
    if options.variants:
        arguments.append(f"--variants={options.variants}")
    reference = errors_with("lax", arguments)
    passing = [test for test, error in reference.items() if not error]
    print(f"jax {jax.__version__}: lax passes {len(passing)} of {len(reference)}", flush=True)
    for name in options.scan or [name for name in IMPLEMENTATIONS if name != "lax"]:
        errors = errors_with(name, arguments)
        failures = [
            f"  {t}: {errors.get(t, 'did not run')}" for t in passing if errors.get(t) != ""
        ]
        print(f"{name} fails {len(failures)} of {len(passing)}", *failures, sep="\n", flush=True)


if __name__ == "__main__":
    main()
