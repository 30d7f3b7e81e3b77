"""Case files as people write them, in the probe."""

import base64
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from projects import ROOT

from jaxwatch.builds.libraries import requirements
from jaxwatch.errors import JaxwatchError
from jaxwatch.probe.arrays import difference
from jaxwatch.probe.caller.client import Probe, measure_in_turns
from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.case_text import sizes_in
from jaxwatch.probe.measuring.instruments.hlo import without_names
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.probe.subjects import CaseFile, Job
from jaxwatch.probe.tasks import Task

pytestmark = pytest.mark.slow
INTERPRETER = Interpreter(sys.executable, (str(ROOT),))
HEADER = "import os, jax, jax.numpy as jnp, numpy as np\n"


@pytest.fixture(scope="module")
def probe():
    with Probe(INTERPRETER) as probe:
        yield probe


@pytest.fixture
def case(tmp_path):
    def write(body, name="my cäse.py", params=()):
        (tmp_path / name).write_text(HEADER + textwrap.dedent(body).strip() + "\n")
        return CaseFile(str(tmp_path / name), tuple(params))

    return write


@pytest.mark.parametrize(
    ("body", "result_type", "first_value"),
    [
        ("print('ended 1')\ndef build(): return lambda x: x + 1, [jnp.ones(2)]", "float32[2]", 2),
        ("from beside import K\ndef build(): return lambda x: x * K, (1.0,)", "float32[]", 7),
        ("def build(): return jnp.sum, (np.loadtxt('data.txt', 'float32'),)", "float32[]", 3),
        ("jax.config.update('jax_enable_x64', True)\ndef build(): return jnp.abs, (np.ones(2),)", "float64[2]", 1),
        ("os.environ['JAX_ENABLE_X64'] = '1'\nX = jnp.ones(2)\ndef build(): return jnp.abs, (X,)", "float64[2]", 1),
        ("def build(): return jax.jit(lambda x, n: jnp.tile(x, n), static_argnums=1), (jnp.ones(2), 3)", "float32[6]", 1),
        ("def build(): return jax.jit(lambda x: x + 1, donate_argnums=0), (jnp.ones(2),)", "float32[2]", 2),
        ("DONATE = (0,)\ndef build(): return lambda p: p['x'] + 1, ({'x': jnp.ones(2)},)", "float32[2]", 2),
        ("def build(): return lambda p, k: p['f'](p['x']) * k, ({'f': jnp.abs, 'x': -np.ones(2, 'f')}, 3)", "float32[2]", 3),
        ("f = jax.jit(jnp.abs)\ndef build(): f(-2.0); return f, (-2.0,)", "float32[]", 2),
        ("JIT = False\ndef build(): return lambda n: sum(range(n)), (4,)", "int64[]", 6),
        ("def build(): return lambda key: key, (jax.random.key(0),)", "uint32[2]", 0),
        ("def build(): return jax.grad(lambda x, i: x[i], (0, 1), allow_int=True), (jnp.ones(2), 0)", "float32[2]", 1),
        ("def build(): return jnp.abs, (1,)\nif __name__ == '__main__': raise SystemExit", "int32[]", 1),
    ],
)  # fmt: skip
def test_it_just_works(probe, case, tmp_path, body, result_type, first_value):
    (tmp_path / "beside.py").write_text("K = 7\n")
    (tmp_path / "data.txt").write_text("1 2\n")
    assert probe.measure(case(body), Task.EXACT)["result"]
    (result,) = probe.measure(case(body), Task.VALUES)["result"]
    assert f"{result['dtype']}{result['shape']}" == result_type
    assert np.frombuffer(base64.b64decode(result["values"]), result["stored_as"])[0] == first_value
    times = probe.measure(case(body), Task.TIMINGS)
    assert times["run_time"] > 0 and ("compile_time" in times) == ("JIT" not in body)


def test_sizes_are_read_without_the_files_other_imports(tmp_path):
    path = tmp_path / "case.py"
    path.write_text(
        "import no_such_lib\nimport numpy as np\nN = 5\nSIZES = N * np.array([4, 1, 2])"
    )
    assert sizes_in(path) == [5, 10, 20]


@pytest.mark.parametrize(
    "text",
    [
        "SIZES = []\nfor k in range(3):\n    SIZES.append(10**k)",
        "SIZES = [1]\nSIZES += [10, 100]",
    ],
)
def test_sizes_may_be_built_in_steps(tmp_path, text):
    (tmp_path / "case.py").write_text(f"import no_such_lib\n{text}")
    assert sizes_in(tmp_path / "case.py") == [1, 10, 100]


def test_a_crash_as_the_interpreter_exits_is_a_crash(probe, case):
    body = "import atexit\natexit.register(os.abort)\ndef build(): return jnp.sin, (1.0,)"
    with pytest.raises(ProbeFailure, match=r"SIGABRT.*while the interpreter was exiting"):
        probe.measure(case(body), Task.EXACT)


