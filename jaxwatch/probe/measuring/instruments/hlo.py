"""Program text without the parts that depend on where and when it was made."""

import re

_STRING = r'"(?:[^"\\]|\\.)*"'
# Source files and lines, and operation names built from Python's function names.
_METADATA = re.compile(rf",? metadata=\{{(?:{_STRING}|[^\"{{}}]|\{{[^{{}}]*\}})*\}}")
_LOCATION_TABLES = re.compile(
    r"^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ .*\n)*\n*", re.MULTILINE
)
# Older releases write a host callback's memory address into the program.
_ADDRESS = re.compile(r"(?<=[(<\"])\d{12,16}(?=[)>\"])")
_NAME = re.compile(
    rf"(?<=[@%])(?:{_STRING}|[^\W\d][\w.\-]*)|(?<=^HloModule )[^,\s]+"
    r"|(?<![\w.\-])[\w.\-]+(?=: [\w(])"  # From a word's start, or a long one takes forever.
)
_CONSTANT = re.compile(r'("0x[0-9A-F]+")')  # It can have many megabytes.
_NAMING_ATTRIBUTE = re.compile(rf"(?<=_info = ){_STRING}")
_TALKS_TO_HOST = re.compile(r"callback|\.(?:infeed|outfeed|send|recv)\b")
_CUSTOM_CALL = re.compile(r"custom_call[ (\"]*@?(\w+)")
_ARRAY = re.compile(r'dense<("0x[0-9A-F]+"|\[[^>]*\])> : (tensor<\w+>)')


def without_locations(text: str) -> str:
    return without_addresses(_METADATA.sub("", _LOCATION_TABLES.sub("", text)))


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("0", text)


def without_names(text: str) -> str:
    """Also without the names of functions, arguments and results, which cost nothing."""
    parts = _CONSTANT.split(text)
    parts[::2] = (_NAME.sub("_", _NAMING_ATTRIBUTE.sub("", part)) for part in parts[::2])
    return "".join(parts)


def talks_to_host(lowered_text: str) -> bool:
    return bool(_TALKS_TO_HOST.search(lowered_text))


def calls_out(lowered_text: str) -> bool:
    """Whether it may call code that only its own process has loaded, such as a callback."""
    return any(not name.startswith("lapack_") for name in _CUSTOM_CALL.findall(lowered_text))


def has_loop(lowered_text: str) -> bool:
    return "stablehlo.while" in lowered_text


def exchanges_arrays(one: str, other: str) -> bool:
    """Whether two lowered texts hold constant arrays of one shape and type, with other values."""
    first, second = set(_ARRAY.findall(one)), set(_ARRAY.findall(other))
    return bool({kind for _, kind in first - second} & {kind for _, kind in second - first})
