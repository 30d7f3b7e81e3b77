"""What the probe sees inside scripts, notebooks and eager cases, and over many calls."""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from projects import ROOT

from jaxwatch.probe.caller.client import Probe
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.probe.subjects import CaseFile, Notebook, Replay, Script
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads import notebooks

pytestmark = pytest.mark.slow
INTERPRETER = Interpreter(sys.executable, (str(ROOT),))
HEADER = "import os, functools, time, timeit, jax, jax.numpy as jnp, numpy as np\n"


@pytest.fixture(scope="module")
def probe():
    with Probe(INTERPRETER) as probe:
        yield probe


@pytest.fixture
def write(tmp_path):
    def write(body, is_script=False, header=HEADER):
        (path := tmp_path / "my scrïpt.py").write_text(header + textwrap.dedent(body))
        return Script(str(path), str(tmp_path)) if is_script else CaseFile(str(path))

    return write


def test_a_script_gives_each_program_and_the_cost_of_a_call_in_its_own_loops(probe, write):
    body = """
        @functools.partial(jax.jit, donate_argnums=0)
        def step(x): return x + 1
        @jax.jit
        def slow(x): return jax.pure_callback(lambda x: time.sleep(0.01) or x, jax.typeof(x), x)
        x, kept = jnp.zeros(3), []
        assert x.dtype == "float64" and __name__ == "__main__"
        for _ in range(300):
            x = step(x)
            kept.append(np.ones(10_000))
        for _ in range(3):
            slow(x).block_until_ready()
            jax.jit(lambda x: -x)(x)
        assert x[0] == 300
        timeit.Timer(lambda: time.sleep(0.1)).autorange()
        for seconds in (0, 0.01): timeit.timeit(lambda: time.sleep(seconds), number=1)
    """
    script = write(body, True, "import os; os.environ['JAX_ENABLE_X64'] = '1'\n" + HEADER)
    survey = probe.measure(script, Task.TRACED_RUN)
    assert survey["calls of slow"] == 3 and survey["calls of step"] == 300
    assert survey["recompilations"] == 2
    assert survey["programs"]["step"]["place"] == "my scrïpt.py:4"
    assert [survey["programs"][n]["is_helper"] for n in ("step", "broadcast_in_dim")] == [
        False,
        True,
    ]
    assert {"step", "<lambda>", "<lambda> #3"} < survey["programs"].keys()
    assert survey["memory_growth"] == pytest.approx(80_000, rel=0.2)
    assert survey["loops"] == [f"timeit at my scrïpt.py, line {n}" for n in ("17", "18", "18 #2")]
    timed = probe.measure(script, Task.TIMED_RUN, programs=("step", "slow"))
    assert timed["run_time of slow"] >= 0.01 and timed["run_time of step"] > 0
    assert timed[f"run_time of {survey['loops'][0]}"] >= 0.1
    assert timed["wall_time"] > timed["import_time"] + timed["compile_time"]
    assert timed["lowering_digest"] == survey["lowering_digest"]


