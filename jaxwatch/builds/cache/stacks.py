"""Lets a library load that asks for an executable stack, which glibc refuses from 2.41 on.

jaxlib 0.5.1 asks by accident, and never uses it. No Python package clears that flag without
bringing a compiled program along, and it is one bit.
"""

import shutil
import struct
from pathlib import Path
from typing import BinaryIO

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_GNU_STACK, _EXECUTABLE = 0x6474E551, 1


def clear_executable_stacks(folder: Path) -> None:
    """Clear the request for an executable stack in each shared library below the folder."""
    for path in folder.rglob("*.so"):
        with path.open("rb") as stream:
            found = executable_stack_in(stream)
        if found:
            copy = shutil.copy(path, path.with_suffix(".copy"))  # It is linked to uv's cache.
            with Path(copy).open("r+b") as stream:
                stream.seek(found[0])
                stream.write(struct.pack("<I", found[1] & ~_EXECUTABLE))
            Path(copy).replace(path)


def executable_stack_in(stream: BinaryIO) -> tuple[int, int] | None:
    """Return the offset and the value of the flags that ask for an executable stack, if any do."""
    if not (header := stream.read(64)).startswith(_ELF_64_LITTLE_ENDIAN):
        return None
    start, size, count = struct.unpack_from("<Q14xHH", header, 32)
    for place in range(start, start + size * count, size or 1):
        stream.seek(place)
        kind, flags = struct.unpack("<II", stream.read(8))
        if kind == _PT_GNU_STACK and flags & _EXECUTABLE:
            return place + 4, flags
    return None
