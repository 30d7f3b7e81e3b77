"""A machine's verdicts from alternating measurement, as backfill and merge read and add them."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from jaxwatch.asv_plugin import result_files
from jaxwatch.asv_plugin.steps import CONFIRMATIONS_FILE, Confirmation
from jaxwatch.files import write_whole

log = logging.getLogger(__name__)

_LINE = TypeAdapter(Confirmation)


def read(folder: Path) -> list[Confirmation]:
    path = folder / CONFIRMATIONS_FILE
    return list(parse(result_files.read_bytes(path), path)) if path.exists() else []


def parse(content: bytes, source: Path | str) -> Iterator[Confirmation]:
    for number, line in enumerate(content.decode("utf-8-sig", "replace").split("\n"), start=1):
        try:
            if line.strip():
                yield _LINE.validate_json(line)
        except ValidationError:
            log.warning("Line %d of %s is damaged, and is passed over.", number, source)


def add(folder: Path, confirmations: Iterable[Confirmation]) -> int:
    """Returns how many were new. Of two verdicts on one step, the first stays."""
    known = {each.key for each in read(folder)}
    new = {each.key: each for each in confirmations if each.key not in known}
    if new:
        path = folder / CONFIRMATIONS_FILE
        lines = path.read_bytes().splitlines() if path.exists() else []
        write_whole(path, b"\n".join([*lines, *map(_LINE.dump_json, new.values()), b""]))
    return len(new)
