"""The probe, on small cases written for each test."""

import sys
import textwrap
from dataclasses import replace

import pytest
from projects import ROOT, column, replace_in

from jaxwatch.probe.arrays import difference
from jaxwatch.probe.caller.client import Probe, measure_in_turns
from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring.instruments import hlo
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.probe.subjects import CaseFile, Job, SuiteCase
from jaxwatch.probe.tasks import Task

pytestmark = pytest.mark.slow
INTERPRETER = Interpreter(sys.executable, (str(ROOT),))


def writing_in(folder):
    return replace(INTERPRETER, conditions=Conditions.chosen(allowed=(str(folder),)))


@pytest.fixture(scope="module")
def probe():
    with Probe(INTERPRETER) as probe:
        yield probe


@pytest.fixture
def case(tmp_path):
    def write(body, folder="cases"):
        package = tmp_path / folder / "suite"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "family.py").write_text(
            "import os, time, jax, numpy as np\n"
            "from jaxwatch.probe.case import Case, Unsupported\n"
            "x = np.ones(8, 'float32')\n"
            "class Family:\n    def case(self):\n" + textwrap.indent(textwrap.dedent(body), " " * 8)
        )
        return SuiteCase(str(package), "family.Family")

    return write


def test_exact_metrics_ignore_paths_lines_and_function_names(probe, case):
    body = "def {0}(c, x): return c + jax.numpy.sin(x), c\nreturn Case(lambda x: jax.lax.scan({0}, 0.0, x), (x,))"
    short = probe.measure(case(body.format("f")), Task.EXACT)
    long = probe.measure(
        case("\n" * 200 + body.format("a_long_name"), 'long "pâth" {' * 9), Task.EXACT
    )
    assert short == long
    assert "sine" in short["hlo_text"] and ".py" not in short["hlo_text"]
    assert short["compilations"] == 1


def test_locations_and_addresses_are_cut_from_the_text_of_older_releases():
    line = '%c = s64[] constant({}), metadata={{op_name="f[a={{}}]" source_file="/a \\"}}\\"/b.py" source_line=3}}'
    assert hlo.without_locations(line.format(94558123456789)) == "%c = s64[] constant(0)"
    assert hlo.without_locations(line.format(10000)) == "%c = s64[] constant(10000)"


def test_a_program_that_calls_the_host_has_no_digest(probe, case):
    pure = probe.measure(case("return Case(lambda x: x + 1, (x,))"), Task.LOWERED)
    calling = probe.measure(
        case("return Case(lambda x: jax.debug.print('{}', x), (x,))", "b"), Task.LOWERED
    )
    assert "program_digest" in pure and "program_digest" not in calling


@pytest.mark.parametrize(
    ("body", "kind", "summary"),
    [
        ("return Case(lambda x: x + 1, (x,), lambda: x)", "wrong_result", "where NumPy gives 1"),
        ("return Case(lambda x: x * np.nan, (x,), lambda: x)", "wrong_result", "nan"),
        ("return Case(lambda x: x[:1], (x,), lambda: x)", "wrong_result", r"is float32\[8"),
        ("raise NotImplementedError('no')", "error", "NotImplementedError: no"),
        ("os.kill(os.getpid(), 11)", "crash", "SIGSEGV"),
        ("os._exit(0)", "crash", "status 0"),
    ],
)
def test_each_failure_is_named_and_the_probe_goes_on(probe, case, body, kind, summary):
    with pytest.raises(ProbeFailure, match=summary) as failure:
        probe.measure(case(body), Task.FIRST_CALL)
    assert failure.value.kind == kind
    printing = case("print('ended 1'); return Case(lambda x: x + 1, (x,), lambda: x + 1)", "good")
    assert probe.measure(printing, Task.EXACT)["compilations"] == 1


def test_a_case_that_prints_forever_still_times_out(probe, case):
    with pytest.raises(ProbeFailure, match="within 3 s") as failure:
        probe.measure(case("while True: print('busy'); time.sleep(0.01)"), Task.EXACT, timeout=3)
    assert failure.value.kind == "timeout"


def test_only_unsupported_is_a_skip(probe, case):
    with pytest.raises(Unsupported, match="no such API"):
        probe.measure(case("raise Unsupported('no such API')"), Task.EXACT)


def test_nested_tracing_is_counted_once(probe, case):
    body = """
    inner = jax.jit(lambda x: time.sleep(0.3) or x + 1)
    return Case(lambda x: jax.jit(lambda x: inner(x))(x), (x,))
    """
    times = probe.measure(case(body), Task.FIRST_CALL)
    assert times["trace_time"] >= 0.3
    assert (
        times["trace_time"] + times["lower_time"] + times["compile_time"]
        <= times["first_call_time"]
    )


@pytest.mark.parametrize("task", ["first_call", "first_lowering", "timings"])
def test_a_full_collection_counts_for_no_phase(probe, case, task):
    body = """
    import gc
    class Slow:
        def __del__(self): time.sleep(1)
    def fn(x):
        gc.disable()  # Or a young collection, which does count, may be the one to find it.
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        gc.collect()
        time.sleep(0.1)
        return x + 1
    return Case(fn, (x,))
    """
    times = probe.measure(case(body), Task.named(task))
    assert 0.1 <= times["trace_time"] < 1.1  # With the collection it would be at least that.
    if task != "first_lowering":
        assert times["first_call_time"] - times["trace_time"] >= 1


