"""Data in and out of a running computation, by infeed and outfeed or by ordered callbacks."""

from typing import Any

from jaxwatch.probe.case import Case

from ._channels import CHANNELS
from ._metrics import Compilations, Exact, RunTime
from ._scans import scan_named

LOOP_STEPS = 100


def feed(form: str, via: str) -> Case:
    import numpy as np

    scan = scan_named("lax")
    rng = np.random.default_rng(0)
    x, y, z = (rng.normal(size=shape).astype(np.float32) for shape in [(3, 4), (3, 4), (3, 1, 1)])
    stream = list(rng.normal(size=(LOOP_STEPS, 3, 4)).astype(np.float32))

    def add(x: Any) -> Any:
        first, token = channel.receive(channel.token(), y)
        second, _ = channel.receive(token, z)
        return x + first + second

    def round_trip(x: Any) -> Any:
        value, token = channel.receive(channel.token(), y)
        channel.send(token, value + 1)
        return x - 1

    def double(carry: None, _: None) -> tuple[None, None]:
        # A token of its own for each step: 0.6.2 cannot carry one through a scan.
        value, token = channel.receive(channel.token(), y)
        channel.send(token, value * 2)
        return None, None

    def loop(x: Any) -> Any:
        scan(double, None, None, length=LOOP_STEPS)
        return x - 1

    fn, inputs, result, outputs = {
        "add": (add, [y, z], x + y + z, []),
        "round_trip": (round_trip, [y], x - 1, [y + 1]),
        "loop": (loop, stream, x - 1, [value * 2 for value in stream]),
    }[form]
    channel = CHANNELS[via](inputs, outputs)
    return Case(fn, (x,), lambda: (result, outputs), drive=channel.drive)


def streamed(steps: int) -> Case:
    """The loop again, by `stream_scan`."""
    import numpy as np

    from scan_impls import stream_scan

    stream = np.random.default_rng(0).normal(size=(steps, 3, 4)).astype(np.float32)

    def double(carry: None, value: Any) -> tuple[None, Any]:
        return None, value * 2

    def loop() -> Any:
        chunks: list[Any] = []
        stream_scan(double, None, iter(stream), chunks.append)
        return np.concatenate(chunks)

    return Case(loop, (), lambda: stream * 2, jit=False)


class HostFeed(Exact, RunTime):
    """Data between the host and a running program.

    By `lax.infeed` and `lax.outfeed`, or by an ordered `io_callback`. `add` takes two arrays in,
    `round_trip` takes one in and sends one out, and `loop` does that in 100 steps of `lax.scan`.
    """

    params = [["add", "round_trip", "loop"], ["infeed", "io_callback"]]
    param_names = ["form", "via"]
    case = staticmethod(feed)


class HostFeedStream(Compilations, RunTime):
    """A scan over items that the host streams in.

    `stream_scan` doubles each array from a Python iterator, and hands the outputs back in chunks.
    """

    params = [[10_000]]
    param_names = ["steps"]
    case = staticmethod(streamed)
