"""What a script's traced run saves, and how its replays compare results, on real JAX."""

import sys
import textwrap
from random import Random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from projects import ROOT

from jaxwatch.probe.caller.client import Probe
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.measuring.instruments import hlo, recording
from jaxwatch.probe.measuring.instruments.coarse_rounding import coarsened
from jaxwatch.probe.measuring.instruments.loop_lengths import running_loops
from jaxwatch.probe.subjects import Replay, Script
from jaxwatch.probe.tasks import Task

HEADER = "import os, time, jax, jax.numpy as jnp, numpy as np\n"


@pytest.fixture(scope="module")
def probe():
    with Probe(Interpreter(sys.executable, (str(ROOT),))) as probe:
        yield probe


@pytest.fixture
def write(tmp_path):
    def write(body):
        (path := tmp_path / "train.py").write_text(HEADER + textwrap.dedent(body))
        return Script(str(path), str(tmp_path))

    return write


@pytest.mark.slow
def test_every_call_is_counted_and_each_program_runs_without_its_script(probe, write, tmp_path):
    script = write("""
        solve = jax.jit(lambda a: jnp.sort(jnp.linalg.inv(a)))
        draw = jax.jit(jax.random.split).lower(jax.random.key(0)).compile()
        a = np.random.default_rng().normal(size=(4, 4))
        for _ in range(7):
            keys = draw(jax.random.key(0))
            assert keys.shape == (2,) and solve(a).shape == (4, 4)
        jax.vmap(solve)(np.stack([a, a]))
    """)
    (folder := tmp_path / "saved").mkdir()
    seen = probe.measure(script, Task.TRACED_RUN, saved_in=str(folder))
    assert [seen["calls"][name] for name in ("<lambda>", "split", "<lambda> #2")] == [7, 7, 1]
    unseeded = recording.read(folder)["<lambda>"].inputs.on_host()[0][0].ravel()
    assert unseeded[0] == np.float32(np.random.default_rng(Random(0).getrandbits(128)).normal())
    for task, metric in ((Task.OWN_RUNS, "run_time"), (Task.OWN_COMPILES, "compile_time")):
        replayed = probe.measure(Replay(str(folder)), task, programs=("<lambda>", "split"))
        assert replayed[f"{metric} of <lambda>"] > 0 and replayed[f"{metric} of split"] > 0


@pytest.mark.slow
def test_a_timed_run_stops_at_the_call_that_it_is_told(probe, write):
    script = write("""
        step, x = jax.jit(lambda x: x + 1), 0
        while True:
            try: x = step(x)
            except Exception: pass
    """)
    seen = probe.measure(script, Task.TIMED_RUN, stop_after=("<lambda>", 50))
    assert seen["calls"]["<lambda>"] == 50 and seen["wall_time"] > seen["step_seconds"] > 0


def test_a_running_loop_shows_how_far_it_has_come():
    seen, size, trange = [], 12, range
    for _epoch in trange(2, size, 2):
        for _batch in [1]:
            seen.append(running_loops(sys._getframe())[-2:])
    outer, inner = seen[3]
    assert (outer.done, outer.length, inner) == (3, 5, None)


def chaotic(x):
    return jax.lax.fori_loop(0, 200, lambda _, x: 3.9 * x * (1 - x), x)


def contracting(x):
    return jax.lax.fori_loop(0, 200, lambda _, x: jnp.cos(x) + jnp.sum(x) / 100, x)


@pytest.mark.parametrize(("function", "amplifies"), [(chaotic, True), (contracting, False)])
def test_coarse_rounding_moves_only_a_program_that_amplifies_it(function, amplifies):
    x = jnp.linspace(0.1, 0.9, 16)
    executable = recording.compiled(coarsened(jax.jit(function).lower(x).as_text()))
    ((coarse,),) = executable.execute_sharded([x]).disassemble_into_single_device_arrays()
    gap = float(abs(coarse - function(x)).max())
    assert gap > 0.1 if amplifies else 0 < gap < 1e-4


def test_only_an_exchange_of_arrays_counts_as_other_constants():
    def text(*held):
        return jax.jit(lambda x: sum(x * each for each in held)).lower(1.0).as_text()

    one, other = np.arange(3, dtype="f"), np.arange(3, dtype="f") + 1
    assert hlo.exchanges_arrays(text(one), text(other))
    assert not hlo.exchanges_arrays(text(one), text(one, other))
    assert not hlo.exchanges_arrays(text(one, 2.0), text(one, 3.0))
