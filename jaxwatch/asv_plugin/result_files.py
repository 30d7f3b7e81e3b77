"""A result file as plain data, checked first: it may be damaged, or come from another machine."""

import contextlib
import functools
import itertools
import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from asv import util
from asv.machine import Machine
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12.

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 50 * 2**20  # The whole suite takes under 0.1 MB.
MAX_VALUES = 100_000  # In one file, counting those that a failure stands for.

Content = dict[str, Any]
Row = dict[str, Any]
_Numbers = list[float | None] | None
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_load_json_as_asv_does = util.load_json


class DamagedFile(util.UserError):
    """asv names a result file that raises this, and goes on without it."""

    def __init__(self, path: Path | str, reason: object) -> None:
        super().__init__(f"{path} is damaged: {reason}")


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


@with_config(ConfigDict(strict=True))
class DriftReading(TypedDict):
    release: str
    version: str  # Of the reference case.
    started_at: int
    run_time: _Seconds
    first_call_time: _Seconds


@with_config(ConfigDict(strict=True))
class _Notes(TypedDict, total=False):
    install_failure: str | None
    failures: dict[str, str]
    unmeasured: dict[str, list[int]]
    descriptions: dict[str, _Description]
    frozen: list[_Frozen]
    drift: list[DriftReading]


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
    if not path.is_file():  # Reading a pipe would never end.
        raise DamagedFile(path, "it is not a regular file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DamagedFile(path, f"it is over the limit of {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()


def parse_object(text: bytes, source: Path | str) -> Content:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedFile(source, error) from None
    if not isinstance(content, dict):
        raise DamagedFile(source, "it is not a JSON object")
    return content


def read(path: Path) -> Content:
    content = parse(read_bytes(path), path)
    if not content["commit_hash"].startswith(path.name.partition("-")[0]):
        raise DamagedFile(path, f"it holds another commit, {content['commit_hash'][:12]}")
    return content


def parse(text: bytes, source: Path | str) -> Content:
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


def measured_cells(content: Content, name: str, row: Row) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The position and the parameters of each value that was measured, or tried."""
    unmeasured = set(content.get("jaxwatch", {}).get("unmeasured", {}).get(name, ()))
    combinations = enumerate(itertools.product(*row["params"]))
    return (cell for cell in combinations if cell[0] not in unmeasured)


def in_folder(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*-*.json") if not path.name.startswith("."))


def load_json(path: str, api_version: int | None = None, js_comments: bool = False) -> Any:
    """Stands in for asv's own, which takes no BOM, and lets a wrong shape crash its callers."""
    file = Path(path)
    if js_comments or not file.exists():
        return _load_json_as_asv_does(path, api_version, js_comments)
    if file.name == "machine.json":
        content = _machine(file.resolve())
    elif api_version and "-" in file.name and (file.parent / "machine.json").exists():
        content = read(file)
    else:
        content = parse_object(read_bytes(file), file)
    if api_version is None:
        return content
    if content.get("version") != api_version:
        raise DamagedFile(file, f"its format is not version {api_version}")
    return {key: value for key, value in content.items() if key != "version"}


def _machine(path: Path) -> Content:
    try:
        content = parse_object(read_bytes(path), path)
        if not isinstance(content.get("machine"), str) or content.get("version") != 1:
            raise DamagedFile(path, "it describes no machine")
    except DamagedFile as error:
        return _machine_from_results(path.parent, str(error))
    return content


@functools.cache  # For one warning.
def _machine_from_results(folder: Path, complaint: str) -> Content:
    """Every result repeats its machine's description. Without one, asv would drop them all."""
    log.warning("%s. The description in its results is used instead.", complaint)
    for path in in_folder(folder):
        with contextlib.suppress(DamagedFile):
            return {**description_in(read(path)), "machine": folder.name}
    return {"machine": folder.name, "version": 1}


def description_in(content: Content) -> Content:
    """The machine.json that goes with a result."""
    fields = dict(Machine.fields)
    return {**{k: v for k, v in content["params"].items() if k in fields}, "version": 1}


def locate(folder: Path, commit: str, env_name: str) -> tuple[Path, Content | DamagedFile | None]:
    """Where a commit's results belong, and what is there.

    asv's name has 8 digits. Among 16,000 commits, two share those with a chance of 3%.
    """
    usual, whole = (folder / f"{prefix}-{env_name}.json" for prefix in (commit[:8], commit))
    path = whole if whole.exists() else usual
    try:
        content = read(path) if path.exists() else None
    except DamagedFile as error:
        return path, error
    return (whole, None) if content and content["commit_hash"] != commit else (path, content)
