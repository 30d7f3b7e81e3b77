"""Saves the programs that one build lowers, and has another's jaxlib alone compile and run them.

Importing this imports no JAX.
"""

import importlib
import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring.instruments.timing import (
    LONG_CALL_SECONDS,
    Pause,
    Repeatable,
    warm_call_time,
)
from jaxwatch.probe.measuring.loading.code import load
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job

_LIST = "programs.json"


def save(job: Job, pause: Pause) -> Values:
    saved = {
        each.name: {"number": number, "text": each.text, "with_tokens": each.with_tokens}
        for number, each in enumerate(load(job).watched().programs)
        if each.inputs and len(each.executable.local_devices()) == 1
    }
    if lacking := set(job.programs) - saved.keys():
        raise Unsupported(f"{min(lacking)} uses several devices, or inputs that cannot be kept")
    Path(job.saved_in, _LIST).write_text(json.dumps(saved))
    return {}


def compile_and_run(job: Job, pause: Pause) -> Values:
    return _replay(Path(job.subject.path), pause, runs=True)


def compile_only(job: Job, pause: Pause) -> Values:
    return _replay(Path(job.subject.path), pause, runs=False)


def _replay(folder: Path, pause: Pause, runs: bool) -> Values:
    """Give each metric's sum over the programs."""
    from jaxwatch.probe.measuring.instruments.executables import BareCall, Inputs, sizes

    jax, totals = sys.modules["jax"], Counter[str]()
    jax.config.update("jax_enable_x64", True)  # Or inputs would not keep their types.
    for saved in json.loads((folder / _LIST).read_text()).values():
        device = jax.devices()[0]
        pause()
        start = time.perf_counter()
        executable = _compile(saved["text"], device)
        found = {"compile_time": time.perf_counter() - start}
        pause()
        found |= sizes(executable)
        del found["hlo_text"]
        if runs:
            inputs = Inputs(folder / f"{saved['number']}.inputs")
            found["run_time"] = _run_time(BareCall(executable, inputs, saved["with_tokens"]), pause)
        totals.update(found)
    return dict(totals)


def _run_time(call: Repeatable, pause: Pause) -> float:
    call.restock()
    pause()
    start = time.perf_counter()
    call.call()
    seconds = time.perf_counter() - start
    return seconds if seconds > LONG_CALL_SECONDS else warm_call_time(call, pause)


def _compile(text: str, device: Any) -> Any:
    """Compile with XLA's own defaults, so that no option that jax chooses takes part."""
    client = importlib.import_module("jaxlib.xla_client")
    if hasattr(device.client, "compile_and_load"):
        devices = client.DeviceList((device,))
        return device.client.compile_and_load(text, devices, client.CompileOptions())
    return device.client.compile(text, client.CompileOptions())
