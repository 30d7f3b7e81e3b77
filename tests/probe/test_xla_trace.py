"""Reading XLA's own profile."""

import gzip
import json

import pytest

from jaxwatch.probe.measuring.instruments.xla_trace import Traces


@pytest.mark.parametrize("thread", [1, 2])
def test_a_compilation_has_its_stages_on_whichever_thread_it_runs(tmp_path, thread):
    spans = [
        ("jaxwatch", 1, 0, 1000),
        ("backend_compile_and_load", 1, 10, 900),
        ("PjRtCpuClient::Compile", thread, 20, 800),
        ("Codegen", thread, 100, 600),
        ("TaskDispatcher::dispatch", 3, 100, 500),
    ]
    events = [{"ph": "X", "pid": 1, "name": n, "tid": t, "ts": s, "dur": d} for n, t, s, d in spans]
    (file := tmp_path / "a.gz").write_bytes(
        gzip.compress(json.dumps({"traceEvents": events}).encode())
    )
    (traces := Traces(tmp_path / "kept"))._read(file)
    assert dict(traces.stages()) == pytest.approx(
        {("PjRtCpuClient::Compile",): 200e-6, ("PjRtCpuClient::Compile", "Codegen"): 600e-6}
    )