def test_what_a_library_has_jitted_keeps_its_effects(probe, case):
    body = """
    class Updating:  # As nnx.jit: it writes the new state back, and returns only the rest.
        jitted = jax.jit(lambda state, x: (jnp.tanh(state), x + 1))
        lower = jitted.lower
        def __call__(self, state, x):
            self.state, y = Updating.jitted(state, x)
            return y
    def build(): return Updating(), (jnp.ones(3), 1.0)
    """
    assert "tanh" in probe.measure(case(body), Task.EXACT)["hlo_text"]


def test_a_files_own_flags_and_those_of_env_both_hold_or_it_is_an_error(case):
    body = """
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    def build():
        assert jax.device_count() == 2 and "fast_math" in os.environ["XLA_FLAGS"]
        return jax.pmap(jnp.sin), (jnp.ones(2),)
    """
    flags = ("--xla_cpu_enable_fast_math=true", "--xla_force_host_platform_device_count=3")
    sides = [Interpreter(sys.executable, (str(ROOT),), settings={"XLA_FLAGS": f}) for f in flags]
    with Probe(sides[0]) as adding, Probe(sides[1]) as clashing:
        both, refused = measure_in_turns(
            [(each, Job(case(body), Task.EXACT)) for each in (adding, clashing)], 60
        )
    assert "sine" in both.get("hlo_text")
    assert refused.failure == "bad_case" and "Both cannot hold" in refused.reason


def test_options_beside_the_text_are_part_of_a_program(probe, case):
    def digest(line):
        body = f"{line}\ndef build(): return lambda x: jnp.sin(x), (1.0,)"
        return probe.measure(case(body), Task.LOWERED)["settings_digest"]

    lines = ("", "#", "jax.config.update('jax_disable_most_optimizations', True)")
    plain, again, *others = map(digest, [*lines, "os.environ['XLA_FLAGS'] = '--xla_cpu_ftz=false'"])
    assert plain == again and plain not in others
    # As on some of JAX's commits.
    without = [digest(f"del type(jax.config).values\n{line}") for line in lines]
    assert without == [plain, plain, others[0]]


@pytest.mark.parametrize("start", ['"0x', '"'])
def test_a_large_constant_stays_in_the_text_without_names(start):
    constant = f'dense<{start}{"0000803F" * 100_000}">'
    assert without_names(f"@main(a.1: f32[]) {constant} @f") == f"@_(_: f32[]) {constant} @_"


