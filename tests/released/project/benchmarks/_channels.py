"""Two ways to talk to the host, behind one interface.

`token`, `receive` and `send` go inside the program. `drive` plays the host for one call, and
returns the call's result with everything that was sent.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxwatch.probe.case import Unsupported


class Infeed:
    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        import jax

        self._jax: Any = jax
        self._device: Any = jax.local_devices()[0]
        if not (hasattr(jax.lax, "infeed") and hasattr(self._device, "transfer_to_infeed")):
            raise Unsupported("this JAX has no infeed")
        self._inputs, self._outputs = inputs, outputs

    def token(self) -> Any:
        return self._jax.lax.create_token()

    def receive(self, token: Any, like: Any) -> tuple[Any, Any]:
        shape = self._jax.core.ShapedArray(like.shape, like.dtype)
        (value,), token = self._jax.lax.infeed(token, shape=(shape,))
        return value, token

    def send(self, token: Any, value: Any) -> Any:
        return self._jax.lax.outfeed(token, (value,))

    def drive(self, call: Callable[[], Any]) -> tuple[Any, list[Any]]:
        # From one thread it would hang, as each side waits for the other. The host gets the second
        # thread, so that an error in the call is raised instead of waited for.
        sent: list[Any] = []
        host = threading.Thread(target=self._play_host, args=(sent,), daemon=True)
        host.start()
        result = call()
        host.join()
        return result, sent

    def _play_host(self, sent: list[Any]) -> None:
        from jaxlib.xla_client import Shape

        for value in self._inputs:
            self._device.transfer_to_infeed((value,))
        for like in self._outputs:
            shape = Shape.tuple_shape([Shape.array_shape(like.dtype, like.shape)])
            sent += self._device.transfer_from_outfeed(shape.with_major_to_minor_layout_if_absent())


class IoCallback:
    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        import jax
        from jax.experimental import io_callback

        self._jax, self._callback = jax, io_callback
        self._inputs = inputs
        self._waiting: Iterator[Any] = iter(())
        self._sent: list[Any] = []

    def token(self) -> None:
        """JAX threads its own token through ordered callbacks."""

    def receive(self, token: None, like: Any) -> tuple[Any, None]:
        shape = self._jax.ShapeDtypeStruct(like.shape, like.dtype)
        return self._callback(lambda: next(self._waiting), shape, ordered=True), None

    def send(self, token: None, value: Any) -> None:
        import numpy as np

        self._callback(lambda value: self._sent.append(np.array(value)), None, value, ordered=True)

    def drive(self, call: Callable[[], Any]) -> tuple[Any, list[Any]]:
        self._waiting, self._sent = iter(self._inputs), []
        result = call()
        self._jax.effects_barrier()
        return result, self._sent


CHANNELS: dict[str, type[Infeed] | type[IoCallback]] = {"infeed": Infeed, "io_callback": IoCallback}
