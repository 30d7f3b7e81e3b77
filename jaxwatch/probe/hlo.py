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
_TALKS_TO_HOST = re.compile(r"callback|\.(?:infeed|outfeed|send|recv)\b")


def without_locations(text: str) -> str:
    return without_addresses(_METADATA.sub("", _LOCATION_TABLES.sub("", text)))


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("0", text)


def talks_to_host(lowered_text: str) -> bool:
    return bool(_TALKS_TO_HOST.search(lowered_text))
