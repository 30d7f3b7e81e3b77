"""What decides how a program is compiled, beside its text."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.redaction import is_public
from jaxwatch.probe.variables import CHOSEN_SETTINGS, JAX_PREFIXES

_LISTS_OF_FLAGS = ("XLA_FLAGS", "LIBTPU_INIT_ARGS")


class SetTooLate(Exception):
    """A case file has set variables that JAX reads only as it is imported."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables


@contextlib.contextmanager
def noticing_late_variables(is_expected: bool) -> Iterator[None]:
    """Raise SetTooLate if the block sets any, unless the process was started with them."""
    inherited = set(os.environ.items())
    yield
    late = {k: v for k, v in set(os.environ.items()) - inherited if k.startswith("JAX_")}
    if late and not is_expected:
        raise SetTooLate(late)


def options(config: Any) -> Mapping[str, Any]:
    """JAX's options. Its commits of 12 February 2024 have no `values`."""
    return getattr(config, "values", None) or {name: config._read(name) for name in config.meta}


def digest(config: Mapping[str, Any]) -> str:
    """Of JAX's options and of the variables that XLA reads."""
    variables = {k: v for k, v in os.environ.items() if k.startswith((*JAX_PREFIXES, "LIBTPU_"))}
    return hashlib.sha256(repr(sorted({**config, **variables}.items())).encode()).hexdigest()


def keep_chosen() -> None:
    """From now on a case's own variables add to those of --env, and never replace them."""
    chosen = json.loads(os.environ.get(CHOSEN_SETTINGS) or "{}")

    class Keeping(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, _both(name, value, chosen[name]) if name in chosen else value)

        def setdefault(self, name: str, value: str) -> str:
            if name in chosen or name not in self:
                self[name] = value
            return str(self[name])

    if chosen:
        os.environ.__class__ = Keeping


def _both(name: str, own: str, chosen: str) -> str:
    if name not in _LISTS_OF_FLAGS:
        clashes = [f"{name}={own}"] if own != chosen else []
    else:
        flags = {flag.partition("=")[0]: flag for flag in chosen.split()}
        clashes = [flag for flag in own.split() if flags.get(flag.partition("=")[0], flag) != flag]
    if clashes:
        raise BadCase(
            f"The case sets {clashes[0]}, and --env sets {name}={chosen}. Both cannot hold: "
            "remove one of them."
            if is_public(name)
            else f"The case and --env both set {name}, to different values. Remove one of them."
        )
    return " ".join(dict.fromkeys([*own.split(), *chosen.split()])) if own != chosen else own
