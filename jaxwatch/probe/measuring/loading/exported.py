"""One revision's lowered program, run on another. What then differs is jaxlib's doing."""

import dataclasses
import importlib
from typing import Any

import jax

from jaxwatch.probe.case import Case, Unsupported
from jaxwatch.probe.measuring.loading.code import CaseCode, Code
from jaxwatch.probe.measuring.loading.program import PreparedCase, is_jitted


def serialize(program: PreparedCase) -> bytes:
    case = program.case
    if not case.jit or case.drive:
        raise Unsupported("it is not one jitted program")
    if is_jitted(case.fn) and type(case.fn).__name__ != "PjitFunction":
        raise Unsupported("a library has jitted it")
    if is_jitted(case.fn):
        inputs = jax.tree_util.tree_leaves(program.fn.lower(*program.args).args_info)
        if any(one.donated for one in inputs) or len(inputs) != len(_leaves(program.args)):
            raise Unsupported("it is jitted with static or donated arguments")
    tree: Any = jax.tree_util.tree_structure(program.args)
    # Flat, because a pytree of the user's own classes cannot be serialized.
    flat = jax.jit(lambda *leaves: _leaves(case.fn(*tree.unflatten(leaves))))
    return bytes(_export().export(flat)(*_leaves(program.args)).serialize())


def in_place_of(original: Code, artifact: bytes) -> Code:
    """The original's inputs, with an exported program as the function."""

    def build() -> Case:
        case, call = original.build(), _export().deserialize(bytearray(artifact)).call
        return dataclasses.replace(case, fn=lambda *args: call(*_leaves(args)))

    return CaseCode(original.job, lambda: build)


def _leaves(tree: Any) -> list[Any]:
    return jax.tree_util.tree_leaves(tree)


def _export() -> Any:
    try:
        return importlib.import_module("jax.export")
    except ImportError as error:
        raise Unsupported(str(error)) from None
