"""One small case on one fixed release, timed between revisions to tell the machine from JAX."""

import logging
import statistics
import time
from pathlib import Path

import jaxwatch.probe
from jaxwatch.builds.environments import Builds
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.probe.client import Probe, ProbeFailure
from jaxwatch.probe.reference import CaseRef
from jaxwatch.store.formats import DriftReading
from jaxwatch.workloads.fingerprint import script_shapes

log = logging.getLogger(__name__)

_CASE = Path(jaxwatch.probe.__file__).with_name("drift_case.py")
_SAMPLES = 7


class DriftGauge:
    """Times the reference case on the release that JAXWATCH_REFERENCE names."""

    def __init__(self, builds: Builds, release: str) -> None:
        try:
            revision = builds.history.resolve(release)
            if not revision.release:
                raise JaxwatchError("It is not a release. 'jaxwatch releases' lists them.")
            self._interpreter = builds.install(builds.of(revision)).interpreter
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
