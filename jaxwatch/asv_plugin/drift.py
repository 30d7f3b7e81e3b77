"""One small case on one fixed release, timed between revisions to tell the machine from JAX."""

import logging
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import jaxwatch.probe
from jaxwatch.analysis.timeline import Drift
from jaxwatch.asv_plugin.archive import StoredFile
from jaxwatch.asv_plugin.fingerprint import script_shapes
from jaxwatch.asv_plugin.result_files import DriftReading
from jaxwatch.builds.environments import Environments
from jaxwatch.builds.revisions import History
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.probe.client import Probe, ProbeFailure
from jaxwatch.probe.reference import CaseRef

log = logging.getLogger(__name__)

_CASE = Path(jaxwatch.probe.__file__).with_name("drift_case.py")
_SAMPLES = 7


class DriftGauge:
    def __init__(self, history: History, environments: Environments, release: str) -> None:
        try:
            revision = history.resolve(release)
            if not revision.release:
                raise JaxwatchError("It is not a release. 'jaxwatch releases' lists them.")
            self._interpreter = environments.get(revision).interpreter
        except (JaxwatchError, BrokenRevision) as error:
            raise JaxwatchError(f"JAXWATCH_REFERENCE={release} cannot be used. {error}") from None
        self._release = revision.label

    def read(self) -> list[DriftReading]:
        """One reading, or none if the case failed, which is no reason to lose a long run."""
        try:
            with Probe(self._interpreter) as probe:
                samples = [probe.measure(CaseRef(str(_CASE)), "timings") for _ in range(_SAMPLES)]
        except ProbeFailure as failure:
            log.warning("The reference case failed on %s: %s", self._release, failure)
            return []
        reading = DriftReading(
            release=self._release,
            version=short_digest(script_shapes(_CASE)),
            started_at=int(time.time() * 1000),
            run_time=statistics.median(sample["run_time"] for sample in samples),
            first_call_time=statistics.median(sample["first_call_time"] for sample in samples),
        )
        return [reading]


def chosen_reference() -> str | None:
    return os.environ.get("JAXWATCH_REFERENCE") or None


def drift_in(files: Iterable[StoredFile]) -> Drift | None:
    """Readings compare only on one release and version of the case. The most numerous count."""
    alike: dict[tuple[str, str], list[tuple[str, DriftReading]]] = defaultdict(list)
    for file in files:
        for reading in file.drift:
            alike[reading["release"], reading["version"]].append((file.commit, reading))
    if not alike:
        return None
    (release, _), readings = max(alike.items(), key=lambda item: len(item[1]))
    seconds = {
        "run_time": [(commit, each["run_time"]) for commit, each in readings],
        "first_call_time": [(commit, each["first_call_time"]) for commit, each in readings],
    }
    return Drift(release, seconds)