def test_a_notebook_runs_with_its_magics_and_names_the_cell_that_fails(probe, tmp_path):
    cells = [
        "#@title Set-up\n%%capture\n%pip install -q jax\n%matplotlib inline\n"
        "y, s = 'y', 's'\n%env CHOSEN={y}e$s\n!touch made",
        "%%time\n" + HEADER + "f = jax.jit(jnp.cumsum)\ny = %time f(jnp.ones(3))",
        "found = %timeit -o -n 2 -r 3 f(y)\nassert (found.loops, y[2], os.environ['CHOSEN']) == (2, 3, 'yes')",
        "%%timeit z = y\nf(z)",
        "import asyncio\nawait asyncio.sleep(0)\ndisplay(y)",
    ]

    def notebook(*more):
        listed = [{"cell_type": "code", "metadata": {}, "source": each} for each in (*cells, *more)]
        content = {"cells": listed, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
        (path := tmp_path / "a.ipynb").write_text(json.dumps(content), "utf-8-sig")
        return Notebook(str(path), str(tmp_path), cells=notebooks.read(path).python)

    assert probe.measure(notebook(), Task.TRACED_RUN)["loops"] == ["%timeit f(y)", "%timeit f(z)"]
    assert not (tmp_path / "made").exists()
    with pytest.raises(ProbeFailure, match=r"a.ipynb, cell 6, line 3 \(1 / 0\): ZeroDivision"):
        probe.measure(notebook("\nx = 1\n1 / 0"), Task.TRACED_RUN)


@pytest.mark.parametrize(("size", "growth"), [(None, 40_000), (300, 0), (100_000, 0)])
def test_memory_that_keeps_growing_is_told_from_a_cache_that_fills(probe, write, size, growth):
    case = write(f"""
        import itertools
        JIT, numbers, remembered = False, itertools.count(), functools.lru_cache({size})(lambda _: np.ones(5_000))
        def build(): return lambda: remembered(next(numbers))[0], ()
    """)
    found = probe.measure(case, Task.REPEATED)
    assert found == {"recompilations": 0, "memory_growth": pytest.approx(growth, rel=0.1)}


def test_compiling_again_is_counted_and_a_donated_arguments_copy_is_not(probe, write):
    case = write("DONATE = (0,)\ndef build(): return lambda x: x + 1, (jnp.ones(2),)")
    assert probe.measure(case, Task.REPEATED)["recompilations"] == 0
    case = write("""
        JIT, calls = False, []
        def f(x): return calls.append(0) or len(calls) < 4 and jax.jit(lambda y: y + 1)(x)
        def build(): return f, (1.0,)
    """)
    assert probe.measure(case, Task.REPEATED)["recompilations"] == 2


def test_a_text_that_follows_the_order_of_a_set_differs_between_processes(probe, write):
    case = write("def build(): return lambda x: [x * ord(c) for c in set('abcdef')], (1.0,)")
    assert (
        len({probe.measure(case, Task.LOWERING_DIGEST)["lowering_digest"] for _ in range(2)}) == 2
    )


def test_a_replay_gets_the_real_inputs(probe, write, tmp_path):
    case = write("""
        def count(n, h): return jax.lax.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, jnp.sin(s[1])), (0, h))
        def build(): return count, (7, jnp.ones(3, "bfloat16"))
    """)
    probe.measure(case, Task.SAVED_PROGRAMS, programs=("count",), saved_in=str(tmp_path))
    assert (tmp_path / "0.inputs").read_bytes() == b"\x07\0\0\0" + b"\x80\x3f" * 3
    replayed = probe.measure(Replay(str(tmp_path)), Task.REPLAY_COMPILING)
    assert replayed["temp_bytes"] == probe.measure(case, Task.EXACT)["temp_bytes"]
    assert probe.measure(Replay(str(tmp_path)), Task.REPLAY)["run_time"] > 0


@pytest.fixture
def cumulative(write):
    body = """
        @jax.jit
        def total(x):
            sums = jnp.cumsum(x)
            return sums
        total(np.arange(4, dtype="float32"))
    """
    return write(body, True)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("python_of_lowering", "total in my"),
        ("compiler_stages", "total"),
        ("kernels", "jit_total"),
        ("program_text", "func.func"),
        ("local_arrays", '["total", "sums", [4], "float32"]'),
    ],
)
def test_each_look_inside_works_on_a_script(probe, cumulative, task, expected):
    assert expected in json.dumps(probe.measure(cumulative, Task.named(task), programs=("total",)))


@pytest.mark.parametrize(
    ("move", "is_script"),
    [
        ("jax._src.dispatch.BACKEND_COMPILE_EVENT = 'moved'", False),
        ("jax._src.dispatch.BACKEND_COMPILE_EVENT = 'moved'", True),
        (
            "pxla.ExecuteReplicated.__call__ = pxla.ExecuteReplicated.__call__.__closure__[0].cell_contents._execute",
            True,
        ),
    ],
)
def test_a_jax_that_has_moved_a_hook_asks_for_an_update(probe, write, move, is_script):
    ending = "jax.jit(jnp.sin)(1.0)" if is_script else "def build(): return jnp.sin, (1.0,)"
    subject = write(f"from jax._src.interpreters import pxla\n{move}\n{ending}", is_script)
    with pytest.raises(ProbeFailure, match="jaxwatch needs an update") as failure:
        probe.measure(subject, subject.task_for(Task.EXACT))
    assert failure.value.kind == "bad_case"


