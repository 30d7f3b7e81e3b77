"""Writes a run's programs and their inputs to a folder, from which other processes replay them."""

import contextlib
import importlib
import json
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from jaxwatch.probe.measuring.instruments import hlo
from jaxwatch.probe.measuring.instruments.executables import BareCall, SavedArrays
from jaxwatch.probe.measuring.instruments.watcher import Compiled

_LIST = "programs.json"


def write(folder: Path, programs: Iterable[Compiled]) -> list[str]:
    """Add to the arrays that a watcher has left here, and name the programs saved as compiled."""
    listed, ready = {}, []
    for each in (each for each in programs if each.inputs):
        listed[each.name] = each.number, each.with_tokens
        stem, has_callback = folder / str(each.number), hlo.talks_to_host(each.text)
        # A callback's address means nothing in another process.
        text = hlo.without_addresses(each.text) if has_callback else each.text
        stem.with_suffix(".mlir").write_text(text)
        if not each.can_be_replayed:
            continue
        if each.options:
            stem.with_suffix(".options").write_bytes(each.options.SerializeAsString())
        if not has_callback and _save(each.executable, stem.with_suffix(".executable")):
            ready.append(each.name)
    content = {"programs": listed, "flags": os.environ.get("XLA_FLAGS", "")}
    (folder / _LIST).write_text(json.dumps(content))
    return ready


@dataclass(frozen=True)
class SavedProgram:
    """One program in such a folder."""

    stem: Path
    with_tokens: bool

    @property
    def text(self) -> str:
        return self.stem.with_suffix(".mlir").read_text()

    @property
    def inputs(self) -> SavedArrays:
        return SavedArrays(self.stem.with_suffix(".inputs"))

    @property
    def outputs(self) -> SavedArrays:
        return SavedArrays(self.stem.with_suffix(".outputs"))

    def own_options(self) -> Any:
        """The options with which the run compiled it. Only its own jaxlib can read them."""
        kind, file = _client().CompileOptions, self.stem.with_suffix(".options")
        return kind.ParseFromString(file.read_bytes()) if file.exists() else kind()

    def own_executable(self) -> Any:
        """What the run compiled. Only its own jaxlib can load that."""
        if not (file := self.stem.with_suffix(".executable")).exists():
            return compiled(self.text, self.own_options())
        return _loaded(file, self.text, self.own_options())

    def by_this_jaxlib(self) -> Any:
        """Its text, compiled with XLA's own defaults. That is kept for the next process."""
        setup = f"{_client().__file__} {os.environ.get('XLA_FLAGS', '')}"
        file = self.stem.with_suffix(f".{zlib.crc32(setup.encode()):x}")
        if file.exists():
            return _loaded(file, self.text, _client().CompileOptions())
        executable = compiled(self.text)
        if not hlo.talks_to_host(self.text):
            _save(executable, file)
        return executable

    def call_of(self, executable: Any) -> BareCall:
        return BareCall(executable, self.inputs, self.with_tokens)


def read(folder: Path) -> dict[str, SavedProgram]:
    """The programs in a folder, by their names."""
    listed = json.loads((folder / _LIST).read_text())["programs"]
    return {name: SavedProgram(folder / str(n), tokens) for name, (n, tokens) in listed.items()}


def start_as_in(folder: Path, with_its_flags: bool) -> None:
    """Start the back end for a replay, if asked with the flags that the run had set for XLA."""
    if with_its_flags:
        os.environ["XLA_FLAGS"] = json.loads((folder / _LIST).read_text())["flags"]
    jax.config.update("jax_enable_x64", True)  # Or inputs would not keep their types.
    # On a busy machine, waking another thread for each call would take longer than most calls.
    with contextlib.suppress(AttributeError):  # Before 0.4.27.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.devices()


def compiled(text: str, options: Any = None) -> Any:
    """Compile by the back end alone. Without options, none that jax chooses takes part."""
    _register_kernels(text)
    backend = jax.devices()[0].client
    build = getattr(backend, "compile_and_load", None) or backend.compile
    return build(text, *_devices(), options or _client().CompileOptions())


def _save(executable: Any, file: Path) -> bool:
    """False for a program that XLA cannot save, such as a sort, or a folder that is read-only."""
    try:
        content = executable.local_devices()[0].client.serialize_executable(executable)
        (partial := Path(f"{file}.{os.getpid()}")).write_bytes(content)
        partial.replace(file)
    except (RuntimeError, OSError):
        return False
    return True


def _loaded(file: Path, text: str, options: Any) -> Any:
    _register_kernels(text)
    return jax.devices()[0].client.deserialize_executable(file.read_bytes(), *_devices(), options)


def _devices() -> list[Any]:
    """The argument that names the devices, which only newer back ends take."""
    device = jax.devices()[0]
    return [_client().DeviceList((device,))] if hasattr(device.client, "compile_and_load") else []


def _register_kernels(text: str) -> None:
    """JAX loads LAPACK only when it first lowers a call of it."""
    if "@lapack_" in text or "@blas_" in text:
        importlib.import_module("jaxlib.cpu._lapack").initialize()


def _client() -> Any:
    return importlib.import_module("jaxlib.xla_client")
