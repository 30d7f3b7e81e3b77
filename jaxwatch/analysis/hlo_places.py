"""Reads XLA's own texts: where an instruction comes from, and which buffers a program holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

_COMPUTATION = re.compile(r"(?:ENTRY )?%?([\w.\-]+) .*\{$")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%?([\w.\-]+) = ")
_CALLED = re.compile(r"\b(?:calls|to_apply|body)=%?([\w.\-]+)")
_OPERAND = re.compile(r"%([\w.\-]+)")
_SOURCE = re.compile(r'source_file="(.*?)" source_line=(\d+)')
_FRAME = re.compile(r"stack_frame_id=(\d+)")
_TABLE = re.compile(r"^(FileNames|FileLocations|StackFrames)\n((?:\d+ .*\n)*)", re.MULTILINE)
_VALUE = re.compile(r"value: <\d+ ([\w.\-]+).*?\(size=(\d+),offset=(\d+)\): (\w+\[[\d,]*\])")
_OF_A_LIBRARY = re.compile(r"site-packages|/libraries/|jaxwatch/probe/|^<")
_MOST_HOPS = 200

# By a file's path in its repository: each edit's lines on one side, and as the head numbers them.
ChangedLines = Mapping[str, Sequence[tuple[range, range]]]


class Places:
    """The source lines of one compiled program's instructions.

    Among the calls that led to one, a line that a branch has `changed` counts first. Lines are
    numbered as on the head, so that the two sides' places match.
    """

    def __init__(self, hlo: str, changed: ChangedLines | None = None) -> None:
        self._changed = changed or {}
        self._tables = {
            title: dict(row.split(" ", 1) for row in rows.splitlines())
            for title, rows in _TABLE.findall(hlo)
        }
        self._lines: dict[str, str] = {}
        self._members: dict[str, list[str]] = {}
        members: list[str] = []
        for line in hlo.splitlines():
            if instruction := _INSTRUCTION.match(line):
                self._lines[instruction[1]] = line[instruction.end() :]
                members.append(instruction[1])
            elif computation := _COMPUTATION.match(line):
                members = self._members[computation[1]] = []

    def of(self, instruction: str) -> str:
        """As `file.py:12`, or empty. What XLA added stands for what it calls, or else reads."""
        waiting = [instruction]
        for name in waiting:
            line = self._lines.get(name, "")
            if frames := list(self._frames(line)):
                file, number = max(frames, key=lambda frame: self._interest(*frame))
                return f"{PurePath(file).name}:{self._on_the_head(file, int(number))}"
            called = [
                m for each in _CALLED.findall(line) for m in self._members.get(each, [])[::-1]
            ]
            waiting += (called or _OPERAND.findall(line))[: _MOST_HOPS - len(waiting)]
        return ""

    def changed_within(self, instruction: str) -> str:
        """A changed line among all that an instruction calls, such as a loop's body. Or empty."""
        waiting = [instruction]
        for name in waiting:
            line = self._lines.get(name, "")
            for file, number in self._frames(line):
                if self._interest(file, number)[0]:
                    return f"{PurePath(file).name}:{number}"
            waiting += (m for each in _CALLED.findall(line) for m in self._members.get(each, []))
        return ""

    def _edits_in(self, file: str) -> list[tuple[range, range]]:
        paths = (p for p in self._changed if file.endswith(f"/{p.removeprefix('src/')}"))
        return [edit for path in paths for edit in self._changed[path]]

    def _interest(self, file: str, number: str) -> tuple[bool, bool, bool]:
        edits = self._edits_in(file)
        is_changed = any(int(number) in own for own, _ in edits)
        return is_changed, bool(edits), not _OF_A_LIBRARY.search(file)

    def _on_the_head(self, file: str, number: int) -> int:
        for own, heads in reversed(self._edits_in(file)):
            if number >= own.stop:
                return number + heads.stop - own.stop
            if number in own:
                return min(number + heads.start - own.start, max(heads, default=heads.start))
        return number

    def _frames(self, line: str) -> Iterator[tuple[str, str]]:
        """Innermost first. Older releases give only that one."""
        yield from _SOURCE.findall(line)
        frame = found[1] if (found := _FRAME.search(line)) else ""
        frames, seen = self._tables.get("StackFrames", {}), set()
        while frame in frames and frame not in seen:
            seen.add(frame)
            location = self._tables["FileLocations"][_field(frames[frame], "file_location_id")]
            file = self._tables["FileNames"][_field(location, "file_name_id")]
            yield file.strip('"'), _field(location, "line")
            # XLA prints a parent's number one too high.
            frame = str(int(_field(frames[frame], "parent_frame_id")) - 1)


def temporary_buffers(assignment: str) -> Iterator[tuple[str, str, int]]:
    """Instruction, type and bytes. Where buffers take turns in one space, the largest counts."""
    for allocation in re.split(r"^(?=allocation \d+:)", assignment, flags=re.MULTILINE):
        if "preallocated-temp" not in allocation.partition("\n")[0]:
            continue
        values = _VALUE.findall(allocation.partition("\n\n")[0])
        covered: list[tuple[int, int]] = []
        for name, size, offset, kind in sorted(values, key=lambda value: -int(value[1]))[:500]:
            free = [(int(offset), int(offset) + int(size))]
            for low, high in covered:
                parts = (p for a, b in free for p in ((a, min(b, low)), (max(a, high), b)))
                free = [(start, end) for start, end in parts if start < end]
            covered += free
            if free:
                yield name, kind, sum(end - start for start, end in free)


def without_number(instruction: str) -> str:
    """Releases number them differently."""
    return re.sub(r"(\.\d+|\.clone)+$", "", instruction)


def _field(row: str, name: str) -> str:
    found = re.search(rf"\b{name}=(\d+)", row)
    return found[1] if found else "0"
