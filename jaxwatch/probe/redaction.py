"""Keeps the values of the user's variables out of all that jaxwatch prints, writes and stores."""

import os
import re
from collections.abc import Mapping

HIDDEN = "<hidden>"
_PUBLIC = re.compile(
    r"(JAX|XLA|PJRT|LIBTPU|TF_CPP|TF_XLA|OMP|MKL|OPENBLAS|NUMEXPR|VECLIB|KMP|EQX|NCCL)_\w+"
    r"|ENABLE_PJRT_\w+|NPROC|(CUDA|HIP|ROCR|TPU)_VISIBLE_\w+|NVIDIA_TF32_OVERRIDE|PYTHONHASHSEED"
    r"|JAXWATCH_(OTHER_SCAN|TIER|BACKEND)"
)
_SURE_WORDS = r"secret|passw(?:or)?d|credential|(?:api|access|private|auth)[_-]?key"
_WORDS = rf"{_SURE_WORDS}|token(?!iz)|_key"
_SOUNDS_SECRET = re.compile(rf"(?i){_SURE_WORDS}|token(?!iz)|(?:^|_)(?:key|pass|auth)(?:$|_)")
# As in `%env HF_TOKEN=...`, `--token ...`, `environ["API_KEY"] = "..."` and `token: str = "..."`.
# A token or a key may be an ordinary word, so it needs a digit.
_ASSIGNED = r"""\w*['"]?\]?(?::\s*str)?\s*[=:,]\s*['"]"""
_SPELLED_OUT = re.compile(
    rf"""(?ix) ( (?:{_SURE_WORDS}){_ASSIGNED} | (?: (?:%env|export)\s+\w*(?:{_WORDS})\w*[=\s]['"]?
    | --[\w-]*(?:{_WORDS})[=\s]['"]? | (?:{_WORDS}){_ASSIGNED} | Bearer\s | login\s )
    (?=[^\s'"]*\d) ) [^\s'"]{{8,}}"""
)
_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_SWITCH = re.compile(r"(?i)[01]|true|false")  # No secret is one of these.
# A shorter value, such as the 1 of DEBUG=1, would match text that has nothing to do with it.
_SHORTEST_SEARCHED = 6


def is_public(name: str) -> bool:
    """Whether a variable is a setting of JAX, XLA or a numerical library, which anyone may see."""
    return bool(_PUBLIC.fullmatch(name)) and not _SOUNDS_SECRET.search(name)


def may_be_shown(name: str, value: str) -> bool:
    """Whether a variable is public, or only turns something on or off."""
    return is_public(name) or bool(_SWITCH.fullmatch(value))


def shown(settings: Mapping[str, str]) -> dict[str, str]:
    """Variables as a report may list them."""
    return {k: _LOGIN.sub("***@", v) if may_be_shown(k, v) else HIDDEN for k, v in settings.items()}


def without_secrets(text: str, settings: Mapping[str, str]) -> str:
    """Text that came from the user's code, which may have printed or spelled out any variable.

    It loses the values of the given settings that are not public, and those of the inherited
    variables whose names sound secret.
    """
    values = [value for name, value in settings.items() if not is_public(name)]
    values += [value for name, value in os.environ.items() if _SOUNDS_SECRET.search(name)]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SEARCHED:
            text = text.replace(value, HIDDEN).replace(repr(value)[1:-1], HIDDEN)
    return _SPELLED_OUT.sub(rf"\1{HIDDEN}", _LOGIN.sub("***@", text))
