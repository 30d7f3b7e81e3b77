"""Checks the files of a results folder, which may be damaged or come from another machine."""

import contextlib
import io
import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, NotRequired, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12.

from jaxwatch.errors import JaxwatchError

log = logging.getLogger(__name__)

BENCHMARKS_FILE, MACHINE_FILE, HARDWARE_FILE = "benchmarks.json", "machine.json", "hardware.txt"
# The formats: ours, under "jaxwatch" in a result file, and asv's "version" of each kind of file.
FORMAT = 1
RESULT_VERSION, BENCHMARKS_VERSION, MACHINE_VERSION = 2, 2, 1

MAX_FILE_BYTES = 50 * 2**20  # The whole suite takes under 0.1 MB.
MAX_LINES_BYTES = 2**30  # Of a .jsonl file. One from before they had parts may be that large.
MAX_VALUES = 100_000  # In one file, counting those that a failure stands for.

Content = dict[str, Any]
Row = dict[str, Any]
_Numbers = list[float | None] | None
_Line = TypeVar("_Line")


class UnreadableFile(JaxwatchError):
    """A file cannot be used. A command that only reads names it, and goes on without it."""


class DamagedFile(UnreadableFile):
    """A file is faulty. A command that has something to store there may replace it."""

    def __init__(self, path: Path | str, reason: object) -> None:
        super().__init__(f"{path} is damaged: {reason}")


class NewerFormat(UnreadableFile):
    """A later jaxwatch wrote this file. Writing it again would lose what only that one knows."""

    def __init__(self, path: Path | str) -> None:
        super().__init__(
            f"{path} has a newer format than this jaxwatch knows, so it stays as it is. "
            "Update jaxwatch to use it"
        )


@with_config(ConfigDict(strict=True, extra="forbid"))
class _Row(TypedDict, total=False):
    result: _Numbers
    params: list[list[str]]
    version: str | None
    started_at: int | None
    duration: float | None
    stats_ci_99_a: _Numbers
    stats_ci_99_b: _Numbers
    stats_q_25: _Numbers
    stats_q_75: _Numbers
    stats_number: _Numbers
    stats_repeat: _Numbers
    samples: list[list[float] | None] | None
    profile: str | None


@with_config(ConfigDict(strict=True))
class _Description(TypedDict, total=False):
    type: str
    metric: str | None
    unit: str | None
    param_names: list[str]
    pretty_name: str | None


@with_config(ConfigDict(strict=True))
class _Frozen(TypedDict):
    name: str
    version: str | None
    params: list[list[str]]
    result: _Numbers
    unmeasured: list[int]
    started_at: int | None
    description: _Description
    libraries: NotRequired[dict[str, str]]


@with_config(ConfigDict(strict=True))
class _Notes(TypedDict, total=False):
    """What lies under "jaxwatch". Other keys there are kept, and not looked at."""

    install_failure: str | None
    failures: dict[str, str]
    unmeasured: dict[str, list[int]]
    descriptions: dict[str, _Description]
    libraries: dict[str, dict[str, str]]
    circumstances: dict[str, str]
    frozen: list[_Frozen]
    place: int


@with_config(ConfigDict(strict=True))
class _File(TypedDict):
    version: Literal[2]
    commit_hash: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
    env_name: str
    date: int
    python: str
    params: dict[str, str | int | None]
    requirements: dict[str, str | None]
    env_vars: NotRequired[dict[str, str | None]]
    durations: NotRequired[dict[str, float]]
    result_columns: list[str]
    results: dict[str, list[Any]]
    jaxwatch: NotRequired[_Notes]


_FILE, _ROWS = TypeAdapter(_File), TypeAdapter(dict[str, _Row])
COLUMNS = list(_Row.__annotations__)
# These have one entry for each combination of parameters.
VALUE_COLUMNS = ["result", *(name for name in COLUMNS if name.startswith("stats_")), "samples"]


def is_plain_name(name: object) -> bool:
    """One part of a path: neither hidden, nor a way up, nor one of our own files."""
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= 128):
        return False
    return not (name.startswith(".") or any(text in name for text in ("/", "\\", ".json")))


def read_bytes(path: Path) -> bytes:
    return _checked(path, MAX_FILE_BYTES).read_bytes()


def _checked(path: Path, most_bytes: int) -> Path:
    if not path.is_file():  # Reading a pipe would never end.
        raise DamagedFile(path, "it is not a regular file")
    if path.stat().st_size > most_bytes:
        raise DamagedFile(path, f"it is over the limit of {most_bytes >> 20} MB")
    return path


def parse_object(text: bytes, source: Path | str) -> Content:
    """Parse any of the folder's .json files. Raises DamagedFile or NewerFormat."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedFile(source, error) from None
    if not isinstance(content, dict):
        raise DamagedFile(source, "it is not a JSON object")
    versions = {BENCHMARKS_FILE: BENCHMARKS_VERSION, MACHINE_FILE: MACHINE_VERSION}
    version, notes = content.get("version"), content.get("jaxwatch")
    if isinstance(version, int) and version > versions.get(Path(source).name, RESULT_VERSION):
        raise NewerFormat(source)
    if isinstance(notes, dict) and notes.get("format", FORMAT) != FORMAT:
        raise NewerFormat(source)
    return content


def require_known_format(path: Path) -> None:
    """Raise NewerFormat if a later jaxwatch wrote this file. A missing or damaged one passes."""
    if path.suffix == ".json" and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
        with contextlib.suppress(DamagedFile):
            parse_object(path.read_bytes(), path)


def parse_result(text: bytes, source: Path | str) -> Content:
    content = parse_object(text, source)
    try:
        _FILE.validate_python(content)
        rows: dict[str, Any] = _ROWS.validate_python(rows_of(content))
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedFile(source, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    frozen = content.get("jaxwatch", {}).get("frozen", ())
    total = 0
    for name, row in [*rows.items(), *((entry["name"], entry) for entry in frozen)]:
        count = math.prod(map(len, row.get("params", ())))
        if (total := total + count) > MAX_VALUES:
            raise DamagedFile(source, f"it is over the limit of {MAX_VALUES:,} values")
        sizes = {len(row[column]) for column in VALUE_COLUMNS if row.get(column) is not None}
        if "params" not in row or sizes - {count}:
            raise DamagedFile(source, f"the values of {name} do not match its parameters")
    return content


def rows_of(content: Content) -> dict[str, Row]:
    columns = content["result_columns"]  # asv leaves out the empty columns at a row's end.
    return {name: dict(zip(columns, row, strict=False)) for name, row in content["results"].items()}


def parse_lines(stream: BinaryIO, source: Path | str, kind: TypeAdapter[_Line]) -> Iterator[_Line]:
    """The good lines of a .jsonl file. asv would take a .json file for a result."""
    for number, line in enumerate(io.TextIOWrapper(stream, "utf-8-sig", "replace"), start=1):
        try:
            if line.strip():
                yield kind.validate_json(line)
        except ValidationError:
            log.warning("Line %d of %s is damaged, and is passed over.", number, source)


def read_lines(path: Path, kind: TypeAdapter[_Line]) -> Iterator[_Line]:
    if path.exists():
        with _checked(path, MAX_LINES_BYTES).open("rb") as stream:
            yield from parse_lines(stream, path, kind)
