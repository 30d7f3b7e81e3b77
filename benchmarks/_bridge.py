"""Makes asv benchmark methods out of the probe's tasks.

Each method carries its `task` and `metric`, which asv's discovery hands on to the tracker.
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxwatch.probe.case import CaseRef, Unsupported

Method = Callable[..., Any]
SKIP = math.nan

# asv's test can never be significant with 6 samples, and one outlier defeats it with 8.
COLD_SAMPLES = 10


def single(task: str, metric: str, unit: str) -> Method:
    def track(self: Any, *params: Any) -> float:
        answers = _answers(self, params, task, count=1)
        return answers[0].get(metric, SKIP) if answers else SKIP

    return _labelled(track, task=task, metric=metric, unit=unit)


def sampled(task: str, metric: str) -> Method:
    """One value per fresh process, in the form from which asv computes statistics."""

    def track(self: Any, *params: Any) -> Any:
        answers = _answers(self, params, task, COLD_SAMPLES)
        if not answers or any(metric not in answer for answer in answers):
            return SKIP
        return {"samples": [answer[metric] for answer in answers], "number": 1}

    return _labelled(track, task=task, metric=metric, unit="seconds")


def peak(task: str, metric: str) -> Method:
    def peakmem(self: Any, *params: Any) -> None:
        from asv_runner.benchmarks import peakmem as runner

        value = single(task, metric, "bytes")(self, *params)
        # asv would report this process's lifetime peak, which is the imports' or even asv's own.
        runner.get_maxrss = lambda: value

    return _labelled(peakmem, task=task, metric=metric)


def warm_call(family: type) -> Method:
    warmed = _Warmed(family)

    def time_run(self: Any, *params: Any) -> None:
        warmed.call()

    # On the method, not the class, so that the class's other benchmarks do not import JAX.
    return _labelled(time_run, task="warm_call", metric="run_time", setup=warmed.prepare)


class _Warmed:
    call: Callable[[], Any]

    def __init__(self, family: type) -> None:
        self._family = family

    def prepare(self, *params: Any) -> None:
        if hasattr(self, "call"):  # asv runs setup again before every sample.
            return
        from jaxwatch.probe.process import drop_own_jax_settings

        drop_own_jax_settings()
        try:
            from jaxwatch.probe.program import Program

            program = Program(self._family().case(*params))
            program.check(program.call())
        except Unsupported as reason:
            raise NotImplementedError(reason) from None  # asv's sign for a skip.
        except NotImplementedError as error:
            raise RuntimeError(f"NotImplementedError: {error}") from error
        self.call = program.call


def _labelled(method: Method, **labels: Any) -> Method:
    vars(method).update(labels)
    return method


def _answers(family: Any, params: Sequence[Any], task: str, count: int) -> list[dict[str, Any]]:
    """Measured by the first benchmark that asks, and read from the shared folder by the rest."""
    owner = f"{type(family).__module__.partition('.')[2]}.{type(family).__name__}"
    memo = Path(f"{owner}-{task}-{json.dumps(params).encode().hex()}.json")
    if not memo.exists():
        case = CaseRef(str(Path(__file__).parent), owner, params)
        memo.write_text(json.dumps(_measure(case, task, count, family.timeout)))
    outcome = json.loads(memo.read_text())
    if "failure" in outcome:
        sys.exit(outcome["failure"])
    return list(outcome["answers"])


def _measure(case: CaseRef, task: str, count: int, timeout: float) -> dict[str, Any]:
    from jaxwatch.probe.client import Probe, ProbeFailure
    from jaxwatch.probe.process import Interpreter

    answers = []
    with Probe(Interpreter(sys.executable, tuple(filter(None, sys.path)))) as probe:
        try:
            for _ in range(count):
                # Sooner than asv's own limit, which measures silence and would leave no reason.
                answer = probe.measure(case, task, timeout=0.9 * timeout)
                answers.append({name: answer[name] for name in answer if name != "hlo_text"})
                print(end=" ", flush=True)
        except Unsupported:
            return {"answers": []}
        except ProbeFailure as failure:
            return {"failure": f"{failure.details}\n{failure}".strip()}
    return {"answers": answers}
