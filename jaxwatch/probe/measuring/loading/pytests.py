"""Runs a project's tests under its own pytest, and takes over the timing of its benchmarks."""

import functools
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.measuring import origins
from jaxwatch.probe.measuring.loading.script import as_main
from jaxwatch.probe.measuring.loading.session import Session, waited_for
from jaxwatch.probe.members import Pytest

Wrapper = Generator[None, Any, None]

_FIXTURES = ("benchmark", "codspeed_benchmark")  # Each is also a mark.
# What keeps the tests in this process, in one order, and free of other instruments.
_FOR_PLUGINS = {
    "xdist": "-n0",
    "pytest_cov": "--no-cov",
    "randomly": "--randomly-seed=0",
    "hypothesispytest": "--hypothesis-seed=0",
}


def run(tests: Pytest, session: Session) -> None:
    if origins.LIBRARY_PATHS:  # A test inside the package comes from the build, as all of it does.
        os.environ["PY_IGNORE_IMPORTMISMATCH"] = "1"
    options = ["--maxfail=0", "--continue-on-collection-errors", "--tb=line", "--color=no"]
    with as_main(tests, tests.folder):
        plugin = _Plugin(tests, session)
        selection = os.path.relpath(tests.path) + tests.node
        status = pytest.main([*options, selection, *tests.arguments], [plugin])
    if plugin.fault:
        raise plugin.fault
    if status in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
        raise RuntimeError(f"pytest ended early, as {pytest.ExitCode(status).name}")


class _Benchmark:
    """What the fixture `benchmark` does here, in place of either plug-in's own timing."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.extra_info: dict[str, object] = {}

    def __call__(self, target: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        return self._session.time(functools.partial(target, *args, **kwargs))

    def pedantic(
        self,
        target: Callable[..., object],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> object:
        result = None
        for batch in self._session.batches(warmup_rounds, most_calls=rounds):
            for _ in range(batch.calls):
                waited_for(prepared := setup and setup())
                given, named = prepared or (args, kwargs or {})
                start = time.perf_counter()
                for _ in range(iterations):
                    result = waited_for(target(*given, **named))
                batch.seconds += (time.perf_counter() - start) / iterations
                if teardown:
                    teardown(*given, **named)
        return result


class _Plugin:
    """Selects the members among pytest's items, and tells a session how each one fares."""

    def __init__(self, tests: Pytest, session: Session) -> None:
        self._tests, self._session = tests, session
        self._files = {name.partition("::")[0] for name in tests.only or ()}
        self._error: BaseException | None = None  # Of the test that is running.
        self.fault: BaseException | None = None  # That kept pytest from running any.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        self._note_fault((yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Wrapper:
        outcome = yield
        if not self._session.error:  # Or that is why the test which was named is not found.
            self._note_fault(outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Wrapper:
        args += [v for k, v in _FOR_PLUGINS.items() if early_config.pluginmanager.has_plugin(k)]
        yield

    def pytest_configure(self, config: Any) -> None:
        for name in _FIXTURES:
            config.addinivalue_line("markers", f"{name}: a test that is timed")
        if not any(map(config.pluginmanager.has_plugin, ("benchmark", "codspeed"))):
            config.pluginmanager.register(_Fixtures(self._session))

    def pytest_ignore_collect(self, collection_path: Path, config: Any) -> bool | None:
        """Import no file whose tests would all be deselected."""
        if self._files and "" not in self._files and collection_path.is_file():
            name = Path(os.path.relpath(collection_path, config.rootpath)).as_posix()
            return name not in self._files or None
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._tests.selects(item.nodeid)]
        benchmarks = {item.nodeid for item in items if _has_fixture(item) or _has_mark(item)}
        self._session.found([item.nodeid for item in items], benchmarks)
        if self._tests.only_lists:
            items.clear()

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            self._session.cannot_load(node.nodeid, error.__cause__ or error)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self._error = None
        self._session.begin(item.nodeid)
        yield
        self._session.end(item.nodeid, self._error)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        outcome = yield
        if fixturedef.argname in _FIXTURES and not outcome.excinfo:
            fixture, ours = outcome.get_result(), _Benchmark(self._session)
            if type(fixture).__module__.startswith(("pytest_benchmark", "pytest_codspeed")):
                for name in ("__call__", "pedantic"):
                    setattr(type(fixture), name, staticmethod(getattr(ours, name)))
                fixture._mode = "jaxwatch"  # Or pytest-benchmark warns that it went unused.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Wrapper:
        if _has_mark(item) and not _has_fixture(item):
            item.runtest = functools.partial(self._session.time, item.runtest)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        report = (yield).get_result()
        if report.skipped:
            why = "it is expected to fail" if hasattr(report, "wasxfail") else "it is skipped"
            self._error = self._error or Unsupported(why)
        elif report.failed:
            raised = call.excinfo and call.excinfo.value
            is_plain = raised and not isinstance(raised, pytest.fail.Exception | SystemExit)
            self._error = self._error or (
                raised if is_plain else AssertionError(str(raised or report.longrepr))
            )

    def _note_fault(self, outcome: Any) -> None:
        if outcome.excinfo:
            error = outcome.excinfo[1]
            if isinstance(error, pytest.UsageError):
                error = BadCase(f"pytest says: {str(error).rpartition('error: ')[2].strip()}")
            self.fault = error.__cause__ or error


def _has_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in _FIXTURES)


def _has_mark(item: pytest.Item) -> bool:
    return any(map(item.get_closest_marker, _FIXTURES))


class _Fixtures:
    """Where neither plug-in is installed."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @pytest.fixture
    def benchmark(self) -> _Benchmark:
        return _Benchmark(self._session)

    @pytest.fixture
    def codspeed_benchmark(self) -> _Benchmark:
        return _Benchmark(self._session)
