"""Programs that one build lowered, compiled and run by another's jaxlib alone."""

import importlib
import json
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxwatch.probe import executables
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.executables import BareCall, Inputs
from jaxwatch.probe.reference import REPLAYED
from jaxwatch.probe.timing import Pause, warm_call_time
from jaxwatch.probe.watcher import LONG_CALL_SECONDS, Watcher

_LIST = "programs.json"


def save(watcher: Watcher, wanted: Sequence[str], folder: Path) -> dict[str, Any]:
    saved = {
        each.name: {"number": number, "text": each.text, "with_tokens": each.with_tokens}
        for number, each in enumerate(watcher.programs)
        if each.inputs and len(each.executable.local_devices()) == 1
    }
    if lacking := set(wanted) - saved.keys():
        raise Unsupported(f"{min(lacking)} uses several devices, or inputs that cannot be kept")
    (folder / _LIST).write_text(json.dumps(saved))
    return {}


def measure(pause: Pause, runs: bool) -> dict[str, float]:
    """Each metric's sum over the programs."""
    jax.config.update("jax_enable_x64", True)  # Or inputs would not keep their types.
    folder, totals = Path(os.environ[REPLAYED]), Counter[str]()
    for saved in json.loads((folder / _LIST).read_text()).values():
        jax.devices()
        pause()
        start = time.perf_counter()
        executable = _compile(saved["text"])
        found = {"compile_time": time.perf_counter() - start}
        pause()
        found |= executables.sizes(executable)
        del found["hlo_text"]
        if runs:
            inputs = Inputs(folder / f"{saved['number']}.inputs")
            found["run_time"] = _run_time(BareCall(executable, inputs, saved["with_tokens"]), pause)
        totals.update(found)
    return dict(totals)


def _run_time(call: BareCall, pause: Pause) -> float:
    call.restock()
    pause()
    start = time.perf_counter()
    call.call()
    seconds = time.perf_counter() - start
    return seconds if seconds > LONG_CALL_SECONDS else warm_call_time(call, pause)


def _compile(text: str) -> Any:
    """With XLA's own defaults, so that no option that jax chooses takes part."""
    client = importlib.import_module("jaxlib.xla_client")
    device = jax.devices()[0]
    if hasattr(device.client, "compile_and_load"):
        devices = client.DeviceList((device,))
        return device.client.compile_and_load(text, devices, client.CompileOptions())
    return device.client.compile(text, client.CompileOptions())
