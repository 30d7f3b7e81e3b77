"""explain, shrink and asv profile on real JAX."""

import gzip
import json
import subprocess
import sys

import pytest
from users import User

pytestmark = pytest.mark.slow
SIDES = ("0.12.2", "0.12.2", "--env-b", "BAD=1")


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def plain_python(user, name, **variables):
    options = {"cwd": user.folder, "env": user.env | variables, "text": True}
    return subprocess.run([sys.executable, name], capture_output=True, **options)


@pytest.mark.long
def test_a_new_caller_in_tracing_comes_first_and_both_profiles_are_kept(user):
    name = user.write("""
        def leaf(): pass
        def audit():
            for _ in range(20_000): leaf()
        def f(x):
            leaf()
            if "BAD" in os.environ: audit()
            return x + 1
        def build(): return f, (jnp.ones(2),)
    """)
    words = ("explain", name, *SIDES, "--metric", "python_calls", "--budget", "0")
    (change,) = user.ask(*words, status=1)["changes"]
    (cost,) = change["explanation"]
    assert cost["name"].startswith("audit") and (cost["before"], cost["unit"]) == (0, "calls")
    assert cost["after"] == pytest.approx(20_001, rel=0.05) and change["accounts_for"] > 0.9
    kept = [path.read_bytes() for path in user.folder.glob("case-profiles/*")]
    assert [bool(json.loads(gzip.decompress(each))["traceEvents"]) for each in kept] == [True] * 2


@pytest.mark.long
def test_an_import_within_the_first_call_is_named(user):
    (user.folder / "late.py").write_text("def leaf(): pass\nfor _ in range(20_000): leaf()\n")
    name = user.write("""
        def f(x):
            if "BAD" in os.environ: import late
            return x + 1
        def build(): return f, (jnp.ones(2),)
    """)
    words = ("explain", name, *SIDES, "--metric", "python_calls", "--budget", "0")
    (change,) = user.ask(*words, status=1)["changes"]
    (cost,) = change["explanation"]
    assert cost["name"] == "import late" and cost["after"] == pytest.approx(20_001, rel=0.05)


@pytest.mark.long
def test_a_new_buffer_is_named_with_its_line(user):
    name = user.write("""
        def f(x):
            if "BAD" in os.environ:
                x = jnp.sort(jnp.outer(x, x))[0]
            return x + 1
        def build(): return f, (jnp.ones(512),)
    """)
    words = ("explain", name, *SIDES, "--metric", "temp_bytes", "--budget", "0")
    cost = user.ask(*words, status=1)["changes"][0]["explanation"][0]
    assert cost["name"] == "f32[512,512] from case.py:6" and cost["after"] >= 512 * 512 * 4


@pytest.mark.parametrize("ending", ["def build(): return f, (1.0,)", "jax.jit(f)(1.0)"])
@pytest.mark.long
def test_a_phase_is_explained_by_its_own_work_alone(user, ending):
    name = user.write(f"""
        import time
        import jax
        from jax.extend.core import Primitive
        from jax.interpreters import mlir
        PAUSE = 0.05 if "BAD" in os.environ else 0
        def while_tracing(): time.sleep(PAUSE)
        def while_lowering(): time.sleep(2 * PAUSE)
        same = Primitive("same")
        same.def_abstract_eval(lambda x: x)
        mlir.register_lowering(same, lambda context, x: while_lowering() or [x])
        def f(x): return while_tracing() or same.bind(x)
        {ending}
    """)
    words = ("explain", name, *SIDES, "--metric", "trace_time", "--budget", "0")
    (change,) = user.ask(*words, status=1)["changes"]
    assert [cost["name"] for cost in change["explanation"]] == [f"while_tracing in {name}"]


def test_a_crash_shrinks_to_a_script_that_needs_no_jaxwatch(user):
    name = user.write("""
        import json
        def f(x):
            y = jnp.sin(x)
            assert "BAD" not in os.environ, "planted"
            return y, json.loads("1")
        def build(): return f, (jnp.ones(2),)
    """)
    original = (user.folder / name).read_bytes()
    words = ("shrink", name, *SIDES, "--metric", "status", "--output")
    assert "replace the case file" in user.run(*words, name, status=2).stderr
    (change,) = user.ask(*words, "small.py", status=1)["changes"]
    small = (user.folder / "small.py").read_text()
    assert change["kind"] == "crash" and "sin" not in small and "json" not in small
    assert "jaxwatch" not in small and (user.folder / name).read_bytes() == original
    assert "jax 0.12.2 jaxlib" in plain_python(user, "small.py").stdout
    assert "planted" in plain_python(user, "small.py", BAD="1").stderr


@pytest.mark.long
def test_shrinking_does_not_slide_to_what_any_program_costs_more(user):
    name = user.write("""
        def leaf(): pass
        def f(x):
            for _ in range(52_000 if "BAD" in os.environ else 50_000): leaf()
            return -x
        def build(): return f, (jnp.ones(1),)
    """)
    # JAX's own checks add a larger share to the calls of an empty program.
    words = ("shrink", name, *SIDES, "--env-b", "JAX_ENABLE_CHECKS=1", "--metric", "python_calls")
    user.ask(*words, "--budget", "8", "--output", "small.py", status=1)
    assert "BAD" in (user.folder / "small.py").read_text()


def test_asv_profile_sees_into_the_measuring_process(project):
    output = project.asv("profile", "polyval.Polyval.track_python_calls(1)", "0.12.2")
    assert "function calls" in output and "lower" in output and "For XLA's" in output