def test_a_scripts_cache_that_is_still_filling_is_no_growth(probe, write):
    body = """
        remembered = functools.lru_cache(4096)(lambda _: np.ones(10_000))
        for step in range(300):
            remembered(step)
    """
    assert probe.measure(write(body, True), Task.TRACED_RUN)["memory_growth"] == 0


def test_pythons_exit_collects_what_a_script_made_before_a_long_loop(probe, write):
    body = """
        class Slow:
            def __del__(self, sleep=time.sleep): sleep(1)
        cycle = Slow()
        cycle.itself = cycle
        for step in range(100):
            pass
    """
    assert probe.measure(write(body, True), Task.TRACED_RUN)["exit_seconds"] >= 1


def test_a_hang_names_its_line(probe, write):
    with pytest.raises(ProbeFailure, match=r"at my scrïpt.py, line 2 \(time.sleep\(99\)\)"):
        probe.measure(write("time.sleep(99)"), Task.EXACT, timeout=3)


def test_the_manuals_recipe_for_a_new_kind_of_workload_works(tmp_path):
    recipe = re.search(r"@dataclass.*?\n(?=```)", (ROOT / "docs/architecture.md").read_text(), re.S)
    shutil.copytree(ROOT / "jaxwatch", tmp_path / "jaxwatch", ignore=lambda *_: ["__pycache__"])
    with (tmp_path / "jaxwatch/probe/subjects.py").open("a") as subjects:
        subjects.write(recipe[0])
    (tmp_path / "train.py").write_text("import jax, sys\ndef go(): jax.jit(abs)(int(sys.argv[1]))")
    code = """if 1:
        import os, sys
        from jaxwatch.probe.caller.client import Interpreter, Probe, Task
        from jaxwatch.probe.subjects import Function
        subject = Function(os.path.abspath("train.py"), os.getcwd(), ("3",), "go")
        with Probe(Interpreter(sys.executable, (os.getcwd(),))) as probe:
            print(*probe.measure(subject, Task.TRACED_RUN)["programs"])
    """
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "abs\n"


def test_arrays_that_a_function_closes_over_are_part_of_its_program(probe, write):
    def digest(held):
        body = f"def build():\n    c = {held}\n    return lambda x: x + c[...], (np.float32(1),)"
        return probe.measure(write(body), Task.LOWERED).get("program_digest")

    twos, again, threes = (digest(f"np.full(100_000, {n})") for n in (2, 2, 3))
    assert twos == again != threes
    assert digest("jax.new_ref(jnp.ones(3))") is None


def test_a_script_fails_with_its_worker_thread(probe, write):
    body = "import threading\nthreading.Thread(target=lambda: jnp.gone).start()"
    with pytest.raises(ProbeFailure, match=r"AttributeError.*gone"):
        probe.measure(write(body, is_script=True), Task.TIMED_RUN)


def test_the_numbers_of_a_table_with_text_are_part_of_a_result(probe, write):
    body = "JIT = False\ndef build(): return lambda: np.array(['loss', 0.5], object), ()"
    assert [each["name"] for each in probe.measure(write(body), Task.VALUES)["result"]] == ["[1]"]


def test_a_notebook_names_the_scripts_that_it_would_run():
    skipped = ["python train.py --epochs 9", "python -m pip install flax", "pip install ipython"]
    assert notebooks.Cells((), "", skipped).other_programs == skipped[:1]


def test_a_run_lists_the_files_that_it_read_and_none_that_end_with_it(write, tmp_path):
    (data := tmp_path / "data.txt").write_text("1")
    body = """
        import pathlib, tempfile
        pathlib.Path(tempfile.mkdtemp(), "kept").write_text(open("data.txt").read())
        jax.jit(abs)(1.0)
    """
    with Probe(INTERPRETER) as own:
        read = own.measure(write(body, is_script=True), Task.TRACED_RUN)["files_read"]
    assert str(data) in read
    assert [path for path in read if path.endswith(("kept", "answer.json"))] == []