@pytest.mark.parametrize("made", ["x", "jax.device_put(x)", "jax.device_put(x, jax.devices()[0])"])
def test_spare_inputs_leave_the_compiler_cold_and_need_no_second_trace(probe, case, made):
    body = f"""
    events, traces = [], []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    def fn(x):
        assert not traces and not any("backend_compile" in name for name in events), events
        traces.append(0)
        return jax.lax.neg(x)
    return Case(jax.jit(fn, donate_argnums=0), ({made},))
    """
    assert {"first_call_time", "run_time"} <= probe.measure(case(body), Task.TIMINGS).keys()


def test_a_first_call_does_not_pay_for_a_collection_that_was_due_before_it(probe, case):
    body = """
    import gc
    full = []
    gc.collect()
    gc.disable()
    Family.imported = [[] for _ in range(1_000_000)]
    for _ in range(20):
        gc.collect(1)
    gc.enable()
    gc.set_threshold(10**7)
    def fn(x):
        gc.callbacks.append(lambda _, details: full.append(details["generation"] == 2))
        gc.set_threshold(700)
        kept = [[] for _ in range(5_000)]
        assert full and not any(full)
        return x + len(kept)
    return Case(fn, (x,))
    """
    assert probe.measure(case(body), Task.FIRST_CALL)["first_call_time"] > 0


def test_two_sides_take_turns_and_never_overlap(case, tmp_path):
    log = tmp_path / "calls"
    body = f"""
    def call(x):
        for _ in range(2):
            with open({str(log)!r}, "a") as file:
                print(os.getpid(), file=file)
            time.sleep(0.011)
        return x + 1
    return Case(call, (x,), jit=False)
    """
    job = Job(case(body), Task.WARM_CALL)
    with Probe(writing_in(tmp_path)) as one, Probe(writing_in(tmp_path)) as other:
        measure_in_turns([(one, job), (other, job)], 60)
    timed = log.read_text().split()[8:]  # Each side's first call and warm-up may overlap.
    assert timed[0::2] == timed[1::2]
    assert timed[0] != timed[2]


def test_a_sample_served_by_a_compilation_cache_is_refused(case, tmp_path):
    cached = case(f"""
    jax.config.update("jax_compilation_cache_dir", {str(tmp_path / "cache")!r})
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return Case(lambda x: x + 1, (x,))
    """)
    with Probe(writing_in(tmp_path)) as probe:
        probe.measure(cached, Task.FIRST_CALL)
        with pytest.raises(ProbeFailure, match="nothing was compiled"):
            probe.measure(cached, Task.FIRST_CALL)


@pytest.mark.long
def test_each_first_call_sample_compiles_although_the_user_has_a_cache(project, tmp_path):
    cache, log = tmp_path / "jax cache", tmp_path / "compiled"
    users_settings = {
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    # Below the cache: this is reached only when XLA really compiles.
    replace_in(
        project.root / "benchmarks/polyval.py",
        '    scan = scan_named("lax")\n',
        f"""    scan = scan_named("lax")
    import os
    from jax._src import compiler
    def spy(*args, real=compiler.backend_compile_and_load, **options):
        with open({str(log)!r}, "a") as file:
            print(os.getpid(), file=file)
        return real(*args, **options)
    compiler.backend_compile_and_load = spy
""",
    )
    script = "import jax, benchmarks.polyval as p; c = p.polyval(1); jax.jit(c.fn)(*c.args)"
    for _ in range(2):
        project.run(sys.executable, "-c", script, **users_settings)
    assert len(log.read_text().split()) == 1, "the user's cache must work, or this proves nothing"
    log.unlink()

    name = "polyval.PolyvalFirstCall.track_first_call_time"
    bad_flag = {"XLA_FLAGS": "--no_such_flag", "JAX_DISABLE_JIT": "1"}
    users_settings["JAXWATCH_ALLOW_WRITE"] = str(tmp_path)
    project.asv(
        "run", "0.12.1^!", "-b", rf"{name}\(1\)", "--record-samples", **users_settings, **bad_flag
    )
    (stored,) = project.results().values()
    processes = log.read_text().split()
    assert len(column(stored, name, "samples")[0]) == len(processes) == len(set(processes)) == 10
    assert column(stored, name, "stats_q_25")[0] > 0


def test_the_second_call_of_a_users_case_is_part_of_its_result(probe, tmp_path):
    (file := tmp_path / "later.py").write_text(
        "JIT, values = False, [2.0, 1.0]\ndef build(): return values.pop, ()\n"
    )
    found = probe.measure(CaseFile(str(file)), Task.VALUES)
    assert "holds 2 where it held 1" in difference(found["result"], found["second_result"])
    assert len(probe.measure(CaseFile(str(file)), Task.EXACT)["result"]) == 2 * 64