def test_donation_reaches_the_compiler(probe, case):
    body = "def build(): return lambda x: x + 1, (jnp.ones(9),)\n"
    assert "input_output_alias" not in probe.measure(case(body), Task.EXACT)["hlo_text"]
    assert "input_output_alias" in probe.measure(case(body + "DONATE = 0"), Task.EXACT)["hlo_text"]


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("def build(:", "bad_case", r"line 2 \(def build\(:\): SyntaxError"),
        ("x = 1", "bad_case", "no function named build"),
        ("def build():\n  return jnp.sin", "bad_case", r"line 3 .*a function and its arguments"),
        ("def build():\n  return jnp.sin, jnp.ones(2)", "bad_case", r"line 3 .*write \(x,\)"),
        ("def build(n): pass", "bad_case", r"line 2 .*unless there are SIZES"),
        ("SIZES = [0]\ndef build(n): pass", "bad_case", "line 2 .*positive integers"),
        ("DONATE = (1,)\ndef build(): return jnp.sin, (1.0,)", "bad_case", "line 2 .*from 0 to 0"),
        ("import no_such_lib", "bad_case", "line 2 .*--with no_such_lib"),
        ("import jax.no_such_part", "error", "line 2 .*jax.no_such_part"),
        ("def f(x):\n  return x[0, 0]\ndef build(): return f, (jnp.ones(2),)", "error", "line 3 .*IndexError"),
        ("raise SystemExit('usage')", "error", "line 2 .*usage"),
        ("def build(): return np.ones(2**58, 'i1')", "out_of_memory", "line 2 .*MemoryError"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_the_users_own_line(probe, case, body, kind, message):
    with pytest.raises(ProbeFailure, match=f"my cäse.py.*{message}") as failure:
        probe.measure(case(body), Task.EXACT)
    assert failure.value.kind == kind


def test_a_runaway_side_is_stopped_while_the_other_is_still_busy(probe, case):
    body = """
    import time
    held = []
    while "GREEDY" in os.environ and len(held) < 100:
        held.append(np.ones(10**7, "i1")); time.sleep(0.005)
    time.sleep(4)
    def build(): return jnp.sin, (1.0,)
    """
    limited = replace(INTERPRETER, settings={"GREEDY": "1"}, conditions=Conditions(600_000_000))
    with Probe(limited) as greedy:
        fine, stopped = measure_in_turns(
            [(each, Job(case(body), Task.EXACT)) for each in (probe, greedy)], 60
        )
    assert fine.get("compilations") == 1
    assert stopped.failure == "out_of_memory" and "0.6 GB" in stopped.reason


def test_a_process_that_imported_another_jax_measures_nothing(case):
    misled = Interpreter(sys.executable, (str(ROOT),), expects=("/another/tree", "0.4.31"))
    with Probe(misled) as probe, pytest.raises(ProbeFailure) as failure:
        probe.measure(case("def build(): return jnp.sin, (1.0,)"), Task.EXACT)
    assert "in place of /another/tree on 0.4.31" in failure.value.outcome.details


@pytest.mark.parametrize(
    ("edit", "differs"),
    [
        ("x * (1 + 1e-5)", False),
        ("x.at[12_345].set(0)", True),
        ("x.at[12_345].set(np.nan)", True),
        ("x[::-1]", True),
        ("x.astype('float16')", True),
        ("x.at[-1].mul(1.01)", True),
    ],
)
def test_rounding_is_no_changed_result_but_one_wrong_value_is(probe, case, edit, differs):
    before, after = (
        probe.measure(
            case(f"def build(): return lambda x: {text}, (jnp.linspace(1, 2, 10**5),)"), Task.VALUES
        )["result"]
        for text in ("x", edit)
    )
    assert bool(difference(before, after)) == differs
    assert difference(after, after) is None


def test_script_metadata_as_windows_saves_it_never_moves_jax(tmp_path):
    text = (
        '# /// script\n# dependencies = [\n#   "diffrax>=0.5", "JAX==0.4.1", "numpy",\n# ]\n# ///\n'
    )
    path = tmp_path / "case.py"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert requirements.without_fixed(requirements.from_script(path)) == ("diffrax>=0.5",)
    for broken in (text.replace("]", ""), text.replace("# ///\n", ""), text.replace(">=", "!")):
        path.write_text("\n" + broken)
        with pytest.raises(JaxwatchError, match=r"case\.py, line 2"):
            requirements.from_script(path)


@pytest.mark.parametrize(
    ("found", "wanted", "is_right"),
    [
        ("jnp.array([5000, 0.0])", "np.array([5000, 1.0])", False),
        ("jnp.array([10_009])", "np.array([10_000])", False),
        ("jnp.array([2])", "np.array([2.4])", False),
        ("jnp.array([True, False])", "np.array([True, True])", False),
        ("jnp.array([True, False])", "np.array([True, False])", True),
        ("jnp.array([jnp.inf, 0.1])", "np.array([np.inf, 0.1])", True),
        ("{'added': jnp.ones(1), 'loss': 2.0}", "{'loss': 2.0}", True),
        ("{'added': jnp.ones(1), 'loss': 2.0}", "{'loss': 3.0}", False),
    ],
)
def test_the_expected_result_is_held_to_the_one_comparison(probe, case, found, wanted, is_right):
    body = (
        f"JIT, EXPECTED_RESULT = False, lambda: {wanted}\ndef build(): return lambda: {found}, ()"
    )
    (outcome,) = measure_in_turns([(probe, Job(case(body), Task.EXACT))], 60)
    assert outcome.failure == (None if is_right else "wrong_result")


def test_a_result_inside_a_plain_object_is_compared_and_a_new_key_is_no_change(probe, case):
    def result(fields):
        body = f"""
        import types
        JIT = False
        def build(): return lambda: types.SimpleNamespace({fields}), ()
        """
        return probe.measure(case(body), Task.VALUES)["result"]

    before = result("x=np.ones(2)")
    assert "(.x) holds nan at [0]" in difference(before, result("x=np.full(2, np.nan)"))
    assert difference(before, result("a=1, x=np.ones(2)")) is None
    assert "had 2" in difference(result("a=1, x=np.ones(2)"), before)


def test_one_program_on_other_inputs_has_another_digest_of_them(probe, case):
    body = "def build(): return lambda n: jax.lax.fori_loop(0, n, lambda i, x: x + 1, 0), ({},)"
    few, many = (probe.measure(case(body.format(n)), Task.LOWERED) for n in (200, 20_000))
    assert few["program_digest"] == many["program_digest"]
    assert few["inputs_digest"] != many["inputs_digest"]


def test_two_sides_draw_the_same_inputs_from_numpys_global_generator(probe, case):
    unseeded = case("def build(): return jnp.sin, (np.random.rand(4),)")
    with Probe(INTERPRETER) as other:
        assert len({each.measure(unseeded, Task.EXACT)["result"] for each in (probe, other)}) == 1
