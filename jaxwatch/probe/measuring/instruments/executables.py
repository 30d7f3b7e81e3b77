"""XLA's executables, called with nothing of JAX's Python in between."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxwatch.probe.measuring.instruments import hlo


def sizes(executable: Any) -> dict[str, Any]:
    text = hlo.without_locations("\n\n".join(m.to_string() for m in executable.hlo_modules()))
    found: dict[str, Any] = {"hlo_text": text, "hlo_chars": len(text)}
    memory = executable.get_compiled_memory_stats()
    # Up to 0.4.28 every size reads 0, even the output's.
    if memory and memory.output_size_in_bytes + memory.argument_size_in_bytes:
        found["temp_bytes"] = memory.temp_size_in_bytes
    return found


def wait_for(results: Any, with_tokens: bool) -> list[Any]:
    outputs = jax.block_until_ready(results.disassemble_into_single_device_arrays())
    if with_tokens:
        results.consume_token().block_until_ready()
    return list(outputs)


class SavedArrays:
    """The inputs or outputs of one call. They are on disk, so they add nothing to peak memory."""

    def __init__(self, file: Path, placements: Sequence[Any] = ()) -> None:
        self._file, self._description = file, Path(f"{file}.json")
        self._placements = placements  # None for each argument on just the first device.

    @classmethod
    def of(cls, file: Path, arrays: Sequence[Any], most_bytes: int) -> "SavedArrays | None":
        """Save arrays in this file, unless they are too large."""
        arrays = [getattr(each, "_base_array", each) for each in arrays]  # That of a key.
        if sum(array.nbytes for array in arrays) > most_bytes:
            return None
        kinds, placements, digest = [], [], hashlib.sha256()
        with file.open("wb") as stream:
            for array in arrays:
                shards = array.addressable_shards
                for shard in shards:
                    part = np.asarray(shard.data)
                    stream.write(data := np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
                    digest.update(data)
                kinds.append((str(part.dtype), part.shape, len(shards)))
                placements.append((array.shape, array.sharding, [each.device for each in shards]))
        digest.update(repr(kinds).encode())
        saved = cls(file, placements)
        saved._description.write_text(json.dumps({"kinds": kinds, "digest": digest.hexdigest()}))
        return saved

    @property
    def kinds(self) -> list[Any]:
        """For each array: its type, the shape of a part, and the number of parts."""
        return list(json.loads(self._description.read_text())["kinds"])

    @property
    def digest(self) -> str:
        return str(json.loads(self._description.read_text())["digest"])

    def on_host(self) -> list[list[np.ndarray]]:
        """For each array, its part for each device."""
        with self._file.open("rb") as stream:
            return [
                [_read(stream, jax.numpy.dtype(dtype), shape) for _ in range(count)]
                for dtype, shape, count in self.kinds
            ]

    def to_device(self, index: int, parts: list[np.ndarray]) -> Any:
        if not self._placements:
            return jax.device_put(parts[0])
        shape, sharding, devices = self._placements[index]
        placed = list(map(jax.device_put, parts, devices))
        return jax.make_array_from_single_device_arrays(shape, sharding, placed)


def _read(stream: Any, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
    """Off a 16-byte boundary. XLA would borrow an aligned array, and could not write in place."""
    size = int(np.prod(shape)) * dtype.itemsize
    room = np.empty(size + 16, np.uint8)
    start = (8 - room.ctypes.data) % 16
    stream.readinto(room[start : start + size])
    return room[start : start + size].view(dtype).reshape(shape)


class BareCall:
    """An executable with the inputs of its first call, which can be repeated."""

    def __init__(self, executable: Any, inputs: SavedArrays, with_tokens: bool) -> None:
        self._executable, self._inputs, self._with_tokens = executable, inputs, with_tokens
        self._on_host = inputs.on_host()
        self._arguments = [inputs.to_device(*each) for each in enumerate(self._on_host)]

    def restock(self) -> None:
        for index, argument in enumerate(self._arguments):
            if argument.is_deleted():
                self._arguments[index] = self._inputs.to_device(index, self._on_host[index])
        jax.block_until_ready(self._arguments)

    def call(self) -> object:
        results = self._executable.execute_sharded(self._arguments, with_tokens=self._with_tokens)
        return wait_for(results, self._with_tokens)
