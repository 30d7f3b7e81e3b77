"""The gate's report as JSON. Reading checks every field, because the file may be a stranger's."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from jaxwatch.analysis.verdict import GateReport
from jaxwatch.errors import JaxwatchError

MAX_BYTES = 5_000_000  # The full tier's report has under 1 MB.


def dump(report: GateReport) -> bytes:
    return TypeAdapter(GateReport).dump_json(report, indent=1) + b"\n"


def load(path: Path) -> GateReport:
    if not path.is_file() or path.is_symlink():
        raise JaxwatchError(f"There is no report at {path}. 'asv continuous' writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise JaxwatchError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a report.")
    try:
        return TypeAdapter(GateReport).validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise JaxwatchError(f"{path} is not a gate report: at {place!r}: {first['msg']}.") from None
