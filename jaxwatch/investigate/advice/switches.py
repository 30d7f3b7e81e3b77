"""The settings that might undo a regression, from what the two builds themselves offer."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.outcome import ProbeFailure

Setting = tuple[str, str]  # A variable and its value.

_FLAG = re.compile(r'^\s+--(xla_\w+)="?(.*?)"?\s*\t(\w+)\t(.*)', re.MULTILINE)
_TRADES_ACCURACY = re.compile(r"fast_m|ftz|_math|precision|x64|tf32|bf16|promotion|dtype")
_IS_FOR_DEBUGGING = re.compile(r"dump|debug|profil|trac(e|ing)_|traceback|_log|test|cache_dir")
_PRINTS_OPTIONS = (
    "import jax, json; from jaxwatch.probe.measuring.settings import options; "
    "print(json.dumps(options(jax.config), default=str))"
)
_TIMEOUT_SECONDS = 60.0


@dataclass(frozen=True)
class Switches:
    """A build's flags and options, with their defaults."""

    flags: Mapping[str, str]
    options: Mapping[str, str]

    @classmethod
    def of(cls, interpreter: Interpreter) -> "Switches":
        asking = replace(interpreter, settings={"XLA_FLAGS": "--help"})
        try:  # XLA prints its flags as the back end starts, and ends the process.
            program = f"{_PRINTS_OPTIONS}; import sys; sys.stdout.flush(); jax.jit(abs)(1.0)"
            done = asking.run("-c", program, timeout=_TIMEOUT_SECONDS)
        except ProbeFailure:
            return cls({}, {})
        return cls.printed(done.stdout, done.stderr)

    @classmethod
    def printed(cls, output: str, errors: str) -> "Switches":
        listed = _FLAG.findall(output + errors)
        flags = {name: value for name, value, _, text in listed if "deprecated" not in text.lower()}
        values = json.loads(output.partition("\n")[0]) if output.startswith("{") else {}
        options = {
            name: json.dumps(value).strip('"')
            for name, value in values.items()
            if name.startswith("jax_") and isinstance(value, int | str)
        }
        return cls(flags, options)


def candidates(
    old: Switches, new: Switches, is_before_xla: bool, backend: str = "cpu"
) -> list[Setting]:
    """List what to try, the likeliest first: changed defaults, known switches, and all others."""
    device = "cpu" if backend == "cpu" else "gpu"
    others = ("xla_gpu", "xla_tpu") if device == "cpu" else ("xla_cpu",)
    flags = {n: v for n, v in new.flags.items() if not (is_before_xla or n.startswith(others))}
    restored = [_flag(name, old.flags[name]) for name in _changed(old.flags, flags)]
    restored += [(name.upper(), old.options[name]) for name in _changed(old.options, new.options)]
    guessed: list[Setting] = []
    for variable, value in _known():
        name, _, wanted = value.removeprefix("--").partition("=")
        if variable == "XLA_FLAGS":
            is_offered = flags.get(name, wanted) != wanted
            # The list is cut off before that one, whose keys are the back end's.
            is_offered |= wanted.startswith(f"xla_{device}") and not is_before_xla
        else:
            is_offered = new.options.get(variable.lower(), value) != value
        guessed += [(variable, value)] * is_offered
    opposite = {"true": "false", "false": "true"}
    own = [n for n, value in flags.items() if n.startswith(f"xla_{device}") and value in opposite]
    own.sort(key=lambda name: name in old.flags)  # A new switch goes with new behaviour.
    guessed += [_flag(name, opposite[flags[name]]) for name in own]
    # A debugging aid that has become the default may be the very cost, so only guesses skip those.
    found = restored + [each for each in guessed if not _IS_FOR_DEBUGGING.search(_text(each))]
    return [setting for setting in dict.fromkeys(found) if _is_harmless(setting)]


def _changed(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    return (name for name, value in new.items() if old.get(name, value) != value)


def _known() -> Iterator[Setting]:
    for line in Path(__file__).with_suffix(".tsv").read_text().splitlines():
        if not line.startswith("#"):
            variable, value, _ = line.split("\t")
            yield variable, value


def _flag(name: str, value: str) -> Setting:
    return "XLA_FLAGS", f"--{name}={value}"


def _text(setting: Setting) -> str:
    return "=".join(setting).lower()


def _is_harmless(setting: Setting) -> bool:
    return not (_TRADES_ACCURACY.search(_text(setting)) or " " in _text(setting))
