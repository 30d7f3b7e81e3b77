"""A made-up JAX: what each task of the probe answers for three case files.

slow_loop.py    40 times slower on jaxlib 0.4.33 to 0.4.35, and 1.5 times after. Twice the HLO there
slow_trace.py   three times the tracing from the commit 0.4.34.dev7 on. It has SIZES
fragile.py      crashes on jax 0.4.34, hangs on 0.4.36, and has another result from jaxlib 0.4.35 on

The release 0.4.29 and the commit 0.4.34.dev5 cannot be installed. Only the flag in CURE mends
slow_loop.py. `scripted.add_noise` adds noise and one-off failures.
"""

import base64
import struct
import subprocess
from pathlib import Path

from packaging.version import Version

from jaxwatch.errors import BrokenRevision
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.outcome import ProbeFailure

BROKEN = ("0.4.29", "0.4.34.dev5")
CURE = {"XLA_FLAGS": "--xla_cpu_new_runtime=false"}
CASES = {
    "slow_loop.py": "def build():\n    return abs, (1.0,)\n",
    "slow_trace.py": "SIZES = [100, 200, 400]\n\n\ndef build(size):\n    return abs, (size,)\n",
    "fragile.py": (
        '# /// script\n# dependencies = ["equinox==0.11.4"]\n# ///\n'
        "from shared import X\n\n\ndef build():\n    return abs, (X,)\n"
    ),
    "shared.py": "X = 1.0\n",
}
_COLD = ("first_call_time", "trace_time", "lower_time", "compile_time")
_LOWERED = ("stablehlo_chars", "python_calls", "program_digest", "inputs_digest")
_ANSWERS = {
    "lowered": _LOWERED,
    "exact": (*_LOWERED, "compilations", "hlo_chars", "hlo_text", "temp_bytes", "result"),
    "values": ("inputs", "result"),
    "first_lowering": ("trace_time", "lower_time"),
    "first_call": _COLD,
    "warm_call": ("run_time",),
    "timings": (*_COLD, "run_time"),
    "peak_memory": ("peak_rss_bytes",),
    "export": ("artifact",),
    "import": ("import_time",),
    "repeated": ("recompilations", "memory_growth"),
    "lowering_digest": ("lowering_digest",),
    "python_of_lowering": ("stacks",),
    "python_of_calls": ("stacks", "total"),
    "kernels": ("stacks", "total", "hlo"),
}


def packages(jax, jaxlib):
    if jax in BROKEN:
        raise BrokenRevision("it cannot be imported and run: planted")
    if Version(jax) < Version(jaxlib):
        raise BrokenRevision("this jaxlib is too new")
    return {"jax": jax, "jaxlib": jaxlib, "numpy": "2.0.1"}


def outcome(case, task, jax, jaxlib, settings):
    if task not in _ANSWERS:
        return Unsupported(task)
    name, size = Path(case.path).stem, (getattr(case, "params", ()) or [100])[-1] / 100
    jax, jaxlib = Version(jax), Version(jaxlib)
    if name == "fragile" and jax == Version("0.4.34"):
        return ProbeFailure("crash", "the process was killed by SIGSEGV")
    if name == "fragile" and jax == Version("0.4.36"):
        return ProbeFailure("timeout", "it did not finish within 120 s")
    # The released fixtures call that flag --old.
    is_cured = settings.get("XLA_FLAGS") in (CURE["XLA_FLAGS"], "--old")
    is_cured |= '"xla_cpu_new_runtime": false' in settings.get("JAXWATCH_COMPILER_OPTIONS", "")
    is_new_runtime = name == "slow_loop" and jaxlib >= Version("0.4.33") and not is_cured
    is_worst = is_new_runtime and jaxlib < Version("0.4.36")
    tracing = 3 if name == "slow_trace" and jax >= Version("0.4.34.dev7") else 1
    result = 2.0 if name == "fragile" and jaxlib >= Version("0.4.35") else 1.0
    times = {
        "run_time": 0.001 * size**2 * (40 if is_worst else 1.5 if is_new_runtime else 1),
        "trace_time": 0.02 * tracing,
        "lower_time": 0.02,
        "compile_time": 0.05,
    }
    values = {
        **times,
        "first_call_time": sum(times.values()),
        "stablehlo_chars": 500,
        "python_calls": 2000 * tracing,
        "program_digest": "same",
        "inputs_digest": "same",
        "compilations": 1,
        "hlo_chars": 2000 if is_worst else 1000,
        "hlo_text": "%a = f32[] abs(%x)\n" + "%b = f32[] copy(%a)\n" * is_worst,
        "temp_bytes": int(100_000 * size),
        "peak_rss_bytes": 20_000_000,
        "import_time": 0.5,
        "recompilations": 0,
        "memory_growth": 0.0,
        "lowering_digest": "same",
        "inputs": [],
        "result": [_scalar(result)] if task == "values" else str(result),
        "artifact": base64.b64encode(b"program").decode(),
    }
    stacks = {
        "python_of_lowering": [(["trace in core.py"], times["trace_time"] + times["lower_time"])],
        "kernels": [(["jit_f", "while.1"], times["run_time"])],
    }
    values |= {"stacks": stacks.get(task, []), "total": times["run_time"], "hlo": {}}
    return {key: values[key] for key in _ANSWERS[task]}


def plant(monkeypatch, change):
    """`change` gets what the made-up JAX answers, and the task, jax and settings."""
    plain = outcome

    def changed(case, task, jax, jaxlib, settings):
        return change(plain(case, task, jax, jaxlib, settings), task, jax, settings)

    monkeypatch.setattr(f"{__name__}.outcome", changed)


def _scalar(value):
    stored = {"stored_as": "<f4", "values": base64.b64encode(struct.pack("<f", value)).decode()}
    return {"name": "", "dtype": "float32", "shape": [], "epsilon": 1e-7, "stride": 1, **stored}


def write_upstream(path):
    """Commits with fixed hashes. Each one's subject is its jax, and any jaxlib other than 0.4.33.

    `main` has twelve between 0.4.33 and 0.4.34. On `switch`, the second of two gets jaxlib 0.4.33.
    """
    commits = [("main", f"0.4.34.dev{n}", 1_726_600_000 + 3600 * n, "0.4.33", n) for n in range(12)]
    commits += [
        ("switch", "0.4.33.dev0 0.4.31", 1_726_400_000, "0.4.31", 0),
        ("switch", "0.4.34.dev0", 1_726_600_000, "0.4.33", 1),
    ]
    script = ""
    for branch, subject, time, minimum, number in commits:
        files = {
            "jax/version.py": f'_version = "{subject[:6]}"\n_minimum_jaxlib_version = "{minimum}"\n',
            "jax/core.py": f"NUMBER = {number}\n",
        }
        script += f"commit refs/heads/{branch}\ncommitter A <> {time} +0000\n"
        script += f"data <<END\n{subject}\nEND\n"
        script += "".join(f"M 644 inline {n}\ndata {len(t)}\n{t}" for n, t in files.items())
    subprocess.run(["git", "init", "--quiet", "--bare", "--object-format=sha1", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input=script.encode(), cwd=path, check=True)
